"""Buffers and programs that Rust holds by number, for the drivers."""

from __future__ import annotations

import mmap
from typing import Any, TypedDict

import numpy as np

from .machine import Machine
from .program import Program, itemsize
from .series import Repeated

# Programs that stay bound to their tensors. A driver's loop goes round only a few.
MAX_BOUND = 256


class View(TypedDict):
    id: int
    offset: int
    len: int
    dtype: str


class Series(TypedDict):
    program: int
    tensors: dict[str, View]
    scalars: list[dict[str, Any]]


class Mailbox(TypedDict):
    """Memory shared with Rust: an operation finds its uploads here, and leaves its downloads here."""

    path: str
    bytes: int


class Session:
    """Each public method is an operation."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.held: dict[int, Any] = {}
        self.bound: dict[str, list[Repeated]] = {}
        self.shared: Any = np.empty(0, np.uint8)

    def _memory(self, view: View) -> Any:
        size = itemsize(view["dtype"])
        return self.held[view["id"]][view["offset"] * size : (view["offset"] + view["len"]) * size]

    def _open(self, mailbox: Mailbox) -> Any:
        if len(self.shared) < mailbox["bytes"]:
            with open(mailbox["path"], "r+b") as file:
                self.shared = np.frombuffer(mmap.mmap(file.fileno(), 0), np.uint8)
        return self.shared[: mailbox["bytes"]]

    def _stages(self, series: Series) -> list[Repeated]:
        key = repr((series["program"], series["tensors"]))
        stages = self.bound.pop(key, None)
        if stages is None:
            program, views = self.held[series["program"]], series["tensors"].items()
            tensors = {name: self.machine.pointer(self._memory(view), view["dtype"]) for name, view in views}
            stages = [Repeated(self.machine, program, stage, tensors) for stage in program["stages"]]
            if len(self.bound) >= MAX_BOUND:
                del self.bound[next(iter(self.bound))]
        self.bound[key] = stages
        return stages

    def alloc(self, id: int, bytes: int) -> None:
        self.held[id] = self.machine.allocate(bytes)
        # The host's memory comes as zeros, and takes no room until it is used.
        if self.machine.kind != "interpreter":
            self.machine.fill(self.held[id], 0)

    def free(self, id: int) -> None:
        # A binding would keep the memory alive.
        self.bound.clear()
        del self.held[id]

    def upload(self, to: View, mailbox: Mailbox) -> None:
        self.machine.copy(self._memory(to), self._open(mailbox))

    def download(self, source: View, mailbox: Mailbox) -> None:
        self._open(mailbox)[:] = self.machine.to_host(self._memory(source))

    def copy(self, to: View, source: View) -> None:
        self.machine.copy(self._memory(to), self._memory(source))

    def load(self, id: int, program: Program) -> None:
        self.held[id] = program

    def launch(self, batch: list[Series]) -> None:
        for series in batch:
            stages = self._stages(series)
            for scalars in series["scalars"]:
                for stage in stages:
                    stage.launch(scalars)

    def submit(self, steps: list[dict[str, Any]], mailbox: Mailbox) -> None:
        """Queues every step, and only then waits for what the downloads among them bring."""
        uploaded, downloads = self._open(mailbox), []
        for step in steps:
            if "launch" in step:
                self.launch(step["launch"])
            elif "download" in step:
                downloads.append(self.machine.start_download(self._memory(step["download"])))
            elif "copy" in step:
                self.copy(**step["copy"])
            else:
                target = self._memory(step["upload"])
                self.machine.start_upload(target, uploaded[: len(target)])
                uploaded = uploaded[len(target) :]
        if downloads:
            downloaded = [finish() for finish in downloads]
            np.concatenate(downloaded, out=self.shared[: sum(map(len, downloaded))])

    def event(self, id: int) -> None:
        self.held[id] = self.machine.event()

    def elapsed_us(self, start: int, end: int) -> float:
        self.machine.synchronize()
        return float(1e3 * self.held[start].elapsed_time(self.held[end]))

    def synchronize(self) -> None:
        self.machine.synchronize()

    def free_bytes(self) -> int:
        return self.machine.free_bytes()
