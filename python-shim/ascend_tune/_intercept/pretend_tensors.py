"""torch's device "npu", in host memory.

Its tensors are plain tensors with real addresses. Each storage keeps the CPU storage that owns its memory,
and every operation runs on CPU views of that.
"""

from __future__ import annotations

import functools
import math
import mmap
import warnings
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from . import skipped

aten = torch.ops.aten
ON_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
# From this size on, memory is mapped, so that pages which nobody touches cost nothing.
MAPPED_BYTES = 1 << 20
# A core multiplies for about a second, in FP16 or BF16, to do this many multiplications.
MAX_PRODUCT = 1 << 30
PRODUCTS = ("mm", "addmm", "bmm", "baddbmm")
# They need no values of the tensor that they write.
OVERWRITING = ("fill_", "zero_", "normal_", "uniform_", "random_")
AUTOCAST = ("mm", "addmm", "bmm", "baddbmm", "matmul", "linear", "conv1d", "conv2d", "conv3d")
# torch drops a library's registrations with the library.
LIBRARIES: list[Any] = []


def is_pretend(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.device.type == "npu"


def on_host(value: Any) -> Any:
    if isinstance(value, torch.device) and value.type == "npu":
        return torch.device("cpu")
    if not is_pretend(value):
        return value
    view = torch.empty(0, dtype=value.dtype, device="cpu")
    view.set_(value.untyped_storage().host, value.storage_offset(), value.shape, value.stride())
    return view.conj() if value.is_conj() else view


def on_device(host: Any, tensor: Any = None) -> Any:
    """Points `tensor`, or a new one, at the memory of `host`."""
    memory = host.untyped_storage()
    storage = None if tensor is None else tensor.untyped_storage()
    if storage is None or (storage.data_ptr(), storage.nbytes()) != (memory.data_ptr(), memory.nbytes()):
        storage = torch._C._construct_storage_from_data_pointer(
            memory.data_ptr(), torch.device("npu", 0), memory.nbytes()
        )
        storage.host = memory
    if tensor is None:
        tensor = torch._C._acc.create_empty_tensor((0,), host.dtype)
    layout = (host.storage_offset(), host.shape, host.stride())
    return aten.set_.source_Storage_storage_offset.redispatch(ON_CPU, tensor, storage, *layout)


def blank(like: Any) -> Any:
    """Zeros, where a chip would leave what was there before."""
    size = like.untyped_storage().nbytes()
    if size < MAPPED_BYTES:
        memory = torch.zeros(size, dtype=torch.uint8, device="cpu")
    else:
        flags = mmap.MAP_PRIVATE | getattr(mmap, "MAP_NORESERVE", 0x4000)
        memory = torch.frombuffer(mmap.mmap(-1, size, flags), dtype=torch.uint8)
    host = torch.empty(0, dtype=like.dtype, device="cpu")
    tensor = on_device(host.set_(memory.untyped_storage(), 0, like.shape, like.stride()))
    tensor.untyped_storage().is_blank = True
    return tensor


def empty(size: Any, dtype: Any = None, memory_format: Any = None, **_: Any) -> Any:
    return blank(torch.empty(size, dtype=dtype, device="meta", memory_format=memory_format))


def empty_strided(size: Any, stride: Any, dtype: Any = None, **_: Any) -> Any:
    return blank(torch.empty_strided(size, stride, dtype=dtype, device="meta"))


def note_write(tensor: Any, cause: str | None) -> None:
    storage = tensor.untyped_storage()
    is_whole = tensor.numel() * tensor.element_size() >= storage.nbytes()
    skipped.mark(storage, cause or (None if is_whole else skipped.cause_of(storage)))


def copy_from(source: Any, target: Any, non_blocking: bool = False) -> Any:
    cause = skipped.cause_of(source.untyped_storage()) if is_pretend(source) else None
    if not (cause and is_pretend(target) and target.nbytes >= MAPPED_BYTES):
        on_host(target).copy_(on_host(source))
    if is_pretend(target):
        note_write(target, cause)
    elif cause:
        skipped.Reads.report(cause)
    return target


def dispatch(op: Any, *args: Any, **kwargs: Any) -> Any:
    schema = op._schema
    name = schema.name.partition("::")[2]
    if op.is_view or name == "set_":
        return op.redispatch(ON_CPU, *args, **kwargs)
    given = {**{argument.name: value for argument, value in zip(schema.arguments, args)}, **kwargs}
    outputs = [a.name for a in schema.arguments if a.alias_info is not None and a.alias_info.is_write]
    written = [leaf for leaf in tree_leaves([given.get(output) for output in outputs]) if is_pretend(leaf)]
    unread = [output for output in outputs if output in kwargs or name in OVERWRITING]
    read = [
        leaf for leaf in tree_leaves([v for k, v in given.items() if k not in unread]) if is_pretend(leaf)
    ]
    cause = next(filter(None, (skipped.cause_of(tensor.untyped_storage()) for tensor in read)), None)
    if name in PRODUCTS and math.prod(read[-2].shape) * read[-1].shape[-1] > MAX_PRODUCT:
        cause = cause or f"torch.{name}"
    # Large work on missing values would only make more of them.
    is_moot = cause and not name.startswith("resize") and all(t.numel() for t in written)
    is_moot = is_moot and (name in PRODUCTS or any(t.nbytes >= MAPPED_BYTES for t in written))
    if name == "zero_" and getattr(written[0].untyped_storage(), "is_blank", False):
        is_moot = True
    if is_moot and len(written) == len(schema.returns) == 1:
        result = written[0]
    else:
        result = compute(op, args, kwargs, written)
    for tensor in [] if name.startswith("resize") else written:
        note_write(tensor, cause)
    if cause:
        leaves = tree_leaves(result)
        for tensor in filter(is_pretend, leaves):
            skipped.mark(tensor.untyped_storage(), cause)
        is_shape_read = torch.Tag.dynamic_output_shape in op.tags and name != "index"
        if is_shape_read or any(type(leaf) in (bool, int, float) for leaf in leaves):
            skipped.Reads.report(cause)
    return result


def compute(op: Any, args: Any, kwargs: Any, written: list[Any]) -> Any:
    views = {id(tensor): on_host(tensor) for tensor in written}
    args, kwargs = tree_map(lambda v: views[id(v)] if id(v) in views else on_host(v), (args, kwargs))
    result = op(*args, **kwargs)
    # An operation may resize what it writes.
    originals = {id(views[id(tensor)]): on_device(views[id(tensor)], tensor) for tensor in written}

    def returned(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return originals[id(value)] if id(value) in originals else on_device(value)

    return tree_map(returned, result)


def autocast(op: Any, *args: Any, **kwargs: Any) -> Any:
    def narrowed(value: Any) -> Any:
        is_eligible = is_pretend(value) and value.is_floating_point() and value.dtype != torch.float64
        return value.to(torch.get_autocast_dtype("npu")) if is_eligible else value

    keys = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastPrivateUse1)
    with torch._C._ExcludeDispatchKeyGuard(keys):
        return op(*tree_map(narrowed, args), **tree_map(narrowed, kwargs))


def register() -> None:
    """After the device has been given its name."""
    everything, some = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
    LIBRARIES.extend([everything, some])
    everything.fallback(dispatch, "PrivateUse1")
    own: dict[str, Any] = {
        "empty.memory_format": empty,
        "empty_strided": empty_strided,
        "_copy_from": copy_from,
    }
    # Their general forms would ask the device for operations that only a real back end has.
    for name in ("convolution", "convolution_backward", "native_layer_norm", "native_group_norm"):
        own[name] = functools.partial(dispatch, getattr(aten, name).default)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, function in own.items():
            some.impl(name, function, "PrivateUse1")
        everything.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
        for name in AUTOCAST:
            some.impl(name, functools.partial(autocast, getattr(aten, name).default), "AutocastPrivateUse1")
