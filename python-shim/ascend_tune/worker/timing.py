"""Device time of programs, from a cold L2 and with their inputs restored."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

from .operands import Operands
from .program import Program

# Long enough for an idle device to raise its clocks.
WARM_UP_SECONDS = 0.05
# A kernel that synchronises with the host can never be got ahead of.
MAX_FLUSHES = 64
# Under a sustained load, inputs are restored after this much running.
BURST_US = 50_000
# Python cannot launch a shorter kernel as fast as a GPU runs it, so a graph of this many does.
SHORT_KERNEL_US = 300
GRAPH_LAUNCHES = 200


class Stopwatch:
    def __init__(self, machine: Any, l2_bytes: int) -> None:
        self.machine = machine
        self.scratch = machine.allocate(2 * l2_bytes)
        machine.fill(self.scratch, 0)
        self.flushes = 1
        began = time.perf_counter()
        while time.perf_counter() - began < WARM_UP_SECONDS:
            machine.flush(self.scratch)
            machine.synchronize()

    def samples_us(self, runs: Sequence[tuple[Callable[[], Any], Callable[[], Any]]]) -> list[float]:
        """Times the second of each pair of calls; the first prepares for it."""
        self.flushes = max(1, self.flushes // 2)
        spans = [self.enqueue(prepare, launch) for prepare, launch in runs]
        self.machine.synchronize()
        return [1e3 * start.elapsed_time(end) for start, end in spans]

    def enqueue(self, prepare: Callable[[], Any], launch: Callable[[], Any]) -> tuple[Any, Any]:
        """A sample counts only if all of it was queued before the device began it; else the host is in it.

        Flushing L2 is also what keeps the device busy meanwhile.
        """
        while True:
            prepare()
            for _ in range(self.flushes):
                self.machine.flush(self.scratch)
            start = self.machine.event()
            launch()
            end = self.machine.event()
            if not start.query() or self.flushes >= MAX_FLUSHES:
                return start, end
            self.flushes *= 2

    def period_us(self, prepare: Callable[[], Any], launch: Callable[[], Any], seconds: float) -> float:
        """Keeps the device busy for the last `seconds` of the call, and gives the mean time of a run."""
        once_us = max(1.0, *self.samples_us([(prepare, launch)]))
        is_short = self.machine.kind == "cuda" and once_us < SHORT_KERNEL_US
        step, runs = as_graph(self.machine.api, launch) if is_short else (launch, 1)
        steps = max(1, round(BURST_US / (runs * once_us)))
        periods: list[float] = []
        began = time.perf_counter()
        while time.perf_counter() - began < seconds:
            prepare()
            # The flush gives the host a head start, as it does for a sample.
            self.machine.flush(self.scratch)
            start = self.machine.event()
            for _ in range(steps):
                step()
            end = self.machine.event()
            self.machine.synchronize()
            periods.append(1e3 * start.elapsed_time(end) / (steps * runs))
        # Clocks take a while to settle under a power limit.
        return statistics.fmean(periods[len(periods) // 3 :])


def as_graph(cuda: Any, launch: Callable[[], Any]) -> tuple[Callable[[], Any], int]:
    """A call that makes many launches, and how many. It is `launch` itself if that cannot be captured."""
    graph = cuda.CUDAGraph()
    try:
        with cuda.graph(graph):
            for _ in range(GRAPH_LAUNCHES):
                launch()
    except RuntimeError:
        return launch, 1
    return graph.replay, GRAPH_LAUNCHES


class Timer:
    def __init__(self, store: Operands, l2_bytes: int) -> None:
        self.store, self.l2_bytes = store, l2_bytes
        self.stopwatch: Stopwatch | None = None
        self.warm: set[int] = set()

    def time(self, programs: list[Program], order: list[int], seconds: float = 0) -> list[float]:
        """One sample for each entry of `order`, which indexes `programs`: of one run, or over `seconds`."""
        runs = [self.prepare(program) for program in programs]
        self.stopwatch = self.stopwatch or Stopwatch(self.store.machine, self.l2_bytes)
        if seconds:
            return [self.stopwatch.period_us(*runs[index], seconds) for index in order]
        return self.stopwatch.samples_us([runs[index] for index in order])

    def prepare(self, program: Program) -> tuple[Callable[[], None], Callable[[], None]]:
        operands = self.store.of(program)
        launch = self.store.launcher(program, operands)
        changed = [operand for operand in operands.values() if operand.tensor["role"] == "inout"]

        def restore() -> None:
            for operand in changed:
                operand.reset()

        identity = hash(repr((program["source"], program["stages"])))
        if identity not in self.warm:
            # Counters that an earlier, faulty program left dirty would change what this one does.
            for operand in operands.values():
                if operand.tensor["role"] in ("inout", "counters"):
                    operand.reset()
            launch()
            self.warm.add(identity)
        return restore, launch
