"""`ascend-tune sweep`, in a process of its own, so that it leaves the caller's signals and device alone."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ._native import InputError, NoWinnerError, TuneError
from ._spelling import Path, Shape, Value, dtype_name, shape_text

USAGE_STATUS = 2
ERRORS = {"bad_input": InputError, "no_winner": NoWinnerError}


@dataclass(frozen=True)
class Progress:
    """How far the sweep of one shape has come."""

    event: Literal["trying", "racing", "checking"]
    #: While trying: the trials done, the most that will be, and the best time so far in microseconds.
    done: int | None = None
    most: int | None = None
    best: float | None = None
    #: While racing.
    finalists: int | None = None


@dataclass(frozen=True)
class Record:
    """A sweep's winner."""

    kernel: str
    device: str
    dtype: str
    shape: dict[str, int]
    config: dict[str, Value]
    grid: tuple[int, ...]
    time_us: float
    evidence: Literal["measured", "modelled"]
    #: The whole record, as `--json` prints it.
    document: dict[str, Any] = field(repr=False)


def sweep(
    kernel: Path,
    device: str,
    *shapes: Shape,
    shapes_file: Path | None = None,
    dtype: object = None,
    set: Mapping[str, Value] | None = None,
    budget: int | None = None,
    seconds: float | None = None,
    db: Path | None = None,
    python: Path | None = None,
    quiet: bool = False,
    progress: Callable[[Progress], None] | None = None,
) -> list[Record]:
    """Tunes each shape, or the kernel's usual ones, and stores the winners.

    Messages go to `sys.stderr` unless `quiet`. It raises `InputError`, `NoWinnerError` or another
    `TuneError`.
    """
    flags = [
        ("device", device),
        *(("shape", shape_text(shape)) for shape in shapes),
        ("shapes", shapes_file and os.fspath(shapes_file)),
        ("dtype", None if dtype is None else dtype_name(dtype)),
        *(("set", f"{name}={value}") for name, value in (set or {}).items()),
        ("budget", budget),
        ("time", None if seconds is None else f"{round(1000 * seconds)}ms"),
        ("db", db and os.fspath(db)),
        ("python", python and os.fspath(python)),
    ]
    words = [f"--{flag}={value}" for flag, value in flags if value is not None]
    results = run(["sweep", "--json", *words, "--", os.fspath(kernel)], quiet, progress)["results"]
    fields = [name for name in Record.__annotations__ if name not in ("grid", "document")]
    return [
        Record(**{name: found[name] for name in fields}, grid=tuple(found["grid"]), document=found)
        for found in results
    ]


def run(arguments: list[str], quiet: bool, progress: Callable[[Progress], None] | None) -> Any:
    # This very package, wherever it was imported from; `-m` would look in the working folder first.
    start = (
        "import sys; sys.path[0] = sys.argv.pop(1); from ascend_tune.__main__ import main; sys.exit(main())"
    )
    reading, writing = os.pipe()
    package = os.path.dirname(os.path.dirname(__file__))
    command = [sys.executable, "-c", start, package, f"--events=/dev/fd/{writing}", *arguments]
    said: list[str] = []
    failure = None

    def relay(lines: Iterable[str]) -> None:
        for line in lines:
            said.append(line)
            print("" if quiet else line, end="", file=sys.stderr)

    with tempfile.TemporaryFile() as output, open(reading) as events:
        streams: Any = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.PIPE}
        try:
            child = subprocess.Popen(command, pass_fds=[writing], errors="replace", **streams)
        finally:
            os.close(writing)
        with child:
            messages = threading.Thread(target=relay, args=[child.stderr])
            messages.start()
            try:
                for event in map(json.loads, events):
                    if event["event"] == "error":
                        failure = ERRORS.get(event["kind"], TuneError)(event["message"])
                    elif progress is not None:
                        progress(Progress(**event))
            except BaseException:
                # It stores what it has learned, and ends its workers.
                child.terminate()
                raise
            finally:
                messages.join()
        if child.returncode != 0:
            # An argument that cannot be parsed ends the command before it has any event to send.
            kind = InputError if child.returncode == USAGE_STATUS else TuneError
            raise failure or kind("".join(said).strip() or f"exit status {child.returncode}")
        output.seek(0)
        return json.load(output)
