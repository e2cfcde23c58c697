"""MPI through mpi4py: starting it, and waiting on it without spinning or hanging."""

from __future__ import annotations

import importlib
import os
import signal
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

# Counts are C ints before MPI 4.
PIECE_BYTES = 1 << 30
# A wait spins this long, then naps for a twentieth of its age, up to the longest nap.
SPIN_S, MAX_NAP_S = 1e-4, 2e-3
# A poll that takes this long has moved data, and there may be more.
BUSY_POLL_S = 5e-5


class Obstacle(Exception):
    """Why the ranks cannot start, with the way out."""


class Mpi:
    def __init__(self, rank: int, size: int, timeout_s: float) -> None:
        self.timeout_s, self.parent = timeout_s, os.getppid()
        # Starting blocks until every rank has come. If the alarm ends that, this line is the worker's last.
        print("waiting for the other ranks to start MPI", flush=True)
        signal.alarm(int(timeout_s))
        try:
            self.api: Any = importlib.import_module("mpi4py.MPI")
        except (ImportError, RuntimeError) as error:
            raise Obstacle(
                f"{size} ranks need MPI, which {sys.executable} cannot load ({str(error).splitlines()[0]}). "
                f"Load the launcher's MPI and run `{sys.executable} -m pip install mpi4py`; or start one "
                "process; or set ASCEND_TUNE_ALONE=1 for independent runs"
            ) from None
        finally:
            signal.alarm(0)
        print("joining the other ranks", flush=True)
        self.world = self.api.COMM_WORLD
        if (self.world.rank, self.world.size) != (rank, size):
            library = self.api.Get_library_version().splitlines()[0].split(",")[0]
            raise Obstacle(
                f"the launcher started {size} ranks, but mpi4py's MPI ({library}) sees {self.world.size}. "
                "Use that MPI's own mpirun, or give srun the --mpi= that it was built for, such as pmix"
            )

    def finish(self, *requests: Any, meanwhile: Callable[[], None] = lambda: None) -> None:
        """MPI's own waits spin, which starves ranks that share cores, and never give up."""
        began = active = time.perf_counter()
        while True:
            polled = time.perf_counter()
            if self.api.Request.Testall(requests):
                return
            now = time.perf_counter()
            if now - polled > BUSY_POLL_S:
                active = now
            meanwhile()
            if now - began > self.timeout_s:
                raise TimeoutError(
                    f"another rank has not answered in {self.timeout_s:g} s, and may have died; "
                    "ASCEND_TUNE_RANK_TIMEOUT allows longer"
                )
            if os.getppid() != self.parent:
                os._exit(1)
            if now - active > SPIN_S:
                time.sleep(min((now - active) / 20, MAX_NAP_S))

    def gather(self, group: Any, root: int | None, data: bytes) -> tuple[Any, Any]:
        """Each rank's length, and at `root` or with None at every rank, their bytes one after another."""
        own, lengths = np.array([len(data)], np.int64), np.empty(group.size, np.int64)
        self.finish(group.Iallgather(own, lengths))
        parts = np.empty(lengths.sum() if root in (None, group.rank) else 0, np.uint8)
        if root is None:
            self.finish(group.Iallgatherv([data, self.api.BYTE], [parts, lengths.tolist(), self.api.BYTE]))
        else:
            # Gatherv's offsets would overflow at 2 GiB.
            places = enumerate(np.split(parts, lengths.cumsum()[:-1]))
            requests = [group.Irecv(piece, rank) for rank, place in places for piece in pieces(place)]
            self.finish(*requests, *(group.Isend(piece, root) for piece in pieces(memoryview(data))))
        return lengths, parts

    def all_texts(self, text: str) -> list[str]:
        lengths, parts = self.gather(self.world, None, text.encode())
        return [bytes(part).decode() for part in np.split(parts, lengths.cumsum()[:-1])]


def pieces(array: Any) -> list[Any]:
    """An array of bytes, in views that one message can carry."""
    return [array[start : start + PIECE_BYTES] for start in range(0, len(array), PIECE_BYTES)]
