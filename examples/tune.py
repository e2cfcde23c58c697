"""Tunes a kernel folder from Python, with progress: `python examples/tune.py 910b`."""

from __future__ import annotations

import sys
from pathlib import Path

import ascend_tune


def show(progress: ascend_tune.Progress) -> None:
    print(f"{progress.done} of {progress.most} trials" if progress.event == "trying" else progress.event)


def main() -> None:
    folder, device = Path(__file__).with_name("softmax"), sys.argv[1] if sys.argv[1:] else "910b"
    try:
        (record,) = ascend_tune.sweep(folder, device, (64, 1000), budget=4, progress=show, quiet=True)
    except ascend_tune.NoWinnerError as error:
        sys.exit(f"nothing fits: {error}")
    print(f"{record.config} takes {record.time_us:.1f} us ({record.evidence})")


if __name__ == "__main__":
    main()
