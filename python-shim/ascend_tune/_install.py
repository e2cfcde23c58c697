"""`ascend-tune exec`, from inside the program."""

from __future__ import annotations

import json
import os

from . import _native
from ._inline.settings import switch
from ._intercept import startup
from ._spelling import Path

_installed: list[bool] = []


def install(
    *,
    frozen: bool | None = None,
    db: Path | None = None,
    device: str | None = None,
    ahead: Path | None = None,
) -> None:
    """Serves stored winners to every `@triton.jit` launch of this process. Call it before Triton's first
    launch.

    frozen: never tune (`ASCEND_TUNE_FROZEN`). Otherwise a launch with no record is tuned when it is first
    seen.
    db: a database folder or an exported file (`ASCEND_TUNE_DB`).
    device: the chip, if it is not this machine's. With no chip, call this before importing torch.
    ahead: a capture, whose launches are compiled now.

    A second call does nothing, and neither does one under `capture` or `exec`.
    """
    if startup.VARIABLE not in os.environ and not _installed:
        frozen = switch("ASCEND_TUNE_FROZEN") if frozen is None else frozen
        startup.intercept(json.loads(_native.serve(frozen, db, device, ahead)))
        _installed.append(True)
