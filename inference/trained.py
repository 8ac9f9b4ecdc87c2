"""A model in memory, with its weights in torch: writing it to a folder, and opening it."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors.torch
import torch

from config import ModelConfig, SearchConfig
from data.pipeline import TextPipeline
from inference.folder import (
    FORMAT_VERSION,
    SHORTLIST_FILE,
    WEIGHTS_FILE,
    find_model,
    read_description,
    read_shortlist,
    reading,
)
from model import TranslationModel
from utils.files import write_atomically, write_json


@dataclass(frozen=True)
class TrainedModel:
    """All that it takes to turn text into text."""

    network: TranslationModel
    text: TextPipeline
    search: SearchConfig
    shortlist: dict[str, list[str]] = field(default_factory=dict)


def save_model(model: TrainedModel, folder: str | Path, *, half: bool = False) -> None:
    """Write a folder that is complete by itself. With `half`, weights are stored in fp16."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    dtype = torch.float16 if half else torch.float32
    weights = {  # a tied matrix is listed once
        name: weight.detach().to("cpu", dtype, copy=True)
        for name, weight in model.network.named_parameters()
    }
    write_atomically(folder / WEIGHTS_FILE, safetensors.torch.save(weights))
    model.text.save(folder)
    if model.shortlist:
        write_json(folder / SHORTLIST_FILE, model.shortlist)
    config = {
        "format_version": FORMAT_VERSION,
        "src_lang": model.text.src_lang,
        "tgt_lang": model.text.tgt_lang,
        "tokenizer": model.text.settings(),
        "model": asdict(model.network.config),
        "search": asdict(model.search),
    }
    write_json(folder / "config.json", config)  # last, since it marks the folder as a model


def load_model(name: str | Path | None = None) -> TrainedModel:
    """Open a model on the CPU, in fp32, wherever and however it was trained."""
    folder = find_model(name)
    shape, text, search = read_description(folder)
    with reading(folder, WEIGHTS_FILE, safetensors.SafetensorError):
        network = load_network(folder / WEIGHTS_FILE, shape)
    return TrainedModel(network, text, search, read_shortlist(folder))


def load_network(path: Path, config: ModelConfig) -> TranslationModel:
    weights = safetensors.torch.load(path.read_bytes())
    with torch.random.fork_rng(devices=[]):  # opening a model leaves the caller's seed alone
        network = TranslationModel(config)
    expected = {name: weight.shape for name, weight in network.named_parameters()}
    if {name: weight.shape for name, weight in weights.items()} != expected:
        raise ValueError("its weights are not those that config.json describes")
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise ValueError("some weights are not finite")
    network.load_state_dict(weights, strict=False)  # the names of tied copies are absent
    return network.eval()
