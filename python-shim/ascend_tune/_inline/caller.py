"""What `src/python/serving.rs` asks about a call whose key has not been seen. It decides, and this
answers."""

from __future__ import annotations

import importlib.util
import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .. import _native
from .bench import Bench, Hooks, Limits
from .candidates import Candidates
from .kernel import Call, code_of, digest
from .settings import warn
from .space import make_config


@dataclass
class History:
    """Of one decorated kernel in this process."""

    #: Of the latest tuning: the trials that it made, each configuration's times, and its length.
    trials: list[dict[str, Any]] = field(default_factory=list)
    timings: dict[Any, list[float]] = field(default_factory=dict)
    seconds: float = 0.0
    #: Winners that the database would not take.
    unstored: dict[Any, Any] = field(default_factory=dict)
    #: What failed to compile while serving, which is never tried again.
    refused: set[str] = field(default_factory=set)


def quantiles_ms(outcome: dict[str, Any]) -> list[float]:
    """As Triton's autotuner keeps them."""
    samples = sorted(outcome.get("samples_us", [float("inf")]))
    return [samples[int(share * len(samples))] / 1e3 for share in (0.5, 0.2, 0.8)]


class Caller:
    def __init__(
        self, call: Call, candidates: Candidates, hooks: Hooks, limits: Limits, history: History
    ) -> None:
        self.call, self.candidates, self.hooks, self.limits, self.history = (
            call,
            candidates,
            hooks,
            limits,
            history,
        )
        self.space = candidates.of(call)
        self.bench: Bench | None = None
        self.has_tuned, self.began = False, 0.0

    def describe(self) -> str:
        call, hooks = self.call, self.hooks
        conditions = {
            "space": self.space.digest,
            "check": None if hooks.checked == [] else digest(hooks.checked, self.limits.tolerance),
            "timer": digest(code_of(hooks.do_bench)),
        }
        described = {
            "kernel": call.kernel.name,
            "digest": digest(call.kernel.source.text, self.candidates.digest),
            "source": digest(call.kernel.source.text),
            "conditions": conditions,
            "captured_as": call.captured_as,
            "dtypes": call.dtypes,
            "shape": call.sizes,
            "variant": call.variant,
        }
        return json.dumps(described)

    def adopt(self, text: str) -> Any:
        """A record's configuration as a `triton.Config`, or None if it is not in the space."""
        stored, names = json.loads(text), self.call.kernel.names
        options, tuned = self.call.host.options.difference(names), self.space.domains.keys() & set(names)
        config = self.space.adopt(stored, options) if tuned & stored.keys() or not tuned else None
        # Generated tilings differ from size to size, and any of them is a tiling of any size.
        is_tiling = self.candidates.tiling.is_asked and tuned == stored.keys() - options
        if config is None and is_tiling and all(type(stored[name]) is int for name in tuned):
            config = make_config(stored)
        return config

    def defaults(self) -> Iterator[Any]:
        return map(self.space.config, self.space.defaults())

    def suits(self, config: Any) -> bool:
        return self.call.suits(config)

    def compiles(self, config: Any) -> bool:
        call, refused = self.call, self.history.refused
        identity = repr((call.dtypes, call.variant, config.all_kwargs()))
        if identity not in refused and not call.kernel.is_interpreted:
            try:
                # A GPU's shared memory is checked only when the binary is loaded.
                getattr(call.launch(config, warmup=True), "_init_handles", bool)()
            except _native.InputError:
                raise
            except Exception:
                refused.add(identity)
        return identity not in refused

    def open_bench(self) -> Bench:
        self.began, self.bench = time.perf_counter(), Bench(self.call, self.space, self.hooks, self.limits)
        return self.bench

    def close_bench(self) -> None:
        bench, self.bench = self.bench, None
        if bench is not None:
            bench.close()

    def take(self, text: str) -> Any:
        """Notes a tuning's result, and gives its winner."""
        result, history, call = json.loads(text), self.history, self.call
        winner, record, self.has_tuned = self.space.config(result["winner"]), result["record"], True
        history.trials = [trial for _, trial in result["trials"][result["resumed"] :]]
        configs = (
            winner if point == result["winner"] else self.space.config(point) for point, _ in result["trials"]
        )
        history.timings = {
            c: quantiles_ms(trial["outcome"]) for c, (_, trial) in zip(configs, result["trials"])
        }
        history.seconds = time.perf_counter() - self.began
        if result["unstored"]:
            history.unstored[call.key] = winner
        if os.environ.get("TRITON_PRINT_AUTOTUNING") == "1":
            print(
                f"{call.kernel.name} {call.sizes}: {record['config']} won among {record['trials']} in "
                f"{history.seconds:.2f} s, at {record['time_us']:.1f} us measured on the {record['device']}"
            )
        return winner

    def profile(self, config: Any, folder: str) -> None:
        """Triton-Ascend's `auto_profile_dir`."""
        if self.call.host.backend != "npu":
            return warn("auto_profile_dir needs an NPU, so no profile is written")
        # It moved in Triton-Ascend 3.2.1.
        is_moved = importlib.util.find_spec("triton.backends.ascend.testing") is not None
        testing = importlib.import_module("triton.backends.ascend.testing" if is_moved else "triton.testing")
        bench = self.open_bench()
        try:
            bench.tensors.keep(*bench.accesses(self.call.launch(config, warmup=True)))
            testing.do_bench_npu(lambda: bench.run(config), prof_dir=folder, keep_res=True)
        finally:
            bench.finish(None)
            self.close_bench()
