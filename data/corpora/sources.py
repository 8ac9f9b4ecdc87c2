"""The corpus that --data names."""

import sys
from collections.abc import Iterable

from config import DataConfig
from data.corpora.corpus import Corpus
from data.corpora.multi30k import load_multi30k
from data.corpora.sample import load_sample
from data.corpora.user_files import all_kept_pairs, load_own, log_summary, prepared_folder
from utils.console import log


def load_corpus(config: DataConfig) -> Corpus:
    if config.is_own:
        return load_own(config)
    if config.data == "multi30k":
        return load_multi30k(config.src_lang, config.tgt_lang, config.test_set)
    return load_sample(config.src_lang, config.tgt_lang)


def print_pairs(config: DataConfig) -> None:
    """--dry-run: every kept pair as TSV, and then the report, where it stays in sight."""
    if config.is_own:
        folder = prepared_folder(config)  # first, so that a faulty corpus prints no pair
        print_rows(all_kept_pairs(config))
        log_summary(folder)
    else:
        splits = load_corpus(config).splits()
        print_rows(pair for split in splits.values() for pair in split.normalized())
        log.info(", ".join(f"{name}: {len(split):,} pairs" for name, split in splits.items()))


def print_rows(pairs: Iterable[tuple[str, str]]) -> None:
    for source, target in pairs:
        print(source, target, sep="\t")
    sys.stdout.flush()
