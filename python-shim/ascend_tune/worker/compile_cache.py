"""The Ascend compiler's answers on disk, under all that it was given. Deleting any of them only costs time."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import tempfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

FORMAT = 1
# In each of 256 folders. An entry takes some 10 KB.
MAX_ENTRIES = 64
# A rendered kernel's file is in a folder that is new for each worker.
SCRATCH = "<ascend-tune scratch>"


class Entry:
    def __init__(self, cache: str, programs: Iterable[str | None], flags: list[str], ir: str) -> None:
        stamps = [(path, os.path.getsize(path), os.path.getmtime(path)) for path in programs if path]
        given = json.dumps([FORMAT, stamps, flags, ir.replace(tempfile.gettempdir(), SCRATCH)])
        key = hashlib.sha256(given.encode()).hexdigest()
        self.path = Path(cache, key[:2], key[2:32])

    def read(self) -> dict[str, Any] | None:
        try:
            text = zlib.decompress(self.path.read_bytes()).decode()
        except (OSError, zlib.error):
            return None
        return dict(json.loads(text.replace(SCRATCH, json.dumps(tempfile.gettempdir())[1:-1])))

    def write(self, answer: dict[str, Any]) -> None:
        text = json.dumps(answer).replace(json.dumps(tempfile.gettempdir())[1:-1], SCRATCH)
        with contextlib.suppress(OSError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            draft = self.path.with_suffix(f".{os.getpid()}")
            draft.write_bytes(zlib.compress(text.encode()))
            draft.replace(self.path)
            for old in sorted(self.path.parent.iterdir(), key=os.path.getmtime)[:-MAX_ENTRIES]:
                old.unlink()
