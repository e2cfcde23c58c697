"""Answers requests. Each is a JSON object whose `op` names a method, with raw bytes beside it."""

from __future__ import annotations

import json
import os
import signal
import struct
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .account import Account

if TYPE_CHECKING:
    from .machine import Machine


class Service:
    def __init__(self) -> None:
        self.machine: Machine | None = None
        self.operations: dict[str, Callable[..., Any]] = {"start": self.start}
        self.communicating: set[str] = set()
        self.account = Account()

    def start(self, role: str, backend: str, arch: str | int, l2_bytes: int, index: int = 0) -> None:
        """Imports wait until here, since each role needs others and some must see the environment first."""
        if role == "compiler":
            if backend == "cuda":
                # Triton would import torch just to know its tensor class: seconds, in every compiler.
                sys.modules["torch"] = None  # type: ignore[assignment]
            from .compiling import Compiler

            self.operations["compile"] = Compiler(backend, arch).compile
            return
        # Slurm warns every process of a job at once, and the driver still needs this one for its checkpoint.
        signal.signal(signal.SIGTERM, lambda *_: None)
        if role == "device" and backend == "cuda":
            from .head_start import prepare_cuda_in_background

            prepare_cuda_in_background()
        from . import checking
        from .machine import open_machine
        from .operands import Operands
        from .ranks import Ranks, own_device
        from .session import Session
        from .timing import Timer

        if role == "interpreter":
            self.machine = open_machine("interpreter")
        else:
            self.machine = own_device(backend, index) if index else open_machine(backend)
        operands, session = Operands(self.machine), Session(self.machine)
        self.operations.update(checking.operations(operands))
        self.operations["time"] = Timer(operands, l2_bytes).time
        between_ranks = public_methods(Ranks(self.machine, session._memory, self.account))
        self.communicating = set(between_ranks)
        self.operations.update(public_methods(session), **between_ranks)
        self.operations.update(open_account=self.account.open, account=self.account.statement)
        self.account.open()

    def handle(self, request: bytes, payload: bytes) -> tuple[bytes, bytes]:
        arguments = json.loads(request)
        if payload:
            arguments["payload"] = payload
        operation, began = arguments.pop("op"), time.perf_counter()
        try:
            result = self.operations[operation](**arguments)
        except Exception as error:
            traceback.print_exc()
            # A device that waits for a lost rank would never answer.
            is_cut_off = operation in self.communicating
            poisoned = is_cut_off or (self.machine is not None and not self.machine.is_healthy())
            return json.dumps({"failed": {"reason": describe(error), "poisoned": poisoned}}).encode(), b""
        self.account.book(operation, arguments, began, operation in self.communicating)
        if isinstance(result, bytes):
            return b'{"done": null}', result
        return json.dumps({"done": result}).encode(), b""


def public_methods(owner: object) -> dict[str, Callable[..., Any]]:
    return {name: getattr(owner, name) for name in vars(type(owner)) if name[0] != "_"}


def describe(error: BaseException) -> str:
    """The innermost cause, and the line of the kernel that Triton points at."""
    line = ""
    while True:
        source, node = getattr(error, "src", None), getattr(error, "node", None)
        if isinstance(source, str) and node is not None and hasattr(node, "lineno"):
            line = f" in `{source.splitlines()[node.lineno - 1].strip()}`"
        if error.__cause__ is None:
            break
        error = error.__cause__
    if isinstance(error.__context__, subprocess.CalledProcessError) and error.__context__.stderr:
        return str(os.fsdecode(error.__context__.stderr))
    return f"{type(error).__name__}: {getattr(error, 'error_message', None) or error}{line}"


def serve() -> None:
    """The request loop for a Python that cannot be embedded. The worker binary has it in Rust."""
    service = Service()
    with open(os.dup(0), "rb") as incoming, open(os.dup(0), "wb") as outgoing:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        while header := incoming.read(16):
            parts = service.handle(*(incoming.read(length) for length in struct.unpack("<QQ", header)))
            outgoing.writelines([struct.pack("<QQ", *map(len, parts)), *parts])
            outgoing.flush()
