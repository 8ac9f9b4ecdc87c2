"""A model's folder: finding, writing and opening it. Nothing in it is code or a pickle."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors.torch
import torch

from config import SPECIALS, ModelConfig, SearchConfig
from data.pipeline import TextPipeline, source_specials
from model import TranslationModel
from utils.errors import DolmetschError
from utils.files import runs_dir, write_atomically, write_json

FORMAT_VERSION = 3  # earlier ones have no lexicon, and fewer settings, whose defaults they meant
PRETRAINED = Path(__file__).resolve().parent.parent / "model" / "pretrained"


@dataclass(frozen=True)
class TrainedModel:
    """All that it takes to turn text into text."""

    network: TranslationModel
    text: TextPipeline
    search: SearchConfig


def find_model(name: str | Path | None = None) -> Path:
    """The folder for a run, a model/ or "pretrained"; by default the newest finished run's."""
    if name is None:
        finished = list(runs_dir().glob("*/results.json"))
        if not finished:
            return PRETRAINED
        name = max(finished, key=lambda results: results.stat().st_mtime_ns).parent
    if name == "pretrained":
        return PRETRAINED
    for folder in (Path(name) / "model", Path(name)):
        if (folder / "config.json").is_file():
            return folder
    raise DolmetschError(
        f"There is no model in {name}: it has no config.json. "
        "--model takes a run's folder, its model/ folder, or pretrained."
    )


def save_model(model: TrainedModel, folder: str | Path, *, half: bool = False) -> None:
    """Write a folder that is complete by itself. With `half`, weights are stored in fp16."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    dtype = torch.float16 if half else torch.float32
    weights = {  # a tied matrix is listed once
        name: weight.detach().to("cpu", dtype, copy=True)
        for name, weight in model.network.named_parameters()
    }
    write_atomically(folder / "model.safetensors", safetensors.torch.save(weights))
    model.text.save(folder)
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
    part = "config.json"
    try:
        config = json.loads((folder / part).read_text(encoding="utf-8-sig"))
        if config["format_version"] > FORMAT_VERSION:
            raise DolmetschError(
                f"The model in {folder} has format version {config['format_version']}, but this "
                f"dolmetsch reads only up to {FORMAT_VERSION}; upgrade dolmetsch."
            )
        shape, search = ModelConfig(**config["model"]), SearchConfig(**config["search"])
        langs, tokenizer = (config["src_lang"], config["tgt_lang"]), config["tokenizer"]
        part = "its vocabulary"
        text = TextPipeline.load(folder, *langs, **tokenizer)
        check_vocabularies(text, shape)
        part = "model.safetensors"
        network = load_network(folder / part, shape)
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        RuntimeError,
        safetensors.SafetensorError,
    ) as error:
        raise DolmetschError(
            f"The model in {folder} is damaged: {part} cannot be read "
            f"({type(error).__name__}: {error}). Copy it again, or choose another --model."
        ) from error
    return TrainedModel(network, text, search)


def check_vocabularies(text: TextPipeline, config: ModelConfig) -> None:
    for vocab, size, specials in (
        (text.src_vocab, config.src_vocab_size, source_specials(text.src_eos)),
        (text.tgt_vocab, config.tgt_vocab_size, SPECIALS),
    ):
        if len(vocab) != size or tuple(vocab.itos[: len(specials)]) != specials:
            raise ValueError(f"config.json expects {size} entries, with the specials first")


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
