"""Counts a program's calls, and merges them into the capture folder, which all of its ranks may share."""

from __future__ import annotations

import atexit
import fcntl
import json
import os
import threading
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._inline.candidates import Candidates
from .._inline.kernel import Call, digest
from .._inline.settings import warn
from .manifest import Manifest, template
from .observation import Form, Observation, Row

VERSION = 1
# A server is more often killed than it exits, so calls are written this soon after they are seen.
DELAY_SECONDS = 1.0
MAX_FILE_BYTES = 64 << 20


@dataclass
class Folder:
    form: Form
    #: Each function's file and text, by which `check` sees an edit.
    originals: list[tuple[str, str]]
    #: Their counts are of the calls that are not on disk yet.
    rows: list[Row] = field(default_factory=list)


class Recorder:
    def __init__(self) -> None:
        self.forget()
        atexit.register(self.flush)
        os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self.lock = threading.Lock()
        self.folders: dict[Path, Folder] = {}
        #: None for calls that cannot be captured.
        self.seen: dict[Hashable, Row | None] = {}
        self.timer: threading.Timer | None = None

    def note(self, root: str, call: Call, candidates: Candidates, tolerance: float | None) -> None:
        """As with tuning, the first call with a key stands for all of them."""
        identity = (root, candidates, call.key, tuple(call.tensors))
        with self.lock:
            if is_new := identity not in self.seen:
                self.seen[identity] = self.observe(root, call, candidates, tolerance)
            if (row := self.seen[identity]) is not None:
                row["count"] += 1
                if self.timer is None:
                    self.timer = threading.Timer(DELAY_SECONDS, self.flush)
                    self.timer.daemon = True
                    self.timer.start()
        if is_new:
            # A worker process may end without running any exit handler.
            self.flush()

    def observe(self, root: str, call: Call, candidates: Candidates, tolerance: float | None) -> Row | None:
        try:
            seen = Observation(call, candidates, tolerance)
        except Exception as error:
            # The program being observed must go on, whatever its callbacks and constants are.
            warn(f"{call.kernel.name} is not captured: {error}. `ascend-tune new` starts a folder to fill in")
            return None
        name = (
            call.captured_as
            + digest({k: v for k, v in seen.form.items() if k != "spans"}, list(seen.row["sizes"]))[:4]
        )
        self.folders.setdefault(
            Path(root, name), Folder(seen.form, call.kernel.source.originals)
        ).rows.append(seen.row)
        return seen.row

    def flush(self) -> None:
        with self.lock:
            self.timer = None
            for path, folder in self.folders.items():
                if fresh := [row for row in folder.rows if row["count"]]:
                    try:
                        merge(path, folder.form, folder.originals, fresh)
                    except (OSError, ValueError, LookupError, TypeError) as error:
                        warn(f"the calls of {folder.form['function']} cannot be written to {path}: {error}")
                        continue
                    for row in fresh:
                        row["count"] = 0


def whole(sizes: dict[str, Any]) -> dict[str, int]:
    return {name: int(size) for name, size in sizes.items()}


def earlier_rows(file: Path) -> list[Row]:
    if not file.exists():
        return []
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is past the limit of {MAX_FILE_BYTES >> 20} MiB")
        document = json.loads(file.read_bytes())
        if document["version"] != VERSION:
            raise ValueError(f"it has version {document['version']!r}, and this ascend_tune reads {VERSION}")
        return [
            Row(
                sizes=whole(row["sizes"]),
                floats=row["floats"],
                integers=row.get("integers", {}),
                listed=row["listed"],
                count=int(row["count"]),
            )
            for row in document["calls"]
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"{file.name} cannot be read ({error}); move it away to start afresh") from error


def merge(path: Path, form: Form, originals: list[tuple[str, str]], fresh: list[Row]) -> None:
    path.mkdir(parents=True, exist_ok=True)
    with open(path / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        rows: dict[Hashable, Row] = {}
        for row in [*earlier_rows(path / "calls.json"), *fresh]:
            key = tuple(row["sizes"][name] for name in form["key"])
            kept = rows.setdefault(key, {**row, "count": 0})
            kept["count"] += row["count"]
            if kept["sizes"] == row["sizes"]:
                kept["integers"] = kept["integers"] or row["integers"]
        manifest = Manifest(path.name, form, list(rows.values()))
        files = {
            "kernel.py.j2": template(form["source"]),
            "kernel.toml": manifest.text(),
            "shapes.csv": manifest.shapes_csv(),
            "calls.json": json.dumps({"version": VERSION, "calls": manifest.rows, "originals": originals})
            + "\n",
            **({"reference.py": manifest.inputs()} if manifest.has_integers else {}),
        }
        for name, text in files.items():
            (path / ".partial").write_text(text, encoding="utf-8")
            os.replace(path / ".partial", path / name)


RECORDER = Recorder()
