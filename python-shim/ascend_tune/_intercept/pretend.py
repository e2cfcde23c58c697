"""The pretend NPU: what libraries ask before they take their Ascend paths."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import time
from types import ModuleType, SimpleNamespace
from typing import Any, TypedDict

from .imports import after_import, finder, stand_in

# Libraries ask these two packages of CANN for the sizes of the buffers.
PLATFORMS = ("tbe.common.platform", "asc_op_compile_base.common.platform")


class Chip(TypedDict):
    name: str
    cube_cores: int
    vector_cores: int
    memory_bytes: int
    l2_bytes: int
    #: Bytes, by `ub`, `l1`, `l0a`, `l0b` and `l0c`.
    buffers: dict[str, int]


def install(chip: Chip) -> None:
    # An installed torch_npu would look for a real chip.
    os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
    after_import("torch", lambda: add_torch_device(chip))
    after_import("triton", lambda: add_triton_driver(chip))
    stand_in("torch_npu", fill_torch_npu)
    stand_in("torch_npu.contrib.transfer_to_npu", lambda module: None)
    for name in PLATFORMS:
        stand_in(name, functools.partial(fill_platform, chip))


def lend_triton(packages: str, version: list[int]) -> None:
    """Gives the toolchain's Triton-Ascend to a Python of the same version that has none."""
    is_installed = any(os.path.isdir(os.path.join(p, "triton", "backends", "ascend")) for p in sys.path)
    if not is_installed and list(sys.version_info[:2]) == version[:2]:
        finder().folders["triton"] = packages
        sys.path.append(packages)


def add_triton_driver(chip: Chip) -> None:
    from triton.backends.compiler import GPUTarget
    from triton.runtime import driver

    from ..worker import backports

    backports.install()
    properties = {
        "num_aicore": chip["cube_cores"],
        "num_vectorcore": chip["vector_cores"],
        "max_shared_mem": 1,
    }
    utils = SimpleNamespace(
        get_device_properties=lambda device=None: dict(properties),
        get_arch=lambda: chip["name"],
        get_aicore_num=lambda: chip["cube_cores"],
        get_aivector_core_num=lambda: chip["vector_cores"],
    )

    def benchmark(call: Any, *_: Any, quantiles: Any = None, **__: Any) -> Any:
        """One run. There is no time to report."""
        call()
        return [float("nan")] * len(quantiles) if quantiles and len(quantiles) > 1 else float("nan")

    sys.modules["triton.testing"].do_bench = benchmark  # type: ignore[attr-defined]
    driver.set_active(
        SimpleNamespace(
            utils=utils,
            get_current_target=lambda: GPUTarget("npu", chip["name"], 0),
            get_current_device=lambda: 0,
            set_current_device=lambda device: None,
            get_current_stream=lambda device=None: 0,
            get_benchmarker=lambda: benchmark,
            get_device_interface=lambda: __import__("torch").npu,
            get_active_torch_device=lambda: __import__("torch").device("npu", 0),
        )
    )


def nothing(*_: Any, **__: Any) -> None:
    """Work on the pretend NPU has ended by the time that its call returns."""


class Event:
    def __init__(self, *_: Any, **__: Any) -> None:
        self.seconds = 0.0

    wait = synchronize = nothing

    def record(self, stream: Any = None) -> None:
        self.seconds = time.perf_counter()

    def query(self) -> bool:
        return True

    def elapsed_time(self, later: Event) -> float:
        return 1e3 * (later.seconds - self.seconds)


class Stream(contextlib.nullcontext):  # type: ignore[type-arg]
    npu_stream = 0
    synchronize = wait_stream = wait_event = nothing

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__(self)

    def record_event(self, event: Event | None = None) -> Event:
        return event or Event()


def npu_module(chip: Chip) -> ModuleType:
    import torch

    module, stream = ModuleType("torch.npu"), Stream()
    properties = SimpleNamespace(
        name=chip["name"],
        total_memory=chip["memory_bytes"],
        cube_core_num=chip["cube_cores"],
        vector_core_num=chip["vector_cores"],
        multi_processor_count=chip["vector_cores"],
        L2_cache_size=chip["l2_bytes"],
    )
    answers = {
        "is_available": True,
        "is_initialized": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "_is_in_bad_fork": False,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": chip["name"],
        "get_device_properties": properties,
        "get_device_limit": {"cube_core_num": chip["cube_cores"], "vector_core_num": chip["vector_cores"]},
        "get_amp_supported_dtype": [torch.float16, torch.bfloat16, torch.float32],
        "mem_get_info": (chip["memory_bytes"], chip["memory_bytes"]),
        "current_stream": stream,
        "default_stream": stream,
        **dict.fromkeys(("memory_allocated", "max_memory_allocated"), 0),
        **dict.fromkeys(("memory_reserved", "max_memory_reserved"), 0),
        **dict.fromkeys(("init", "_lazy_init", "set_device", "set_stream", "synchronize", "empty_cache")),
        **dict.fromkeys(("manual_seed", "manual_seed_all", "reset_peak_memory_stats", "set_compile_mode")),
    }
    vars(module).update({name: lambda *_, answer=answer, **__: answer for name, answer in answers.items()})
    vars(module).update(
        Event=Event,
        Stream=Stream,
        stream=Stream,
        device=Stream,
        config=SimpleNamespace(),
        get_rng_state=lambda device=None: torch.get_rng_state(),
        set_rng_state=lambda state, device=None: torch.set_rng_state(state),
        amp=SimpleNamespace(
            autocast=functools.partial(torch.autocast, "npu"),
            custom_fwd=functools.partial(torch.amp.custom_fwd, device_type="npu"),
            custom_bwd=functools.partial(torch.amp.custom_bwd, device_type="npu"),
        ),
    )
    return module


def add_torch_device(chip: Chip) -> None:
    import torch

    registration = sys.modules.get("torch.utils.backend_registration")
    set_up = getattr(registration, "_setup_privateuseone_for_python_backend", None)
    if set_up is None:
        return
    from . import pretend_tensors

    set_up("npu", npu_module(chip))
    pretend_tensors.register()
    # The device's random numbers are the host's, so its generators are too.
    real = torch.Generator

    class AnyGenerator(type(real)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, real)

        def __call__(cls, device: Any = "cpu") -> Any:
            return real(pretend_tensors.on_host(torch.device(device)))

    torch.Generator = AnyGenerator("Generator", (real,), {})


def fill_torch_npu(module: ModuleType) -> None:
    import torch

    if not hasattr(torch, "npu"):
        raise ImportError(f"the pretend NPU needs torch 2.10 or later, and this is {torch.__version__}")

    def missing(name: str) -> Any:
        raise AttributeError(f"the pretend NPU has no torch_npu.{name}: CANN's operators need a real chip")

    def npu_rms_norm(x: Any, gamma: Any, epsilon: float = 1e-6) -> tuple[Any, Any]:
        rstd = torch.rsqrt(x.float().square().mean(tuple(range(-gamma.dim(), 0)), keepdim=True) + epsilon)
        return (x * rstd * gamma).to(x.dtype), rstd

    version = torch.__version__.partition("+")[0]
    vars(module).update(npu=torch.npu, npu_rms_norm=npu_rms_norm, __version__=version, __getattr__=missing)
    sys.modules["torch_npu.npu"] = torch.npu


def fill_platform(chip: Chip, module: ModuleType) -> None:
    facts: dict[str, Any] = {f"{name.upper()}_SIZE": size for name, size in chip["buffers"].items()}
    facts.update(L2_SIZE=chip["l2_bytes"], FULL_SOC_VERSION=chip["name"], CORE_NUM=chip["cube_cores"])
    facts.update(CUBE_CORE_CNT=chip["cube_cores"], VECTOR_CORE_CNT=chip["vector_cores"])
    vars(module).update(get_soc_spec=facts.__getitem__, set_current_compile_soc_info=nothing)
