"""What a program's Python runs first under `capture` and `exec`, and what `install()` runs."""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from importlib.machinery import PathFinder

from . import pretend
from .imports import after_import
from .launches import Interceptor, Settings

VARIABLE = "ASCEND_TUNE_INTERCEPT"


def intercept(settings: Settings) -> None:
    if settings["lender"]:
        pretend.lend_triton(*settings["lender"])
    if settings["chip"]:
        os.environ.pop("TRITON_INTERPRET", None)
        pretend.install(settings["chip"])
    if not settings["socket"]:
        return
    interceptor = Interceptor(settings)
    after_import("triton", interceptor.patch_triton)
    own = "ascend_tune._inline.decorator"
    after_import(own, lambda: take_decorator(interceptor, sys.modules[own].Autotuner))


def take_decorator(interceptor: Interceptor, autotuner: type) -> None:
    """Our own decorator has short cuts past Triton's launch."""
    own = vars(autotuner)["_launch"]

    def launch(kernel: object, grid: object, /, *args: object, **kwargs: object) -> object:
        if interceptor.can_pass(kernel):
            return interceptor.enter(kernel, grid, args, kwargs)
        return own(kernel, grid, *args, **kwargs)

    autotuner._launch = launch  # type: ignore[attr-defined]


def from_environment(own_file: str) -> None:
    """`own_file` is our `sitecustomize`, which hides any other until this runs it."""
    if VARIABLE in os.environ:
        intercept(json.loads(os.environ[VARIABLE]))
    others = [entry for entry in sys.path if os.path.abspath(entry) != os.path.dirname(own_file)]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
