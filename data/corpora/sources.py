"""The corpus that --data names."""

from pathlib import Path

from config import CorpusConfig
from data.corpora.corpus import Corpus
from data.corpora.dry_run import print_as_tsv
from data.corpora.low_resource import BENCHMARKS, CHREN_MONOLINGUAL, chren_file
from data.corpora.multi30k import load_multi30k
from data.corpora.prepared import load_prepared, log_summary, prepared_folder
from data.corpora.sample import load_sample
from data.corpora.user_files import all_kept_pairs
from utils.console import log

NAMED_CORPORA = {"multi30k": [("de", "en")], "sample": [("de", "en")], **BENCHMARKS}


def language_pairs(name: str) -> list[tuple[str, str]]:
    """The default directions of a named corpus."""
    return list(NAMED_CORPORA[name])


def is_named_file(name: str) -> bool:
    return name in (f"chren/{file}" for file in CHREN_MONOLINGUAL)


def named_file(name: str) -> Path | None:
    """Fetch chren/mono.en or chren/mono.chr. Return None for any other name."""
    return chren_file(Path(name).name).fetch() if is_named_file(name) else None


def load_corpus(config: CorpusConfig) -> Corpus:
    """Load one direction of a named corpus, or of the user's file or folder."""
    if config.reverse:
        return load_corpus(config.reversed()).reversed()
    if config.data == "multi30k":
        return load_multi30k(config.src_lang, config.tgt_lang, config.test_set)
    if config.data == "sample":
        return load_sample(config.src_lang, config.tgt_lang)
    return load_prepared(config)


def print_pairs(config: CorpusConfig) -> None:
    """--dry-run: print every kept pair, and then the report, so that it does not scroll away."""
    if config.data in ("multi30k", "sample"):
        splits = load_corpus(config).splits()
        print_as_tsv((pair for split in splits.values() for pair in split.normalized()), config)
        log.info(", ".join(f"{name}: {len(split):,} pairs" for name, split in splits.items()))
    else:
        folder = prepared_folder(config)
        print_as_tsv(all_kept_pairs(config), config)
        log_summary(folder)
