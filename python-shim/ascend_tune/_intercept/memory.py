"""The memory that a launch's tensors lie in."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass, field
from typing import Any

from . import skipped

# Triton compiles apart for pointers that are not multiples of this.
ALIGNMENT = 16


def is_tensor(value: Any) -> bool:
    return hasattr(value, "data_ptr")


def type_name(value: Any) -> str:
    """As torch spells it, also for a tensor that Triton has reinterpreted."""
    return str(value.dtype).rpartition(".")[2].replace("fp", "float").replace("bf16", "bfloat16")


def base(value: Any) -> Any:
    return value.base if type(value).__name__ == "TensorWrapper" else value


def extent(tensor: Any) -> range:
    """The addresses from its first byte to past its last."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return range(
        tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size() * bool(tensor.numel())
    )


@dataclass
class Allocation:
    """One tensor, or several that overlap."""

    start: int
    stop: int
    members: dict[str, Any] = field(default_factory=dict)

    @property
    def first(self) -> Any:
        return base(next(iter(self.members.values())))

    @property
    def storage(self) -> Any:
        return self.first.untyped_storage()

    @property
    def is_blank(self) -> bool:
        return bool(getattr(self.storage, "is_blank", False))

    @property
    def is_missing(self) -> bool:
        return skipped.cause_of(self.storage) is not None

    def describe(self) -> dict[str, Any]:
        name, value = next(iter(self.members.items()))
        tensor, dtype = base(value), type_name(value)
        shape, strides = list(tensor.shape) or [1], list(tensor.stride()) or [1]
        layouts = {(t.data_ptr(), t.shape, t.stride(), t.dtype) for t in map(base, self.members.values())}
        if len(layouts) > 1 or self.start != tensor.data_ptr():
            is_uniform = len(set(map(type_name, self.members.values()))) == 1
            dtype, size = (dtype, tensor.element_size()) if is_uniform else ("uint8", 1)
            shape, strides = [(self.stop - self.start) // size], [1]
        return {"name": name, "dtype": dtype, "shape": shape, "strides": strides, "is_blank": self.is_blank}

    def read(self, is_on_host: bool) -> bytes:
        if is_on_host or self.first.device.type == "cpu":
            return ctypes.string_at(self.start, self.stop - self.start)
        import torch

        raw = torch.empty(0, dtype=torch.uint8, device=self.first.device)
        raw.set_(self.storage, self.start - self.storage.data_ptr(), (self.stop - self.start,))
        return bytes(raw.cpu().numpy())

    def write(self, data: bytes) -> None:
        ctypes.memmove(self.start, data, self.stop - self.start)


def allocations(tensors: dict[str, Any]) -> list[Allocation]:
    """In the order of the parameters."""
    found: list[Allocation] = []
    for name, value in sorted(tensors.items(), key=lambda item: item[1].data_ptr()):
        span = extent(base(value))
        floor = base(value).untyped_storage().data_ptr()
        start = max(floor, span.start - span.start % ALIGNMENT) if span else span.start
        if not (found and span and start < found[-1].stop):
            found.append(Allocation(start, span.stop))
        found[-1].stop = max(found[-1].stop, span.stop)
        found[-1].members[name] = value
    order = list(tensors)
    return sorted(found, key=lambda allocation: min(map(order.index, allocation.members)))
