"""Triton's interpreter, mended where it differs from the compilers."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from . import bfloat16


@functools.cache
def mend_interpreter() -> None:
    builder = interpreter.interpreter_builder
    # Overflow and NaN are results here, as on a chip.
    np.seterr(all="ignore")
    builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)
    # Memory is on the host already, so nothing is copied in or out.
    interpreter.GridExecutor._init_args_hst = lambda self, args, kwargs: (args, kwargs)
    interpreter.GridExecutor._restore_args_dev = lambda *_: None
    mend_loop_bounds()
    mend_integer_sums()
    mend_slow_maxima()
    mend_repeated_patching()
    mend_descriptor_strides()
    mend_bfloat16(builder)
    if not hasattr(builder, "create_gather"):
        accept_ascend_dialect(builder)


def mend_loop_bounds() -> None:
    """NumPy 2.4 no longer turns an array of one element into an integer."""
    patch = interpreter._patch_lang_tensor

    def patch_with_index(tensor: Any, *rest: Any) -> None:
        patch(tensor, *rest)
        tensor.__index__ = lambda self: int(self.handle.data.item())

    interpreter._patch_lang_tensor = patch_with_index


def mend_integer_sums() -> None:
    """NumPy widens a sum of integers, and Triton-Ascend's interpreter would store it at that width."""

    def narrow_sum(self: Any, values: Any) -> Any:
        data = values.handle.data
        return self.to_tensor(np.sum(data, self.axis, data.dtype, keepdims=self.keep_dims), values.dtype)

    interpreter.ReduceOps.sum = narrow_sum


def mend_slow_maxima() -> None:
    """Triton-Ascend has a `tl.max` of its own, which its interpreter would take an element at a time."""
    generic = interpreter.ReduceOps.generic_reduce

    def reduce(self: Any, values: Any) -> Any:
        if self.combine_fn.fn.__name__ in ("_elementwise_max_default", "_elementwise_max_propagate_nan"):
            return self.min_max(values[0], np.max)
        return generic(self, values)

    interpreter.ReduceOps.generic_reduce = reduce


def mend_repeated_patching() -> None:
    """Each call of a JIT function, `tl.sum` among them, patches the language anew: a third of the time."""
    patch = interpreter._patch_lang
    lasting: set[str] = set()

    def patch_once(function: Any) -> Any:
        if function.__module__ in lasting:
            return None
        undo = patch(function)
        # Upstream Triton undoes its patches after each launch, and returns the means to.
        if undo is None:
            lasting.add(function.__module__)
        return undo

    interpreter._patch_lang = patch_once


def mend_descriptor_strides() -> None:
    """Triton 3.4 and 3.5 want a descriptor's strides to be multiples of 16 elements, where they mean bytes."""

    def validate(self: Any) -> None:
        size = self.base.dtype.element_ty.primitive_bitwidth // 8
        *outer, inner = (stride.data.item() for stride in self.strides)
        if self.base.data.item() % 16 or inner != 1 or any(stride * size % 16 for stride in outer):
            raise ValueError("a descriptor needs contiguous rows that start on 16-byte boundaries")

    if hasattr(interpreter, "TensorDescHandle"):
        interpreter.TensorDescHandle.validate = validate


def mend_bfloat16(builder: Any) -> None:
    """As it comes, the interpreter does arithmetic on BF16's raw bits and truncates on the way to it."""
    handle = interpreter.TensorHandle
    cast, dot, binary = builder.cast_impl, builder.create_dot, builder.binary_op

    def widened(value: Any) -> Any:
        return handle(bfloat16.widen(value.data), tl.float32) if value.dtype.scalar.is_bf16() else value

    def mended_cast(value: Any, to: Any) -> Any:
        value = widened(value)
        return handle(bfloat16.narrow(value.data), tl.bfloat16) if to.scalar.is_bf16() else cast(value, to)

    def mended_binary(left: Any, right: Any, operation: Any) -> Any:
        if not left.dtype.scalar.is_bf16():
            return binary(left, right, operation)
        result = binary(widened(left), widened(right), operation)
        return result if result.data.dtype == bool else mended_cast(result, tl.bfloat16)

    builder.cast_impl, builder.binary_op = mended_cast, mended_binary
    builder.create_dot = lambda a, b, *rest: dot(widened(a), widened(b), *rest)
    builder.get_bf16 = lambda value: handle(bfloat16.narrow([value]), tl.bfloat16)


def accept_ascend_dialect(builder: Any) -> None:
    """What Triton-Ascend compiles and its interpreter refuses: HF32, small dots and gathers."""
    precisions = (*builder.options.allowed_dot_input_precisions, "hf32")
    builder.options = dataclasses.replace(
        builder.options, allowed_dot_input_precisions=precisions, default_dot_input_precision="ieee"
    )
    builder.codegen_fns["min_dot_size"] = lambda left, right: (1, 1, 1)
    builder.create_gather = lambda source, index, axis: interpreter.TensorHandle(
        np.take_along_axis(source.data, index.data, axis), source.dtype.scalar
    )
