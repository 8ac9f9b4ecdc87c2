"""Fetching hf:OWNER/NAME, and which family the files of a model for transformers are of."""

import re
from fnmatch import filter as matching
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from config import HUB_PREFIX
from utils.console import log
from utils.errors import DolmetschError
from utils.files import read_json

SMALL_FILES = ("*.json", "*.spm", "*.model")  # settings and tokenizers; no code
RUN_FILE = "dolmetsch.json"  # what a fine-tuned model adds to the files that transformers reads
WEIGHT_FILES = ("*.safetensors", "pytorch_model*.bin")  # the first kind is preferred


class Family(NamedTuple):
    model_type: str  # in config.json
    loader: str  # CTranslate2's class, less "Loader"
    tokenizer: str  # the class, less "Tokenizer"; AutoTokenizer would import torch
    module: str  # which has that class
    tag: str  # a language's token, around its code
    tags_both: bool = False  # the encoder reads the source's tag, and the decoder the target's
    code: str = r"[a-z]{2,3}(?:[_-]\w+)?"
    prompt: str = ""  # for a model that has no tags
    dropout: str = "dropout"  # that setting's name
    learning_rate: float = 1e-4  # for fine-tuning
    reads_bytes: bool = False
    is_t5: bool = False


T5 = Family("t5", "T5", "T5", "t5", "<2{}>", prompt="translate {} to {}:", is_t5=True)
T5 = T5._replace(dropout="dropout_rate", learning_rate=5e-4)  # its weights are far larger
M2M100 = Family("m2m_100", "M2M100", "M2M100", "m2m_100", "__{}__", True)
BARE: Any = {"tag": "{}", "code": r"[a-z]{2,3}_[A-Z][a-zA-Z]{1,3}"}  # as deu_Latn or de_DE
FAMILIES = {
    "Marian (OPUS-MT)": Family("marian", "MarianMT", "Marian", "marian", ">>{}<<"),
    "ByT5": T5._replace(tokenizer="ByT5", module="byt5", reads_bytes=True),
    "T5": T5,  # MADLAD too
    "mT5": T5._replace(model_type="mt5", loader="MT5"),
    "M2M100": M2M100,
    "NLLB": M2M100._replace(tokenizer="Nllb", module="nllb", **BARE),
    "mBART-50": Family("mbart", "MBart", "MBart50", "mbart50", tags_both=True, **BARE),
}


def require_extra() -> None:
    if not all(map(find_spec, ("transformers", "google", "google.protobuf"))):
        raise DolmetschError(
            "A Hugging Face model needs more packages: run pip install transformers protobuf or, "
            'in the clone, pip install ".[hub]".'
        )


def read_settings(path: Path) -> dict[str, Any]:
    """The content of a file that a model may lack."""
    return dict(read_json(path)) if path.is_file() else {}


def read_config(folder: Path) -> dict[str, Any]:
    return read_settings(folder / "config.json") | read_settings(folder / "generation_config.json")


def family_of(folder: Path, name: object) -> Family:
    """The family of the model in a folder, or the reason why it cannot be used."""
    config, settings = read_config(folder), read_settings(folder / "tokenizer_config.json")
    kind = config.get("model_type", "unknown")
    named = settings.get("tokenizer_class") or config.get("tokenizer_class")
    named = named or kind.replace("_", "")
    tokenizer = named.lower().removesuffix("fast").removesuffix("tokenizer")
    if config.get("share_encoder_decoder_embeddings") is False:
        cause = f"{name} has a vocabulary for each side, which is not supported"
        raise DolmetschError(f"{cause}; choose another model.")
    for family in FAMILIES.values():
        if family.model_type == kind and tokenizer.endswith(family.tokenizer.lower()):
            return family
    reason = f"with the tokenizer {named} is not one that dolmetsch knows"
    if kind != "unknown" and not config.get("is_encoder_decoder"):
        reason = "is a decoder alone or an encoder alone, and not a translation model"
    remedy = f"Choose one of {', '.join(FAMILIES)}."
    raise DolmetschError(f"The architecture of {name} ({kind}) {reason}. {remedy}")


def weight_files(folder: Path) -> list[Path]:
    """The files with the weights, or none if any is missing."""
    for pattern in WEIGHT_FILES:
        if files := sorted(folder.glob(pattern)):
            index = folder / f"{files[0].name.split('-')[0]}{files[0].suffix}.index.json"
            shards = read_settings(index).get("weight_map", {}).values()
            return files if all((folder / shard).is_file() for shard in shards) else []
    return []


def fetch(name: str) -> Path:
    """Return the model's folder. Once it is whole in the cache, the network is not asked."""
    match = re.fullmatch(rf"{HUB_PREFIX}([\w.-]+/[\w.-]+)(?:@([\w./-]+))?", name)
    if not match:
        raise DolmetschError(f"{name} is not a model's name; write hf:OWNER/NAME[@REVISION].")
    if not find_spec("huggingface_hub"):
        raise DolmetschError(f"{name} needs a further package: run pip install huggingface_hub.")
    from huggingface_hub import errors, try_to_load_from_cache

    repository, revision = match.groups()
    try:
        cached = try_to_load_from_cache(repository, "config.json", revision=revision)
        if isinstance(cached, str) and weight_files(Path(cached).parent):
            return Path(cached).parent
        return download(repository, revision)
    except DolmetschError:
        raise
    except errors.GatedRepoError:
        cause = "It is gated: accept its terms on its page, and log in with `hf auth login`."
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError):
        cause = "There is no such model, or it is private: check the name, or use `hf auth login`."
    except errors.RemoteEntryNotFoundError:
        cause = "It has no config.json, so it is no model. Of a run, upload the folder model/."
    except Exception as error:  # its HTTP client's errors share no base class with its own
        reason = str(error.__cause__ or error).strip().splitlines()[-1:]
        cause = f"It is not in the cache, and the download failed: {''.join(reason)}"
    raise DolmetschError(f"Cannot get {name}. {cause}")


def download(repository: str, revision: str | None) -> Path:
    """Fetch the small files first, which may refuse the model, and the weights last."""
    from huggingface_hub import hf_hub_download, list_repo_files, snapshot_download

    folder = Path(hf_hub_download(repository, "config.json", revision=revision)).parent
    files = [name for name in list_repo_files(repository, revision=folder.name) if "/" not in name]
    small = [name for pattern in SMALL_FILES for name in matching(files, pattern)]
    snapshot_download(repository, revision=folder.name, allow_patterns=small)
    if "format_version" not in read_config(folder):  # which one of our own folders has
        require_extra()
        family_of(folder, HUB_PREFIX + repository)
    weights = next(filter(None, (matching(files, pattern) for pattern in WEIGHT_FILES)), None)
    if not weights:
        raise DolmetschError(f"{HUB_PREFIX}{repository} has no weights for PyTorch.")
    log.info(f"Downloading {repository} at revision {folder.name}. Its own licence applies.")
    snapshot_download(repository, revision=folder.name, allow_patterns=weights)
    return folder
