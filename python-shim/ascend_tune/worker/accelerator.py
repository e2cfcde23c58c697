"""An NPU through torch_npu, or a GPU through torch. The two have the same interface."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from . import options as translation
from .program import long_name


class Accelerator:
    def __init__(self, kind: str, index: int = 0) -> None:
        if kind == "npu":
            importlib.import_module("torch_npu")
        self.kind = kind
        self.api = getattr(torch, kind)
        self.api.set_device(index)
        self.has_host_queue = kind == "npu" and os.environ.get("TASK_QUEUE_ENABLE") != "0"

    def allocate(self, size: int) -> Any:
        return torch.empty(size, dtype=torch.uint8, device=self.kind)

    def fill(self, memory: Any, byte: int) -> None:
        # An NPU fills int8 on its AI Cores, and uint8 on its few ARM cores.
        memory.view(torch.int8).fill_(byte - 256 if byte > 127 else byte)

    def flush(self, memory: Any) -> None:
        """Pushes all else out of L2. Reading leaves no dirty lines, as in Triton-Ascend's own timer."""
        if self.kind == "npu":
            memory.view(torch.float32).sum()
        else:
            self.fill(memory, 0)

    def copy(self, target: Any, source: Any) -> None:
        target.copy_(torch.from_numpy(source) if isinstance(source, np.ndarray) else source)

    def to_host(self, memory: Any) -> Any:
        return memory.cpu().numpy()

    def start_upload(self, target: Any, source: Any) -> None:
        # torch keeps pinned memory from reuse until the copies that were queued on it have run.
        pinned = torch.empty(len(source), dtype=torch.uint8, device="cpu", pin_memory=True)
        pinned.numpy()[:] = source
        target.copy_(pinned, non_blocking=True)

    def start_download(self, memory: Any) -> Callable[[], Any]:
        pinned = torch.empty(len(memory), dtype=torch.uint8, device="cpu", pin_memory=True)
        pinned.copy_(memory, non_blocking=True)
        copied = self.event()

        def finish() -> Any:
            copied.synchronize()
            return pinned.numpy()

        return finish

    def pointer(self, memory: Any, dtype: str) -> Any:
        return memory.view(getattr(torch, long_name(dtype)))

    def accepted(self, options: dict[str, Any]) -> dict[str, Any]:
        return translation.rules.translate(options).options

    def prepare_triton(self) -> None:
        """A device takes Triton as it is."""

    def event(self) -> Any:
        event = self.api.Event(enable_timing=True)
        event.record()
        if self.has_host_queue:
            # An event in torch_npu's queue looks as if the device had it. Reading this empties the queue.
            _ = self.api.current_stream().npu_stream
        return event

    def synchronize(self) -> None:
        self.api.synchronize()

    def free_bytes(self) -> int:
        self.api.empty_cache()
        return int(self.api.mem_get_info()[0])

    def is_healthy(self) -> bool:
        """A faulted device fails every later call, and only a new process mends that."""
        try:
            self.synchronize()
        except Exception:
            return False
        return True
