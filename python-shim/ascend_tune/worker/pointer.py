"""The least that Triton takes for a tensor, so that compiling and interpreting need no torch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .program import itemsize, long_name


@dataclass(frozen=True)
class Dtype:
    name: str

    def __str__(self) -> str:
        return f"torch.{long_name(self.name)}"

    @property
    def itemsize(self) -> int:
        return itemsize(self.name)


@dataclass(frozen=True)
class Pointer:
    dtype: Dtype
    address: int = 0
    owner: Any = None

    def shifted(self, offset: int, dtype: str) -> Pointer:
        return Pointer(Dtype(dtype), self.address + offset, self.owner)

    def data_ptr(self) -> int:
        return self.address
