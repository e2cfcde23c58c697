"""The connection to the command line. Each process and each thread has its own."""

from __future__ import annotations

import json
import os
import socket
import struct
import threading
from collections.abc import Sequence
from typing import Any


class Channel:
    def __init__(self, path: str) -> None:
        self.path, self.own = path, threading.local()

    def stream(self) -> Any:
        if getattr(self.own, "pid", None) != os.getpid():
            connection = socket.socket(socket.AF_UNIX)
            connection.connect(self.path)
            self.own.pid, self.own.stream = os.getpid(), connection.makefile("rwb")
        return self.own.stream

    def tell(self, request: dict[str, Any], payload: Sequence[Any] = ()) -> None:
        """It has been sent by the time this returns, so it counts however the process ends."""
        document, stream = json.dumps(request).encode(), self.stream()
        stream.writelines([struct.pack("<QQ", len(document), sum(map(len, payload))), document, *payload])
        stream.flush()

    def ask(self, request: dict[str, Any], payload: Sequence[Any] = ()) -> tuple[Any, bytes]:
        self.tell(request, payload)
        header = self.stream().read(16)
        if not header:
            raise ConnectionError("ascend-tune has ended")
        document, answer = (self.stream().read(length) for length in struct.unpack("<QQ", header))
        return json.loads(document), answer
