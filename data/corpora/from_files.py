"""A corpus from a file or a folder, with its one split into training, validation and test."""

from config import CorpusConfig
from data.corpora.cleaning import Report, clean
from data.corpora.corpus import NO_PAIRS, SPLITS, Corpus, Split
from data.corpora.downloads import naming_the_copy
from data.corpora.folders import BLIND_TEST
from data.corpora.named import NAMED_CORPORA, published_files
from data.corpora.prepared import REPORT_FILE, prepared_folder, stored_checksums, stored_split
from data.corpora.user_files import find_files, read_whole
from data.text import normalize, read_lines
from utils.console import log
from utils.files import hash_json, read_json


def load_split(config: CorpusConfig, split: str) -> Split:
    """Load this split of a folder, or all pairs of a lone file."""
    files = find_files(config)
    paths = files.get(split) or (len(files) == 1 and next(filter(None, map(files.get, SPLITS)), []))
    return read_whole(paths, config) if paths else NO_PAIRS


def load_files(config: CorpusConfig) -> Corpus:
    """Clean the training pairs. Given sets stay whole, and without one, validation is set aside."""
    files, is_named = find_files(config), config.data in NAMED_CORPORA
    published = (published_files(config.data, config.direction, s) for s in SPLITS if is_named)
    with naming_the_copy([file for pair in published for file in pair]):
        splits = {s: read_whole(files[s], config) if s in files else NO_PAIRS for s in SPLITS[1:]}
        if "clean_validation" in config.early_rules and not is_named:
            splits["val"] = Split.of(clean(splits["val"].pairs(), config, Report("val")))
        sums = {name: split.checksums() for name, split in ({"train": NO_PAIRS} | splits).items()}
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
    digest = hash_json([pair for split in SPLITS for pair in sums[split]])
    return Corpus(splits.get("train", NO_PAIRS), splits["val"], splits["test"], digest, blind)
