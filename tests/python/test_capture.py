import csv
import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import triton
import triton.language as tl

import ascend_tune
import kernels
from ascend_tune import TuneWarning, autotune
from kernels import blocks, command, grid, halve, row_sums, run_halve, two_level
from tensors import random, tensor


@pytest.fixture
def captured(tmp_path):
    """Starts capturing; calling it stops, and gives the folders."""
    ascend_tune.configure(capture=tmp_path / "captured")

    def stop():
        ascend_tune.configure()
        return sorted((tmp_path / "captured").glob("*"))

    return stop


def rows(folder):
    return [
        {name: int(size) for name, size in row.items()}
        for row in csv.DictReader((folder / "shapes.csv").open())
    ]


def explain(folder, shape, settings, device="910b"):
    return command("explain", folder, "--device", device, "--shape", shape, "--set", settings, "--json")


def test_calls_are_swept_for_an_absent_chip_and_the_export_serves_that_family_alone(captured, tmp_path):
    kernel = autotune(blocks(256, 4096, 65536), ["n"])(halve)
    for n in (100_000, 100_000, 30_000):
        run_halve(kernel, n)
    assert not kernel.trials
    (folder,) = captured()
    assert rows(folder) == [{"n": 100_000, "count": 2}, {"n": 30_000, "count": 1}]

    records = ascend_tune.sweep(folder, "910b", shapes_file=folder / "shapes.csv")
    # The largest overflows UB, and the smallest starts too many programs.
    assert [(record.evidence, record.config["BLOCK"]) for record in records] == [("modelled", 4096)] * 2
    assert "default" in records[0].document["checks"][0]["against"]

    command("export", "-o", tmp_path / "tuned.json")
    ascend_tune.configure(frozen=True, db=tmp_path / "tuned.json", device="910B4")
    assert run_halve(kernel, 50_000)["BLOCK"] == 4096
    ascend_tune.configure(frozen=True, db=tmp_path / "tuned.json", device="950")
    with pytest.warns(TuneWarning, match="untuned"):
        assert run_halve(kernel, 50_000)["BLOCK"] == 256


@triton.jit
def right_only_when_small(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n), at < n - (BLOCK > 256))


def test_a_sweep_drops_a_captured_configuration_that_differs_from_the_default(captured):
    autotune(blocks(256, 4096), ["n"])(right_only_when_small)[grid(100_000)](
        random(100_000), random(100_000), 100_000
    )
    (record,) = ascend_tune.sweep(*captured(), "910b")
    assert record.config["BLOCK"] == 256


@triton.jit
def scaled_rows(
    x,
    out,
    bias,
    m,
    n,
    stride,
    scale,
    KIND: tl.constexpr,
    EVEN: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
):
    # Not Jinja: {{ x }} {% raw %} {# either #}
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    for first in range(tl.program_id(0) * BM, m, tl.num_programs(0) * BM):
        lines = first + tl.arange(0, BM)[:, None]
        inside = lines < m if EVEN else (lines < m) & (columns < n)
        value = kernels.halved(tl.load(x + lines * stride + columns, inside)).to(KIND) * scale
        if bias is not None:
            value += tl.load(bias + columns, columns < n)
        tl.store(out + lines * n + columns, value, inside)


def test_grids_heuristics_strides_and_helpers_are_captured_as_the_program_had_them(captured):
    even = triton.heuristics({"EVEN": lambda a: a["n"] % a["BN"] == 0})
    configs = [triton.Config({"BM": bm, "BN": bn}) for bm, bn in [(4, 32), (8, 64), (16, 32)]]
    kernel = autotune(configs, ["m", "n"])(even(scaled_rows))
    for m, n in [(40, 96), (7, 50)]:
        x, out = random(m, 128)[:, :n], random(m, n)

        def programs(meta, m=m, n=n):
            return min(6, triton.cdiv(m, meta["BM"])), triton.cdiv(n, meta["BN"])

        kernel[programs](x, out, None, m, n, 128, 3.0, tl.float32)
    (folder,) = captured()
    assert [list(row) for row in rows(folder)] == [["m", "n", "count"]] * 2
    assert explain(folder, "40x96", "BM=4,BN=32")["grid"] == [6, 3]
    assert "EVEN=False" in (
        rendered := command("render", folder, "-d", "910b", "-s", "7x50", "--set", "BM=4,BN=32")
    )
    assert "[(2, 2)]" in rendered and "strides (128, 1)" in rendered
    (record,) = ascend_tune.sweep(folder, "910b", (40, 96))
    tried = [record.config, *(other["config"] for other in record.document["runners_up"])]
    assert {(config["BM"], config["BN"]) for config in tried} <= {(4, 32), (8, 64), (16, 32)}


@triton.jit
def named_like_the_manifest(x, out, count, vector_cores, dtype: tl.constexpr, BLOCK: tl.constexpr):
    for start in range(tl.program_id(0) * BLOCK, count, vector_cores * BLOCK):
        at = start + tl.arange(0, BLOCK)
        tl.store(out + at, tl.load(x + at, at < count).to(dtype), at < count)


def test_an_argument_keeps_its_value_where_the_manifest_has_its_name(captured):
    autotune(blocks(64, 128), ["count"])(named_like_the_manifest)[(3,)](
        random(999), random(999), 999, 3, tl.float16
    )
    (folder,) = captured()
    assert rows(folder) == [{"count": 999, "weight": 1}]
    rendered = command("render", folder, "-d", "910b")
    assert "vector_cores=3," in rendered and "dtype='" not in rendered.replace('"', "'")


@triton.jit
def row_maxima(x, out, rows, columns, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    row, at = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, BLOCK)[None, :]
    values = tl.load(x + row[:, None] * columns + at, (row[:, None] < rows) & (at < columns), -9.0)
    tl.store(out + row, tl.max(values, 1), row < rows)


def test_each_shape_is_checked_against_a_default_that_suits_it(captured):
    configs = [triton.Config({"ROWS": 8, "BLOCK": size}) for size in (32, 128)]
    kernel = autotune(configs, ["rows", "columns"])(row_maxima)
    for columns in (30, 30, 100):
        kernel[grid(700, "ROWS")](random(700, columns), random(700), 700, columns)
    (record,) = ascend_tune.sweep(*captured(), "910b", (700, 100), set={"multibuffer": True})
    assert record.config["BLOCK"] == 128 and record.document["checks"][0]["shape"]["rows"] < 700


def test_ranges_constraints_and_hints_become_the_folders_space(captured):
    ranges = {"XBLOCK": [1024, 4096], "XBLOCK_SUB": [1024, 2048], "num_warps": [4, 8]}
    for kernel in (
        autotune(ranges, ["n"], where=lambda c: c["XBLOCK_SUB"] <= c["XBLOCK"] and c["num_warps"] > 2)(
            two_level
        ),
        autotune([], ["n"], hints={"enable_ascend_autotune": True})(two_level),
    ):
        kernel[grid(50_000, "XBLOCK")](random(50_000), random(50_000), 50_000)
    folders = captured()
    assert len(folders) == 2
    for folder in folders:
        (record,) = ascend_tune.sweep(folder, "910b", budget=3)
        assert record.config["XBLOCK_SUB"] <= record.config["XBLOCK"] and "num_warps" not in record.config


def test_types_get_folders_of_their_own_and_later_runs_add_to_them(captured, tmp_path):
    kernel = autotune(blocks(32, 64), ["n"])(halve)
    run_halve(kernel, 100)
    (first,) = captured()
    ascend_tune.configure(capture=tmp_path / "captured")
    for n, dtype in [(100, np.float32), (200, np.float32), (100, np.float16)]:
        run_halve(autotune(blocks(32, 64), ["n"])(halve), n, dtype)
    assert len(captured()) == 2
    assert rows(first) == [{"n": 100, "count": 2}, {"n": 200, "count": 1}]


@pytest.mark.parametrize("content", ["{", json.dumps({"version": 2, "calls": []}), "[" * 100_000])
def test_a_capture_that_cannot_be_read_is_left_as_it_is(captured, tmp_path, content):
    kernel = autotune(blocks(32, 64), ["n"])(halve)
    run_halve(kernel)
    (folder,) = captured()
    (folder / "calls.json").write_text(content)
    ascend_tune.configure(capture=tmp_path / "captured")
    with pytest.warns(TuneWarning, match="calls.json cannot be read"):
        run_halve(kernel)
        captured()
    assert (folder / "calls.json").read_text() == content
    (folder / "calls.json").unlink()
    captured()


def test_a_kernel_that_cannot_be_captured_still_runs(captured):
    kernel, x, out = autotune(blocks(32, 64), ["n"])(halve), random(64), random(64)
    with pytest.warns(TuneWarning, match="not captured"):
        kernel[lambda meta: ({32: 2, 64: 1}[meta["BLOCK"]],)](x, out, 64)
    np.testing.assert_array_equal(out, x / 2)
    assert not captured()


@triton.jit
def ragged_sums(x, lengths, out, rows, BLOCK: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    tl.store(out + row, tl.sum(tl.load(x + row * 250 + at, at < tl.load(lengths + row), 0.0)))


def test_a_check_has_the_programs_own_integers(captured):
    kernel = autotune(blocks(256, 64), ["rows"])(ragged_sums)
    kernel[(12,)](random(12, 250), tensor([200] * 12, np.int32), random(12), 12)
    (record,) = ascend_tune.sweep(*captured(), "910b")
    assert record.config["BLOCK"] == 256
    assert "\nragged_sums:" in command("export", "--format", "flaggems")


def test_sizes_that_were_equal_once_are_not_taken_for_one(captured):
    kernel = autotune([triton.Config({"ROWS": 8, "BLOCK": size}) for size in (256, 512)], ["rows", "columns"])
    kernel(row_maxima)[grid(256, "ROWS")](random(256, 256), random(256), 256, 256)
    (folder,) = captured()
    assert "perhaps by chance" in command("explain", folder, "-d", "910b", "-s", "256x300", status=2)


def test_a_tile_spans_any_row_and_a_check_takes_only_some_rows(captured):
    autotune(blocks(1024, 4096), ["columns"])(row_sums)[(40,)](random(40, 1000), random(40), 1000)
    (folder,) = captured()
    (record,) = ascend_tune.sweep(folder, "910b")
    assert record.document["checks"][0]["shape"] == {"columns": 1000, "number0": 8}
    assert ascend_tune.best(folder, "910b", (3000,)).config["BLOCK"] == 4096


def test_check_sees_an_edit_of_the_captured_source(captured, tmp_path):
    (source := tmp_path / "library.py").write_text(Path(kernels.__file__).read_text())
    run_halve(autotune(blocks(32, 64), ["n"])(runpy.run_path(str(source))["halve"]))
    (folder,) = captured()
    ascend_tune.sweep(folder, "910b", budget=1)
    command("export", "-o", tmp_path / "tuned.json")
    line = ("check", tmp_path / "tuned.json", "--kernel", folder)
    command(*line)
    source.write_text(source.read_text().replace("at < n", "at <= n"))
    assert "library.py was edited" in command(*line, status=1)
