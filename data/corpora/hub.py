"""A data set of the Hugging Face hub, hf:OWNER/NAME[:CONFIG][@REVISION].

Its splits are streamed into a folder of the cache, which is then read like any other. Since version
4, the library `datasets` runs no code of a data set.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from config import HUB_PREFIX, CorpusConfig, require
from data.corpora.cleaning import Report
from data.corpora.file_names import split_of
from data.corpora.readers.jsonl import pairs_in_records
from data.corpora.readers.pair_file import PairFile
from data.corpora.readers.parquet import require_datasets, write_parquet
from utils.cache import cached_folder
from utils.console import log
from utils.errors import DolmetschError
from utils.files import cache_dir, hash_json, read_json, write_json
from utils.languages import Direction, english_name, matching_codes

NAME = re.compile(rf"{HUB_PREFIX}([\w.-]+/[\w.-]+)(?::([\w.-]+))?(?:@([\w./-]+))?")
COMMIT = re.compile("[0-9a-f]{40}")
CHECKED_ROWS = 1000  # among which both languages must occur, before the rest is fetched
LISTED = 20  # configurations in a message


class HubName(NamedTuple):
    repository: str
    configuration: str | None
    revision: str | None


def is_on_hub(data: str) -> bool:
    return data.startswith(HUB_PREFIX)


def parse_name(data: str) -> HubName:
    if not (match := NAME.fullmatch(data)):
        raise DolmetschError(f"{data} is not a data set's name; write hf:OWNER/NAME[:CONFIG].")
    return HubName(*match.groups())


def named_directions(data: str) -> list[Direction]:
    """Return both directions of a configuration that is named by its languages, such as fr-en."""
    codes = (parse_name(data).configuration or "").split("-") if is_on_hub(data) else []
    if len(codes) != 2 or any(english_name(code) == code for code in codes):
        return []
    return [(codes[0], codes[1]), (codes[1], codes[0])]


def pinned(config: CorpusConfig) -> CorpusConfig:
    """Return the settings with the commit of a data set on the hub. Others stay as they are."""
    if not is_on_hub(config.data):
        return config
    name = parse_name(config.data)
    revision = config.revision or name.revision
    if not (revision and COMMIT.fullmatch(revision)):
        revision = find_commit(config.data, name.repository, revision)
    return replace(config, revision=revision)


def find_commit(data: str, repository: str, revision: str | None) -> str:
    """Ask the hub or, if it cannot be reached, take its last answer."""
    require_datasets("datasets", "A data set of the hub")
    from huggingface_hub import HfApi, errors

    answer = cache_dir() / "hub" / f"{hash_json([repository, revision])[:20]}.json"
    with explaining_failure(data):
        try:
            commit = str(HfApi().dataset_info(repository, revision=revision, timeout=30).sha)
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
            raise
        except Exception:
            if not answer.exists():
                raise
            commit = str(read_json(answer))
            log.warning(f"The hub cannot be reached, so {data} is read at revision {commit}.")
            return commit
    answer.parent.mkdir(parents=True, exist_ok=True)
    write_json(answer, commit)
    return commit


def fetch_folder(config: CorpusConfig) -> Path:
    """Return the folder of a data set's splits. A pinned one needs the network only once."""
    config = pinned(config)
    name = parse_name(config.data)
    key = name.repository, name.configuration or sorted(config.direction), config.revision
    return cached_folder(cache_dir() / "hub", key, partial(download, config))


def download(config: CorpusConfig, folder: Path) -> None:
    require_datasets("datasets", "A data set of the hub")
    is_safe = int(version("datasets").split(".")[0]) >= 4
    require(is_safe, "This version of datasets may run a data set's code; pip install -U datasets.")
    import datasets

    name = parse_name(config.data)
    log.info(f"Downloading {config.data} at revision {config.revision}. Its own licence applies.")
    with explaining_failure(config.data):
        configuration = name.configuration or choose_configuration(name.repository, config)
        splits = datasets.load_dataset(
            name.repository, configuration, revision=config.revision, streaming=True
        )
        for split, rows in splits.items():
            if len(splits) > 1 and not split_of(split):
                log.warning(f"The split {split} of {config.data} is not used.")
                continue
            check_languages(rows, config)
            write_parquet(rows, folder / f"{split}.parquet")


def choose_configuration(repository: str, config: CorpusConfig) -> str:
    """Return the only configuration, or the one that is named by the run's languages."""
    import datasets

    names: list[str] = datasets.get_dataset_config_names(repository, revision=config.revision)
    fitting = [name for name in names if all(matching_codes(name.split("-"), config.direction))]
    if len(fitting or names) == 1:
        return (fitting or names)[0]
    raise DolmetschError(
        f"{config.data} has {len(names):,} configurations, such as {', '.join(names[:LISTED])}. "
        f"Choose one, as in {HUB_PREFIX}{repository}:{(fitting or names)[0]}."
    )


def check_languages(rows: Any, config: CorpusConfig) -> None:
    """Refuse a split whose first rows lack one of the languages."""
    file = PairFile(Path(config.data), replace(config, header=True), Report(config.data))
    next(pairs_in_records((("", row) for row in rows.take(CHECKED_ROWS)), file), None)


@contextmanager
def explaining_failure(data: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
        return
    except DolmetschError:
        raise
    except errors.GatedRepoError:
        cause = "It is gated: accept its terms on its page, and log in with `hf auth login`."
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
        cause = "There is no such data set or revision, or it is private. Check the name, or use "
        cause += "`hf auth login`."
    except Exception as error:  # the errors of `datasets` and of its HTTP client have no base class
        cause = str(error).strip().partition("\n")[0][:500] or type(error).__name__
        if "scripts" in cause:
            cause = "It needs a script of its own, which is never run. Use a copy in Parquet."
    raise DolmetschError(f"Cannot get {data}. {cause}")
