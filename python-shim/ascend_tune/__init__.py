"""Generates and autotunes Triton kernels for Ascend NPUs."""

from ._configure import configure
from ._inline.decorator import Autotuner, autotune
from ._inline.settings import TuneWarning
from ._install import install
from ._lookup import Choice, Selector, best
from ._native import InputError, NoWinnerError, TuneError, __version__
from ._sweep import Progress, Record, sweep

__all__ = [
    "Autotuner",
    "Choice",
    "InputError",
    "NoWinnerError",
    "Progress",
    "Record",
    "Selector",
    "TuneError",
    "TuneWarning",
    "__version__",
    "autotune",
    "best",
    "configure",
    "install",
    "sweep",
]
