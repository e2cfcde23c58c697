"""The configuration for a key that has not been seen: a stored winner, a new one, or the nearest there is."""

from __future__ import annotations

import importlib.util
import itertools
import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .. import _native
from .bench import Bench, Hooks
from .candidates import Candidates
from .kernel import Call, digest
from .settings import Settings, warn
from .space import Space, make_config

# Stand-ins for a default that does not run, before the search has to find one.
MOST_DEFAULTS = 16


@dataclass(frozen=True)
class Limits:
    budget: int | None
    seconds: float | None
    tolerance: float | None


@dataclass
class Chooser:
    candidates: Candidates
    hooks: Hooks
    limits: Limits
    #: Of the latest tuning.
    trials: list[dict[str, Any]] = field(default_factory=list)
    seconds: float = 0.0
    tunings: int = 0
    #: Winners that the database would not take.
    unstored: dict[Any, Any] = field(default_factory=dict)
    #: What failed to compile while serving, which is never tried again.
    refused: set[str] = field(default_factory=set)

    def question(self, call: Call) -> str:
        question = {
            "kernel": call.kernel.name,
            "digest": digest(call.kernel.source.text, self.candidates.digest),
            "captured_as": call.captured_as,
            "dtypes": call.dtypes,
            "shape": call.sizes,
            "variant": call.variant,
        }
        return json.dumps(question)

    def offers(
        self, call: Call, space: Space, settings: Settings, *, afresh: bool
    ) -> Iterator[tuple[Any, Any]]:
        """Each record's offer that is in the space, with its configuration."""
        kernel, options = call.kernel, call.host.options.difference(call.kernel.names)
        tuned = {name for name in space.domains if name in kernel.names}
        for offer in json.loads(settings.winners.offers(self.question(call), call.host.chip, afresh)):
            stored = offer["config"]
            config = space.adopt(stored, options) if tuned & stored.keys() or not tuned else None
            # Generated tilings differ from size to size, and any of them is a tiling of any size.
            if config is None and self.candidates.tiling.is_asked and tuned == stored.keys() - options:
                config = make_config(stored)
            if config is not None:
                yield offer, config

    def serve(self, call: Call, settings: Settings) -> Any:
        """Times nothing, and gives only stored configurations and defaults: a finite set."""
        if call.key in self.unstored:
            return self.unstored[call.key]
        space, name = self.candidates.of(call), call.kernel.name
        for offer, config in self.offers(call, space, settings, afresh=False):
            if offer["settled"] or self.can_serve(call, config):
                if offer["stale"]:
                    warn(f"{name} runs on a stale record: {offer['stale']}")
                return config
        if settings.frozen:
            warn(
                f"{name} is frozen and has no record that suits the {call.host.chip.name}, so it runs untuned"
            )
        usable = (config for config in map(space.config, space.defaults()) if self.can_serve(call, config))
        return next(usable, None) or space.config(next(space.defaults()))

    def can_serve(self, call: Call, config: Any) -> bool:
        if not call.suits(config):
            return False
        identity = repr((call.dtypes, call.variant, config.all_kwargs()))
        if identity not in self.refused and not call.kernel.is_interpreted:
            try:
                # A GPU's shared memory is checked only when the binary is loaded.
                getattr(call.launch(config, warmup=True), "_init_handles", bool)()
            except _native.InputError:
                raise
            except Exception:
                self.refused.add(identity)
        return identity not in self.refused

    def settle(self, call: Call, settings: Settings) -> Any:
        """The winner of this call, tuned now unless another process has done so or is at it."""
        space = self.candidates.of(call)

        def stored() -> Any:
            offers = self.offers(call, space, settings, afresh=True)
            return next((config for offer, config in offers if offer["settled"]), None)

        def stored_or_tuned() -> Any:
            return stored() or self.tune(call, space, settings)

        found = self.unstored.get(call.key) or stored()
        return found or settings.winners.alone(self.question(call), call.host.chip, stored_or_tuned)

    def plan(self, call: Call, space: Space, settings: Settings) -> str:
        suited = (point for point in space.defaults() if call.suits(space.config(point)))
        starts = (
            space.find(offer["config"]) for offer, _ in self.offers(call, space, settings, afresh=False)
        )
        tolerance, has_own_timer = self.limits.tolerance, self.hooks.do_bench is not None
        plan = {
            "params": list(space.stored.items()),
            "members": None if space.members is None else list(space.members),
            "defaults": list(itertools.islice(suited, MOST_DEFAULTS)),
            "starts": [point for point in starts if point is not None],
            "budget": self.limits.budget,
            "seconds": self.limits.seconds,
            "tolerance": _native.tolerance(call.dtypes) if tolerance is None else tolerance,
            "width": call.host.compilers,
            "method": "the caller's do_bench" if has_own_timer else call.host.method,
            "race": has_own_timer or not call.kernel.is_interpreted,
        }
        return json.dumps(plan)

    def tune(self, call: Call, space: Space, settings: Settings) -> Any:
        began, name, plan = time.perf_counter(), call.kernel.name, self.plan(call, space, settings)
        bench = Bench(call, space, self.hooks)
        try:
            result = json.loads(settings.winners.tune(self.question(call), call.host.chip, plan, bench))
        except _native.TuneError as error:
            raise error from error.__cause__ or bench.first_error
        finally:
            bench.restore()
        config, self.trials = space.config(result["winner"]), result["trials"]
        self.seconds, self.tunings = time.perf_counter() - began, self.tunings + 1
        if wrong := [trial for trial in self.trials if trial["outcome"]["kind"] == "wrong"]:
            warn(
                f"{name}: {len(wrong)} of {len(self.trials)} configurations were dropped because their "
                f"results differ from the default's. With {wrong[0]['config']}, "
                f"{wrong[0]['outcome']['reason']}"
            )
        if result["unstored"]:
            self.unstored[call.key] = config
            warn(f"{name}: its winner is kept in this process alone: {result['unstored']}")
        if os.environ.get("TRITON_PRINT_AUTOTUNING") == "1":
            record = result["record"]
            print(
                f"{name} {call.sizes}: {record['config']} won among {len(self.trials)} in "
                f"{self.seconds:.2f} s, at {record['time_us']:.1f} us measured on the {record['device']}"
            )
        return config

    def profile(self, call: Call, config: Any, folder: str) -> None:
        """Triton-Ascend's `auto_profile_dir`."""
        if call.host.backend != "npu":
            return warn("auto_profile_dir needs an NPU, so no profile is written")
        # It moved in Triton-Ascend 3.2.1.
        is_moved = importlib.util.find_spec("triton.backends.ascend.testing") is not None
        testing = importlib.import_module("triton.backends.ascend.testing" if is_moved else "triton.testing")
        bench = Bench(call, self.candidates.of(call), self.hooks)
        try:
            testing.do_bench_npu(lambda: bench.run(config), prof_dir=folder, keep_res=True)
        finally:
            bench.finish(None)
            bench.restore()
