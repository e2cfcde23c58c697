"""Where the caller's kernels run: a GPU, an NPU or Triton's interpreter."""

from __future__ import annotations

import functools
import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from .. import _native
from ..worker import probe

Run = tuple[Callable[[], Any], Callable[[], Any]]
Timer = Callable[[Sequence[Run]], list[float]]

ASCEND_OPTIONS = frozenset(_native.compile_options("910b"))
CUDA_OPTIONS = frozenset(_native.compile_options("h100"))
# More threads only queue for the interpreter's lock.
MAX_COMPILERS = 8


class Host:
    """The interpreter. Its times say nothing about a chip, so its records serve none."""

    backend = "interpreter"
    method = "wall clock"
    compilers = 1
    options = ASCEND_OPTIONS | CUDA_OPTIONS
    #: Options of the other kind of chip, which a portable space may name.
    foreign_options: frozenset[str] = frozenset()

    def __init__(self, stands_for: str | None) -> None:
        import triton

        from ..worker.interpreter import mend_for_any_program

        mend_for_any_program()
        self.may_tune = stands_for is None
        self.current_device: Callable[[], int | None] = lambda: None
        own = _native.Chip("interpreter", f"triton {triton.__version__}", None)
        self.chip = own if stands_for is None else _native.Chip.spelt(stands_for)

    def timer(self) -> Timer:
        def time_us(prepare: Callable[[], Any], launch: Callable[[], Any]) -> float:
            prepare()
            began = time.perf_counter()
            launch()
            return 1e6 * (time.perf_counter() - began)

        return lambda runs: [time_us(*run) for run in runs]

    def enter_thread(self) -> None:
        """Makes the caller's device current in another thread."""

    def synchronize(self) -> None:
        """Launches have ended by the time they return."""

    def is_healthy(self) -> bool:
        return True

    def is_recording_graph(self) -> bool:
        return False

    def free_bytes(self) -> int:
        return sys.maxsize


class DeviceHost(Host):
    method = "device events, cold L2, interleaved, inputs restored, in the caller's process"
    may_tune = True

    def __init__(self, index: int) -> None:
        import torch
        from triton.runtime import driver

        from ..worker.accelerator import Accelerator

        target = driver.active.get_current_target()
        if target.backend not in ("cuda", "npu"):
            raise _native.TuneError(
                f"Triton's `{target.backend}` back end is not supported, only Ascend and CUDA"
            )
        self.backend, self.index = target.backend, index
        self.machine = Accelerator(self.backend, index)
        self.current_device = driver.active.get_current_device
        if self.backend == "cuda":
            # The public function checks at every call that CUDA has started, which it has by now.
            self.current_device = getattr(torch._C, "_cuda_getDevice", self.current_device)
        self.compilers = min(MAX_COMPILERS, len(os.sched_getaffinity(0)))
        toolchain = probe.compiler(self.backend)
        self.options = frozenset(toolchain["options"])
        self.foreign_options = CUDA_OPTIONS if self.backend == "npu" else ASCEND_OPTIONS
        found = probe.gpu(index) if self.backend == "cuda" else {"name": target.arch}
        facts = json.dumps(found["gpu"]) if "gpu" in found else None
        self.chip = _native.Chip(found["name"], toolchain["compiler"], facts)

    def timer(self) -> Timer:
        from ..worker.timing import Stopwatch

        return Stopwatch(self.machine, self.chip.l2_bytes).samples_us

    def enter_thread(self) -> None:
        self.machine.api.set_device(self.index)

    def synchronize(self) -> None:
        self.machine.synchronize()

    def is_healthy(self) -> bool:
        return self.machine.is_healthy()

    def is_recording_graph(self) -> bool:
        return bool(getattr(self.machine.api, "is_current_stream_capturing", bool)())

    def free_bytes(self) -> int:
        return self.machine.free_bytes()


@functools.cache
def interpreter_host(stands_for: str | None) -> Host:
    return Host(stands_for)


@functools.cache
def device_host(index: int) -> Host:
    return DeviceHost(index)


def current_host(is_interpreted: bool, stands_for: str | None) -> Host:
    from triton.runtime import driver

    return interpreter_host(stands_for) if is_interpreted else device_host(driver.active.get_current_device())
