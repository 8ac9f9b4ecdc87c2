"""Choosing an engine. Only the chosen one's library is imported."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from config import Engine, EnginePrecision, SamplingConfig, require
from inference.description import Description
from inference.engines.interface import AnyEngine

if TYPE_CHECKING:
    from inference.trained import TrainedModel


def open_engine(
    models: Sequence[Path | TrainedModel],
    wanted: Description,
    engine: Engine,
    device: str,
    precision: EnginePrecision,
    shortlist: bool,
    sampling: SamplingConfig | None,
) -> AnyEngine:
    """Open the named engine or, for "auto", the fastest one that can run these models."""
    require(
        engine in get_args(Engine),
        f"There is no engine {engine!r}; use auto, torch or ctranslate2.",
    )
    require(
        precision in get_args(EnginePrecision),
        f"--precision must be auto, fp32 or int8, not {precision!r}.",
    )
    require(not (shortlist and engine == "torch"), "--shortlist needs --engine ctranslate2.")
    if precision == "int8":
        require(device in ("auto", "cpu"), "--precision int8 is for a CPU; use --device cpu.")
        device = "cpu"
    reason = "is not used for sampling" if sampling else obstacle(models, wanted, device)
    if engine == "ctranslate2" or shortlist:
        require(not reason, f"CTranslate2 {reason}; use --engine torch, without --shortlist.")
    elif engine == "torch" or reason or has_usable_gpu(device):
        from inference.engines.torch_engine import TorchEngine

        is_recurrent = isinstance(models[0], Path) and wanted.shape.decoder != "transformer"
        may_round = engine == "auto" and is_recurrent and len(models) == 1 and not sampling
        precision = "fp32" if precision == "auto" and not may_round else precision
        return TorchEngine(models, device, precision, sampling)
    from inference.engines.ctranslate2_engine import CTranslate2Engine

    assert isinstance(models[0], Path)
    return CTranslate2Engine(models[0], wanted, precision, shortlist)


def obstacle(models: Sequence[Path | TrainedModel], wanted: Description, device: str) -> str | None:
    """Return the reason why CTranslate2 does not apply, or None if it does."""
    if len(models) > 1:
        return "runs no ensemble"
    if not wanted.shape.is_transformer:
        return "runs only a Transformer encoder with a Transformer decoder"
    if wanted.search.coverage_penalty or wanted.search.length_formula != "power":
        return "does not rank by GNMT's length and coverage penalties"
    if device not in ("auto", "cpu"):
        return f"is used only on the CPU, not on --device {device}"
    if not isinstance(models[0], Path):
        return "takes a model's folder, not one in memory"
    return None if find_spec("ctranslate2") else "is not installed (pip install ctranslate2)"


def has_usable_gpu(device: str) -> bool:
    """Whether "auto" means a GPU. Torch, which is slow to import, is asked only if there is one."""
    import ctranslate2

    if device != "auto" or not ctranslate2.get_cuda_device_count():
        return False
    from utils.devices import choose_device

    return choose_device("auto").type != "cpu"
