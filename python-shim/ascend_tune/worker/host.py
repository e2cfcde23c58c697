"""The machine where there is no chip: the host's memory, with launches in Triton's interpreter."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from . import backports
from .pointer import Dtype, Pointer

ALIGNMENT = 256


class Moment:
    def __init__(self) -> None:
        self.seconds = time.perf_counter()

    def elapsed_time(self, later: Moment) -> float:
        return 1e3 * (later.seconds - self.seconds)


class Host:
    kind = "interpreter"

    def allocate(self, size: int) -> Any:
        spare = np.zeros(size + ALIGNMENT, np.uint8)
        return spare[-spare.ctypes.data % ALIGNMENT :][:size]

    def fill(self, memory: Any, byte: int) -> None:
        memory.fill(byte)

    def copy(self, target: Any, source: Any) -> None:
        target[:] = source

    def to_host(self, memory: Any) -> Any:
        return memory.copy()

    def start_upload(self, target: Any, source: Any) -> None:
        self.copy(target, source)

    def start_download(self, memory: Any) -> Callable[[], Any]:
        copied = self.to_host(memory)
        return lambda: copied

    def pointer(self, memory: Any, dtype: str) -> Any:
        return Pointer(Dtype(dtype), memory.ctypes.data, memory)

    def accepted(self, options: dict[str, Any]) -> dict[str, Any]:
        return {}

    def prepare_triton(self) -> None:
        from .interpreter import mend_interpreter

        backports.install()
        mend_interpreter()

    def event(self) -> Any:
        return Moment()

    def synchronize(self) -> None:
        """Launches have ended by the time they return."""

    def free_bytes(self) -> int:
        return 1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0])

    def is_healthy(self) -> bool:
        return True
