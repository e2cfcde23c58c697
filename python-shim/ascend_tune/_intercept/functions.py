"""Jitted functions by file and name, for commands that work on the live source. Run as a program, with a
request."""

from __future__ import annotations

import ast
import contextlib
import importlib
import inspect
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any

from .describe import about_function, constant_names, is_plain, unwrapped
from .source import is_jitted, literal

DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.Try)


def definitions_of(file: str) -> ModuleType:
    """Runs a script's imports, definitions and constants, and none of its work. What fails is left out."""
    module = ModuleType("__main__")
    module.__file__ = file
    sys.path.insert(0, str(Path(file).resolve().parent))
    for node in ast.parse(Path(file).read_bytes(), file).body:
        calls = [ast.unparse(call.func) for call in ast.walk(node) if isinstance(call, ast.Call)]
        is_constant = isinstance(node, (ast.Assign, ast.AnnAssign)) and all(
            "constexpr" in call for call in calls
        )
        if isinstance(node, ast.FunctionDef):
            # An autotuner's list may need a device, and only the function is wanted.
            node.decorator_list = [
                d for d in node.decorator_list if "jit" in ast.unparse(d).partition("(")[0]
            ]
        if is_constant or isinstance(node, DEFINITIONS):
            with contextlib.suppress(Exception):
                exec(compile(ast.Module([node], []), file, "exec"), vars(module))
    return module


def find(file: str, module: str | None, name: str) -> Any:
    if module in (None, "__main__"):
        found = vars(definitions_of(file))
    else:
        found = vars(importlib.import_module(str(module)))
    kernel = found.get(name)
    while kernel is not None and not is_jitted(kernel):
        kernel = getattr(kernel, "fn", None)
    if kernel is None:
        names = ", ".join(name for name, thing in found.items() if is_jitted(thing)) or "none"
        raise LookupError(f"{file} has no @triton.jit function `{name}` at its top level; it has {names}")
    return kernel


def describe(file: str, module: str | None, name: str) -> dict[str, Any]:
    kernel = find(file, module, name)
    constants = constant_names(kernel)

    def parameter(found: inspect.Parameter) -> dict[str, Any]:
        is_constant, value = found.name in constants, unwrapped(found.default)
        kind = "constant" if is_constant else "scalar"
        default = {kind: value} if is_plain(value) and type(value) is not str else {"python": literal(value)}
        return {
            "name": found.name,
            "is_constant": is_constant,
            "default": None if value is found.empty else default,
        }

    parameters = [parameter(found) for found in inspect.signature(kernel.fn).parameters.values()]
    return {"launch": about_function(kernel), "parameters": parameters}


def compile_ahead(launch: dict[str, Any], keywords: dict[str, Any]) -> None:
    """Into Triton's own cache, where the program's first launch finds it."""
    import torch
    import triton

    from ..worker.pointer import Dtype, Pointer

    def value(kind: str, detail: Any) -> Any:
        if kind == "pointer":
            return Pointer(Dtype(detail["dtype"]), detail["offset"])
        return eval(detail, {"triton": triton, "torch": torch}) if kind == "python" else detail

    given = {name: value(*next(iter(argument.items()))) for name, argument in launch["arguments"].items()}
    find(launch["file"], launch["module"], launch["function"]).warmup(grid=(1,), **{**given, **keywords})


def answer(request: dict[str, Any]) -> dict[str, Any]:
    try:
        if "keywords" in request:
            compile_ahead(request["launch"], request["keywords"])
            return {"Ok": None}
        return {"Ok": describe(request["file"], request["module"], request["function"])}
    except Exception as error:
        return {"Err": f"{type(error).__name__}: {error}"}


def main() -> None:
    document = json.load(sys.stdin)
    sys.path[:0] = document["search_path"]
    # What a module prints as it loads is no part of the answer.
    with contextlib.redirect_stdout(sys.stderr):
        # The first alone, so that the imports are done before any threads start.
        answers = [answer(request) for request in document["requests"][:1]]
        with ThreadPoolExecutor(document["threads"]) as pool:
            answers += pool.map(answer, document["requests"][1:])
    print(json.dumps(answers))


if __name__ == "__main__":
    main()
