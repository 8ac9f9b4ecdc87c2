"""Choosing a device and a number format; and, where there is one, training on a GPU."""

import platform

import pytest
import torch
from helpers import SAMPLE_BLEU, same_weights, tiny_config

from config import PRESETS, sample_settings
from inference import Translator, load_model, save_model
from train import train
from training import start_run
from utils import DolmetschError, score_corpus
from utils.devices import choose_device, choose_dtype

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize(("gpus", "expected"), [(0, "cpu"), (2, "cuda")])
def test_auto_takes_cuda_where_there_is_one(monkeypatch, gpus, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    assert choose_device("auto") == torch.device(expected)
    with pytest.raises(DolmetschError, match=f"finds {gpus} CUDA GPUs"):
        choose_device("cuda:2")


@pytest.mark.parametrize("native", [True, False])
def test_bf16_is_used_only_where_it_is_native(monkeypatch, native):
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 0) if native else (7, 5))
    assert choose_dtype(torch.device("cpu")) == (torch.bfloat16 if native else torch.float32)
    assert choose_dtype(torch.device("cuda")) == (torch.bfloat16 if native else torch.float16)
    assert choose_dtype(torch.device("cuda"), "fp32") == torch.float32


@cuda
@pytest.mark.parametrize("precision", ["auto", "fp16"])
def test_a_model_learns_on_the_gpu_and_translates_on_both(preset, precision, tmp_path):
    config = PRESETS[preset].updated(data="sample", precision=precision, **sample_settings(preset))
    run = start_run(config, tmp_path)
    assert run.trainer.device.type == "cuda"
    train(run)
    val = run.loader.corpus.val
    for device in ("cpu", "cuda"):
        translations = Translator(tmp_path, device=device).translate(val.sources)
        assert score_corpus(translations, val.targets)["bleu"] > SAMPLE_BLEU[preset] - 5


@cuda
def test_a_compiled_run_learns_on_the_gpu(tmp_path):
    settings = sample_settings("transformer") | {"data": "sample", "compile": True}
    run = start_run(PRESETS["transformer"].updated(**settings), tmp_path)
    train(run)
    assert run.progress.best["val_bleu"] > SAMPLE_BLEU["transformer"] - 5


@cuda
def test_a_cpu_model_moves_to_the_gpu_and_back(preset, sample_runs, tmp_path):
    model = load_model(sample_runs(preset))
    translator = Translator(model, device="cuda")
    assert translator.translate("Der Hund sieht die Katze.") == "The dog sees the cat."
    save_model(model, tmp_path)
    assert same_weights(load_model(tmp_path).network, load_model(sample_runs(preset)).network)


@cuda
def test_the_gpu_step_never_waits(preset, tmp_path):
    run = start_run(tiny_config(preset, device="cuda"), tmp_path)
    if not run.config.model.attends:
        pytest.skip("packing the source reads its lengths")
    if run.trainer.scaler.is_enabled():
        pytest.skip("loss scaling must read whether the gradients overflowed")
    batch = next(iter(run.loader.batches("train")))
    run.trainer.step(batch, 1e-3)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss, _ = run.trainer.step(batch, 1e-3)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()
