"""The CUDA tests on the simulated GPU, which patches torch and so needs a process of its own."""

import shutil

import pytest
from helpers import (
    FIXTURES,
    ROOT,
    copy_source,
    edit,
    needs_simulator,
    run_python,
    same_weights,
    write_lines,
)

from data import load_sample
from inference import load_model

SIMULATOR = ROOT / "tests" / "simulated_gpu.py"
pytestmark = needs_simulator


def cuda_tests(tree, *flags, **environment):
    options = "-p", "simulated_gpu", "-p", "no:cacheprovider", "-n", 0, "-q"
    options += "tests/test_cuda.py", "tests/test_cuda_graphs.py"
    return run_python("-m", "pytest", *options, *flags, cwd=tree, PYTHONPATH="tests", **environment)


def test_the_cuda_tests_pass():
    done = cuda_tests(ROOT)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout


@pytest.mark.slow
def test_the_slow_cuda_tests_pass():
    done = cuda_tests(ROOT, "-m", "slow", "-k", "not learns")  # those need a real GPU
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout


@pytest.mark.slow
def test_an_older_gpu_trains_each_preset():
    done = cuda_tests(ROOT, "-k", "preset_trains", SIMULATED_CAPABILITY="7.5")
    assert done.returncode == 0 and "9 passed" in done.stdout, done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "right", "wrong", "message"),
    [
        ("model/cells.py", "arange(batch, device=inputs.device)", "arange(batch)", "same device"),
        ("training/step.py", "(loss.detach())", "(loss.detach() * bool(loss))", "synchronizing"),
    ],
)
def test_a_planted_mistake_fails(file, right, wrong, message, tmp_path):
    shutil.copytree(ROOT / "tests", copy_source(tmp_path) / "tests")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    edit(tmp_path / file, right, wrong)
    done = cuda_tests(tmp_path, "-k", "preset_trains and gru")
    assert "1 failed" in done.stdout and message in done.stdout


@pytest.mark.slow
def test_a_second_gpu_is_trained_as_the_first_is(tmp_path):
    flags = ["--data", "sample", "--hidden-size", 16, "--max-steps", 12, "--beam-size", 1]
    for index in "01":
        run = "--device", f"cuda:{index}", "--out", tmp_path / index
        done = run_python(SIMULATOR, "train.py", *flags, *run, cwd=ROOT, SIMULATED_INDEX=index)
        assert done.returncode == 0 and "not replayed" not in done.stderr, done.stderr
    assert same_weights(*(load_model(tmp_path / index).network for index in "01"))


@pytest.mark.slow
def test_one_sentence_launches_nothing(tmp_path):
    flags = "--model", FIXTURES / "format-3" / "gru", "Der Hund sieht die Katze."
    done = run_python(SIMULATOR, "translate.py", *flags, cwd=ROOT)
    assert done.returncode == 0 and " 0 launches" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("script", ["translate.py", "evaluate.py"])
def test_a_few_dozen_lines_go_to_a_gpu_that_ctranslate2_does_not_count(script, tmp_path):
    lines = write_lines(tmp_path / "lines", load_sample().val.sources[:100])
    flags = ["--input", lines] if script == "translate.py" else ["--src", lines, "--ref", lines]
    flags += "--model", FIXTURES / "format-3" / "gru", "--beam-size", 1
    done = run_python(SIMULATOR, script, *flags, cwd=ROOT, SIMULATED_CTRANSLATE2_GPUS="0")
    assert done.returncode == 0 and "Translating on the GPU" in done.stderr, done.stderr
