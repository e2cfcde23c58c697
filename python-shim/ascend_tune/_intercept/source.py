"""A jitted function with all that it refers to, as one standalone module."""

from __future__ import annotations

import ast
import inspect
import os
import re
import sys
import textwrap
from collections.abc import Callable
from types import ModuleType
from typing import Any


def is_jitted(thing: object) -> bool:
    return hasattr(thing, "arg_names") and inspect.isfunction(getattr(thing, "fn", None))


def is_tritons(module: str | None) -> bool:
    return (module or "").split(".")[0] == "triton"


def located(function: Callable[..., Any]) -> tuple[str, int]:
    """Its text without the decorators, and the line at which that starts."""
    lines, first = inspect.getsourcelines(function)
    text = textwrap.dedent("".join(lines))
    skipped = ast.parse(text).body[0].lineno - 1
    return "".join(text.splitlines(keepends=True)[skipped:]).rstrip() + "\n", first + skipped


def definition(function: Callable[..., Any]) -> str:
    return located(function)[0]


def short_path(function: Callable[..., Any]) -> str:
    """Of its file: from the working folder if it lies within, so that a capture holds in another checkout."""
    path = os.path.abspath(function.__code__.co_filename)
    return os.path.relpath(path) if path.startswith(os.getcwd() + os.sep) else path


def resolve(function: Callable[..., Any], node: ast.expr) -> Any:
    """What a name or `module.name` outside the function stands for, or None."""
    if isinstance(node, ast.Attribute):
        owner = resolve(function, node.value)
        return getattr(owner, node.attr, None) if isinstance(owner, ModuleType) else None
    code = function.__code__
    if not isinstance(node, ast.Name) or node.id in code.co_varnames + code.co_cellvars:
        return None
    cell = dict(zip(code.co_freevars, function.__closure__ or ())).get(node.id)
    return cell.cell_contents if cell else function.__globals__.get(node.id)


def builtin_name(thing: Any) -> str | None:
    """Its name in `triton.language`, if it is a function or class of that module."""
    origin = getattr(thing, "fn", thing)
    module, name = getattr(origin, "__module__", None) or "", getattr(origin, "__name__", "")
    is_core = is_tritons(module) and module.endswith(("language.core", "language.math", "language.standard"))
    return name if is_core and hasattr(sys.modules["triton.language"], name) else None


def literal(value: Any) -> str | None:
    """Python that gives `value`, in a module that has imported `triton`."""
    if type(value).__name__ == "constexpr":
        return literal(value.value)
    if type(value).__name__ == "dtype" and hasattr(value, "codegen_name"):
        return f"triton.language.{value.codegen_name()}"
    if type(value) is float and value - value != 0:
        return f"float('{value}')"
    if isinstance(value, (tuple, list)):
        items = [literal(item) for item in value]
        return None if None in items else f"({''.join(f'{item}, ' for item in items)})"
    return repr(value) if value is None or type(value) in (bool, int, float, str) else None


class Source:
    """Moving a kernel within its file, or editing what it does not use, leaves `text` as it is."""

    def __init__(self, jitted: Any, *, marks_lines: bool = False) -> None:
        self.marks_lines = marks_lines
        self.files: set[str] = set()
        #: Each function's file, and its text there.
        self.originals: list[tuple[str, str]] = []
        self.imports = {"import triton"}
        self.pieces: list[str] = []
        self.bound: dict[str, Any] = {}
        #: Names that the module cannot define as the original does.
        self.lost: list[str] = []
        self.add_function(jitted)

    @property
    def text(self) -> str:
        return "\n".join(sorted(self.imports)) + "\n\n\n" + "\n\n".join(self.pieces)

    def is_new(self, name: str, thing: Any) -> bool:
        if name in self.bound:
            if self.bound[name] is not thing and (literal(thing) or 0) != literal(self.bound[name]):
                self.lost.append(name)
            return False
        self.bound[name] = thing
        return True

    def add_function(self, jitted: Any) -> None:
        function = jitted.fn
        if not self.is_new(function.__name__, jitted):
            return
        text, line = located(function)
        self.files.add(short_path(function))
        self.originals.append((short_path(function), text))
        for node in ast.walk(ast.parse(text)):
            if not isinstance(node, (ast.Name, ast.Attribute)) or (thing := resolve(function, node)) is None:
                continue
            if isinstance(node, ast.Name) and (builtin := builtin_name(thing)):
                # The two Tritons define it in different modules, and interpreters miss an imported name.
                text = re.sub(rf"(?<![\w.]){node.id}\b", f"tl.{builtin}", text)
                self.add("tl", sys.modules["triton.language"])
            elif isinstance(node, ast.Name):
                self.add(node.id, thing)
            elif not isinstance(thing, ModuleType) and not is_tritons(resolve(function, node.value).__name__):
                # The user's other modules are not there when the folder is swept.
                dotted = ast.unparse(node)
                text = re.sub(rf"\b{re.escape(dotted)}\b", dotted.replace(".", "_"), text)
                self.add(dotted.replace(".", "_"), thing)
        options = getattr(getattr(jitted, "rewriter", None), "kwargs", None) or vars(jitted)
        kept = ("do_not_specialize", "do_not_specialize_on_alignment", "noinline")
        given = ", ".join(f"{name}={options[name]!r}" for name in kept if options.get(name))
        mark = f'#line {line} "{short_path(function)}"\n' if self.marks_lines else ""
        self.pieces.append(f"@triton.jit{f'({given})' if given else ''}\n{mark}{text}")

    def add(self, name: str, thing: Any) -> None:
        origin = getattr(thing, "fn", thing)
        if is_jitted(thing) and not is_tritons(origin.__module__):
            self.add_function(thing)
            if name != origin.__name__ and self.is_new(name, thing):
                self.pieces.append(f"{name} = {origin.__name__}\n")
        elif not self.is_new(name, thing):
            return
        elif isinstance(thing, ModuleType):
            if is_tritons(thing.__name__):
                self.imports.add(f"import {thing.__name__} as {name}".removesuffix(f" as {thing.__name__}"))
        elif (value := literal(thing)) is not None:
            self.pieces.append(f"{name} = triton.language.constexpr({value})\n")
        elif is_tritons(getattr(origin, "__module__", None)) and hasattr(origin, "__name__"):
            self.imports.add(f"from {origin.__module__} import {origin.__name__} as {name}")
        else:
            self.lost.append(name)
