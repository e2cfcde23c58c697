"""Memory whose values are missing because the work that makes them was skipped."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Reads:
    """`report` is told the skipped kernel or operation, each time that the host reads a result of it."""

    report: Callable[[str], None] = staticmethod(lambda cause: None)


def cause_of(storage: Any) -> str | None:
    return getattr(storage, "skipped", None)


def mark(storage: Any, cause: str | None) -> None:
    """Notes that a torch storage has been written, or would have been by `cause`."""
    storage.skipped, storage.is_blank = cause, False


def program_frame(*also: str) -> FrameType | None:
    """The innermost frame that is not ours, Triton's, torch's, or of a function named in `also`."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        is_ours = frame.f_code.co_filename.startswith(PACKAGE) or package == "ascend_tune"
        if not (is_ours or package in ("triton", "torch") or frame.f_code.co_name in also):
            break
        frame = frame.f_back
    return frame
