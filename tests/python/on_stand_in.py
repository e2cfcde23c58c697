"""The decorator on the NPU that `tests/stand_in` plays: the real JIT and compiler, and simulated time."""

import mmap
import os

import numpy as np
import pytest
import torch_npu  # noqa: F401
import triton

import ascend_tune
from ascend_tune import TuneError, TuneWarning, autotune
from kernels import blocks, grid, halve, halve_in_a_loop, shifted
from tensors import Tensor


def on_chip(values):
    """The process that plays the chip can write it."""
    shared = np.frombuffer(mmap.mmap(-1, 4 * len(values)), np.float32).view(Tensor)
    shared[...] = values
    return shared


X, OUT = on_chip(np.arange(8192)), on_chip(np.zeros(8192))


def launch(kernel, n):
    OUT.fill_(0)
    binary = kernel[grid(n)](X, OUT, n)
    np.testing.assert_array_equal(OUT, np.where(np.arange(8192) < n, X / 2, 0))
    return binary


def test_the_chips_time_is_ranked_and_overflows_and_wrong_results_are_dropped_with_their_reasons():
    kernel = autotune(blocks(65536, 4096, 2048, 1024, 2560), ["n"])(halve)
    with pytest.warns(TuneWarning, match="2560"):
        launch(kernel, 8000)
    outcomes = {trial["config"]["BLOCK"]: trial["outcome"] for trial in kernel.trials}
    assert outcomes[65536] == {"kind": "overflow", "memory": "ub", "needed": 262144, "available": 196608}
    assert outcomes[2560]["kind"] == "wrong"
    assert kernel.best_config.kwargs == {"BLOCK": 2048}
    assert outcomes[2048]["samples_us"] == pytest.approx([3.0] * len(outcomes[2048]["samples_us"]))

    ascend_tune.configure(frozen=True)
    trials = kernel.trials
    # Triton has one variant each for 1, for multiples of 16 and for the rest.
    assert len({launch(kernel, n).hash for n in range(1, 40)}) == 3
    assert kernel.trials is trials


def test_a_configuration_that_loses_its_multi_buffering_is_dropped():
    kernel = autotune(blocks(4096, 32768), ["n"])(halve_in_a_loop)
    kernel[(1,)](X, OUT, 8000)
    assert {trial["config"]["BLOCK"]: trial["outcome"]["kind"] for trial in kernel.trials}[
        32768
    ] == "fallback"
    assert kernel.best_config.kwargs == {"BLOCK": 4096}


def test_when_nothing_fits_the_error_names_the_limit_and_the_closest_miss():
    with pytest.raises(TuneError, match="BLOCK=65536: it needs 262144 bytes of UB, and there are 196608"):
        launch(autotune(blocks(131072, 65536), ["n"])(halve), 8000)


def test_a_frozen_kernel_passes_over_a_default_that_overflows():
    ascend_tune.configure(frozen=True)
    kernel = autotune(blocks(65536, 2048), ["n"])(halve)
    with pytest.warns(TuneWarning, match="untuned"):
        launch(kernel, 8000)
    assert kernel.best_config.kwargs == {"BLOCK": 2048}


def test_a_repeated_launch_skips_the_jit_but_never_takes_a_binary_for_other_arguments(monkeypatch):
    kernel, through_jit, run = autotune(blocks(2048), [])(shifted), [], shifted.run
    monkeypatch.setattr(shifted, "run", lambda *args, **kwargs: through_jit.append(1) or run(*args, **kwargs))
    calls = [
        lambda n: kernel[grid(n)](X, OUT, n),
        lambda n: kernel[(4,)](X[1:], OUT, n),
        lambda n: kernel[grid(n)](X, shift=2.0, n=n, out=OUT),
    ]
    first = [call(n) for call in calls for n in (4096, 4095)]
    assert len(through_jit) == 6 and len({binary.hash for binary in first[:4]}) == 4
    assert [call(n) for call in calls for n in (2048, 2047)] == first and len(through_jit) == 6
    OUT.fill_(0)
    calls[2](100)
    np.testing.assert_array_equal(OUT[:101], [*(X[:100] + 2), 0])
    with pytest.raises(RuntimeError, match="less than 65536"):
        kernel[(65536,)](X, OUT, 4096)
    monkeypatch.setattr(type(first[0]), "launch_enter_hook", lambda metadata: None)
    calls[0](4096)
    assert len(through_jit) == 8


def test_heuristics_run_at_every_launch_and_pick_its_binary():
    sized = triton.heuristics(
        {"BLOCK": lambda a: 2048 if a["n"] > 2048 else 1024, "shift": lambda a: a["n"] / 2}
    )
    kernel = autotune([], [])(sized(shifted))
    for n in (4096, 2048, 8192, 1024):
        assert kernel[grid(n)](X, OUT, n).src.constants["BLOCK"] == (2048 if n > 2048 else 1024)
        np.testing.assert_array_equal(OUT[:n], X[:n] + n / 2)


def test_a_fault_ends_the_tuning_with_the_way_out():
    """Last, since the chip stays faulted."""
    assert "BLOCK=512:fault" in os.environ["STAND_IN_FAULTS"]
    with pytest.raises(TuneError, match=r"faulted the device.*Capture the kernel"):
        launch(autotune(blocks(2048, 512), ["n"])(halve), 8000)
