import gc
import io
import os
import sys
from contextlib import redirect_stderr, redirect_stdout

import ctranslate2
import pytest
import torch
from filelock import FileLock
from helpers import ARCHITECTURES, quick_first
from hypothesis import settings

import train
from config import PRESETS
from data.corpora import sample
from utils.console import log
from utils.plots import draw_curves

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# Tiny models gain nothing from a second thread, and the other core has its own tests.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
# In bf16, they would spend a fifth of their time on making the same kernels again.
os.environ.update(ONEDNN_PRIMITIVE_CACHE_CAPACITY="4096", LRU_CACHE_CAPACITY="4096")
# With torch and spaCy loaded, each full collection walks through a million objects.
gc.set_threshold(50_000, 20, 100)

MULTI30K = os.environ.get("DOLMETSCH_MULTI30K")
GPU_QUERIES = [(torch.cuda, "is_available"), (ctranslate2, "get_cuda_device_count")]
REAL_ANSWERS = [getattr(*query) for query in GPU_QUERIES]
HAS_GPU, VISIBLE_GPUS = torch.cuda.is_available(), os.environ.get("CUDA_VISIBLE_DEVICES")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests of slow fixtures. The longest quick test goes first, to share the cores."""
    for item in items:
        if {"multi30k", "multilingual"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    items.sort(key=lambda item: item.name != "test_the_cuda_tests_pass")


@pytest.fixture(autouse=True, scope="session")
def hidden_gpu():
    """No test, nor a process that it starts, sees a GPU unless it asks. Many expect exact bits."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "-1")
        for query in GPU_QUERIES:
            patch.setattr(*query, lambda: False)
        yield


@pytest.fixture
def gpu(monkeypatch):
    if not HAS_GPU:
        pytest.skip("needs a CUDA GPU; test_simulated_gpu.py runs it on a simulated one")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    if VISIBLE_GPUS:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", VISIBLE_GPUS)
    for query, answer in zip(GPU_QUERIES, REAL_ANSWERS, strict=True):
        monkeypatch.setattr(*query, answer)


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """No test sees the user's cache or corpus unless it asks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOLMETSCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("user-cache")))
        patch.delenv("DOLMETSCH_MULTI30K", raising=False)
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DOLMETSCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def multi30k(monkeypatch):
    if not MULTI30K:
        pytest.skip("needs DOLMETSCH_MULTI30K")
    monkeypatch.setenv("DOLMETSCH_MULTI30K", MULTI30K)


@pytest.fixture
def no_curves(monkeypatch):
    """Drawing them takes longer than a tiny epoch."""
    monkeypatch.setattr("training.runs.run.draw_curves", lambda *_: b"")


@pytest.fixture
def few_pairs(monkeypatch):
    monkeypatch.setattr(sample, "SIZES", (150, 10, 10))


@pytest.fixture(params=ARCHITECTURES)
def architecture(request):
    return request.param


@pytest.fixture(params=quick_first(PRESETS, "lstm", "transformer"))
def preset(request):
    return request.param


@pytest.fixture(scope="session")
def sample_runs(tmp_path_factory, worker_id):
    """Gives a preset's run on the sample, trained once for all workers."""
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "Läufe und Modelle"

    def get(preset):
        with FileLock(folder / f"{preset}.lock"):
            if not (folder / preset).exists():
                train_on_sample(preset, folder / preset)
        return folder / preset

    return get


def train_on_sample(preset, folder):
    flags = "--data", "sample", "--preset", preset, "--out", str(folder), "--device", "cpu"
    with (
        pytest.MonkeyPatch.context() as patch,
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
    ):
        patch.setattr(log, "handlers", [])
        patch.setattr(sys, "argv", ["train.py", *flags])
        patch.setattr("training.runs.run.draw_curves", draw_curves)  # even under no_curves
        train.main()
    titles, raw = [line.split(":")[0] for line in out.getvalue().splitlines()], "the model alone"
    assert titles == ["val", f"  {raw} (--raw)", "test", f"  {raw} (--raw)"]
    assert "tokens/s" in err.getvalue()


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs a script's main() in this process, which spares loading torch; gives its output."""
    monkeypatch.setattr(log, "handlers", [])

    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script.__name__, *map(str, arguments)])
        script.main()
        return capsys.readouterr()

    return run


@pytest.fixture
def refusal(command):
    """Gives the one message with which a command refuses these arguments."""

    def run(script, *arguments):
        with pytest.raises(SystemExit) as stop:
            command(script, *arguments)
        assert stop.value.code.startswith("error: ")
        return stop.value.code

    return run
