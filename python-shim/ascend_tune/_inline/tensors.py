"""The caller's tensors during a tuning: copied before anything writes them, compared, and put back."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

from .._spelling import dtype_name
from .kernel import Call
from .settings import warn

# A checked tensor is held three times, and comparing it takes FP32 temporaries.
COPIES = 12
# For an integer output, where NaN cannot mark what a configuration leaves unwritten.
UNWRITTEN = 85
# By bytes: a change of one unit in the last place, and how many times its effect may be rounding. Sums are
# kept in FP32 or wider, so they round less than a 16-bit input does.
ROUNDING = {2: (2.0**-7, 0.25), 4: (2.0**-23, 16.0), 8: (2.0**-52, 16.0)}


def extent(tensor: Any) -> range:
    """The addresses from a tensor's first byte to its last."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return range(tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size())


def is_float(tensor: Any) -> bool:
    return "float" in dtype_name(tensor.dtype)


def without_repeats(tensor: Any) -> Any:
    """A broadcast view cannot be copied into."""
    return (
        tensor[tuple(slice(None if stride else 1) for stride in tensor.stride())] if tensor.shape else tensor
    )


def numbers(tensor: Any) -> Any:
    return (tensor if dtype_name(tensor.dtype) == "float64" else tensor.float()).reshape(-1)


def difference(found: Any, expected: Any, noise: float) -> dict[str, float] | None:
    from ..worker.checking import distance

    if not is_float(found):
        # Indices and counts are right or wrong.
        return {"relative": float(bool((found != expected).any())), "worst": 0.0}
    return distance(numbers(found), numbers(expected), noise)


class Tensors:
    def __init__(self, call: Call, restored: list[str], checked: list[str] | None) -> None:
        self.call, self.checked, self.asked = call, checked, {*restored, *(checked or ())}
        self.all = {name: without_repeats(t.data) for name, t in call.tensors.items() if 0 not in t.shape}
        self.room = call.host.free_bytes() // COPIES
        self.read: set[str] = set()
        self.written: set[str] = set()
        self.originals: dict[str, Any] = {}
        #: What the kernel only writes, even through another argument.
        self.blank: list[str] = []
        #: The default's results, and how far rounding alone moves each.
        self.expected: dict[str, Any] | None = None
        self.noise: dict[str, float] | None = None

    def keep(self, read: Collection[str], written: Collection[str]) -> None:
        """Call it before each configuration's first run."""
        fresh = [name for name in self.all if name in (*written, *self.asked) and name not in self.written]
        self.read.update(read)
        self.written.update(fresh)
        for name in fresh:
            size = math.prod(self.all[name].shape) * self.all[name].element_size()
            if size <= self.room or name in self.asked:
                self.originals[name], self.room = self.all[name].clone(), self.room - size
            else:
                warn(
                    f"{self.call.kernel.name}: `{name}` is too "
                    "large to copy, so it is not checked or restored"
                )
        inputs = [extent(t) for name, t in self.all.items() if name in self.read or name not in self.written]
        spans = {
            name: extent(self.all[name]) for name in self.originals if name not in self.asked - set(written)
        }
        # What the default left alone keeps its values for all, or they could not be compared.
        spans = {name: span for name, span in spans.items() if self.expected is None or name in self.blank}
        self.blank = [
            name
            for name, span in spans.items()
            if not any(span.start < other.stop and other.start < span.stop for other in inputs)
        ]

    def reset(self, *, marks_outputs: bool) -> None:
        for name, original in self.originals.items():
            if name not in self.blank:
                self.all[name].copy_(original)
            elif marks_outputs:
                self.all[name].fill_(math.nan if is_float(original) else UNWRITTEN)

    def restore(self) -> None:
        for name, original in self.originals.items():
            self.all[name].copy_(original)

    def outputs(self) -> dict[str, Any]:
        return {
            name: self.all[name] for name in self.originals if self.checked is None or name in self.checked
        }

    def has_only_zeros(self) -> bool:
        """Among the real numbers that the kernel reads."""
        inputs = [
            self.originals.get(name, t) for name, t in self.all.items() if name in self.read and is_float(t)
        ]
        return bool(inputs and self.outputs()) and not any(bool((numbers(t) != 0).any()) for t in inputs)

    def errors(self, noise: dict[str, float]) -> dict[str, dict[str, float] | None]:
        expected = {**self.originals, **(self.expected or {})}
        return {
            name: difference(found, expected[name], noise.get(name, 0))
            for name, found in self.outputs().items()
        }

    def nudged_inputs(self) -> tuple[dict[str, Any], float]:
        """Copies of the inputs with some elements changed in their last place, and the factor for their
        effect."""
        copies, factors = {}, [0.0]
        for name, tensor in self.all.items():
            is_plain = (
                self.call.named[name] is self.call.tensors[name]
                and tensor.shape == self.call.tensors[name].shape
            )
            size, is_input = (
                math.prod(tensor.shape) * tensor.element_size(),
                name in self.read and name not in self.blank,
            )
            if not (
                is_plain
                and is_input
                and is_float(tensor)
                and tensor.element_size() in ROUNDING
                and size <= self.room
            ):
                continue
            if name in self.written and not self.call.kernel.is_interpreted:
                continue
            copy, (step, factor) = self.originals.get(name, tensor).clone(), ROUNDING[tensor.element_size()]
            is_output = name in (self.expected or {}) and bool((self.expected[name] != copy).any())  # type: ignore[index]
            if copy.stride() == tensor.stride() and copy.shape and not is_output:
                copy[..., ::3] *= 1 + step
                copies[name] = copy
                factors.append(factor)
        return copies, min(factors[1:] or factors)

    def note_noise(self, factor: float) -> None:
        """After the default has run on nudged inputs."""
        self.noise = {}
        for name, expected in (self.expected or {}).items():
            moved = abs(numbers(self.all[name]) - numbers(expected))
            moved = moved[moved < math.inf]
            self.noise[name] = factor * float(moved.sum()) / max(1, len(moved))
