"""Runs configurations on the caller's own tensors, for `src/python/evaluator.rs`, which decides."""

from __future__ import annotations

import itertools
import json
import traceback
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from .. import _native
from ..worker.service import describe
from . import compiler_log
from .host import Timer
from .kernel import Call
from .space import Space
from .tensors import Tensors

T = TypeVar("T")
# Stand-ins for a default that does not run, before the search has to find one.
MAX_DEFAULTS = 16


@dataclass(frozen=True)
class Limits:
    budget: int | None
    seconds: float | None
    tolerance: float | None


@dataclass(frozen=True)
class Hooks:
    reset_to_zero: list[str]
    restore_value: list[str]
    pre_hook: Callable[..., Any] | None
    post_hook: Callable[..., Any] | None
    do_bench: Callable[..., Any] | None
    #: The outputs to compare; None for all.
    checked: list[str] | None

    def reset(self, arguments: dict[str, Any], **reset_only: bool) -> None:
        if self.pre_hook:
            self.pre_hook(arguments, **reset_only)
            return
        for name in self.reset_to_zero:
            if arguments.get(name) is not None:
                arguments[name].data.zero_()


def without_locals(error: BaseException | None) -> None:
    """A kept error would keep the tensors of every frame that it passed."""
    while error is not None and error.__traceback__ is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__cause__ or error.__context__


class Bench:
    def __init__(self, call: Call, space: Space, hooks: Hooks, limits: Limits) -> None:
        self.call, self.space, self.hooks, self.limits, self.host = call, space, hooks, limits, call.host
        self.allows = space.allows
        self.tensors = Tensors(call, [*hooks.restore_value], hooks.checked)
        #: By point: a binary with the compiler's output, or why there is none.
        self.compiled: dict[tuple[int, ...], tuple[Any, str] | Exception] = {}
        self.compared: set[tuple[int, ...]] = set()
        self.default: Any = None
        self.is_blind, self.reports_fallbacks = False, True
        self.first_error: Exception | None = None
        self.unfinished: dict[str, Any] | None = None
        self.timer: Timer | None = None

    def request(self) -> str:
        space, limits, has_own_timer = self.space, self.limits, self.hooks.do_bench is not None
        request = {
            "params": list(space.stored.items()),
            "members": None if space.members is None else list(space.members),
            "defaults": list(itertools.islice(filter(self.suits, space.defaults()), MAX_DEFAULTS)),
            "budget": limits.budget,
            "seconds": limits.seconds,
            "tolerance": _native.tolerance(self.call.dtypes)
            if limits.tolerance is None
            else limits.tolerance,
            "width": self.host.compilers,
            "method": "the caller's do_bench" if has_own_timer else self.host.method,
            "has_timer": has_own_timer or not self.call.kernel.is_interpreted,
        }
        return json.dumps(request)

    def close(self) -> None:
        """Leaves the tensors as they were, and holds on to nothing."""
        try:
            self.tensors.restore()
        finally:
            vars(self).clear()

    def suits(self, point: Sequence[int]) -> bool:
        return self.call.suits(self.space.config(point))

    def has_compared(self, point: Sequence[int]) -> bool:
        return tuple(point) in self.compared

    def compiler_log(self, point: Sequence[int]) -> str:
        compiled = self.compiled.get(tuple(point))
        return compiled[1] if isinstance(compiled, tuple) and self.reports_fallbacks else ""

    def compile(self, points: Sequence[Sequence[int]]) -> None:
        def one(point: tuple[int, ...]) -> None:
            config = self.space.config(point)
            try:
                self.compiled[point] = compiler_log.of(
                    self.host.backend, lambda: self.call.launch(config, warmup=True)
                )
            except Exception as error:
                self.compiled[point] = error

        fresh = (
            []
            if self.call.kernel.is_interpreted
            else [p for p in map(tuple, points) if p not in self.compiled]
        )
        if len(fresh) > 1:
            with ThreadPoolExecutor(len(fresh), initializer=self.host.enter_thread) as pool:
                list(pool.map(one, fresh))
        elif fresh:
            one(fresh[0])

    def accesses(self, binary: Any) -> tuple[Collection[str], Collection[str]]:
        """The tensors that a configuration may read, and write. Where nothing tells, all."""
        kernel, names = self.call.kernel, list(self.call.tensors)
        if kernel.is_interpreted:
            # With no compiled form, the source is trusted only for what is never read.
            unread = kernel.flow.written - kernel.flow.read if kernel.flow.is_complete else set()
            return [name for name in names if name not in unread], names
        found = _native.accesses(str(getattr(binary, "asm", {}).get("ttir", "")))
        if found is None or len(found) != len(names):
            return names, names
        return [n for n, (reads, _) in zip(names, found) if reads], [
            n for n, (_, writes) in zip(names, found) if writes
        ]

    def admit(self, point: Sequence[int]) -> Any:
        """The configuration at `point`, once all that it may write has been copied."""
        self.compile([point])
        compiled = self.compiled.get(tuple(point), (None, ""))
        if isinstance(compiled, Exception):
            raise compiled
        self.tensors.keep(*self.accesses(compiled[0]))
        return self.space.config(point)

    def compare(self, point: Sequence[int], allows_noise: bool) -> str | None:
        """How far the results are from those of the first configuration that ran; None for that one."""

        def compare() -> str | None:
            config, tensors = self.admit(point), self.tensors
            if allows_noise and tensors.noise is None:
                copies, factor = tensors.nudged_inputs()
                self.run(self.default, self.call.replacing(copies), marks_outputs=True)
                tensors.note_noise(factor)
            self.run(config, marks_outputs=True)
            self.host.synchronize()
            self.compared.add(tuple(point))
            if tensors.expected is None:
                tensors.expected = {name: tensor.clone() for name, tensor in tensors.outputs().items()}
                self.default, self.is_blind = config, tensors.has_only_zeros()
                return None
            errors = tensors.errors((tensors.noise or {}) if allows_noise else {})
            return json.dumps({"errors": errors, "damaged": []}) if errors else None

        return self.attempt(compare)

    def time(self, point: Sequence[int], count: int) -> list[float]:
        def run_with_hooks(config: Any) -> None:
            self.run(config)
            self.finish(None)

        def time() -> list[float]:
            config = self.admit(point)
            if self.hooks.do_bench:
                answer = self.hooks.do_bench(lambda: run_with_hooks(config), quantiles=(0.5, 0.2, 0.8))
                return [1e3 * float(answer[0] if isinstance(answer, Sequence) else answer)]
            self.timer = self.timer or self.host.timer()
            return self.timer(
                [(lambda: self.prepare(config, self.call), lambda: self.call.launch(config))] * count
            )

        return self.attempt(time)

    def run(self, config: Any, call: Call | None = None, *, marks_outputs: bool = False) -> None:
        self.prepare(config, call or self.call, marks_outputs=marks_outputs)
        (call or self.call).launch(config)

    def prepare(self, config: Any, call: Call, *, marks_outputs: bool = False) -> None:
        self.finish(None)
        self.tensors.reset(marks_outputs=marks_outputs)
        arguments = call.arguments(config)
        if config.pre_hook:
            config.pre_hook(arguments)
        self.hooks.reset(arguments)
        self.unfinished = arguments

    def finish(self, error: Exception | None) -> None:
        """The post-hook waits until here, so that it is never timed."""
        arguments, self.unfinished = self.unfinished, None
        if arguments is not None and self.hooks.post_hook:
            self.hooks.post_hook(arguments, exception=error)

    def attempt(self, work: Callable[[], T]) -> T:
        """An error drops the configuration, unless it is the caller's slip or the device is lost."""
        try:
            result = work()
        except _native.InputError:
            raise
        except Exception as error:
            if not self.host.is_healthy():
                self.tensors.originals = {}
                raise _native.TuneError(
                    f"a configuration of {self.call.kernel.name} faulted the device, which this process "
                    "cannot mend. Capture the kernel and sweep it: there, a fault costs one trial"
                ) from error
            self.first_error, reason = self.first_error or error, describe(error)
            self.finish(error)
            without_locals(error)
        else:
            self.finish(None)
            return result
        raise _native.Dropped(reason)
