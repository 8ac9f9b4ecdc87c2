"""The corpus that --data names, and the sets of --val-data and --test-data."""

from dataclasses import replace

from config import CorpusConfig, require
from data.corpora.corpus import Corpus, Split
from data.corpora.named import NAMED_CORPORA, load_multi30k, own_codes
from data.corpora.sample import load_sample


def load_corpus(config: CorpusConfig) -> Corpus:
    """Load one direction of a named corpus, or of the user's file or folder."""
    if config.reverse:
        return load_corpus(config.reversed()).reversed()
    named = NAMED_CORPORA.get(config.data)
    if not named or named.is_cleaned:
        from data.corpora.from_files import load_files  # it loads a reader for each format

        corpus = load_files(config)
    else:
        langs = own_codes(config.data, config.direction)
        corpus = load_multi30k(*langs, config.test_set) if named.path else load_sample(*langs)
    for split, name in (("val", config.val_data), ("test", config.test_data)):
        if name:
            held_out = replace(config, data=name, val_data=None, test_data=None, revision=None)
            pairs = load_held_out(held_out, split)
            require(pairs, f"--{split}-data {name} has no {split} pairs; name a file of them.")
            corpus = corpus.with_split(split, pairs, f"{split} {pairs.checksums()}")
    return corpus


def load_held_out(config: CorpusConfig, split: str) -> Split:
    """Load this split of a corpus or, of one that is only a file, all pairs."""
    if config.data in NAMED_CORPORA:
        return load_corpus(config).splits()[split]
    from data.corpora.from_files import load_split

    return load_split(config, split)
