import copy
import gc
import multiprocessing
import pickle
import time
import weakref

import numpy as np
import pytest
import triton
import triton.language as tl

import ascend_tune
from ascend_tune import InputError, TuneError, TuneWarning, autotune
from kernels import Clock, accumulate, blocks, command, grid, halve, prefers, row_sums, run_halve, two_level
from tensors import random, tensor


def outcomes(kernel):
    return {trial["config"]["BLOCK"]: trial["outcome"]["kind"] for trial in kernel.trials}


def test_the_fastest_wins_and_each_key_and_type_is_tuned_once():
    clock = prefers(64)
    kernel = autotune(blocks(32, 64, 128), ["n"], **clock.hooks)(halve)
    counts = []
    for n, dtype in [(100, np.float32), (100, np.float32), (200, np.float32), (100, np.float16)]:
        assert run_halve(kernel, n, dtype) == {"BLOCK": 64}
        counts.append(len(clock.timed))
    assert 0 < counts[0] == counts[1] < counts[2] < counts[3]


def test_a_stored_winner_is_not_tuned_again_and_says_where_it_was_measured():
    run_halve(autotune(blocks(32, 64), ["n"], **prefers(64).hooks)(halve))
    clock = prefers(32)
    assert run_halve(autotune(blocks(32, 64), ["n"], **clock.hooks)(halve)) == {"BLOCK": 64}
    assert not clock.timed
    (record,) = command("export")["records"]
    assert (record["kernel"], record["device"], record["shape"]) == ("halve", "interpreter", {"n": 100})


def test_a_changed_list_is_tuned_again():
    run_halve(autotune(blocks(32, 64), ["n"], **prefers(128).hooks)(halve))
    assert run_halve(autotune(blocks(32, 64, 128), ["n"], **prefers(128).hooks)(halve)) == {"BLOCK": 128}


def rank(number, start, results):
    clock = prefers(16 << number % 4)
    kernel = autotune(blocks(16, 32, 64, 128), ["n"], **clock.hooks)(halve)
    start.wait()
    results.put((run_halve(kernel)["BLOCK"], bool(clock.timed)))


def test_sixteen_ranks_that_would_disagree_tune_once_and_agree():
    context = multiprocessing.get_context("fork")
    start, results = context.Barrier(16), context.Queue()
    ranks = [context.Process(target=rank, args=(number, start, results)) for number in range(16)]
    for process in ranks:
        process.start()
    winners, has_tuned = zip(*(results.get(timeout=60) for _ in ranks))
    assert (len(set(winners)), sum(has_tuned)) == (1, 1)


@triton.jit
def skips_its_tail(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) * 0.5, at < n // BLOCK * BLOCK)


def test_a_faster_wrong_configuration_is_dropped_even_if_the_output_held_the_answer():
    kernel = autotune(blocks(32, 64), ["n"], **prefers(64).hooks)(skips_its_tail)
    x = random(96)
    with pytest.warns(TuneWarning, match="1 of 2 configurations were dropped"):
        kernel[grid(96)](x, x * np.float32(0.5), 96)
    assert outcomes(kernel) == {32: "measured", 64: "wrong"}
    assert kernel.best_config.kwargs == {"BLOCK": 32}


def test_the_check_can_be_turned_off():
    kernel = autotune(blocks(32, 64), ["n"], check=False, **prefers(64).hooks)(skips_its_tail)
    kernel[grid(96)](random(96), random(96), 96)
    assert kernel.best_config.kwargs == {"BLOCK": 64}


def test_a_first_configuration_too_short_for_the_row_is_not_taken_for_the_truth():
    kernel = autotune(blocks(16, 64, 128), ["columns"], **prefers(16).hooks)(row_sums)
    x, out = random(3, 50), random(3)
    with pytest.warns(TuneWarning):
        kernel[(3,)](x, out, 50)
    np.testing.assert_allclose(out, x.astype(np.float64).sum(1), rtol=1e-5)


def test_tensors_see_exactly_one_launch():
    x, total = random(100), tensor([5])
    autotune(blocks(32, 64), ["n"])(accumulate)[grid(100)](x, total, 100)
    np.testing.assert_allclose(total, 5 + x.sum(), rtol=1e-5)
    before = x.copy()
    autotune(blocks(32, 64), ["n"], restore_value=["x"])(halve)[grid(100)](x, x, 100)
    np.testing.assert_array_equal(x, before / 2)


def test_reset_to_zero_gives_one_result_whether_the_database_is_warm_or_not():
    for _ in range(2):
        x, total = random(100), tensor([5])
        autotune(blocks(32, 64), ["n"], reset_to_zero=["total"])(accumulate)[grid(100)](x, total, 100)
        np.testing.assert_allclose(total, x.sum(), rtol=1e-5)


def test_hooks_are_called_as_triton_calls_them():
    events = []
    configs = [
        triton.Config({"BLOCK": size}, pre_hook=lambda a: events.append("config")) for size in (32, 64)
    ]
    kernel = autotune(
        configs,
        ["n"],
        pre_hook=lambda arguments, reset_only=False: events.append("reset" if reset_only else "pre"),
        post_hook=lambda arguments, exception: events.append("post"),
    )(halve)
    run_halve(kernel)
    run_halve(kernel)
    assert events == ["config", "pre", "post"] * 4 + ["reset", "config", "config"]


def test_pruning_sees_the_arguments_and_keeps_the_top_k():
    pruners = {
        "early_config_prune": lambda configs, named, **_: [
            c for c in configs if c.kwargs["BLOCK"] < named["n"]
        ],
        "perf_model": lambda BLOCK, **_: -BLOCK,
        "top_k": 2,
    }
    for configs, n in ((blocks(16, 32, 64, 128), 100), ({"BLOCK": [16, 32, 64, 128]}, 101)):
        kernel = autotune(configs, ["n"], prune_configs_by=pruners)(halve)
        run_halve(kernel, n)
        assert outcomes(kernel).keys() == {32, 64}


def test_ranges_are_searched_within_the_budget_and_the_constraint():
    clock = Clock(lambda a: 1 + abs(a["XBLOCK"] - 320) / 64 + abs(a["XBLOCK_SUB"] - 64) / 16)
    ranges = {"XBLOCK": range(64, 2049, 64), "XBLOCK_SUB": [16, 32, 64, 128], "multibuffer": [True, False]}
    kernel = autotune(
        ranges, ["n"], where=lambda c: c["XBLOCK"] % c["XBLOCK_SUB"] == 0, budget=40, **clock.hooks
    )
    kernel, x, out = kernel(two_level), random(64), random(64)
    kernel[grid(64, "XBLOCK")](x, out, 64)
    tried = [trial["config"] for trial in kernel.trials]
    assert len(tried) <= 40 and all(config["XBLOCK"] % config["XBLOCK_SUB"] == 0 for config in tried)
    assert clock.cost(kernel.best_config.kwargs) <= 2
    np.testing.assert_array_equal(out, x + 1)


def test_a_time_limit_ends_the_search():
    kernel = autotune(blocks(16, 32, 64), ["n"], seconds=0.01, post_hook=lambda *_, **__: time.sleep(0.02))(
        halve
    )
    run_halve(kernel)
    assert len(kernel.trials) == 1


@pytest.mark.parametrize(
    ("key", "hints"),
    [
        (["n"], {"enable_ascend_autotune": True}),
        (
            {"x": "n"},
            {"split_params": {"x": "XBLOCK"}, "tiling_params": {"x": "XBLOCK_SUB"}, "low_dims": ["x"]},
        ),
        ({"x": "n"}, None),
    ],
)
def test_triton_ascends_hints_generate_tilings_that_never_overlap(key, hints):
    kernel, x = autotune([], key, hints=hints, budget=6)(two_level), random(3000)
    before = x.copy()
    kernel[grid(3000, "XBLOCK")](x, x, 3000)
    np.testing.assert_array_equal(x, before + 1)
    assert [trial["outcome"]["kind"] for trial in kernel.trials] == ["measured"] * 6


def test_a_generated_tile_spans_an_axis_that_the_kernel_does_not_step_along():
    kernel, x, out = (
        autotune([], ["columns"], hints={"enable_ascend_autotune": True})(row_sums),
        random(2, 70),
        random(2),
    )
    kernel[(2,)](x, out, 70)
    assert kernel.best_config.kwargs == {"BLOCK": 128}


def test_heuristics_work_above_and_below():
    size = triton.heuristics({"XBLOCK": lambda a: 2 * a["XBLOCK_SUB"]})
    inner = autotune({"XBLOCK_SUB": [16, 32]}, ["n"])(size(two_level))
    kernel, x, out = triton.heuristics({"n": lambda a: len(a["x"])})(inner), random(100), random(100)
    kernel[grid(100, "XBLOCK")](x, out)
    np.testing.assert_array_equal(out, x + 1)


def test_a_configuration_that_fails_is_dropped_and_if_all_do_the_error_says_why():
    kernel = autotune(blocks(-8, 64), ["n"])(halve)
    kernel[(2,)](random(100), random(100), 100)
    assert outcomes(kernel) == {-8: "error", 64: "measured"}
    with pytest.raises(TuneError, match=r"closest miss of 2 tried is BLOCK=-8: "):
        autotune(blocks(-8, -4), ["n"])(halve)[(2,)](random(100), random(100), 100)


def test_an_empty_launch_tunes_nothing():
    kernel = autotune(blocks(32, 64), ["n"])(halve)
    run_halve(kernel, 0)
    assert not kernel.trials


def test_a_database_that_cannot_be_written_costs_only_persistence(tmp_path):
    (export := tmp_path / "export.json").write_text('{"version": 1, "records": []}')
    ascend_tune.configure(db=export)
    with pytest.warns(TuneWarning, match="in this process alone"):
        assert run_halve(autotune(blocks(32, 64), ["n"], **prefers(64).hooks)(halve)) == {"BLOCK": 64}
    assert export.read_text() == '{"version": 1, "records": []}'


def test_a_damaged_snapshot_is_rebuilt_by_a_process_that_tunes_and_refused_by_a_frozen_one(db):
    run_halve(autotune(blocks(32, 64), ["n"], **prefers(64).hooks)(halve))
    (db / "records.snapshot").write_bytes(b"damaged")
    kernel = autotune(blocks(32, 64), ["n"], **prefers(32).hooks)(halve)
    ascend_tune.configure(frozen=True)
    with pytest.raises((InputError, TuneError), match="damaged"):
        run_halve(kernel)
    ascend_tune.configure()
    assert run_halve(kernel) == {"BLOCK": 64}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reset_to_zero": ["output"]}, "did you mean `out`"),
        ({"configs": {"BLOK": [16, 32]}}, "did you mean `BLOCK`"),
        ({"configs": {"BLOCK": [16], "multibufer": [True]}}, "did you mean `multibuffer`"),
        ({"configs": {"BLOCK": []}}, "between 1 and"),
        ({"configs": {"BLOCK": range(1, 2**60)}}, "between 1 and"),
        ({"configs": [{"BLOCK": 16}]}, "list of triton.Config"),
        ({"hints": {"enable_autotune": True}}, "did you mean `enable_ascend_autotune`"),
        ({"where": lambda config: False}, "leave no configuration"),
        ({"budget": 0}, "above zero"),
    ],
)
def test_a_slip_is_named_with_its_way_out(arguments, message):
    with pytest.raises(InputError, match=message):
        run_halve(autotune(**{"configs": blocks(32, 64), "key": ["n"], **arguments})(halve))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"key": ["n", "N"]}, "did you mean `n`"), ({"prune_configs_by": {"topk": 1}}, "did you mean `top_k`")],
)
def test_a_slip_that_triton_accepts_is_a_warning(arguments, message):
    with pytest.warns(TuneWarning, match=message):
        kernel = autotune(**{"configs": blocks(32, 64), "key": ["n"], **arguments})(halve)
    run_halve(kernel)


@triton.jit
def bump(pointers, mask):
    tl.store(pointers, tl.load(pointers, mask) + 1, mask)


@triton.jit
def with_epilogue(out, n, EPILOGUE: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    EPILOGUE(out + at, at < n)


def test_a_store_through_a_function_that_is_passed_in_is_seen_once():
    out = tensor([5] * 100)
    autotune(blocks(32, 64), ["n"])(with_epilogue)[grid(100)](out, 100, bump)
    assert set(out.tolist()) == {6}


def test_a_winner_serves_only_the_space_check_and_timer_that_it_was_tuned_under():
    def winner(function=halve, **options):
        kernel = autotune(blocks(32, 64), ["n"], **options)(function)
        kernel[grid(96)](random(96), random(96), 96)
        return kernel.best_config.kwargs["BLOCK"]

    assert winner(where=lambda config: config["BLOCK"] < 64, **prefers(64).hooks) == 32
    assert winner(**prefers(64).hooks) == 64
    clock = prefers(32)
    assert (
        winner(do_bench=lambda call, quantiles: clock.do_bench(call, quantiles), post_hook=clock.post_hook)
        == 32
    )

    assert winner(skips_its_tail, check=False, **prefers(64).hooks) == 64
    ascend_tune.configure(frozen=True)
    with pytest.warns(TuneWarning, match="untuned"):
        assert winner(skips_its_tail, **prefers(64).hooks) == 32
    ascend_tune.configure()
    with pytest.warns(TuneWarning, match="dropped"):
        assert winner(skips_its_tail, **prefers(64).hooks) == 32


@pytest.mark.filterwarnings("ignore:.*dropped")
def test_a_size_outside_the_key_never_gets_a_tile_that_does_not_span_it():
    first = autotune(blocks(128, 32), [], **prefers(32).hooks)(row_sums)
    for kernel, columns in [(first, 20), (first, 100), (copy.copy(first), 20)]:
        x, out = random(2, columns), random(2)
        kernel[(2,)](x, out, columns)
        np.testing.assert_allclose(out, x.astype(np.float64).sum(1), rtol=1e-5)


def test_only_a_new_configuration_of_a_longer_list_is_tried():
    run_halve(autotune(blocks(32, 64), ["n"], **prefers(128).hooks)(halve))
    kernel = autotune(blocks(32, 64, 128), ["n"], **prefers(128).hooks)(halve)
    run_halve(kernel)
    assert list(outcomes(kernel)) == [128] and len(kernel.configs_timings) == 3
    assert min(kernel.configs_timings, key=kernel.configs_timings.get) is kernel.best_config


def test_it_is_tritons_autotuner_and_can_be_copied_pickled_and_repinned():
    kernel = autotune(blocks(32, 64), ["n"], None, None, ["out"])(halve)
    assert isinstance(kernel, triton.runtime.Autotuner) and isinstance(kernel, ascend_tune.Autotuner)
    chosen = run_halve(kernel)
    assert list(kernel.cache) == [(100, "float32", "float32")]
    assert run_halve(copy.deepcopy(kernel)) == run_halve(pickle.loads(pickle.dumps(kernel))) == chosen
    kernel.cache[100, "float32", "float32"] = blocks(8)[0]
    assert run_halve(kernel) == {"BLOCK": 8}
    kernel.configs = blocks(16)
    assert run_halve(kernel) == {"BLOCK": 16}


@triton.jit
def looped_sums(x, out, columns, BLOCK: tl.constexpr):
    total = tl.zeros([BLOCK], tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        # The largest block loses a term.
        total += tl.load(x + tl.program_id(0) * columns + at, at < columns - BLOCK // 256, 0)
    tl.store(out + tl.program_id(0), tl.sum(total))


def test_an_output_that_cancels_drops_the_wrong_configuration_and_no_right_one():
    x, kernel = random(8, 1000), autotune(blocks(32, 64, 128, 256), ["columns"])(looped_sums)
    x -= x.mean(1, keepdims=True)
    with pytest.warns(TuneWarning, match="1 of 4 configurations were dropped"):
        kernel[(8,)](x, random(8), 1000)
    assert outcomes(kernel)[256] == "wrong"


def test_a_check_on_zeros_is_not_stored_as_passed_and_is_made_again():
    def launch(x):
        kernel = autotune(blocks(32, 256), ["columns"], **prefers(256).hooks)(looped_sums)
        kernel[(2,)](x, random(2), 300)
        return kernel.best_config.kwargs["BLOCK"]

    with pytest.warns(TuneWarning, match="tuned on zeros"):
        assert launch(tensor(np.zeros((2, 300)))) == 256
    assert command("export")["records"][0]["checks"] == []
    with pytest.warns(TuneWarning, match="dropped"):
        assert launch(random(2, 300)) == 32


def test_no_tensor_outlives_a_call_in_which_a_trial_failed():
    kernel, x = autotune(blocks(32, -8, 64), ["n"])(halve), random(100)
    watched = weakref.ref(x)
    gc.disable()
    try:
        kernel[(4,)](x, random(100), 100)
        del x
        assert outcomes(kernel)[-8] == "error" and watched() is None
    finally:
        gc.enable()
