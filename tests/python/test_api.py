import inspect
import operator
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ascend_tune
from ascend_tune import InputError
from kernels import PACKAGE, command


def test_a_new_kernel_sweeps_as_it_is_and_best_agrees_with_the_command_line(tmp_path, capsys):
    folder = tmp_path / "my kernel"
    assert "sweep '" in command("new", folder)
    (record,) = ascend_tune.sweep(
        folder, "910b", 65536, dtype=np.float16, set={"multibuffer": True}, budget=2
    )
    assert (record.kernel, record.dtype, record.evidence) == ("my_kernel", "fp16", "modelled")
    assert "Ascend910B3" in capsys.readouterr().err

    asked = {"dtype": "fp16", "set": {"multibuffer": True}}
    exact, near = (ascend_tune.best(folder, "910b", shape, **asked) for shape in ({"n": 65536}, [70000]))
    assert (exact.match, exact.config, exact.grid) == ("exact", record.config, record.grid)
    printed = command(
        "best", folder, "-d", "910b", "-s", 70000, "--dtype=fp16", "--set=multibuffer=true", "--json"
    )
    assert (near.match, near.config, list(near.grid)) == ("nearest", printed["config"], printed["grid"])
    assert ascend_tune.Selector(compiler="another").best(folder, "910b", 65536, **asked).stale


@pytest.mark.parametrize(
    ("name", "message"),
    [("9lives", "starting with a letter"), ("a" * 50, "up to 42"), ("gemm", "my_gemm"), ("taken", "exists")],
)
def test_new_refuses_a_bad_name_and_overwrites_nothing(tmp_path, name, message):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/kernel.toml").write_text("mine")
    assert message in command("new", name, status=2, cwd=tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["taken", "kernel.toml"]
    assert (tmp_path / "taken/kernel.toml").read_text() == "mine"


def test_lookup_imports_neither_triton_nor_numpy_and_writes_nothing(db):
    script = "import sys, ascend_tune; print(ascend_tune.best('gemm', '910b', '64x64x64'), [*sys.modules])"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=PACKAGE, text=True)
    assert "BLOCK_M" in printed and "'triton'" not in printed and "'numpy'" not in printed
    assert not db.exists()


@pytest.mark.parametrize("function", [ascend_tune.best, ascend_tune.sweep])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("gemn", "910b", "64x64x64"), "did you mean `gemm`"),
        (("gemm", "911b", "64x64x64"), "911b"),
        (("gemm", "910b", (64, -1, 64)), "the least is 1"),
    ],
)
def test_bad_input_is_an_input_error_in_the_command_lines_words(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments)


def test_a_sweep_in_which_nothing_fits_is_a_tune_error():
    with pytest.raises(ascend_tune.NoWinnerError, match="UB"):
        ascend_tune.sweep("axpy", "910b", 2**20, set={"BLOCK": 65536}, quiet=True)


def test_the_example_tunes_with_progress(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["tune.py"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/tune.py"), run_name="__main__")
    said = capsys.readouterr().out
    assert "4 of 4 trials\n" in said and "checking\n" in said and "(modelled)" in said


def test_the_names_and_arguments_of_the_first_release_are_kept():
    released = {
        "configure": "frozen capture db device",
        "Choice": "config grid device match time_us evidence stale verified how warnings",
        "Selector.best": "kernel device shape dtype set",
        "best": "kernel device shape dtype set db",
        "Record": "kernel device dtype shape config grid time_us evidence document",
        "sweep": "kernel device shapes_file dtype set budget seconds db python quiet",
        "Autotuner.trials": "",
        "Autotuner.bench_time": "",
        "Autotuner.run": "grid warmup",
        "Autotuner.warmup": "grid",
        "autotune": (
            "configs key hints prune_configs_by reset_to_zero restore_value "
            "pre_hook post_hook warmup rep use_cuda_graph do_bench cache_results "
            "auto_profile_dir default where check tolerance budget seconds"
        ),
    }
    for name, arguments in released.items():
        found = operator.attrgetter(name)(ascend_tune)
        if arguments:
            assert set(arguments.split()) <= set(inspect.signature(found).parameters), name
    assert issubclass(ascend_tune.TuneWarning, Warning) and ascend_tune.__version__
    assert issubclass(ascend_tune.NoWinnerError, ascend_tune.TuneError)
