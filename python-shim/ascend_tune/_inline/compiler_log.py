"""What the Ascend compiler says in the caller's process. Triton-Ascend discards it unless a compile fails."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Beside the binary in Triton's cache, for the processes that find it there.
FILE = "ascend-tune.log"
_heard = threading.local()


class Listener:
    """Stands in for `subprocess` inside Triton-Ascend."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    def run(self, command: Any, **keywords: Any) -> Any:
        done = self.inner.run(command, **keywords)
        streams = (
            text.decode(errors="replace") if isinstance(text, bytes) else text
            for text in (done.stdout, done.stderr)
        )
        _heard.log = getattr(_heard, "log", "") + "".join(filter(None, streams))
        return done


@functools.cache
def listen() -> None:
    from triton.backends import backends

    names = backends["ascend"].compiler.add_stages.__globals__ if "ascend" in backends else {}
    if "subprocess" in names:
        names["subprocess"] = Listener(names["subprocess"])


def of(backend: str, build: Callable[[], Any]) -> tuple[Any, str]:
    """The binary that `build` gives, and what the compiler said when it was made, if we were there to
    hear."""
    if backend != "npu":
        return build(), ""
    from triton.runtime.cache import get_cache_manager

    listen()
    _heard.log = ""
    binary = build()
    if not hasattr(binary, "hash"):
        return binary, _heard.log
    cache = get_cache_manager(binary.hash)
    if _heard.log:
        cache.put(_heard.log, FILE, binary=False)
    kept = cache.get_file(FILE)
    return binary, Path(kept).read_text() if kept else ""
