"""What a run's folder keeps of its input, so that it can be resumed without the original."""

import shutil
from dataclasses import asdict
from pathlib import Path

from config import CORPUS_PATHS, Config
from data.corpora.in_memory import is_stored
from data.tokenizers import SUBWORD_FILE
from utils.run_folder import RunFolder


def keep_given_pairs(config: Config, folder: RunFolder) -> None:
    """Copy the pairs that were given in memory, since the cache may be deleted."""
    for corpus in config.data.corpora:
        for path in (getattr(corpus, name) for name in CORPUS_PATHS):
            if path and is_stored(path):
                shutil.copytree(path, folder.given_pairs / Path(path).name, dirs_exist_ok=True)


def with_kept_files(config: Config, folder: RunFolder) -> Config:
    """Replace the paths of a tokenizer and of such pairs by the run's copies, if they are gone."""

    def present(path: str, copy: Path) -> str:
        return str(copy.absolute()) if copy.exists() and not Path(path).exists() else path

    tables = list(map(asdict, config.data.corpora))
    for table in tables:
        for name in CORPUS_PATHS:
            if table[name] and is_stored(table[name]):
                table[name] = present(table[name], folder.given_pairs / Path(table[name]).name)
    tokenizer = config.data.tokenizer
    tokenizer = tokenizer and present(tokenizer, folder.model / SUBWORD_FILE)
    return config.updated(corpus=tables, tokenizer=tokenizer)
