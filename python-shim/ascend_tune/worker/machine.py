"""Where kernels run. Memory is handed out as flat arrays of bytes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from .program import Program, bind, function


class Machine(Protocol):
    kind: str

    def allocate(self, size: int) -> Any: ...
    def fill(self, memory: Any, byte: int) -> None: ...
    def copy(self, target: Any, source: Any) -> None:
        """`source` is this machine's memory or a NumPy array of bytes."""

    def to_host(self, memory: Any) -> Any: ...
    def start_upload(self, target: Any, source: Any) -> None:
        """Queues a copy of a NumPy array of bytes, without waiting for the work ahead of it."""

    def start_download(self, memory: Any) -> Callable[[], Any]:
        """Queues a copy to the host. The result waits for it alone, and gives a NumPy array of bytes."""

    def pointer(self, memory: Any, dtype: str) -> Any: ...
    def accepted(self, options: dict[str, Any]) -> dict[str, Any]:
        """The compile options that a launch here takes."""

    def prepare_triton(self) -> None:
        """Called before a kernel is loaded. A worker that serves the simulator seldom imports Triton at
        all."""

    def event(self) -> Any:
        """A recorded event, with torch's `query` and `elapsed_time`."""

    def synchronize(self) -> None: ...
    def free_bytes(self) -> int: ...
    def is_healthy(self) -> bool: ...


def open_machine(kind: str) -> Machine:
    if kind == "interpreter":
        from .host import Host

        return Host()
    from .accelerator import Accelerator

    return Accelerator(kind)


def launcher(
    machine: Machine, program: Program, tensors: Mapping[str, Any], scalars: Mapping[str, Any]
) -> Callable[[], None]:
    """Binds the arguments once, so that each call only launches the stages."""
    machine.prepare_triton()
    calls = [
        (
            function(program, stage)[tuple(stage["grid"])],
            {**bind(program, stage, tensors, scalars), **machine.accepted(stage["options"])},
        )
        for stage in program["stages"]
    ]

    def launch() -> None:
        for kernel, arguments in calls:
            kernel(**arguments)

    return launch
