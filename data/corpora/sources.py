"""The corpus that --data names, with its one split into training, validation and test."""

from dataclasses import replace

from config import CorpusConfig, require
from data.corpora.cleaning import Report, clean
from data.corpora.corpus import NO_PAIRS, SPLITS, Corpus, Split
from data.corpora.downloads import naming_the_copy
from data.corpora.folders import BLIND_TEST
from data.corpora.named import NAMED_CORPORA, load_multi30k, own_codes, published_files
from data.corpora.prepared import REPORT_FILE, prepared_folder, stored_checksums, stored_split
from data.corpora.sample import load_sample
from data.corpora.user_files import find_files, read_whole
from data.text import normalize, read_lines
from utils.console import log
from utils.files import hash_json, hash_lines, read_json


def load_corpus(config: CorpusConfig) -> Corpus:
    """Load one direction of a named corpus, or of the user's file or folder."""
    if config.reverse:
        return load_corpus(config.reversed()).reversed()
    named = NAMED_CORPORA.get(config.data)
    if not named or named.is_cleaned:
        corpus = load_files(config)
    else:
        langs = own_codes(config.data, config.direction)
        corpus = load_multi30k(*langs, config.test_set) if named.path else load_sample(*langs)
    for split, name in (("val", config.val_data), ("test", config.test_data)):
        if name:
            pairs = load_held_out(replace(config, data=name, val_data=None, test_data=None), split)
            require(pairs, f"--{split}-data {name} has no {split} pairs; name a file of them.")
            corpus = corpus.with_split(split, pairs, f"{split} {checksums(pairs)}")
    return corpus


def load_held_out(config: CorpusConfig, split: str) -> Split:
    """Load this split of a corpus or, of one that is only a file, all pairs."""
    if config.data in NAMED_CORPORA:
        return load_corpus(config).splits()[split]
    files = find_files(config)
    paths = files.get(split) or (len(files) == 1 and next(filter(None, map(files.get, SPLITS)), []))
    return read_whole(paths, config) if paths else NO_PAIRS


def load_files(config: CorpusConfig) -> Corpus:
    """Clean the training pairs. Given sets stay whole, and without one, validation is set aside."""
    files, is_named = find_files(config), config.data in NAMED_CORPORA
    published = (published_files(config.data, config.direction, s) for s in SPLITS if is_named)
    with naming_the_copy([file for own in published for file in own]):
        splits = {s: read_whole(files[s], config) if s in files else NO_PAIRS for s in SPLITS[1:]}
        if config.splitting == "sources" and not is_named:
            splits["val"] = Split.of(clean(splits["val"].pairs(), config, Report("val")))
        sums = {name: checksums(split) for name, split in ({"train": NO_PAIRS} | splits).items()}
        if "train" in files:
            sets_aside = not (splits["val"] or config.val_data)
            folder = prepared_folder(files["train"], config, sets_aside)
            log.info(read_json(folder / REPORT_FILE))
            for name in ("train", "val") if sets_aside else ("train",):
                splits[name] = stored_split(folder, name)
                sums[name] = stored_checksums(folder, name)
    blind = []
    for path in files.get(BLIND_TEST, ()):
        blind = list(map(normalize, read_lines(path, config.encoding)))
        log.info(f"{path.name}: {len(blind):,} lines without references, so without a score.")
    digest = hash_json([own for split in SPLITS for own in sums[split]])
    return Corpus(splits.get("train", NO_PAIRS), splits["val"], splits["test"], digest, blind)


def checksums(split: Split) -> list[str]:
    return [hash_lines(map(normalize, side)) for side in split.sides]
