"""Turns a callback of the configuration, such as a grid, into an expression of a manifest, by running it."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

# Each test on a parameter doubles the paths.
MAX_TESTS = 6


class Uncapturable(Exception):
    """A call that no manifest can describe."""


class Symbol:
    """A value that depends on parameters: an operation on operands, or a parameter's name with none."""

    def __init__(self, path: Path, operation: str, *operands: Any) -> None:
        self.path, self.operation, self.operands = path, operation, operands

    def __bool__(self) -> bool:
        return self.path.branch(self)

    def __neg__(self) -> Any:
        return Symbol(self.path, "-", 0, self)

    def __floordiv__(self, divisor: Any) -> Any:
        if self.operation == "-" and is_one(self.operands[1]):
            total = self.operands[0]
            if isinstance(total, Symbol) and total.operation == "+" and total.operands[1] is divisor:
                return Symbol(self.path, "cdiv", total.operands[0], divisor)
        return Symbol(self.path, "//", self, divisor)

    def __ceil__(self) -> Any:
        return Symbol(self.path, "cdiv", *self.operands) if self.operation == "/" else NotImplemented

    def __index__(self) -> int:
        raise Uncapturable("a callback needs a parameter as a plain integer")


def is_one(value: Any) -> bool:
    return type(value) is int and value == 1


def define_operators() -> None:
    arithmetic = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "mod": "%", "pow": "**"}
    arithmetic.update(lshift="<<", rshift=">>")
    comparisons = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
    for name, sign in {**arithmetic, **comparisons}.items():
        setattr(Symbol, f"__{name}__", lambda self, other, sign=sign: Symbol(self.path, sign, self, other))
    for name, sign in {**arithmetic, "floordiv": "//"}.items():
        setattr(Symbol, f"__r{name}__", lambda self, other, sign=sign: Symbol(self.path, sign, other, self))


define_operators()


class Path:
    """One run of a callback, whose first tests have the outcomes given and whose others hold."""

    def __init__(self, outcomes: list[bool]) -> None:
        self.outcomes = outcomes
        self.tests: list[Symbol] = []

    def branch(self, test: Symbol) -> bool:
        if len(self.tests) == MAX_TESTS:
            raise Uncapturable("a callback tests the parameters too often")
        self.tests.append(test)
        return len(self.tests) > len(self.outcomes) or self.outcomes[len(self.tests) - 1]


def trace(
    callback: Callable[[dict[str, Any]], Any], names: list[str], outcomes: tuple[bool, ...] = ()
) -> Any:
    """The callback's result, with an `if` for each test that it makes."""
    path = Path(list(outcomes))
    try:
        result = callback({name: Symbol(path, name) for name in names})
    except Uncapturable:
        raise
    except Exception as error:
        raise Uncapturable(f"a callback does more with a parameter than arithmetic ({error})") from error
    for depth in reversed(range(len(outcomes), len(path.tests))):
        other = trace(callback, names, (*outcomes, *[True] * (depth - len(outcomes)), False))
        result = (
            result if plain(result) == plain(other) else Symbol(path, "if", path.tests[depth], result, other)
        )
    return result


def plain(value: Any) -> str:
    return expression(value, str)


def expression(value: Any, size: Callable[[int], str], *, is_inner: bool = False) -> str:
    """`size` gives the text for each positive integer, which may be another in the next call."""
    if type(value) is int and value > 0:
        return size(value)
    if type(value) is str:
        return json.dumps(value) if "'" in value else f"'{value}'"
    if type(value) in (bool, int, float):
        return repr(value)
    if isinstance(value, (tuple, list)):
        return f"[{', '.join(expression(item, size) for item in value)}]"
    if not isinstance(value, Symbol):
        raise Uncapturable(f"a manifest cannot hold {value!r}")
    if not value.operands:
        return value.operation
    if value.operation == "cdiv":
        return f"cdiv({', '.join(expression(operand, size) for operand in value.operands)})"
    parts = [expression(operand, size, is_inner=True) for operand in value.operands]
    text = (
        f"{parts[1]} if {parts[0]} else {parts[2]}"
        if value.operation == "if"
        else f" {value.operation} ".join(parts)
    )
    return f"({text})" if is_inner else text
