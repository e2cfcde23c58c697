"""Acting when the program imports a module, and standing in for modules that are not installed."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any


class Finder:
    """First on `sys.meta_path`."""

    def __init__(self) -> None:
        self.callbacks: dict[str, list[Callable[[], None]]] = {}
        self.stand_ins: dict[str, Callable[[ModuleType], None]] = {}
        #: Top-level packages that come from another folder than `sys.path` would give.
        self.folders: dict[str, str] = {}
        self.searching: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in self.stand_ins:
            return ModuleSpec(name, self, origin="ascend-tune", is_package=True)  # type: ignore[arg-type]
        if name in self.searching or not (name in self.callbacks or name in self.folders):
            return None
        self.searching.add(name)
        try:
            if name in self.folders:
                spec = PathFinder.find_spec(name, [self.folders[name]])
            else:
                spec = importlib.util.find_spec(name)
        finally:
            self.searching.discard(name)
        if spec is not None and spec.loader is not None:
            spec.loader = Notifying(spec.loader, self)  # type: ignore[assignment]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        self.stand_ins[module.__name__](module)


class Notifying:
    """A loader that runs the callbacks of its module."""

    def __init__(self, loader: Any, finder: Finder) -> None:
        self.loader, self.finder = loader, finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        for callback in self.finder.callbacks.pop(module.__spec__.name, ()):
            callback()


FINDER = Finder()


def finder() -> Finder:
    if FINDER not in sys.meta_path:
        sys.meta_path.insert(0, FINDER)
    return FINDER


def after_import(name: str, callback: Callable[[], None]) -> None:
    if name in sys.modules:
        callback()
    else:
        finder().callbacks.setdefault(name, []).append(callback)


def stand_in(name: str, fill: Callable[[ModuleType], None]) -> None:
    """`import name` gives a module that `fill` has filled, inside empty packages."""
    finder().stand_ins[name] = fill
    while name := name.rpartition(".")[0]:
        FINDER.stand_ins.setdefault(name, lambda module: None)
