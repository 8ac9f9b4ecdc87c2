"""A model's folder: finding it, and reading all but its weights, which needs no torch.

Nothing in it is code or a pickle.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from config import HUB_PREFIX, SPECIALS, ModelConfig, SearchConfig, flag
from data.model_text import ModelText, load_text
from data.pipeline import source_specials
from data.text import normalize
from inference.trained import (
    WEIGHTS_FILE,
    AnyModel,
    StoredModel,
    StoredNetwork,
    TrainedModel,
)
from inference.upgrade import MODEL_VERSION, lexicon_reader, upgrade_model, upgrade_results
from utils.errors import DolmetschError
from utils.files import hash_json, read_json, sha256
from utils.languages import Direction
from utils.run_folder import RunFolder, finished_runs

PRETRAINED = Path(__file__).resolve().parent.parent / "model" / "pretrained"
SHORTLIST_FILE = "shortlist.json"  # a model is whole without it
MODEL_SUFFIXES = (".json", ".safetensors", ".model")

Model = str | Path | AnyModel


def find_model(name: str | Path | None = None) -> Path:
    """The folder for a run, a model's folder, "pretrained" or "hf:OWNER/NAME".

    By default it is the newest finished run's. Only the prefix hf: ever causes a download.
    """
    if name is None:
        name = newest_run() or "pretrained"
    if name == "pretrained":
        return PRETRAINED
    if isinstance(name, str) and name.startswith(HUB_PREFIX):
        from inference.hub.files import fetch

        return fetch(name)
    for folder in (RunFolder(Path(name)).model, Path(name)):
        if (folder / "config.json").is_file():
            return folder
    raise DolmetschError(
        f"There is no model in {name}: it has no config.json. "
        "--model takes a run's folder, a model's folder, pretrained, or hf:OWNER/NAME."
    )


def newest_run() -> Path | None:
    """The run in the cache that finished last. One on the synthetic sample does not count."""
    for run in finished_runs():
        if {corpus["data"] for corpus in read_results(run)["corpora"]} != {"sample"}:
            return run.path
    return None


def model_digest(folder: Path) -> str:
    """Hash the files of a model that its translations depend on, which its card is not."""
    files = (path for path in sorted(folder.iterdir()) if path.is_file())
    return hash_json([sha256(path) for path in files if path.suffix in MODEL_SUFFIXES])


def translation_key(model: str, direction: Direction, sources: Iterable[str], raw: bool) -> str:
    """Return the name under which a run stores what the model of this digest has translated."""
    return hash_json([model, direction, list(map(normalize, sources)), raw])


def read_results(run: RunFolder) -> dict[str, Any]:
    try:
        return upgrade_results(read_json(run.results))
    except (ValueError, LookupError, TypeError) as error:
        cause = f"{run.results} is damaged ({type(error).__name__}: {error})"
        raise DolmetschError(f"{cause}; copy it again, or remove it.") from None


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


class UnknownNetwork(DolmetschError):
    def __init__(self, folder: Path, sign: str) -> None:
        cause = f"The model in {folder} has an architecture that this dolmetsch does not know"
        super().__init__(f"{cause} ({sign}). Open it with the version or the code that trained it.")


def read_model(name: str | Path | None = None, *, with_edits: bool = False) -> StoredModel:
    """Open all of a model but its weights. `load_model` explains `with_edits`."""
    folder = find_model(name)
    with reading(folder, "config.json"):
        stored = dict(read_json(folder / "config.json"))
    if "format_version" not in stored:
        from inference.hub.stored import read_hub_model

        with reading(folder, "its settings or its tokenizer"):
            return read_hub_model(folder)
    with reading(folder, "config.json"):
        config = current_config(folder, stored)
        shape = ModelConfig(**config["model"])
        search = SearchConfig(**config["search"])
    with reading(folder, WEIGHTS_FILE):
        if 2 * fewest_weights(shape) > (folder / WEIGHTS_FILE).stat().st_size:  # 2 bytes in fp16
            raise ValueError("it is too small for the model that config.json describes")
    with reading(folder, "its vocabulary"):
        for file, checksum in config["checksums"].items():
            if sha256(folder / file) != checksum:
                raise ValueError(f"{file} does not have its checksum")
        text = load_text(folder, config, lexicon_reader(stored["format_version"]))
        check_vocabularies(text, shape)
    network = StoredNetwork(folder, shape, with_edits=with_edits)
    return TrainedModel(network, text, search, about=config["about"])


def read_models(
    models: Model | Sequence[Model] | None, with_edits: bool = False
) -> tuple[list[AnyModel], list[str]]:
    """Open one model or the members of an ensemble, and return them with their names."""
    listed = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
    opened = [
        model if isinstance(model, TrainedModel) else read_model(model, with_edits=with_edits)
        for model in listed or [None]
    ]
    names = [str(getattr(model.network, "folder", "a model in memory")) for model in opened]
    check_ensemble(names, [model.text for model in opened])
    return opened, names


def current_config(folder: Path, stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format_version"] > MODEL_VERSION:
        raise DolmetschError(
            f"The model in {folder} has format version {stored['format_version']}, but this "
            f"dolmetsch reads only up to {MODEL_VERSION}; upgrade dolmetsch."
        )
    config = upgrade_model(stored)
    hints = get_type_hints(ModelConfig)
    for name, value in config["model"].items():
        is_choice = get_origin(hints.get(name)) is Literal and isinstance(value, str)
        if name not in hints or (is_choice and value not in get_args(hints[name])):
            raise UnknownNetwork(folder, f"{name} = {value!r}")
    return config


def fewest_weights(shape: ModelConfig) -> int:
    """A lower bound, by which a wrong config.json is refused before anything is allocated."""
    width = shape.hidden_size
    src_size, tgt_size = shape.embedding_sizes
    stacks = (shape.encoder, shape.encoder_layers), (shape.decoder, shape.decoder_layers)
    inner = {"transformer": shape.feed_forward_size}
    layers = sum(depth * width * (width + inner.get(kind, 0)) for kind, depth in stacks)
    return layers + max(shape.src_vocab_size * src_size, shape.tgt_vocab_size * tgt_size)


def check_ensemble(names: Sequence[object], texts: Sequence[ModelText]) -> None:
    """Refuse models that read a source differently, or mean different tokens by an index."""

    def traits(text: ModelText) -> dict[str, object]:
        settings = {flag(name): value for name, value in text.default.settings().items()}
        vocabularies = text.src_vocab.itos, text.tgt_vocab.itos
        return {"languages": sorted(text.directions), "vocabularies": vocabularies, **settings}

    first = traits(texts[0])
    for name, text in zip(names[1:], texts[1:], strict=True):
        if differing := [trait for trait, value in traits(text).items() if value != first[trait]]:
            raise DolmetschError(
                f"{names[0]} and {name} differ in their {differing[0]}, but an ensemble's models "
                "must share a vocabulary. Train them on one corpus, with the same text settings."
            )


def read_shortlist(folder: Path) -> dict[str, list[str]]:
    path = folder / SHORTLIST_FILE
    with reading(folder, SHORTLIST_FILE):
        return dict(read_json(path)) if path.exists() else {}


def check_vocabularies(text: ModelText, config: ModelConfig) -> None:
    source = text.src_vocab, config.src_vocab_size, source_specials(text.default.src_eos)
    for vocab, size, specials in (source, (text.tgt_vocab, config.tgt_vocab_size, SPECIALS)):
        if len(vocab) != size or tuple(vocab.itos[: len(specials)]) != specials:
            raise ValueError(f"config.json expects {size} entries, with the specials first")
