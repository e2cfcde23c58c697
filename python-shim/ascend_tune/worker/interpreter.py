"""Triton's interpreter, mended where it differs from the compilers."""

from __future__ import annotations

import ast
import dataclasses
import functools
import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from . import bfloat16, dialect


@functools.cache
def mend_for_any_program() -> None:
    """Those that only let more kernels run, and so are safe in a user's own process."""
    mend_loop_bounds()
    mend_parameters_named_as_options()


@functools.cache
def mend_interpreter() -> None:
    builder = interpreter.interpreter_builder
    # Overflow and NaN are results here, as on a chip.
    np.seterr(all="ignore")
    builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)
    # Memory is on the host already, so nothing is copied in or out.
    interpreter.GridExecutor._init_args_hst = lambda self, args, kwargs: (args, kwargs)
    interpreter.GridExecutor._restore_args_dev = lambda *_: None
    mend_for_any_program()
    mend_python_scalars()
    mend_integer_sums()
    mend_slow_maxima()
    mend_descriptor_strides()
    mend_bfloat16(builder)
    if not hasattr(builder, "create_gather"):
        dialect.accept(builder)
    mend_repeated_patching()


def mend_loop_bounds() -> None:
    """NumPy 2.4 no longer turns an array of one element into an integer."""
    patch = interpreter._patch_lang_tensor

    def patch_with_index(tensor: Any, *rest: Any) -> None:
        patch(tensor, *rest)
        tensor.__index__ = lambda self: int(self.handle.data.item())

    interpreter._patch_lang_tensor = patch_with_index


def mend_parameters_named_as_options() -> None:
    """Older interpreters drop a keyword such as `num_stages`, even where the kernel has such a parameter."""
    launch, reserved = interpreter.GridExecutor.__call__, set(getattr(interpreter, "RESERVED_KWS", ()))

    def by_position(executor: Any, *args: Any, **kwargs: Any) -> Any:
        if reserved.isdisjoint(executor.arg_names) or kwargs.get("warmup"):
            return launch(executor, *args, **kwargs)
        bound = inspect.signature(executor.fn).bind(
            *args, **{n: kwargs[n] for n in executor.arg_names if n in kwargs}
        )
        bound.apply_defaults()
        return launch(executor, *bound.args)

    interpreter.GridExecutor.__call__ = by_position


def mend_python_scalars() -> None:
    """A compiler makes tensors of loop counters and of float arguments, so kernels call `.to` on them."""

    def scalar(value: float, dtype: Any) -> Any:
        return tl.tensor(
            interpreter.TensorHandle(np.array([value], interpreter._get_np_dtype(dtype)), dtype), dtype
        )

    def counters(steps: range, *bounds: Any) -> Iterator[Any]:
        is_wide = any(getattr(bound, "dtype", None) == tl.int64 for bound in bounds)
        dtype = tl.int64 if is_wide or max(abs(steps.start), abs(steps.stop)) >= 2**31 else tl.int32
        return (scalar(step, dtype) for step in steps)

    def visit_for(transformer: Any, loop: ast.For) -> ast.For:
        transformer.generic_visit(loop)
        call = loop.iter
        if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] == "range":
            loop.iter = ast.Call(ast.Name("ascend_tune_counters", ast.Load()), [call, *call.args], [])
        return loop

    # The interpreter gives its own globals to each function that it rewrites.
    interpreter.ascend_tune_counters = counters
    interpreter.ASTTransformer.visit_For = visit_for
    convert = interpreter._implicit_cvt
    interpreter._implicit_cvt = lambda value: (
        scalar(value, tl.float32) if type(value) is float else convert(value)
    )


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
    """Triton 3.4 and 3.5 want a descriptor's strides to be multiples of 16 elements, where they mean
    bytes."""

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
    cast, dot, binary, unary = builder.cast_impl, builder.create_dot, builder.binary_op, builder.unary_op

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

    def mended_unary(value: Any, operation: Any) -> Any:
        result = unary(widened(value), operation)
        return mended_cast(result, tl.bfloat16) if value.dtype.scalar.is_bf16() else result

    builder.cast_impl, builder.binary_op, builder.unary_op = mended_cast, mended_binary, mended_unary
    builder.create_dot = lambda a, b, *rest: dot(widened(a), widened(b), *rest)
    builder.get_bf16 = lambda value: handle(bfloat16.narrow([value]), tl.bfloat16)
