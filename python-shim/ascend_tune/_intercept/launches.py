"""Takes every launch of a `@triton.jit` function to the command line, and does as it says."""

from __future__ import annotations

import hashlib
import sys
import threading
import warnings
from collections.abc import Callable, Hashable
from typing import Any, TypedDict

from . import skipped
from .channel import Channel
from .describe import Description, unwrapped
from .imports import after_import
from .memory import base, is_tensor
from .pretend import Chip
from .wrappers import Wrapped, settings_of

# A server may see new sizes for ever. Past this many, it starts afresh.
MAX_REMEMBERED = 1 << 14


class Settings(TypedDict):
    socket: str
    #: The pretend NPU, if no chip is there.
    chip: Chip | None
    #: Where a Triton-Ascend can be borrowed, and the version of its Python.
    lender: tuple[str, list[int]] | None
    #: Bytes of a launch's tensors that are recorded, and that the simulator runs on.
    max_data: int
    max_simulated: int
    #: False for a capture, which changes nothing.
    serves: bool


def fingerprint(value: Any) -> Hashable:
    if is_tensor(value):
        tensor = base(value)
        return value.dtype, tensor.shape, tensor.stride(), value.data_ptr() % 16
    value = unwrapped(value)
    return (type(value), value) if isinstance(value, Hashable) else repr(value)


class Interceptor:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.channel = settings, Channel(settings["socket"])
        #: The folder's name and the configuration, for each launch that was described.
        self.known: dict[Hashable, tuple[str, dict[str, Any], Any]] = {}
        #: The call whose decorators are being passed, in each thread.
        self.current = threading.local()
        skipped.Reads.report = self.report_read

    def patch_triton(self) -> None:
        from triton.runtime import autotuner, jit

        self.patch_function(jit.JITFunction)
        self.patch_wrapper(autotuner.Autotuner)
        self.patch_wrapper(autotuner.Heuristics)
        by_index = jit.KernelInterface.__getitem__

        def getitem(kernel: Any, grid: Any) -> Any:
            # A library's own wrapper may go round the `run` of what it wraps.
            if self.can_pass(kernel):
                return lambda *args, **kwargs: self.enter(kernel, grid, args, kwargs)
            return by_index(kernel, grid)

        jit.KernelInterface.__getitem__ = getitem
        after_import("triton.runtime.interpreter", self.patch_interpreter)

    def patch_interpreter(self) -> None:
        from triton.runtime import interpreter, jit

        self.patch_function(interpreter.InterpretedFunction)
        interpreter.InterpretedFunction.__getitem__ = jit.KernelInterface.__getitem__

    def can_pass(self, kernel: Any) -> bool:
        """An autotuner that makes its own configurations must run; each one that it tries is then seen."""
        while hasattr(kernel, "fn") and hasattr(kernel.fn, "run"):
            if getattr(kernel, "configs", None) == [] or getattr(kernel, "auto_gen_config", False) is True:
                return False
            kernel = kernel.fn
        return True

    def patch_wrapper(self, wrapper: type[Any]) -> None:
        own = wrapper.run

        def run(kernel: Any, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> Any:
            if warmup or not self.can_pass(kernel):
                return own(kernel, *args, grid=grid, warmup=warmup, **kwargs)
            return self.enter(kernel, grid, args, kwargs)

        wrapper.run = run

    def patch_function(self, jitted: type[Any]) -> None:
        own = jitted.run

        def run(kernel: Any, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> Any:
            call, configs = vars(self.current).pop("call", None) or (Wrapped(kernel, grid, args, kwargs), [])

            def launch(keywords: dict[str, Any]) -> Any:
                if type(kernel).__name__ == "InterpretedFunction":
                    keywords = {name: value for name, value in keywords.items() if name in kernel.arg_names}
                return own(kernel, *args, grid=grid, warmup=warmup, **keywords)

            if warmup:
                return None if self.settings["chip"] else launch(kwargs)
            return self.launch(call, configs, kwargs, launch)

        jitted.run = run

    def enter(self, kernel: Any, grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Goes on to the jitted function's own `run`, which a library may have wrapped to add options."""
        call = Wrapped(kernel, grid, args, kwargs)
        configs = call.configs()
        self.current.call = call, configs
        try:
            keywords = call.keywords(settings_of(configs[0] if configs else None))
            return call.jitted.run(*args, grid=grid, warmup=False, **keywords)
        finally:
            vars(self.current).pop("call", None)

    def launch(
        self, call: Wrapped, configs: list[Any], keywords: dict[str, Any], run: Callable[..., Any]
    ) -> Any:
        identity = (
            call.jitted,
            *map(fingerprint, call.args),
            *keywords,
            *map(fingerprint, keywords.values()),
        )
        if not callable(call.grid):
            identity += tuple(map(int, call.grid))
        described = None
        if identity in self.known:
            name, config, _ = self.known[identity]
            self.channel.tell({"op": "count", "name": name})
        else:
            described = Description(call, configs, keywords)
            name, config = self.introduce(described)
            if len(self.known) >= MAX_REMEMBERED:
                self.known.clear()
            self.known[identity] = name, config, configs[0] if configs else None
        if self.settings["chip"]:
            self.prepare(call, configs, config, keywords)
            return self.simulate(described or Description(call, configs, keywords), config)
        if config:
            return run(self.prepare(call, configs, config, keywords))
        # As its autotuner would, it passes over what the device refuses.
        working = self.known[identity][2]
        for tried in [working, *(other for other in configs if other is not working)]:
            try:
                result = run(self.prepare(call, configs, settings_of(tried), keywords))
                self.known[identity] = name, config, tried
                return result
            except Exception as error:
                if not configs or tried is configs[-1] or not is_refusal(error):
                    raise
        raise AssertionError("the last configuration raises")

    def prepare(
        self, call: Wrapped, configs: list[Any], config: dict[str, Any], keywords: dict[str, Any]
    ) -> Any:
        """The launch's keywords under `config`, whose hook this runs."""
        alike = (
            c for c in configs if all(config.get(name, value) == value for name, value in c.kwargs.items())
        )
        listed = next(alike, configs[0] if configs else None)
        tuned = {**settings_of(listed), **config}
        keywords = {**keywords, **call.keywords(tuned), **(config if self.settings["serves"] else {})}
        if call.tuner is not None:
            call.tuner.best_config = listed
            if getattr(listed, "pre_hook", None):
                listed.pre_hook(call.named(keywords))  # type: ignore[union-attr]
        return keywords

    def introduce(self, described: Description) -> tuple[str, dict[str, Any]]:
        """The command line asks for the tensors' contents only if it needs them."""
        request = {"op": "launch", "launch": described.document, "can_wait": not is_recording_graph()}
        answer, _ = self.channel.ask(request)
        if answer["wants_data"]:
            answer, _ = self.channel.ask({**request, "op": "record"}, self.contents(described))
        for warning in answer["warnings"]:
            warnings.warn(warning, stacklevel=2)
        return answer["name"], answer["config"]

    def contents(self, described: Description) -> list[bytes]:
        """Integers first, then the smallest, while there is room. It notes their digests in the
        description."""
        room, kept = self.settings["max_data"], {}
        pairs = enumerate(zip(described.memory, described.document.get("tensors", ())))
        for place, (memory, tensor) in sorted(
            pairs, key=lambda p: ("float" in p[1][1]["dtype"], p[1][0].stop - p[1][0].start)
        ):
            if not (memory.is_blank or memory.is_missing) and memory.stop - memory.start <= room:
                kept[place] = memory.read(self.settings["chip"] is not None)
                room -= len(kept[place])
                tensor["data"] = hashlib.sha256(kept[place]).hexdigest()[:32]
        return [kept[place] for place in sorted(kept)]

    def simulate(self, described: Description, config: dict[str, Any]) -> None:
        memory, name = described.memory, described.document["function"]
        cause = next((skipped.cause_of(one.storage) for one in memory if one.is_missing), None)
        results = None
        if cause is None and sum(one.stop - one.start for one in memory) <= self.settings["max_simulated"]:
            before = [one.read(True) for one in memory]
            request = {"op": "run", "launch": described.document, "config": config}
            has_run, answer = self.channel.ask(request, before)
            results = answer if has_run else None
        if results is None:
            self.channel.tell({"op": "skipped", "kernel": name})
            # What is fresh must be an output. What the kernel may update in place keeps its values.
            for one in (one for one in memory if one.is_blank):
                skipped.mark(one.storage, name)
            return
        for one in memory:
            size = one.stop - one.start
            one.write(results[:size])
            skipped.mark(one.storage, None)
            results = results[size:]

    def report_read(self, cause: str) -> None:
        frame = skipped.program_frame()
        place = f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "an unknown line"
        self.channel.tell({"op": "read", "place": place, "cause": cause})


def is_refusal(error: Exception) -> bool:
    names = ("OutOfResources", "CompileTimeAssertionFailure", "PTXASError", "MLIRCompilationError")
    return type(error).__name__ in names


def is_recording_graph() -> bool:
    torch = sys.modules.get("torch")
    devices = (getattr(torch, kind, None) for kind in ("cuda", "npu"))
    return any(api and api.is_initialized() and api.is_current_stream_capturing() for api in devices)
