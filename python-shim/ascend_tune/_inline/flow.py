"""What a kernel does with its parameters, as far as its source tells."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._intercept.source import definition, is_jitted, is_tritons, resolve

WRITES = re.compile(r"store|atomic|scatter|index_put")
READS = re.compile(r"load|atomic|gather|index_select")
LOOPS = ("range", "static_range", "parallel", "cdiv", "advance")
# Marks an origin that came through `tl.arange`.
LANES = "lanes of "


def callee(call: ast.Call) -> str:
    return getattr(call.func, "attr", getattr(call.func, "id", ""))


def names_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)}


def assignments(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each target with its value."""
    if isinstance(node, ast.For):
        yield node.target, node.iter
    elif isinstance(node, (ast.AugAssign, ast.AnnAssign)) and node.value:
        yield node.target, node.value
    elif isinstance(node, ast.Assign):
        for target in node.targets:
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                yield from zip(target.elts, node.value.elts)
            else:
                yield target, node.value


class Flow:
    def __init__(self, function: Callable[..., Any], callers: tuple[Any, ...] = ()) -> None:
        self.nodes = list(ast.walk(ast.parse(definition(function))))
        self.calls = [node for node in self.nodes if isinstance(node, ast.Call)]
        self.parameters = function.__code__.co_varnames[: function.__code__.co_argcount]
        self.sources = {name: {name} for name in self.parameters}
        while self.propagate():
            pass
        self.read: set[str] = set()
        self.written: set[str] = set()
        #: False if it calls what cannot be followed, such as a function that it is passed.
        self.is_complete = True
        for call in self.calls:
            helper = resolve(function, call.func)
            is_local = isinstance(call.func, ast.Name) and call.func.id in self.sources
            self.is_complete &= not is_local and not callee(call).startswith("inline_asm")
            if not is_jitted(helper) or is_tritons(helper.fn.__module__):
                self.note_access(call)
            elif helper.fn not in callers:
                self.note_helper(call, Flow(helper.fn, (*callers, function)))

    def origins(self, node: ast.AST) -> set[str]:
        """The parameters that a value is computed from. What is loaded comes from none."""
        if isinstance(node, ast.Name):
            return self.sources.get(node.id, set())
        if isinstance(node, ast.Attribute) and node.attr in ("dtype", "type"):
            return set()
        if isinstance(node, ast.Call) and READS.search(callee(node)):
            return set()
        found = set().union(*map(self.origins, ast.iter_child_nodes(node)))
        is_arange = isinstance(node, ast.Call) and callee(node) == "arange"
        return found | {LANES + name for name in found if is_arange and name in self.parameters}

    def propagate(self) -> bool:
        before = sum(map(len, self.sources.values()))
        for target, value in (pair for node in self.nodes for pair in assignments(node)):
            for name in names_in([target]):
                self.sources[name] = self.sources.get(name, set()) | self.origins(value)
        return sum(map(len, self.sources.values())) > before

    def note_access(self, call: ast.Call) -> None:
        # The pointer is the first argument, or the descriptor whose method this is.
        pointers = [call.func, *(call.args[:1] or [keyword.value for keyword in call.keywords])]
        for pattern, noted in ((READS, self.read), (WRITES, self.written)):
            if pattern.search(callee(call)):
                noted.update(*map(self.origins, pointers))

    def note_helper(self, call: ast.Call, helper: Flow) -> None:
        self.is_complete &= helper.is_complete
        passed = [*zip(helper.parameters, call.args), *((word.arg, word.value) for word in call.keywords)]
        for name, value in passed:
            for theirs, ours in ((helper.read, self.read), (helper.written, self.written)):
                ours.update(self.origins(value) if name in theirs else ())

    @functools.cached_property
    def tiles(self) -> set[str]:
        """Parameters that are the length of a `tl.arange` or the shape of a block pointer."""
        ranges = [arg for call in self.calls if callee(call) == "arange" for arg in call.args]
        blocks = [word.value for call in self.calls for word in call.keywords if word.arg == "block_shape"]
        return names_in(ranges + blocks) & set(self.parameters)

    @functools.cached_property
    def steps(self) -> set[str]:
        """Parameters by which a program or a loop may move along an axis."""
        moves: list[ast.AST] = [call for call in self.calls if callee(call) in LOOPS]
        for node in self.nodes:
            moves += [value for _, value in assignments(node) if isinstance(value, ast.Name)]
            if isinstance(node, ast.BinOp):
                moves += [side for side in (node.left, node.right) if isinstance(side, ast.Name)]
        return names_in(moves) & set(self.parameters)

    def bounds(self, name: str) -> list[str]:
        """The parameters that a mask compares this tile's or block's offsets with, plain ones first."""
        mark = LANES + name if name in self.tiles else name
        found: list[set[str]] = []
        for node in self.nodes:
            if isinstance(node, ast.Compare):
                sides = [self.origins(node.left), self.origins(node.comparators[0])]
                found += [limit for offsets, limit in (sides, sides[::-1]) if mark in offsets]
        return [bound for limit in sorted(found, key=len) for bound in self.parameters if bound in limit]

    def loops_over(self, block: str, tile: str) -> bool:
        return any(callee(call) in LOOPS and {block, tile} <= self.origins(call) for call in self.calls)
