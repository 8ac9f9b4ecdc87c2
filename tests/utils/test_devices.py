"""Choosing a device and a number format."""

import os
import platform
import re
import subprocess
from types import SimpleNamespace

import pytest
import torch

from training import start_run
from training.settings.resolving import resolve
from utils import DolmetschError, devices, process
from utils.devices import choose_device, choose_dtype


@pytest.mark.parametrize(("gpus", "expected"), [(0, "cpu"), (2, "cuda")])
def test_auto_takes_cuda_where_there_is_one(monkeypatch, gpus, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(devices, "unusable_gpu", lambda *_: None)
    assert choose_device("auto") == torch.device(expected)
    with pytest.raises(DolmetschError, match=f"finds {gpus} CUDA GPUs"):
        choose_device("cuda:2")


def fake_machine(monkeypatch, cuda_version, table, capability=None):
    """`table` is what nvidia-smi prints. With a `capability`, torch's CUDA starts."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    devices.warn_once.cache_clear()
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: SimpleNamespace(stdout=table))
    monkeypatch.setattr(torch.version, "cuda", cuda_version)
    for name, value in {
        "is_available": bool(capability),
        "device_count": int(bool(cuda_version)),
        "get_arch_list": ["sm_75", "sm_80", "sm_90", "sm_120", "compute_120"],
        "get_device_capability": capability,
        "get_device_name": table.split(",")[0],
    }.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        (("13.0", "A100, 550.54.15, 8.0"), r"(?s)driver 550.*pip install.*whl/cu126"),
        (("13.0", "V100, 580.65, 7.0", (7, 0)), r"(?s)capability 7\.0.*pip install.*whl/cu126"),
        ((None, "RTX 4070, 581.15, 8.9"), r"(?s)without CUDA.*pip install.*whl/cu130"),
        (("13.0", "RTX 5090, 570.86, 12.0"), "Update the NVIDIA driver"),
        (("13.0", "GTX 1080, 470.57"), "Update the NVIDIA driver"),
        (("13.0", "A100, 580.65, 8.0"), "check the driver's installation"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_named_with_its_remedy(
    machine, message, monkeypatch, caplog
):
    fake_machine(monkeypatch, *machine)
    assert choose_device("auto") == choose_device("auto") == torch.device("cpu")
    assert re.search(message, caplog.text) and len(caplog.records) == 1
    with pytest.raises(DolmetschError, match=message):
        choose_device("cuda")


@pytest.mark.parametrize("capability", [(8, 9), (13, 0)])
def test_a_gpu_takes_the_code_of_an_earlier_one(capability, monkeypatch, caplog):
    fake_machine(monkeypatch, "13.0", "A GPU", capability)
    assert choose_device("auto").type == "cuda" and not caplog.text


def test_the_generator_of_an_apple_gpu_is_stored_too(monkeypatch):
    state, restored, mps = torch.arange(4), [], torch.device("mps")
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda _: state)
    monkeypatch.setattr(torch.mps, "set_rng_state", lambda new, _: restored.append(new))
    devices.set_generator_states(devices.generator_states(mps), mps)
    assert restored == [state]


@pytest.mark.parametrize("native", [True, False])
def test_bf16_is_used_only_where_it_is_native(monkeypatch, native):
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 0) if native else (7, 5))
    assert choose_dtype(torch.device("cpu")) == (torch.bfloat16 if native else torch.float32)
    assert choose_dtype(torch.device("cuda")) == (torch.bfloat16 if native else torch.float16)
    assert choose_dtype(torch.device("cuda"), "fp32") == torch.float32


@pytest.mark.parametrize(("most_shapes", "kept"), [(1000, "4096"), (3, "64")])
def test_a_run_keeps_its_kernels_only_if_its_batches_have_few_shapes(
    most_shapes, kept, monkeypatch, tmp_path
):
    monkeypatch.setenv("KERNELS", "")
    monkeypatch.setattr(process, "KERNEL_CACHES", {"KERNELS"})
    monkeypatch.setattr(process, "MOST_KEPT_SHAPES", most_shapes)
    start_run(resolve("lstm", flags={"data": "sample"}), tmp_path / "run")
    assert os.environ["KERNELS"] == kept
