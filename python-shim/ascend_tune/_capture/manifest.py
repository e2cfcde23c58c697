"""The files of a captured kernel's folder."""

from __future__ import annotations

import ast
import itertools
import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _native
from .._intercept.symbolic import plain
from .observation import Form, Row
from .sizes import CHECKED_PROGRAMS, Sizes

HEADER = """\
# Written by ascend_tune's capture mode, and again whenever it sees more calls: edit a copy.
# How the sizes follow from the dimensions holds for the rows of shapes.csv. For other shapes it is a guess.
"""
# The rest are in shapes.csv.
DEFAULT_SHAPES = 8
# An expression may have 1024 tokens.
MAX_EXPRESSION_LENGTH = 900


def without_none(entries: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value is not None}


def template(source: str) -> str:
    """Jinja that gives `source` back."""
    return re.sub(r"\{[{%#]", lambda found: f"{{{{ '{found[0]}' }}}}", source)


def argument_names(form: Form) -> list[str]:
    functions = (node for node in ast.parse(form["source"]).body if isinstance(node, ast.FunctionDef))
    return [arg.arg for node in functions if node.name == form["function"] for arg in node.args.args]


class Manifest:
    def __init__(self, name: str, form: Form, rows: Sequence[Row]) -> None:
        self.name, self.form = name, form
        self.rows = sorted(rows, key=lambda row: (-row["count"], list(row["sizes"].values())))
        self.sizes = Sizes(form, self.rows, [form["bind"].get(name, name) for name in argument_names(form)])
        self.derived = dict(self.sizes.derived)
        self.derived.update({name: self.sizes.fill(text) for name, text in form["derived"].items()})
        self.tensors = {name: self.tensor(name) for name in form["tensors"]}
        self.grid = self.sizes.fill(form["grid"])
        self.rules = [self.sizes.fill(rule) for rule in form["rules"]]
        self.params = {name: self.parameter(name) for name in form["params"]}
        #: The dimensions on which the list of configurations depends.
        self.telling: list[str] = []
        if self.rows[0]["listed"] is not None:
            self.add_lists()
        self.has_integers = any(row["integers"] for row in self.rows)
        # Recorded indices hold only at their own sizes.
        fewer = {name: f"min({name}, {CHECKED_PROGRAMS})" for name in self.sizes.optional}
        self.check_at = {} if self.has_integers else {**self.smaller_sizes(), **fewer}

    def requirements(self) -> list[dict[str, str]]:
        chance = "that held in every captured call, perhaps by chance, so capture one at this shape"
        rules = [{"require": rule, "why": chance} for rule in self.sizes.assumed]
        for tile, size in self.form["spans"].items():
            values = self.params[tile]["values"] if tile in self.params else ""
            # If the program itself has no such tile, the source was misread.
            if not isinstance(values, str) and max(values) >= max(self.sizes.columns[size]):
                rules.append(
                    {"require": f"{tile} >= {size}", "why": f"the kernel takes all of {size} in one tile"}
                )
        return rules

    def inputs(self) -> str:
        """A `reference.py` that gives the checks the program's own integers."""
        dims, recorded = (
            ", ".join(self.sizes.dims),
            {tuple(self.shape(row)): row["integers"] for row in self.rows},
        )
        return (
            f"RECORDED = {recorded!r}\n\n\ndef inputs({dims}, xp):\n"
            f"    if ({dims},) not in RECORDED:\n"
            "        raise ValueError('its integer inputs are "
            "known only at the captured shapes; capture this one')\n"
            f"    return {{name: xp.array(values) for name, values in RECORDED[{dims},].items()}}\n"
        )

    def tensor(self, name: str) -> dict[str, Any]:
        tensor = self.form["tensors"][name]
        shape, strides = self.sizes.layout(name, tensor["rank"])
        return without_none(
            {"role": tensor["role"], "dtype": tensor["dtype"], "shape": shape, "strides": strides}
        )

    def parameter(self, name: str) -> dict[str, Any]:
        param = self.form["params"][name]
        values, default, only_on = param["values"], param["default"], param["only_on"]
        if isinstance(values, str):
            values, default = self.sizes.fill(values), self.sizes.fill(default)
        elif isinstance(default, str):
            default = plain(default)
        return {"values": values, "default": default, "when": only_on, "option": True if only_on else None}

    def add_lists(self) -> None:
        """Keeps sweeps to the configurations that each call had, and makes its first the default."""
        lists: dict[str, list[Row]] = {}
        for row in self.rows:
            lists.setdefault(json.dumps(row["listed"]), []).append(row)
        names = list(self.params)[: len(self.rows[0]["listed"][0])] if self.rows[0]["listed"] else []
        groups = [(json.loads(text), rows) for text, rows in lists.items()]
        self.telling = self.telling_dims([rows for _, rows in groups])
        # The most common list also serves for any shape that was not captured.
        seen = [sorted(self.project(rows, self.telling)) for _, rows in groups[1:]]
        tests = [self.among("calls", self.telling, sizes) for sizes in seen]

        def chosen(options: list[str]) -> str:
            others = (f"{option} if {test} else " for option, test in zip(options[1:], tests))
            return options[0] if len(set(options)) == 1 else "".join(others) + options[0]

        for place, name in enumerate(names):
            firsts = [listed[0][place] for listed, _ in groups]
            is_plain = all(first == firsts[0] and not isinstance(first, (str, list)) for first in firsts)
            self.params[name]["default"] = firsts[0] if is_plain else chosen(list(map(plain, firsts)))
        for kind, other in (("ascend", "cuda"), ("cuda", "ascend")):
            kept = [place for place, name in enumerate(names) if self.params[name]["when"] != other]
            whole = math.prod(len(self.params[names[place]]["values"]) for place in kept)
            members = [
                list({repr(v := [row[at] for at in kept]): v for row in listed}.values())
                for listed, _ in groups
            ]
            if any(len(rows) < whole for rows in members):
                tested = [self.among(f"{kind}_list", [names[at] for at in kept], rows) for rows in members]
                self.rules.append(
                    f"{other} or ({chosen(tested)})" if groups[1:] else f"{other} or {tested[0]}"
                )

    def project(self, rows: list[Row], dims: Sequence[str]) -> set[tuple[int, ...]]:
        return {tuple(row["sizes"][dim] for dim in dims) for row in rows}

    def telling_dims(self, groups: list[list[Row]]) -> list[str]:
        """The fewest dimensions of the key that tell which group a call is in."""
        key = self.form["key"]
        for dims in (dims for count in range(len(key)) for dims in itertools.combinations(key, count)):
            parts = [self.project(rows, dims) for rows in groups]
            if sum(map(len, parts)) == len(set().union(*parts)):
                return list(dims)
        return key

    def among(self, prefix: str, names: list[str], rows: Sequence[Sequence[Any]]) -> str:
        """A test that `names` have the values of one of `rows`, which go to [derived] in pieces."""
        step, tests = max(1, MAX_EXPRESSION_LENGTH // (2 * len(names) + 2)), []
        for start in range(0, len(rows), step):
            name = f"{prefix}{len(self.derived)}"
            self.derived[name] = plain(rows[start : start + step])
            tests.append(f"[{', '.join(names)}] in {name}")
        return f"({' or '.join(tests)})"

    def shape(self, row: Row) -> list[int]:
        return [row["sizes"][dim] for dim in self.sizes.dims]

    def smaller_sizes(self) -> dict[str, str]:
        """Sizes that the interpreter can afford: still several tiles, and the real remainders."""
        sizes, form = self.sizes, self.form
        tiles = [
            name
            for name, param in form["params"].items()
            if not param["only_on"] and is_counts(param["values"])
        ]
        if not tiles or not {*re.findall(r"\w+", self.grid)} & {*tiles, *sizes.dims}:
            return {}
        fixed = set(self.telling).union(
            *(sizes.reads(form["bind"].get(name, name)) for name in form["constexprs"])
        )
        spanned = (
            param["values"] for param in self.params.values() if str(param["values"]).startswith("[next")
        )
        fixed = fixed.union(*map(sizes.reads, spanned))
        # Dimensions that were always equal may have been taken for one another.
        kept = [sizes.columns[dim] for dim in fixed]
        defaults = [
            str(self.params[name]["default"])
            for name in tiles
            if not isinstance(self.params[name]["values"], str)
        ]
        self.derived["check_tile"] = f"max({', '.join([*tiles, *defaults][:15])}, 16)"
        smaller = "min({0}, 2 * check_tile + {0} % check_tile)"
        return {dim: smaller.format(dim) for dim in form["key"] if sizes.columns[dim] not in kept}

    def text(self) -> str:
        form, first = self.form, self.rows[0]
        dtypes = [tensor["dtype"] for tensor in self.tensors.values()] or ["fp32"]
        volumes = (f"{' * '.join(t['shape'])} * size_of('{t['dtype']}')" for t in self.tensors.values())
        top = {
            "version": 1,
            "name": self.name,
            "summary": f"{form['function']}, as a program called it",
            "dtypes": dtypes[:1],
            "dims": self.sizes.dims,
            "shapes": ["x".join(map(str, self.shape(row))) for row in self.rows[:DEFAULT_SHAPES]],
            "flops": 0,
            "bytes": " + ".join(volumes) or 0,
        }
        scalars = {name: {"sample": finite(first["floats"][name])} for name in form["floats"]}
        scalars.update({name: {"sample": 0, "when": False} for name in form["absent"]})
        bind = {"bind": form["bind"]} if form["bind"] else {}
        tables = {
            "optional_dims": self.sizes.optional,
            "params": {name: without_none(param) for name, param in self.params.items()},
            "derived": self.derived,
            "rules": [*({"prefer": rule} for rule in self.rules), *self.requirements()],
            "tensors": self.tensors,
            "scalars": scalars,
            "stages": [{"function": form["function"], "grid": self.grid, **bind}],
            "check": {"against": "default", "tolerance": form["tolerance"], "at": self.check_at},
        }
        needed = {name: table for name, table in tables.items() if table or name == "tensors"}
        return HEADER + _native.manifest_text(json.dumps({**top, **needed}))

    def shapes_csv(self) -> str:
        weight = "weight" if "count" in self.sizes.dims else "count"
        lines: list[list[Any]] = [
            [*self.sizes.dims, weight],
            *([*self.shape(row), row["count"]] for row in self.rows),
        ]
        return "".join(",".join(map(str, line)) + "\n" for line in lines)


def is_counts(values: Any) -> bool:
    return isinstance(values, str) or all(type(value) is int for value in values)


def finite(value: float) -> float:
    """A manifest has no infinity, and FP32's largest number does as well."""
    return 0.0 if math.isnan(value) else max(-3.4e38, min(3.4e38, value))
