"""Finding out why torch cannot use a machine's NVIDIA GPU, and which build of it could."""

import os
import re
import subprocess
from typing import NamedTuple

import torch


class Gpu(NamedTuple):
    name: str
    capability: float | None = None
    driver: int | None = None  # its major version


# Each CUDA build of torch: its oldest driver, and the compute capabilities that it has code for.
BUILDS = {"cu130": (580, 7.5, 12.9), "cu126": (525, 5.0, 9.0)}
CU126_VERSION = "2.10.0"  # of torch; a later release may have no such build


def unusable_gpu(index: int = 0) -> str | None:
    """Return the cause and the remedy, if there is a GPU that torch cannot use."""
    if torch.cuda.is_available():
        architectures = torch.cuda.get_arch_list()
        if not any(name.startswith("sm_") for name in architectures):  # such as AMD's
            return None
        major, minor = torch.cuda.get_device_capability(index)
        if any(runs_on(name, major, minor) for name in architectures):
            return None
        gpu = Gpu(torch.cuda.get_device_name(index), major + minor / 10)
        cause = f"it has no code for compute capability {gpu.capability}"
    elif gpus := gpus_of_the_driver():
        gpu, cause = gpus[0], "it is built without CUDA"
        if torch.version.cuda:
            cause = f"its CUDA {torch.version.cuda} does not start with driver {gpu.driver}"
    else:
        return None
    return f"torch {torch.__version__} cannot use this machine's {gpu.name}: {cause}. {remedy(gpu)}"


def runs_on(architecture: str, major: int, minor: int) -> bool:
    """Machine code (sm_86) runs on its major version, and PTX (compute_86) on any later one."""
    match = re.match(r"(sm|compute)_(\d+)(\d)", architecture)
    if not match or (int(match[2]), int(match[3])) > (major, minor):
        return False
    return match[1] == "compute" or int(match[2]) == major


def gpus_of_the_driver() -> list[Gpu]:
    """Ask nvidia-smi, unless the user has hidden the GPUs."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return []
    for fields in ("name,driver_version,compute_cap", "name,driver_version"):  # for an old driver
        command = "nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"
        try:
            table = subprocess.run(command, capture_output=True, text=True, timeout=20).stdout
        except (OSError, subprocess.TimeoutExpired):
            break
        if rows := re.findall(r"(?m)^(.+?), (\d+)\.[\d.]+(?:, (\d+\.\d))?", table):
            return [Gpu(name, float(level) if level else None, int(d)) for name, d, level in rows]
    return []


def remedy(gpu: Gpu) -> str:
    for build, (driver, oldest, newest) in BUILDS.items():
        if oldest <= (gpu.capability or oldest) <= newest and (gpu.driver or driver) >= driver:
            if build == f"cu{torch.version.cuda}".replace(".", ""):
                return "The build fits, so check the driver's installation, or restart the machine."
            version = CU126_VERSION if build == "cu126" else torch.__version__.split("+")[0]
            return (
                f"This installs a build that can:\n"
                f"  pip install --force-reinstall torch=={version} "
                f"--index-url https://download.pytorch.org/whl/{build}"
            )
    if gpu.capability and gpu.capability < 5:
        return "No current build of torch supports so old a GPU."
    return "Update the NVIDIA driver to version 580 or later, and torch to its newest release."
