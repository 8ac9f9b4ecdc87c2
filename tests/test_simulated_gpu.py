"""test_cuda.py on the simulated GPU, which patches torch and so gets a process of its own."""

import platform
import shutil

import pytest
import torch
from helpers import FIXTURES, ROOT, copy_source, edit, run_python

SIMULATOR = ROOT / "tests" / "simulated_gpu.py"
pytestmark = pytest.mark.skipif(
    platform.system() != "Linux" or torch.__version__ != "2.13.0+cpu",
    reason="the simulator needs the CPU build of torch 2.13.0, on Linux",
)


def cuda_tests(tree, *flags, **environment):
    options = "-p", "simulated_gpu", "-p", "no:cacheprovider", "-n", 0, "-q", "tests/test_cuda.py"
    return run_python("-m", "pytest", *options, *flags, cwd=tree, PYTHONPATH="tests", **environment)


def test_the_cuda_tests_pass():
    done = cuda_tests(ROOT)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout


@pytest.mark.slow
def test_the_slow_cuda_tests_pass():
    done = cuda_tests(ROOT, "-m", "slow", "-k", "not learns")  # those need a real GPU
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout


@pytest.mark.slow
def test_an_older_gpu_trains_in_fp16():
    done = cuda_tests(ROOT, "-k", "preset_trains", SIMULATED_CAPABILITY="7.5")
    assert done.returncode == 0 and "9 passed" in done.stdout, done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "right", "wrong", "message"),
    [
        ("model/layers.py", "arange(batch, device=inputs.device)", "arange(batch)", "same device"),
        ("training/step.py", "total += loss.detach()", "total += loss.item()", "synchronizing"),
    ],
)
def test_a_planted_mistake_fails(file, right, wrong, message, tmp_path):
    shutil.copytree(ROOT / "tests", copy_source(tmp_path) / "tests")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    edit(tmp_path / file, right, wrong)
    done = cuda_tests(tmp_path, "-k", "preset_trains and gru")
    assert "1 failed" in done.stdout and message in done.stdout


@pytest.mark.slow
def test_one_sentence_launches_nothing(tmp_path):
    flags = "--model", FIXTURES / "format-3" / "gru", "Der Hund sieht die Katze."
    done = run_python(SIMULATOR, "translate.py", *flags, cwd=ROOT)
    assert done.returncode == 0 and " 0 launches" in done.stderr
