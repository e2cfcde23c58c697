"""A stand-in for an Ascend 910B4 and its runtime.

Launches go through Triton-Ascend's real JIT, cache and compiler, with a stub for CANN's last stage. What a
launch computes comes from the interpreter. Time is simulated, on a slow host and a fast chip: a launch costs
the host LAUNCH_US, and the chip 3 us at BLOCK=2048 and 1 us more for each 512 that BLOCK is away from that.

STAND_IN_FAULTS, as in `BLOCK=512:wrong,BLOCK=1024:fault`, makes the chip misbehave for some constants:
`wrong` skips the first program, `fault` poisons the device, `hang` never returns.

The host has eight devices, and shows the first unless ASCEND_RT_VISIBLE_DEVICES says. STAND_IN_FAULTS takes
those too, as in `1:dead`: `dead` cannot be opened, `slow` takes half as long again, and `breaks` is poisoned
for good by the second kernel that it is given. In the folder STAND_IN_HOST, each notes what it launches.

`cann9:on` makes the runtime fail to start, as Triton-Ascend 3.2.0 does on CANN 9.

STAND_IN_WATTS, as in `BLOCK=512:90`, is the power that `bin/npu-smi` shows after such a launch. Power is read
by the wall clock, so kernels then take milliseconds for microseconds, and waiting for them takes real time.
"""

import os
import time
import traceback
from pathlib import Path
from types import SimpleNamespace

import torch
from triton.backends import backends
from triton.backends.compiler import GPUTarget
from triton.runtime import driver

ARCH, CUBE_CORES = "Ascend910B4", 20
CALL_US, LAUNCH_US, BYTES_PER_US = 5.0, 900.0, 1e6
# Only the L2 flush is this large.
FLUSH_BYTES = 128 << 20
FAULTS, WATTS = (
    dict(entry.split(":") for entry in os.environ.get(name, "").split(",") if entry)
    for name in ("STAND_IN_FAULTS", "STAND_IN_WATTS")
)
VISIBLE = os.environ.get("ASCEND_RT_VISIBLE_DEVICES", "0").split(",")
HOST = Path(os.environ["STAND_IN_HOST"]) if "STAND_IN_HOST" in os.environ else None


class Chip:
    """`torch.npu`: an in-order queue, and the two clocks."""

    def __init__(self):
        self.host_us = self.busy_until_us = 0.0
        self.is_poisoned = self.is_flushed = False
        self.index = 0

    def enqueue(self, host_us, device_us):
        self.host_us += host_us
        self.busy_until_us = max(self.busy_until_us, self.host_us) + device_us

    def fill(self, size):
        """True for the flush, whose bytes nobody reads."""
        self.enqueue(CALL_US, size / BYTES_PER_US)
        self.is_flushed = size >= FLUSH_BYTES
        return self.is_flushed

    def synchronize(self):
        if self.is_poisoned:
            raise RuntimeError("ACL stream synchronize failed, error code:507015")
        if WATTS:
            time.sleep(max(0.0, self.busy_until_us - self.host_us) / 1e6)
        self.host_us, self.is_flushed = max(self.host_us, self.busy_until_us), False

    def is_available(self):
        return True

    def device_count(self):
        return len(VISIBLE)

    def set_device(self, index):
        if index >= len(VISIBLE) or FAULTS.get(VISIBLE[index]) == "dead":
            raise RuntimeError(
                f"Initialize: NPU function error: aclrtSetDevice({index}), error code is 507033"
            )
        self.index = index

    def current_device(self):
        return self.index

    def run(self, block):
        device = VISIBLE[self.index]
        pace = (1.5 if FAULTS.get(device) == "slow" else 1.0) * (1e3 if WATTS else 1.0)
        self.enqueue(LAUNCH_US, pace * (3.0 + abs(block - 2048) / 512))
        if HOST:
            with open(HOST / f"launches-{device}", "a+") as launches:
                print(block, file=launches)
                launches.seek(0)
                self.is_poisoned |= FAULTS.get(device) == "breaks" and len(set(launches)) > 1
            (HOST / f"draft-{device}").write_text(WATTS.get(f"BLOCK={block}", "100.0") + "\n")
            (HOST / f"draft-{device}").replace(HOST / f"watts-{device}")

    def current_stream(self):
        return SimpleNamespace(npu_stream=0)

    def empty_cache(self):
        pass

    def mem_get_info(self):
        return 8 << 30, 32 << 30


class Event:
    def __init__(self, enable_timing):
        assert enable_timing

    def record(self):
        chip.enqueue(CALL_US, 0.0)
        self.at_us = chip.busy_until_us

    def query(self):
        return chip.host_us >= self.at_us

    def synchronize(self):
        chip.host_us = max(chip.host_us, self.at_us)

    def elapsed_time(self, end):
        chip.synchronize()
        return (end.at_us - self.at_us) / 1e3


class Launcher:
    def __init__(self, source, metadata):
        self.kernel = source.fn
        self.constants = {p.name: source.constants[p.name] for p in source.fn.params if p.is_constexpr}
        self.fault = next(filter(None, (FAULTS.get(f"{k}={v}") for k, v in self.constants.items())), None)

    def __call__(self, x, y, z, stream, function, packed, metadata, enter_hook, exit_hook, *values):
        chip.run(self.constants.get("BLOCK", 2048))
        if self.fault == "hang":
            time.sleep(3600)
        chip.is_poisoned |= self.fault == "fault"
        # Nobody reads what a timed launch computes.
        if not chip.is_flushed:
            names = [p.name for p in self.kernel.params if not p.is_constexpr]
            self.compute((x, y, z), {**dict(zip(names, values)), **self.constants})

    def compute(self, grid, arguments):
        """In a child, since the interpreter patches Triton's language for good."""
        child = os.fork()
        if child == 0:
            try:
                self.interpret(grid, arguments)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        chip.is_poisoned |= os.waitpid(child, 0)[1] != 0

    def interpret(self, grid, arguments):
        from triton.runtime import interpreter, jit

        interpreter.GridExecutor._init_args_hst = lambda self, args, kwargs: (args, kwargs)
        interpreter.GridExecutor._restore_args_dev = lambda *_: None
        jit.JITFunction.__call__ = lambda self, *a, **k: interpreter.InterpretedFunction(self.fn)(*a, **k)
        interpreter.interpreter_builder.create_gather = lambda x, at, _: interpreter.TensorHandle(
            x.data[at.data], x.dtype.scalar
        )
        if self.fault == "wrong":
            store, builder = (
                interpreter.interpreter_builder.create_masked_store,
                interpreter.interpreter_builder,
            )
            builder.create_masked_store = lambda *a: store(*a) if any(builder.grid_idx) else None
        interpreter.InterpretedFunction(self.kernel.fn)[grid](**arguments)


if "cann9" in FAULTS:
    raise RuntimeError(
        "npu_utils.cpp:321:5: error: 'RT_LIMIT_TYPE_SIMT_WARP_STACK_SIZE' is not a member of 'rtLimitType_t'"
    )
chip = torch.npu = Chip()
chip.Event = Event
utils = SimpleNamespace(
    get_arch=lambda: ARCH,
    has_device_limit=lambda: False,
    get_device_properties=lambda device: {"max_shared_mem": 1, "num_aicore": CUBE_CORES},
    load_binary=lambda name, kernel, shared, device: (object(), object(), 0, 0),
)
backends["ascend"].compiler.add_stages.__globals__["NPUUtils"] = lambda: utils
driver.set_active(
    SimpleNamespace(
        get_current_target=lambda: GPUTarget("npu", ARCH, 0),
        get_current_device=chip.current_device,
        get_current_stream=lambda device=None: 0,
        launcher_cls=Launcher,
        utils=utils,
    )
)
