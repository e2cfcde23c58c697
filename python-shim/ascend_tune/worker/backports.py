"""Names and syntax of newer Triton-Ascend releases, so that 3.2.0 compiles their kernels with no chip."""

from __future__ import annotations

import ast
import functools
import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

EXTRA = "triton.language.extra"
# What `cann.extension` has, and 3.2.0 keeps in `triton.language` or in its libdevice.
EXTENSION = (
    *("extract_slice", "insert_slice", "get_element", "compile_hint", "multibuffer", "parallel"),
    *("sync_block_all", "sync_block_set", "sync_block_wait", "debug_barrier", "sort", "flip", "cast"),
    *("atan2", "isfinited", "finitef", "index_put", "gather_out_to_ub", "index_select_simd", "int64"),
)
CANN_NOTE = f"`{EXTRA}.cann` needs Triton-Ascend 3.2.1 or later; its namesakes in 3.2.0 were used"
CHAIN_NOTE = "`a or b or c` needs Triton-Ascend 3.6; it was compiled as `(a or b) or c`"

#: Notes on what compiles have needed. The caller clears it.
used: set[str] = set()
_installed: set[str] = set()


@functools.cache
def install() -> None:
    """Does nothing where Triton has these itself, or has no Ascend back end."""
    extra = importlib.import_module(EXTRA)
    if f"{EXTRA}.ascend" in extra.__all__ and f"{EXTRA}.cann" not in extra.__all__:
        add_cann(extra)
        _installed.add(CANN_NOTE)
    if "ascend" in importlib.import_module("triton.backends").backends:
        allow_boolean_chains()


def notes(source: str) -> list[str]:
    """What the compiles since the last call needed, given the text of their module."""
    found = sorted(used | (_installed if "extra.cann" in source or "import cann" in source else set()))
    used.clear()
    return found


def add_cann(extra: ModuleType) -> None:
    def module(parent: ModuleType, name: str, members: dict[str, Any]) -> ModuleType:
        child = ModuleType(f"{parent.__name__}.{name}")
        spec = ModuleSpec(child.__name__, None, is_package=True)
        vars(child).update(members, __spec__=spec, __path__=[])
        sys.modules[child.__name__] = child
        setattr(parent, name, child)
        return child

    language = importlib.import_module("triton.language")
    generic = importlib.import_module(f"{EXTRA}.libdevice")
    ascend = vars(importlib.import_module(f"{EXTRA}.ascend.libdevice"))
    functions = {name: value for name, value in ascend.items() if name[0] != "_" and callable(value)}
    for name in ("isfinited", "finitef", "rint"):
        functions.setdefault(name, getattr(language.math, name, None))
    known = {**functions, **vars(language)}
    cann = module(extra, "cann", {})
    module(cann, "extension", {name: known[name] for name in EXTENSION if known.get(name)})
    module(cann, "libdevice", functions)
    # The generic functions are empty, for each back end to replace. This one does not.
    vars(generic).update({name: value for name, value in functions.items() if hasattr(generic, name)})


def allow_boolean_chains() -> None:
    from triton.compiler.code_generator import CodeGenerator

    visit = CodeGenerator.visit_BoolOp
    if not any("chained boolean" in str(constant) for constant in visit.__code__.co_consts):
        return

    def in_pairs(generator: Any, node: ast.BoolOp) -> Any:
        if len(node.values) > 2:
            used.add(CHAIN_NOTE)
            first = ast.copy_location(ast.BoolOp(node.op, node.values[:-1]), node)
            node = ast.copy_location(ast.BoolOp(node.op, [first, node.values[-1]]), node)
        return visit(generator, node)

    CodeGenerator.visit_BoolOp = in_pairs
