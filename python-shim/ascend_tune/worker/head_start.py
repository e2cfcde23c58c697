"""Work that Triton leaves to a kernel's first launch, done early so that the device need not wait.

All of it only fills Triton's caches. Where it fails, as with no driver or another Triton, the launch does it.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import threading
from typing import Any

_has_npu_header = False


def prepare_cuda_in_background() -> None:
    """Hashing Triton's library and compiling its driver module take a second, and do not hold the GIL."""
    with contextlib.suppress(ImportError):
        from triton.backends.nvidia.driver import CudaUtils
        from triton.runtime.cache import triton_key

        def quietly(work: Any) -> None:
            with contextlib.suppress(Exception):
                work()

        for work in (triton_key, CudaUtils):
            threading.Thread(target=quietly, args=(work,), daemon=True).start()


def build_cuda_launcher(compiled: Any) -> None:
    """Each signature needs a C module of its own."""
    with contextlib.suppress(Exception):
        from triton.backends.nvidia.driver import CudaLauncher

        CudaLauncher(compiled.src, compiled.metadata)


def build_npu_launcher(compiled: Any) -> None:
    """Each signature needs a C++ module. The first also precompiles a header, which is not safe to race
    for."""
    global _has_npu_header
    if not os.environ.get("ASCEND_HOME_PATH"):
        return
    with contextlib.suppress(Exception), open(__file__) as lock:
        from triton.backends.ascend.driver import NPULauncher

        if not _has_npu_header:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                fcntl.flock(lock, fcntl.LOCK_SH)
        NPULauncher(compiled.src, compiled.metadata)
        _has_npu_header = True
