"""A rendered kernel as Rust sends it, and the binding of its arguments."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import inspect
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, TypedDict


class Tensor(TypedDict):
    name: str
    role: str
    dtype: str
    shape: list[int]
    strides: list[int]
    data: str | None


class Stage(TypedDict):
    function: str
    grid: list[int]
    arguments: dict[str, dict[str, Any]]
    options: dict[str, Any]


class Program(TypedDict):
    source: str
    stages: list[Stage]
    tensors: list[Tensor]
    scalars: dict[str, Any]
    reference: str
    portable_reference: bool
    values: dict[str, Any]


def long_name(dtype: str) -> str:
    """`fp16` as NumPy and torch spell it."""
    return dtype.replace("fp", "float").replace("bf16", "bfloat16")


def itemsize(dtype: str) -> int:
    return 1 if dtype == "bool" else int(dtype.lstrip("bfinptu")) // 8


@functools.lru_cache(maxsize=512)
def load_module(source: str) -> ModuleType:
    # Triton reads a kernel's source back from its file. The folder is this worker's own.
    name = "kernel_" + hashlib.sha256(source.encode()).hexdigest()[:16]
    path = Path(tempfile.gettempdir(), f"{name}.py")
    path.write_text(source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def function(program: Program, stage: Stage) -> Any:
    return getattr(load_module(program["source"]), stage["function"])


def wanted(callee: Callable[..., Any], offered: Mapping[str, Any]) -> dict[str, Any]:
    """What `callee` asks for by the names of its parameters."""
    return {name: offered[name] for name in inspect.signature(callee).parameters if name in offered}


def view(whole: Any, offset: int, dtype: str) -> Any:
    """A pointer `offset` bytes into a tensor, or into what stands for one."""
    if hasattr(whole, "shifted"):
        return whole.shifted(offset, dtype)
    import torch

    rest = whole.view(torch.uint8)[offset:]
    return rest[: len(rest) - len(rest) % itemsize(dtype)].view(getattr(torch, long_name(dtype)))


def bind(
    program: Program, stage: Stage, tensors: Mapping[str, Any], scalars: Mapping[str, Any]
) -> dict[str, Any]:
    def value(kind: str, detail: Any) -> Any:
        if kind == "descriptor":
            from triton.tools.tensor_descriptor import TensorDescriptor

            layout = next(tensor for tensor in program["tensors"] if tensor["name"] == detail["tensor"])
            return TensorDescriptor(
                tensors[layout["name"]], layout["shape"], layout["strides"], detail["block"]
            )
        if kind == "global":
            return getattr(load_module(program["source"]), detail)
        if kind == "view":
            return view(tensors[detail["tensor"]], detail["offset"], detail["dtype"])
        if kind == "value":
            return tuple(detail) if isinstance(detail, list) else detail
        return (tensors if kind == "tensor" else scalars)[detail]

    return {name: value(*next(iter(argument.items()))) for name, argument in stage["arguments"].items()}
