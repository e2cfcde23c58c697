"""Takes the Ascend compiler's plan on its way to CANN's last stage. Only the newest compiler can save it."""

from __future__ import annotations

import functools
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

# The compiler hands its plan to one of these programs of CANN, as the first argument.
PROGRAMS = ("hivmc", "hivmc-a5")
COMPILER_FOR_950 = "bishengir-compile-a5"
# The compiler looks for its programs here, and then on PATH.
INSTALL_PATH = "BISHENG_INSTALL_PATH"
PLAN = "plan.mlir"


def find(name: str, environment: Mapping[str, str]) -> str | None:
    folders = [environment.get(variable) for variable in (INSTALL_PATH, "PATH")]
    return shutil.which(name, path=os.pathsep.join(filter(None, folders)))


def intercepted(environment: Mapping[str, str]) -> dict[str, str]:
    """An environment in which the compiler leaves a copy of its plan in the working folder."""
    programs = tuple(find(name, environment) for name in PROGRAMS)
    folder = wrappers(programs, find(COMPILER_FOR_950, environment), environment.get(INSTALL_PATH))
    return {**environment, INSTALL_PATH: folder}


@functools.cache
def wrappers(programs: tuple[str | None, ...], for_950: str | None, install_path: str | None) -> str:
    """With no CANN they succeed, since the 950's compiler starts again four times if its last stage fails."""
    folder = tempfile.mkdtemp()
    restore = (
        f"export {INSTALL_PATH}={shlex.quote(install_path)}" if install_path else f"unset {INSTALL_PATH}"
    )
    for name, program in zip(PROGRAMS, programs):
        rest = f'exec {shlex.quote(program)} "$@"' if program else "exit 0"
        script = Path(folder, name)
        script.write_text(f'#!/bin/sh\n[ -f "$1" ] && cp "$1" {PLAN}\n{restore}\n{rest}\n')
        script.chmod(0o700)
    if for_950:
        Path(folder, COMPILER_FOR_950).symlink_to(for_950)
    return folder


def lowered(plan: Path, compiler: str) -> str:
    """The plan in calls of the library. The oldest compiler leaves that step to its last stage."""
    text, optimiser = plan.read_text(), Path(compiler).with_name("bishengir-opt")
    if not any(f"hivm.hir.{copy} " in text for copy in ("load", "store", "nd2nz")) or not optimiser.exists():
        return text
    flags = ["--convert-hivm-to-std", *(["--mlir-print-debuginfo"] if "loc(" in text else [])]
    done = subprocess.run([optimiser, plan, *flags], capture_output=True, text=True)
    return done.stdout if done.returncode == 0 else text
