"""Keeps what the Ascend compiler says and plans, both of which Triton-Ascend discards."""

from __future__ import annotations

import functools
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from . import last_stage
from .options import Rules

BLOCKIFY = "--enable-auto-blockify-loop"


class AscendTap:
    """Stands in for `subprocess` inside Triton-Ascend."""

    def __init__(self, arch: str, rules: Rules) -> None:
        from triton.backends import backends

        self.rules = rules
        #: For the compile under way: its own flags, and whether it may loop over blocks.
        self.flags: list[str] = []
        self.may_blockify: bool | None = None
        self.seen: dict[str, Any] = {}
        # The registered backend is a second copy of its module, so patching the imported one does nothing.
        names = backends["ascend"].compiler.add_stages.__globals__
        names["subprocess"] = self
        # The real one opens the device, which is another worker's.
        names["NPUUtils"] = lambda: SimpleNamespace(get_arch=lambda: arch, has_device_limit=lambda: False)
        for check in ("_check_bishengir_api_change", "_check_bishengir_is_regbased"):
            if check in names:
                names[check] = functools.lru_cache(names[check])
        if not rules.has_chip:
            # CANN's version is part of the cache's key, and this machine's chip chooses a bundled compiler.
            names["get_cann_version_file_hash"] = lambda: ""
            utilities = names["_get_npucompiler_path"].__globals__
            if isinstance(utilities.get("is_compile_on_910_95"), bool):
                utilities["is_compile_on_910_95"] = rules.is_950

    def __getattr__(self, name: str) -> Any:
        return getattr(subprocess, name)

    def run(self, command: list[str], **keywords: Any) -> Any:
        program = Path(command[0]).name
        if program.startswith("bishengir-compile"):
            return self.compile(command, keywords.get("env") or os.environ)
        if program == "triton-adapter-opt" and self.may_blockify is None and self.rules.blockify_unless:
            triton_ir = Path(command[1]).read_text()
            self.may_blockify = not any(re.search(sign, triton_ir) for sign in self.rules.blockify_unless)
        return subprocess.run(command, **keywords)

    def more_flags(self, command: list[str]) -> list[str]:
        given = dict(argument.partition("=")[::2] for argument in command)
        paired = [f"{pair}={given[flag]}" for flag, pair in self.rules.paired_flags.items() if flag in given]
        wanted = [*self.flags, *paired, *self.rules.flags]
        if self.may_blockify and self.rules.blockify_unless:
            wanted.append(BLOCKIFY)
        if "--enable-debug-info" in given:
            wanted += self.rules.reporting_flags
        # The first of each name stands.
        first = {flag.partition("=")[0]: flag for flag in reversed(wanted)}
        return [flag for name, flag in first.items() if name not in given]

    def compile(self, command: list[str], environment: Mapping[str, str]) -> Any:
        command, ir = [*command, *self.more_flags(command)], Path(command[1]).read_text()
        done, answer = self.ask_compiler(command, environment)
        # The adapter marks the scalar loops that it makes, which shows them even where nothing fits.
        loops = ir.count("ExtractedLoadOrStore")
        self.seen = {**answer, "scalar_loops": loops, "loops_over_blocks": BLOCKIFY in command}
        done.check_returncode()
        return done

    def ask_compiler(self, command: list[str], environment: Mapping[str, str]) -> tuple[Any, dict[str, Any]]:
        with tempfile.TemporaryDirectory() as folder:
            environment, plan = last_stage.intercepted(environment), Path(folder, last_stage.PLAN)
            done = subprocess.run(command, capture_output=True, cwd=folder, env=environment)
            log = (done.stdout + done.stderr).decode(errors="replace")
            if done.returncode < 0:
                log += f"\nbishengir-compile was ended by {signal.Signals(-done.returncode).name}"
            if plan.exists():
                text = plan.read_text() if self.rules.is_950 else last_stage.lowered(plan, command[0])
                return done, {"log": log, "plan": text}
            reports = [report.read_text() for report in sorted(Path(folder).glob("memory_info*.json"))]
            return done, {"log": log, "memory": reports}
