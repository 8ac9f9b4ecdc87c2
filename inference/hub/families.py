"""The families of Hugging Face models that translate, and reading one's config.json."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from utils.errors import DolmetschError
from utils.files import read_json

RUN_FILE = "dolmetsch.json"  # what a fine-tuned model adds to the files that transformers reads
WEIGHT_FILES = ("*.safetensors", "pytorch_model*.bin")  # the first kind is preferred


class Family(NamedTuple):
    network: str  # the class in transformers
    dropout: str  # that setting's name in its config
    learning_rate: float  # for fine-tuning; T5's weights are far larger than the others'


FAMILIES = {
    "marian": Family("MarianMTModel", "dropout", 1e-4),
    "t5": Family("T5ForConditionalGeneration", "dropout_rate", 5e-4),
    "m2m_100": Family("M2M100ForConditionalGeneration", "dropout", 1e-4),  # NLLB too
}


def require_extra() -> None:
    if not find_spec("transformers"):
        raise DolmetschError(
            "A Hugging Face model needs transformers: run pip install transformers or, in the "
            'clone, pip install ".[hub]".'
        )


def read_settings(path: Path) -> dict[str, Any]:
    """The content of a file that a model may lack."""
    return dict(read_json(path)) if path.is_file() else {}


def family_of(config: dict[str, Any], name: object) -> Family:
    """The family of a config.json, or the reason why this model cannot be used."""
    kind = config.get("model_type", "unknown")
    if kind not in FAMILIES:
        reason = "is not one that dolmetsch knows"
        if kind != "unknown" and not config.get("is_encoder_decoder"):
            reason = "is a decoder alone or an encoder alone, and no translation model"
        raise DolmetschError(
            f"The architecture of {name} ({kind}) {reason}. "
            "Choose a model of Marian (OPUS-MT), T5, M2M100 or NLLB."
        )
    if config.get("share_encoder_decoder_embeddings") is False:
        raise DolmetschError(
            f"{name} has a vocabulary for each side, which is not supported; choose another model."
        )
    return FAMILIES[kind]


def weight_files(folder: Path) -> list[Path]:
    """The files with the weights, or none if any is missing."""
    for pattern in WEIGHT_FILES:
        if files := sorted(folder.glob(pattern)):
            index = folder / f"{files[0].name.split('-')[0]}{files[0].suffix}.index.json"
            shards = read_settings(index).get("weight_map", {}).values()
            return files if all((folder / shard).is_file() for shard in shards) else []
    return []
