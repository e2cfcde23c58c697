"""The decorator, and the path that each launch takes."""

from __future__ import annotations

import contextlib
import functools
import math
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from .. import _native
from .._capture.recorder import RECORDER
from .bench import Hooks
from .candidates import Candidates
from .chooser import Chooser, Limits
from .host import current_host
from .kernel import Call, Kernel
from .route import Route, start
from .settings import Current, Settings, current, warn
from .space import Where
from .tiling import AXIS_NAMES, Tiling

# A server may see new sizes for ever. Past this many, it starts afresh.
MOST_REMEMBERED = 1 << 14
# More values of a constant than this are sizes of requests, not of a model.
MANY_CONSTANTS = 32


class Autotuner:
    """A tuned kernel, launched as `kernel[grid](...)`."""

    #: The `triton.Config` of the latest launch.
    best_config: Any = None

    def __init__(self, kernel: Kernel, chooser: Chooser, profile_dir: str | None) -> None:
        self.fn, self.base_fn, self.arg_names = kernel.fn, kernel.jitted.fn, kernel.names
        self.configs, self.keys = chooser.candidates.configs, kernel.key
        self.__name__, self.__doc__ = kernel.name, self.base_fn.__doc__
        #: The `triton.Config` of each key that has been seen.
        self.cache: dict[Hashable, Any] = {}
        self._kernel, self._chooser, self._profile_dir = kernel, chooser, profile_dir
        self._fingerprint = kernel.fingerprint
        self._routes: dict[Hashable, tuple[Route, Any]] = {}
        self._settings: Settings | None = None
        self._device: Callable[[], int | None] = type(None)
        self._constants: set[Hashable] = set()
        self._lock = threading.RLock()

    @property
    def trials(self) -> list[dict[str, Any]]:
        """Each `config` of the latest tuning with its `outcome`: its samples, or why it was dropped."""
        return self._chooser.trials

    @property
    def bench_time(self) -> float:
        """The seconds that the latest tuning took."""
        return self._chooser.seconds

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        return functools.partial(self._launch, grid)

    def run(self, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> Any:
        return self.warmup(*args, grid=grid, **kwargs) if warmup else self._launch(grid, *args, **kwargs)

    def warmup(self, *args: Any, grid: Any, **kwargs: Any) -> list[Any]:
        """Compiles a list's configurations, or the default of ranges. A data type may stand for a tensor."""
        with self._lock:
            call = self._call(grid, args, kwargs)
            space = self._chooser.candidates.of(call)
            points = space.members or [next(space.defaults())]
            keywords = [
                call.keywords(space.config(point)) for point in points if not call.kernel.is_interpreted
            ]
            return [self.fn.warmup(*args, grid=grid, **kwargs, **added) for added in keywords]

    def _launch(self, grid: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            known = self._routes.get(self._fingerprint(self._device(), args, kwargs))
        except TypeError:
            # A constant that cannot be hashed.
            known = None
        if known is None or self._settings is not Current.settings:
            with self._lock:
                return self._first_launch(grid, args, kwargs)
        route, self.best_config = known
        return route(grid, args, kwargs)

    def _call(self, grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        host = current_host(self._kernel.is_interpreted, current().device)
        self._device = host.current_device
        return Call(self._kernel, host, grid, args, kwargs)

    def _first_launch(self, grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call, settings = self._call(grid, args, kwargs), current()
        if self._settings is not settings or max(len(self.cache), len(self._routes)) >= MOST_REMEMBERED:
            self._settings = settings
            self._routes.clear()
            self.cache.clear()
        if settings.capture is not None:
            RECORDER.note(settings.capture, call, self._chooser.candidates, self._chooser.limits.tolerance)
        config = self.best_config = self.cache.get(call.key) or self._choose(call, settings)
        binary, route = start(call, config)
        # Capture counts every launch, so it takes no short cut.
        if settings.capture is None and call.key in self.cache:
            with contextlib.suppress(TypeError):
                self._routes[self._fingerprint(self._device(), args, kwargs)] = route, config
        return binary

    def _choose(self, call: Call, settings: Settings) -> Any:
        chooser, tunings = self._chooser, self._chooser.tunings
        space = chooser.candidates.of(call)
        default = space.config(next(space.defaults()))
        if chooser.candidates.is_single:
            return self.cache.setdefault(call.key, default)
        if math.prod(call.programs(default)) == 0:
            return default
        if settings.frozen or settings.capture is not None or not call.host.may_tune:
            config = self.cache[call.key] = chooser.serve(call, settings)
            self._watch_constants(call, settings)
        elif call.host.is_recording_graph():
            # Timing would break the recording. The key is tuned when it is next seen outside one.
            return chooser.serve(call, settings)
        else:
            config = self.cache[call.key] = chooser.settle(call, settings)
        if self._profile_dir is not None and chooser.tunings > tunings:
            chooser.profile(call, config, self._profile_dir)
        # For every new key, as after tuning in Triton, so that a warm database changes no result.
        chooser.hooks.reset(call.arguments(config), reset_only=True)
        return config

    def _watch_constants(self, call: Call, settings: Settings) -> None:
        constants = {name: size for name, size in call.sizes.items() if name in self._kernel.constexprs}
        if settings.frozen and len(self._constants) < MANY_CONSTANTS:
            self._constants.add(tuple(constants.values()))
            if len(self._constants) == MANY_CONSTANTS:
                warn(
                    f"Triton compiles {self.__name__} again for each value of {', '.join(constants)}; "
                    "take `tl.constexpr` off the sizes that change with every request"
                )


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
        raise _native.InputError("name the arguments after `key`: the two Tritons order them differently")
    for name, limit in (("budget", budget), ("seconds", seconds), ("tolerance", tolerance)):
        if limit is not None and not (0 < limit < math.inf or (name, limit) == ("tolerance", 0)):
            raise _native.InputError(f"{name} is {limit}, and a finite number above zero is needed")
    limits = Limits(None if budget is None else math.ceil(budget), seconds, tolerance)

    def decorate(fn: Any) -> Autotuner:
        kernel = Kernel(fn, list(key.values()) if isinstance(key, Mapping) else key)
        tiling = Tiling(kernel, key if isinstance(key, Mapping) else AXIS_NAMES, hints or {})
        # With no configurations, Triton-Ascend generates them.
        tiling.is_asked |= not configs and (isinstance(key, Mapping) or not tiling.ranges)
        candidates = Candidates(kernel, configs, tiling, prune_configs_by or {}, default or {}, where)
        hooks = Hooks(
            reset_to_zero=kernel.parameters("reset_to_zero", reset_to_zero),
            restore_value=kernel.parameters("restore_value", restore_value),
            pre_hook=pre_hook,
            post_hook=post_hook,
            do_bench=do_bench,
            checked=None if check is True else kernel.parameters("check", check or ()),
        )
        return Autotuner(kernel, Chooser(candidates, hooks, limits), auto_profile_dir or auto_prof_dir)

    return decorate
