"""What Triton-Ascend compiles and its interpreter refuses: HF32, small dots, slices, sorts and libdevice."""

from __future__ import annotations

import dataclasses
import functools
import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from . import bfloat16

# By the name in `__hmf_NAMEf`, for FP32, or `__hmf_NAMEDh`, for FP16.
LIBDEVICE: dict[str, Callable[..., Any]] = {
    "atan": np.arctan,
    "ilogb": lambda x: np.frexp(x)[1] - 1,
    "isinf": np.isinf,
    "isnan": np.isnan,
    "ldexp": lambda x, power: np.ldexp(x, power.astype(np.int32)),
    "log1p": np.log1p,
    "pow": np.power,
    "powi": np.power,
    "recip": np.reciprocal,
    "relu": lambda x: np.maximum(x, 0),
    "round": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "tan": np.tan,
    "tanh": np.tanh,
}


def numbers(handle: Any) -> Any:
    return bfloat16.widen(handle.data) if handle.dtype.scalar.is_bf16() else handle.data


def holding(values: Any, dtype: Any) -> Any:
    data = (
        bfloat16.narrow(values) if dtype.is_bf16() else np.asarray(values, interpreter._get_np_dtype(dtype))
    )
    return interpreter.TensorHandle(data, dtype)


def whole(value: Any) -> int:
    """Of a handle, a tensor, a constexpr or an integer."""
    value = getattr(value, "handle", getattr(value, "value", value))
    return int(value.data.item() if isinstance(value, interpreter.TensorHandle) else value)


def window(*axes: Any) -> tuple[slice, ...]:
    """From offsets, sizes and strides."""
    spans = ([whole(part) for part in axis] for axis in zip(*axes))
    return tuple(slice(offset, offset + size * stride, stride) for offset, size, stride in spans)


def extract_slice(source: Any, offsets: Any, sizes: Any, strides: Any) -> Any:
    part = source.handle.data[window(offsets, sizes, strides)].copy()
    return tl.tensor(
        interpreter.TensorHandle(part, source.dtype), tl.block_type(source.dtype, list(part.shape))
    )


def insert_slice(source: Any, part: Any, offsets: Any, sizes: Any, strides: Any) -> Any:
    data = source.handle.data.copy()
    data[window(offsets, sizes, strides)] = part.handle.data
    return tl.tensor(interpreter.TensorHandle(data, source.dtype), source.type)


def get_element(source: Any, indice: Any) -> Any:
    element = source.handle.data[tuple(map(whole, indice))].reshape(1)
    return tl.tensor(interpreter.TensorHandle(element, source.dtype), source.dtype)


def hint(*_: Any, **__: Any) -> None:
    """It changes the plan, and no result."""


REPLACED: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (extract_slice, insert_slice, get_element)},
    **dict.fromkeys(("compile_hint", "multibuffer"), hint),
}


def sort(source: Any, axis: int, descending: bool) -> Any:
    ordered = np.sort(numbers(source), axis)
    return holding(np.flip(ordered, axis) if descending else ordered, source.dtype.scalar)


def extern(_: str, __: str, symbol: str, arguments: list[Any], result: Any, is_pure: bool) -> Any:
    name = symbol.removeprefix("__hmf_")
    function = LIBDEVICE.get(name) or LIBDEVICE[re.sub("(f|Dh)$", "", name)]
    return holding(function(*map(numbers, arguments)), result.scalar)


def accept(builder: Any) -> None:
    precisions = (*builder.options.allowed_dot_input_precisions, "hf32")
    builder.options = dataclasses.replace(
        builder.options, allowed_dot_input_precisions=precisions, default_dot_input_precision="ieee"
    )
    builder.codegen_fns["min_dot_size"] = lambda left, right: (1, 1, 1)
    builder.create_gather = lambda source, index, axis: interpreter.TensorHandle(
        np.take_along_axis(source.data, index.data, axis), source.dtype.scalar
    )
    builder.create_flip = lambda source, axis: interpreter.TensorHandle(
        np.flip(source.data, axis), source.dtype.scalar
    )
    builder.create_tanh = lambda source: builder.unary_op(source, np.tanh)
    builder.create_sort, builder.create_extern_elementwise = sort, extern
    patch = interpreter._patch_lang

    def bind(namespace: dict[str, Any], replaces_only: bool = False) -> None:
        for name, member in list(namespace.items()):
            if tl.core.is_builtin(member) is True and member.__name__ in REPLACED:
                namespace[name] = REPLACED[member.__name__]
            elif tl.core.is_builtin(member) is True and not replaces_only:
                namespace[name] = functools.partial(with_builder, member)

    def with_builder(member: Any, *arguments: Any, **keywords: Any) -> Any:
        return member(*arguments, **{**keywords, "_builder": builder})

    def patch_extras(function: Any) -> Any:
        """Triton gives its builder to the functions of `tl`, and to none that a kernel imports by name."""
        bind(vars(tl), replaces_only=True)
        if not function.__module__.startswith("triton."):
            bind(function.__globals__)
        for name, module in list(sys.modules.items()):
            if name.startswith("triton.language.extra.") and isinstance(module, ModuleType):
                bind(vars(module))
        return patch(function)

    interpreter._patch_lang = patch_extras
