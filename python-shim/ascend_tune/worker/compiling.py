"""Compiles through Triton's own JIT, for a target that need not be in this machine."""

from __future__ import annotations

import json
import os
import traceback
from types import SimpleNamespace
from typing import Any

from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime import driver

from . import backports
from .ascend_tap import AscendTap
from .head_start import build_cuda_launcher, build_npu_launcher
from .options import Rules
from .pointer import Dtype, Pointer
from .program import Program, bind, function

Report = dict[str, Any]
NO_LINES = "TRITON_DISABLE_LINE_INFO"


def parameters(source: Any) -> list[str]:
    """Those that the binary takes. Triton builds the others in, and names them by name, number or path."""
    names = source.fn.arg_names

    def is_passed(number: int, name: str) -> bool:
        is_constant = any(key in source.constants for key in (name, number, (number,)))
        return not is_constant and source.signature.get(name, "constexpr") != "constexpr"

    return [name for number, name in enumerate(names) if is_passed(number, name)]


def place(error: BaseException | None) -> dict[str, Any] | None:
    """The line that Triton's front end had reached, in the innermost function that is not Triton's own."""
    found = None
    while error is not None:
        owners = [frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)]
        generator = next((owner for owner in owners[::-1] if type(owner).__name__ == "CodeGenerator"), None)
        node = getattr(error, "node", None)
        if generator and node and hasattr(node, "lineno") and "/triton/language/" not in generator.file_name:
            line = generator.begin_line + node.lineno
            found = {"file": generator.file_name, "line": line, "column": node.col_offset}
        error = error.__cause__
    return found


class Compiler:
    def __init__(self, backend: str, arch: str | int, rules: Rules) -> None:
        target = GPUTarget(backend, arch, 32 if backend == "cuda" else 0)
        driver.set_active(
            SimpleNamespace(
                get_current_target=lambda: target,
                get_current_device=lambda: 0,
                get_current_stream=lambda device=None: 0,
            )
        )
        self.rules = rules
        self.tap = AscendTap(str(arch), rules) if backend == "npu" else None
        self.users_setting = {NO_LINES: os.environ[NO_LINES]} if NO_LINES in os.environ else {}
        self.compiled: dict[str, Report] = {}
        # With no CANN a compile ends in an error, and returns no kernel to ask for its source.
        self.source: Any = None
        make_ir = ASTSource.make_ir

        def keep_source(source: Any, *arguments: Any, **keywords: Any) -> Any:
            self.source = source
            try:
                return make_ir(source, *arguments, **keywords)
            except Exception as error:
                # Only now, since Triton then cuts its own frames out of the traceback.
                vars(error)["place"] = place(error)
                raise

        ASTSource.make_ir = keep_source

    def compile(self, program: Program, lines: bool | None = None) -> list[Report]:
        """A report for each stage. Stages that configurations share are compiled once.

        `lines` says whether the IR keeps the kernel's lines, which changes the binary. None leaves it to the
        user.
        """
        os.environ.pop(NO_LINES, None)
        os.environ.update(self.users_setting if lines is None else {NO_LINES: "0" if lines else "1"})
        pointers = {tensor["name"]: Pointer(Dtype(tensor["dtype"])) for tensor in program["tensors"]}
        reports = []
        for stage in program["stages"]:
            kernel = function(program, stage)
            arguments = {**bind(program, stage, pointers, program["scalars"]), **stage["options"]}
            # Two programs may have one function, in files of their own.
            place = kernel.__module__ if lines else None
            key = kernel.cache_key + json.dumps([arguments, lines, place], default=repr)
            if key not in self.compiled:
                self.compiled[key] = report = self.stage(kernel, arguments)
                report["notes"] = report.get("notes", []) + backports.notes(program["source"])
            reports.append(self.compiled[key])
        return reports

    def stage(self, kernel: Any, arguments: dict[str, Any]) -> Report:
        """`arguments` are those of a launch by name, with its options."""
        if self.tap is None:
            compiled = kernel.warmup(grid=(1,), **arguments)
            build_cuda_launcher(compiled)
            return {
                "binary": True,
                "shared_bytes": compiled.metadata.shared,
                "parameters": parameters(compiled.src),
            }
        return self.ascend_stage(self.tap, kernel, arguments)

    def ascend_stage(self, tap: AscendTap, kernel: Any, arguments: dict[str, Any]) -> Report:
        passed = {name: value for name, value in arguments.items() if name in kernel.arg_names}
        options = {name: value for name, value in arguments.items() if name not in passed}
        translated = self.rules.translate(options)
        is_barred = options.get("has_auto_blockify_blacklist_op")
        tap.seen, tap.flags, tap.may_blockify = (
            {},
            translated.flags,
            None if is_barred is None else not is_barred,
        )
        # A hit in the JIT's own cache would leave the tap with nothing.
        for cache in ("cache", "device_caches"):
            getattr(kernel, cache, {}).clear()
        has_binary = True
        try:
            compiled = kernel.warmup(grid=(1,), **{**translated.options, **passed})
        except Exception:
            # Without CANN even a good kernel fails, after its plan. Rust tells the two apart.
            if not tap.seen:
                raise
            has_binary = False
        if has_binary and self.rules.has_chip:
            build_npu_launcher(compiled)
        return {
            "binary": has_binary,
            "parameters": parameters(self.source),
            "notes": translated.notes,
            **tap.seen,
        }
