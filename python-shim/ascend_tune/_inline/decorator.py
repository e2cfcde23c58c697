"""The decorator, and the path that each launch takes."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import inspect
import math
import pkgutil
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from .. import _native
from .._capture.recorder import RECORDER
from .bench import Hooks, Limits
from .caller import Caller, History
from .candidates import Candidates
from .host import current_host
from .kernel import Call, Kernel
from .route import Route, TooManyPrograms, start
from .settings import Current, Settings, current, warn
from .space import Where
from .tiling import AXIS_NAMES, Tiling

# A server may see new sizes for ever. Past this many, it starts afresh.
MAX_REMEMBERED = 1 << 14
# More values of a constant than this are sizes of requests, not of a model.
MANY_CONSTANTS = 32
# Triton-Ascend documents the last and never reads it.
PRUNERS = ["early_config_prune", "perf_model", "top_k", "prune_num_stages_by"]


@dataclasses.dataclass(frozen=True)
class Arguments:
    """The decorator's."""

    configs: Any
    key: Sequence[str] | Mapping[str, str]
    hints: Mapping[str, Any]
    pruners: Mapping[str, Any]
    default: Mapping[str, Any]
    where: Where | None
    hooks: Hooks
    limits: Limits
    profile_dir: str | None


class Cache(dict):  # type: ignore[type-arg]
    """The configuration of each key. A program that changes it also ends the short cuts past it."""

    def __init__(self, routes: dict[Hashable, Any], known: Mapping[Hashable, Any]) -> None:
        super().__init__(known)
        self.routes = routes

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


def clearing_routes(name: str) -> Callable[..., Any]:
    def change(cache: Cache, *args: Any, **kwargs: Any) -> Any:
        cache.routes.clear()
        return getattr(dict, name)(cache, *args, **kwargs)

    return change


for _name in ("__setitem__", "__delitem__", "clear", "pop", "popitem", "update"):
    setattr(Cache, _name, clearing_routes(_name))


class Autotuner:
    """A tuned kernel, launched as `kernel[grid](...)`. It is an instance of Triton's `Autotuner` too."""

    #: The `triton.Config` of the latest launch.
    best_config: Any = None
    # Triton's own, which wrappers read.
    num_warmups = num_reps = None
    use_cuda_graph = cache_results = False

    def __init__(self, kernel: Kernel, arguments: Arguments) -> None:
        self.fn, self.base_fn, self.arg_names, self.keys = (
            kernel.fn,
            kernel.jitted.fn,
            kernel.names,
            kernel.key,
        )
        self.__name__, self.__doc__ = kernel.name, self.base_fn.__doc__
        hooks, pruners = arguments.hooks, arguments.pruners
        self.reset_to_zero, self.restore_value, self.do_bench = (
            hooks.reset_to_zero,
            hooks.restore_value,
            hooks.do_bench,
        )
        self.pre_hook, self.post_hook = hooks.reset, hooks.post_hook or (lambda arguments, exception: None)
        self.user_defined_pre_hook, self.user_defined_post_hook = bool(hooks.pre_hook), bool(hooks.post_hook)
        self.early_config_prune, self.perf_model = (
            pruners.get("early_config_prune"),
            pruners.get("perf_model"),
        )
        self.configs_top_k = pruners.get("top_k", 1.0)
        self._kernel, self._arguments, self._history = kernel, arguments, History()
        self._fingerprint: Callable[..., Hashable] = lambda *_: None
        self._routes: dict[Hashable, tuple[Route, Any]] = {}
        self._settings: Settings | None = None
        self._device: Callable[[], int | None] = type(None)
        self._constants: set[Hashable] = set()
        self._lock = threading.RLock()
        self.cache, self.configs = {}, arguments.configs

    @property
    def configs(self) -> Any:
        """The list of `triton.Config`, which is empty for ranges. As in Triton, it may be replaced."""
        return self._configs

    @configs.setter
    def configs(self, configs: Any) -> None:
        given, kernel = self._arguments, self._kernel
        tiling = Tiling(kernel, given.key if isinstance(given.key, Mapping) else AXIS_NAMES, given.hints)
        # With no configurations, Triton-Ascend generates them.
        tiling.is_asked |= not configs and (isinstance(given.key, Mapping) or not tiling.ranges)
        self._candidates = Candidates(kernel, configs, tiling, given.pruners, given.default, given.where)
        self._configs = configs if isinstance(configs, list) else list(self._candidates.configs)
        self._arguments = dataclasses.replace(
            given, configs=configs if isinstance(configs, Mapping) else self._configs
        )
        self._history.unstored.clear()
        self._routes.clear()

    @property
    def cache(self) -> dict[Hashable, Any]:
        """The `triton.Config` of each key that has been seen."""
        return self._cache

    @cache.setter
    def cache(self, known: Mapping[Hashable, Any]) -> None:
        self._routes.clear()
        self._cache = Cache(self._routes, known)

    @property
    def trials(self) -> list[dict[str, Any]]:
        """Each `config` that the latest tuning tried, with its `outcome`: its samples, or why it was
        dropped."""
        return self._history.trials

    @property
    def configs_timings(self) -> dict[Any, list[float]]:
        """Of the latest tuning, in milliseconds: each configuration's median, 20th and 80th percentile."""
        return self._history.timings

    @property
    def bench_time(self) -> float:
        """The seconds that the latest tuning took."""
        return self._history.seconds

    def __copy__(self) -> Autotuner:
        configs = copy.copy(self._arguments.configs)
        return rebuild(self.fn, dataclasses.replace(self._arguments, configs=configs), dict(self.cache))

    def __deepcopy__(self, memo: dict[int, Any]) -> Autotuner:
        """Like a function, the kernel itself is shared."""
        return copy.copy(self)

    def __reduce__(self) -> Any:
        name = f"{self.base_fn.__module__}:{self.base_fn.__qualname__}"
        with contextlib.suppress(AttributeError, ImportError, ValueError):
            if pkgutil.resolve_name(name) is self:
                return pkgutil.resolve_name, (name,)
            if pkgutil.resolve_name(name) is self.fn:
                return rebuild, (name, self._arguments, dict(self.cache))
        return rebuild, (self.fn, self._arguments, dict(self.cache))

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        return functools.partial(self._launch, grid)

    def run(self, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> Any:
        return self.warmup(*args, grid=grid, **kwargs) if warmup else self._launch(grid, *args, **kwargs)

    def warmup(self, *args: Any, grid: Any, **kwargs: Any) -> list[Any]:
        """Compiles a list's configurations, or the default of ranges. A data type may stand for a tensor."""
        from triton.runtime.jit import MockTensor

        with self._lock:
            call = self._call(grid, tuple(map(MockTensor.wrap_dtype, args)), kwargs)
            space = self._candidates.of(call)
            points = [] if call.kernel.is_interpreted else space.members or [next(space.defaults())]
            return [call.launch(space.config(point), warmup=True) for point in points]

    def _launch(self, grid: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            known = self._routes.get(self._fingerprint(self._device(), args, kwargs))
        except TypeError:
            # A constant that cannot be hashed.
            known = None
        if known is not None and self._settings is Current.settings:
            route, self.best_config = known
            try:
                return route(grid, args, kwargs)
            except TooManyPrograms:
                pass
        with self._lock:
            return self._first_launch(grid, args, kwargs)

    def _call(self, grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        if list(map(id, self._configs)) != list(map(id, self._candidates.configs)):
            self.configs = self._configs
        host = current_host(self._kernel.is_interpreted, current().device)
        self._device, self._fingerprint = host.current_device, self._kernel.fingerprint
        return Call(self._kernel, host, grid, args, kwargs)

    def _first_launch(self, grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call, settings = self._call(grid, args, kwargs), current()
        is_changed = self._settings is not None and self._settings is not settings
        if is_changed or max(len(self.cache), len(self._routes)) >= MAX_REMEMBERED:
            self.cache.clear()
        self._settings = settings
        if settings.capture is not None:
            RECORDER.note(settings.capture, call, self._candidates, self._arguments.limits.tolerance)
        config, is_lasting = self.cache.get(call.key), True
        # A size outside the key may have outgrown it.
        if config is None or self._candidates.is_single or not call.suits(config):
            config, is_lasting = self._choose(call, settings)
            if is_lasting:
                dict.__setitem__(self.cache, call.key, config)
        self.best_config = config
        binary, route = start(call, config)
        # Capture counts every launch, so it takes no short cut.
        if settings.capture is None and is_lasting:
            with contextlib.suppress(TypeError):
                self._routes[self._fingerprint(self._device(), args, kwargs)] = route, config
        return binary

    def _choose(self, call: Call, settings: Settings) -> tuple[Any, bool]:
        """The configuration, and whether it holds for later calls with this key."""
        given = self._arguments
        caller = Caller(call, self._candidates, given.hooks, given.limits, self._history)
        default = next(caller.defaults())
        if self._candidates.is_single:
            return default, True
        if call.count_programs(default) == 0:
            return default, False
        is_serving = settings.frozen or settings.capture is not None or not call.host.may_tune
        # Timing would break the recording. The key is tuned when it is next seen outside one.
        is_waiting = not is_serving and call.host.is_recording_graph()
        kept = default if len(caller.space.members or ()) == 1 else self._history.unstored.get(call.key)
        if kept is not None and (kept is default or call.suits(kept)):
            config, warnings, is_waiting = kept, list[str](), False
        elif is_serving or is_waiting:
            config, warnings = settings.winners.serve(caller, call.host.chip, settings.frozen)
            self._watch_constants(call, settings)
        else:
            try:
                config, warnings = settings.winners.settle(caller, call.host.chip)
            except _native.NoWinnerError as error:
                raise error from getattr(caller.bench, "first_error", None)
            finally:
                caller.close_bench()
        for warning in warnings:
            warn(warning)
        if given.profile_dir is not None and caller.has_tuned:
            caller.profile(config, given.profile_dir)
        if not is_waiting:
            # For every new key, as after tuning in Triton, so that a warm database changes no result.
            given.hooks.reset(call.arguments(config), reset_only=True)
        return config, not is_waiting

    def _watch_constants(self, call: Call, settings: Settings) -> None:
        constants = {name: size for name, size in call.sizes.items() if name in self._kernel.constexprs}
        if settings.frozen and len(self._constants) < MANY_CONSTANTS:
            self._constants.add(tuple(constants.values()))
            if len(self._constants) == MANY_CONSTANTS:
                warn(
                    f"Triton compiles {self.__name__} again for each value of {', '.join(constants)}; "
                    "take `tl.constexpr` off the sizes that change with every request"
                )


@functools.cache
def autotuner_class() -> type[Autotuner]:
    """Made late, since a program that only looks configurations up has no Triton."""
    import triton.runtime

    return type("Autotuner", (Autotuner, triton.runtime.Autotuner), {"__module__": __name__})


def kernel_of(fn: Any, key: Sequence[str] | Mapping[str, str]) -> Kernel:
    return Kernel(fn, list(key.values()) if isinstance(key, Mapping) else key)


def rebuild(fn: Any, arguments: Arguments, cache: dict[Hashable, Any]) -> Autotuner:
    """For copies and pickles. `fn` may be a name."""
    fn = pkgutil.resolve_name(fn) if isinstance(fn, str) else fn
    twin = autotuner_class()(kernel_of(fn, arguments.key), arguments)
    twin.cache = cache
    return twin


def autotune(
    configs: Iterable[Any] | Mapping[str, Any] | None,
    key: Sequence[str] | Mapping[str, str],
    *positional: Any,
    hints: Mapping[str, Any] | None = None,
    prune_configs_by: Mapping[str, Any] | None = None,
    reset_to_zero: Sequence[str] | None = None,
    restore_value: Sequence[str] | None = None,
    pre_hook: Callable[..., Any] | None = None,
    post_hook: Callable[..., Any] | None = None,
    warmup: float | None = None,
    rep: float | None = None,
    use_cuda_graph: bool = False,
    do_bench: Callable[..., Any] | None = None,
    cache_results: bool = True,
    auto_profile_dir: str | None = None,
    auto_prof_dir: str | None = None,
    default: Mapping[str, Any] | None = None,
    where: Where | None = None,
    check: bool | Sequence[str] = True,
    tolerance: float | None = None,
    budget: int | None = None,
    seconds: float | None = None,
) -> Callable[[Any], Autotuner]:
    """Stands in for `triton.autotune`, upstream's or Triton-Ascend's, and takes their arguments.

    configs: a list of `triton.Config`, or a dict from parameters and compile options to their values.
    default: values of the configuration whose results the others must match; else the first.
    where: takes a configuration as a dict, and says whether it is in the space.
    check: the outputs to compare with the default's; all, or none.
    tolerance: the relative error that passes; else it follows from the data types.
    budget, seconds: limits on the trials and the time for one key.

    `warmup`, `rep`, `use_cuda_graph` and `cache_results` have no effect: the device's own time is sampled
    until the evidence suffices, and winners are always stored.
    """
    if positional:
        import triton

        given = {name: value for name, value in locals().items() if name not in ("positional", "triton")}
        # The two Tritons order them differently, and the program was written for the one that is installed.
        return autotune(
            **{**given, **dict(zip(list(inspect.signature(triton.autotune).parameters)[2:], positional))}
        )
    for name in (name for name in prune_configs_by or () if name not in PRUNERS):
        warn(f"prune_configs_by has no `{name}`: {_native.hint(name, PRUNERS)}")
    for name, limit in (("budget", budget), ("seconds", seconds), ("tolerance", tolerance)):
        if limit is not None and not (0 < limit < math.inf or (name, limit) == ("tolerance", 0)):
            raise _native.InputError(f"{name} is {limit}, and a finite number above zero is needed")
    limits = Limits(None if budget is None else math.ceil(budget), seconds, tolerance)

    def decorate(fn: Any) -> Autotuner:
        kernel = kernel_of(fn, key)
        hooks = Hooks(
            reset_to_zero=kernel.parameters("reset_to_zero", reset_to_zero),
            restore_value=kernel.parameters("restore_value", restore_value),
            pre_hook=pre_hook,
            post_hook=post_hook,
            do_bench=do_bench,
            checked=None if check is True else kernel.parameters("check", check or ()),
        )
        folder, pruners = auto_profile_dir or auto_prof_dir, prune_configs_by or {}
        arguments = Arguments(configs, key, hints or {}, pruners, default or {}, where, hooks, limits, folder)
        return autotuner_class()(kernel, arguments)

    return decorate
