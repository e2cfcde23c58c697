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

from . import backports, options
from .account import Account

if TYPE_CHECKING:
    from .machine import Machine


class NoTorch:
    """Triton would import torch just to know its tensor class: seconds, in every compiler."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name == "torch":
            raise ModuleNotFoundError("compile workers do without torch", name=name)


class Service:
    def __init__(self) -> None:
        self.machine: Machine | None = None
        self.operations: dict[str, Callable[..., Any]] = {"start": self.start}
        self.communicating: set[str] = set()
        self.account = Account()

    def start(
        self, role: str, backend: str, arch: str | int, l2_bytes: int, rules: dict[str, Any], index: int = 0
    ) -> None:
        """Imports wait until here, since each role needs others and some must see the environment first."""
        options.rules = options.Rules(**rules)
        if role == "compiler":
            if backend == "npu" and not options.rules.has_chip:
                backports.install()
            if backend == "cuda":
                sys.meta_path.insert(0, NoTorch)
            from .compiling import Compiler

            self.operations["compile"] = Compiler(backend, arch, options.rules).compile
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
            # Rust reads a compiler's diagnostics from this log.
            print(tool_output(error), file=sys.stderr, flush=True)
            # A device that waits for a lost rank would never answer.
            is_cut_off = operation in self.communicating
            poisoned = is_cut_off or (self.machine is not None and not self.machine.is_healthy())
            failure = {
                "reason": describe(error),
                "place": getattr(error, "place", None),
                "poisoned": poisoned,
            }
            return json.dumps({"failed": failure}).encode(), b""
        self.account.book(operation, arguments, began, operation in self.communicating)
        if isinstance(result, bytes):
            return b'{"done": null}', result
        return json.dumps({"done": result}).encode(), b""


def public_methods(owner: object) -> dict[str, Callable[..., Any]]:
    return {name: getattr(owner, name) for name in vars(type(owner)) if name[0] != "_"}


def tool_output(error: BaseException | None) -> str:
    """What the program said whose failure led to `error`, if one did."""
    while error is not None and not isinstance(error, subprocess.CalledProcessError):
        error = error.__cause__ or error.__context__
    return os.fsdecode(error.stderr or "") if error else ""


def causes(error: BaseException) -> list[BaseException]:
    """The innermost last."""
    return [error, *(causes(error.__cause__) if error.__cause__ else [])]


def describe(error: BaseException) -> str:
    cause = causes(error)[-1]
    return tool_output(cause) or f"{type(cause).__name__}: {getattr(cause, 'error_message', None) or cause}"


def serve() -> None:
    """The request loop for a Python that cannot be embedded. The worker binary has it in Rust."""
    service = Service()
    with open(os.dup(0), "rb") as incoming, open(os.dup(0), "wb") as outgoing:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        while header := incoming.read(16):
            parts = service.handle(*(incoming.read(length) for length in struct.unpack("<QQ", header)))
            outgoing.writelines([struct.pack("<QQ", *map(len, parts)), *parts])
            outgoing.flush()
