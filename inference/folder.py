"""A model's folder: finding it, and reading all but its weights, which needs no torch.

Nothing in it is code or a pickle.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from config import SPECIALS, ModelConfig, SearchConfig, flag
from data.pipeline import TextPipeline, source_specials
from utils.errors import DolmetschError
from utils.files import runs_dir

FORMAT_VERSION = 4  # earlier ones meant the defaults of later settings; 1 and 2 have no lexicon
PRETRAINED = Path(__file__).resolve().parent.parent / "model" / "pretrained"
WEIGHTS_FILE = "model.safetensors"
SHORTLIST_FILE = "shortlist.json"  # a model is whole without it


class Description(NamedTuple):
    shape: ModelConfig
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


@contextmanager
def reading(folder: Path, part: str, other: type[Exception] = OSError) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, other) as error:
        raise DolmetschError(
            f"The model in {folder} is damaged: {part} cannot be read "
            f"({type(error).__name__}: {error}). Copy it again, or choose another --model."
        ) from error


def read_description(folder: Path) -> Description:
    with reading(folder, "config.json"):
        config = json.loads((folder / "config.json").read_text(encoding="utf-8-sig"))
        if config["format_version"] > FORMAT_VERSION:
            raise DolmetschError(
                f"The model in {folder} has format version {config['format_version']}, but this "
                f"dolmetsch reads only up to {FORMAT_VERSION}; upgrade dolmetsch."
            )
        shape, search = ModelConfig(**config["model"]), SearchConfig(**config["search"])
        langs, tokenizer = (config["src_lang"], config["tgt_lang"]), config["tokenizer"]
    with reading(folder, "its vocabulary"):
        text = TextPipeline.load(folder, *langs, **tokenizer)
        check_vocabularies(text, shape)
    return Description(shape, text, search)


def check_ensemble(names: Sequence[object], texts: Sequence[TextPipeline]) -> None:
    """Its members must read a source alike, and mean the same token by an index."""

    def traits(text: TextPipeline) -> dict[str, object]:
        return {
            "languages": (text.src_lang, text.tgt_lang),
            "vocabularies": (text.src_vocab.itos, text.tgt_vocab.itos),
            **{flag(name): value for name, value in text.settings().items()},
        }

    first = traits(texts[0])
    for name, text in zip(names[1:], texts[1:], strict=True):
        for trait in (trait for trait, value in traits(text).items() if value != first[trait]):
            raise DolmetschError(
                f"{names[0]} and {name} differ in their {trait}, but the models of an ensemble "
                "must share a vocabulary. Train them on one corpus, with the same text settings."
            )


def read_history(part: Path) -> list[dict[str, float]]:
    """The metrics.jsonl of the run that this model/ or test.hyp is a part of, if any."""
    path = part.parent / "metrics.jsonl"
    if part.name not in ("model", "test.hyp") or not path.is_file():
        return []
    with reading(part.parent, path.name):
        rows = map(json.loads, path.read_bytes().splitlines())
        return [{name: row[name] for name in ("step", "val_loss", "val_bleu")} for row in rows]


def read_shortlist(folder: Path) -> dict[str, list[str]]:
    path = folder / SHORTLIST_FILE
    with reading(folder, SHORTLIST_FILE):
        return dict(json.loads(path.read_bytes())) if path.exists() else {}


def check_vocabularies(text: TextPipeline, config: ModelConfig) -> None:
    for vocab, size, specials in (
        (text.src_vocab, config.src_vocab_size, source_specials(text.src_eos)),
        (text.tgt_vocab, config.tgt_vocab_size, SPECIALS),
    ):
        if len(vocab) != size or tuple(vocab.itos[: len(specials)]) != specials:
            raise ValueError(f"config.json expects {size} entries, with the specials first")
