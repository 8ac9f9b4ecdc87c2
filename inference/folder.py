"""A model's folder: finding it, and reading all but its weights, which needs no torch.

Nothing in it is code or a pickle.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from config import SPECIALS, ModelConfig, SearchConfig, flag
from data.pipeline import TextPipeline, source_specials
from inference.description import Description
from inference.hub.download import PREFIX, fetch
from inference.upgrade import MODEL_VERSION, upgrade_model
from utils.errors import DolmetschError
from utils.files import runs_dir, sha256

PRETRAINED = Path(__file__).resolve().parent.parent / "model" / "pretrained"
WEIGHTS_FILE = "model.safetensors"
SHORTLIST_FILE = "shortlist.json"  # a model is whole without it


def find_model(name: str | Path | None = None) -> Path:
    """The folder for a run, a model's folder, "pretrained" or "hf:OWNER/NAME".

    By default it is the newest finished run's. Only the prefix hf: ever causes a download.
    """
    if name is None:
        name = newest_run() or "pretrained"
    if name == "pretrained":
        return PRETRAINED
    if isinstance(name, str) and name.startswith(PREFIX):
        return fetch(name)
    for folder in (Path(name) / "model", Path(name)):
        if (folder / "config.json").is_file():
            return folder
    raise DolmetschError(
        f"There is no model in {name}: it has no config.json. "
        "--model takes a run's folder, a model's folder, pretrained, or hf:OWNER/NAME."
    )


def newest_run() -> Path | None:
    """The run in the cache that finished last. One on the synthetic sample does not count."""
    finished = [*runs_dir().glob("*/results.json"), *runs_dir().glob("*/seed-*/results.json")]
    for path in sorted(finished, key=lambda path: -path.stat().st_mtime_ns):
        with reading(path.parent, path.name):
            settings = dict(json.loads(path.read_bytes())).get("settings", {})
        if set(settings.get("data", "").split(", ")) != {"sample"}:
            return path.parent
    return None


@contextmanager
def reading(folder: Path, part: str, other: type[Exception] = OSError) -> Iterator[None]:
    """Report any failure to read this part of a model as damage."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, other) as error:
        raise DolmetschError(
            f"The model in {folder} is damaged: {part} cannot be read "
            f"({type(error).__name__}: {error}). Copy it again, or choose another --model."
        ) from error


def unknown_architecture(folder: Path, sign: str) -> DolmetschError:
    return DolmetschError(
        f"The model in {folder} has an architecture that this dolmetsch does not know ({sign}). "
        "Open it with the version or the changed code that trained it."
    )


def read_description(folder: Path) -> Description:
    with reading(folder, "config.json"):
        stored = dict(json.loads((folder / "config.json").read_text(encoding="utf-8-sig")))
    if "format_version" not in stored:
        from inference.hub.description import describe

        with reading(folder, "its settings or its tokenizer"):
            return describe(folder)
    with reading(folder, "config.json"):
        config = current_config(folder, stored)
        shape, search = ModelConfig(**config["model"]), SearchConfig(**config["search"])
    with reading(folder, WEIGHTS_FILE):
        if 2 * fewest_weights(shape) > (folder / WEIGHTS_FILE).stat().st_size:  # 2 bytes in fp16
            raise ValueError("it is too small for the model that config.json describes")
    with reading(folder, "its vocabulary"):
        if changed := [n for n, own in config["checksums"].items() if sha256(folder / n) != own]:
            raise ValueError(f"{changed[0]} does not have its checksum")
        text = TextPipeline.load(folder, config)
        check_vocabularies(text, shape)
    return Description(shape, text, search, config["about"])


def current_config(folder: Path, stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format_version"] > MODEL_VERSION:
        raise DolmetschError(
            f"The model in {folder} has format version {stored['format_version']}, but this "
            f"dolmetsch reads only up to {MODEL_VERSION}; upgrade dolmetsch."
        )
    config = upgrade_model(stored)
    if sign := unknown_setting(config["model"]):
        raise unknown_architecture(folder, sign)
    return config


def unknown_setting(settings: dict[str, Any]) -> str | None:
    """The first of a network's settings whose name or choice ModelConfig does not have."""
    hints = get_type_hints(ModelConfig)
    for name, value in settings.items():
        is_choice = get_origin(hints.get(name)) is Literal and isinstance(value, str)
        if name not in hints or (is_choice and value not in get_args(hints[name])):
            return f"{name} = {value!r}"
    return None


def fewest_weights(shape: ModelConfig) -> int:
    """A lower bound, by which a wrong config.json is refused before anything is allocated."""
    width, (src_size, tgt_size) = shape.hidden_size, shape.embedding_sizes
    stacks = (shape.encoder, shape.encoder_layers), (shape.decoder, shape.decoder_layers)
    layers = sum(
        depth * width * (width + (shape.feed_forward_size if kind == "transformer" else 0))
        for kind, depth in stacks
    )
    return layers + max(shape.src_vocab_size * src_size, shape.tgt_vocab_size * tgt_size)


def check_ensemble(names: Sequence[object], texts: Sequence[TextPipeline]) -> None:
    """Refuse models that read a source differently, or mean different tokens by an index."""

    def traits(text: TextPipeline) -> dict[str, object]:
        return {
            "languages": sorted(text.directions),
            "vocabularies": (text.src_vocab.itos, text.tgt_vocab.itos),
            **{flag(name): value for name, value in text.settings().items()},
        }

    first = traits(texts[0])
    for name, text in zip(names[1:], texts[1:], strict=True):
        if differing := [trait for trait, value in traits(text).items() if value != first[trait]]:
            raise DolmetschError(
                f"{names[0]} and {name} differ in their {differing[0]}, but the models of an "
                "ensemble must share a vocabulary. Train them on one corpus, with the same text "
                "settings."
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
