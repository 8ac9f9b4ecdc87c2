"""hf:OWNER/NAME to a folder in Hugging Face's cache."""

import re
from fnmatch import filter as matching
from pathlib import Path

from inference.hub.families import (
    WEIGHT_FILES,
    family_of,
    read_settings,
    require_extra,
    weight_files,
)
from utils.console import log
from utils.errors import DolmetschError

PREFIX = "hf:"
SMALL_FILES = ["*.json", "*.spm", "*.model"]  # settings and tokenizers; no code


def fetch(name: str) -> Path:
    """Return the model's folder. Once it is whole in the cache, the network is not asked."""
    found = re.fullmatch(rf"{PREFIX}([\w.-]+/[\w.-]+)(?:@([\w./-]+))?", name)
    if not found:
        raise DolmetschError(f"{name} is no model's name; write hf:OWNER/NAME[@REVISION].")
    require_extra()
    from huggingface_hub import errors, try_to_load_from_cache

    repository, revision = found.groups()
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
        cause = "It has no config.json, so it is no model for transformers."
    except Exception as error:  # its HTTP client's errors share no base class with its own
        reason = str(error.__cause__ or error).strip().splitlines()[-1:]
        cause = f"It is not in the cache, and the download failed: {''.join(reason)}"
    raise DolmetschError(f"Cannot get {name}. {cause}")


def download(repository: str, revision: str | None) -> Path:
    """Fetch config.json first, which may refuse the model, and the weights last."""
    from huggingface_hub import hf_hub_download, list_repo_files, snapshot_download

    config = Path(hf_hub_download(repository, "config.json", revision=revision))
    family_of(read_settings(config), PREFIX + repository)
    commit = config.parent.name
    files = [name for name in list_repo_files(repository, revision=commit) if "/" not in name]
    weights = next(filter(None, (matching(files, pattern) for pattern in WEIGHT_FILES)), None)
    if not weights:
        raise DolmetschError(f"{PREFIX}{repository} has no weights for PyTorch.")
    log.info(f"Downloading {repository} at revision {commit}. Its own licence applies.")
    for names in ([n for pattern in SMALL_FILES for n in matching(files, pattern)], weights):
        snapshot_download(repository, revision=commit, allow_patterns=names)
    return config.parent
