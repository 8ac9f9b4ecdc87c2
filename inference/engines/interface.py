"""What runs a model for the Translator, tokens to tokens. Each engine loads its own library."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, get_args

from config import Engine, EnginePrecision, SamplingConfig, SearchConfig, require
from inference.folder import Description

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from inference.trained import TrainedModel

MAX_BATCH_TOKENS = 20_000  # source tokens times beam size; it bounds a search's memory


class Request(NamedTuple):
    tokens: list[str]
    hypotheses: int  # how many are wanted
    number: int = 0  # which, with the seed, decides its samples


class Output(NamedTuple):
    tokens: list[str]  # with a source word in place of each <UNK>
    score: float
    is_cut_short: bool
    written: list[str]  # by the model itself


class ForcedScore(NamedTuple):
    """What a model makes of a given translation. Its tokens include the <EOS>."""

    score: float
    log_probabilities: list[float]
    attention: NDArray[np.float32] | None  # (tokens, indices that the encoder read)


class AnyEngine(Protocol):
    name: Engine

    def search(
        self, requests: Sequence[Request], config: SearchConfig, batch_size: int
    ) -> Iterable[list[Output]]:
        """Each request's hypotheses, best first. The requests come sorted by length."""


def open_engine(
    models: Sequence[Path | TrainedModel],
    wanted: Description,
    engine: Engine,
    device: str,
    precision: EnginePrecision,
    shortlist: bool,
    sampling: SamplingConfig | None,
) -> AnyEngine:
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
    elif engine == "torch" or reason or is_for_gpu(device):
        from inference.engines.torch_engine import TorchEngine

        return TorchEngine(models, device, precision, sampling)
    from inference.engines.ctranslate2_engine import CTranslate2Engine

    assert isinstance(models[0], Path)
    return CTranslate2Engine(models[0], wanted, precision, shortlist)


def obstacle(models: Sequence[Path | TrainedModel], wanted: Description, device: str) -> str | None:
    """Why CTranslate2 does not apply, if it does not."""
    if len(models) > 1:
        return "runs no ensemble"
    if not wanted.shape.is_transformer:
        return "runs only a Transformer encoder with a Transformer decoder"
    if wanted.search.coverage_penalty or wanted.search.length_formula != "power":
        return "does not rank by GNMT's length and coverage penalties"
    if device not in ("auto", "cpu"):
        return f"is used only on the CPU, not on --device {device}"
    return None if isinstance(models[0], Path) else "takes a model's folder, not one in memory"


def is_for_gpu(device: str) -> bool:
    import ctranslate2

    return device == "auto" and ctranslate2.get_cuda_device_count() > 0
