"""A launch's options in the terms of the installed toolchain, by the rules of src/runtime/releases.rs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Translated:
    """What to give Triton, and what to give its compiler behind Triton's back."""

    options: dict[str, Any]
    flags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Rules:
    compiler: str = ""
    has_chip: bool = True
    is_950: bool = False
    #: For options that a launch does not give.
    defaults: dict[str, Any] = field(default_factory=dict)
    #: Options that the toolchain lacks, and the values at which that makes no difference.
    lacking: dict[str, list[Any]] = field(default_factory=dict)
    #: Options that mean nothing on this chip.
    ignored: list[str] = field(default_factory=list)
    #: Options that the compiler has a flag for, though Triton does not know them.
    forwarded: dict[str, str] = field(default_factory=dict)
    #: Added unless the command has them.
    flags: list[str] = field(default_factory=list)
    #: Added with source lines, so that an overflow shows its buffers.
    reporting_flags: list[str] = field(default_factory=list)
    #: Flags that are given the value of another.
    paired_flags: dict[str, str] = field(default_factory=dict)
    #: Where blocks are looped over: the patterns of Triton IR that prevent it.
    blockify_unless: list[str] | None = None
    one_stage_is_single_buffered: bool = False

    def translate(self, options: dict[str, Any]) -> Translated:
        result = Translated(dict(self.defaults))
        for name, value in options.items():
            if name in self.lacking:
                if value is not None and value not in self.lacking[name]:
                    raise ValueError(f"{self.compiler} has no option `{name}`, so it cannot be {value}")
            elif name in self.forwarded:
                if value is not None:
                    result.flags.append(f"{self.forwarded[name]}={value}")
                    result.notes.append(
                        f"`{name}` needs a newer Triton-Ascend; it was passed to the compiler"
                    )
            elif name not in self.ignored:
                result.options[name] = value
        if self.one_stage_is_single_buffered and options.get("num_stages") == 1:
            result.options["multibuffer"] = False
        return result


#: This worker's. In a user's own process options stay as they are.
rules = Rules()
