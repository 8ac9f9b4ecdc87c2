"""--dry-run: print a corpus's kept training pairs as TSV that reads back as the same pairs."""

import csv
import shutil
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from config import CorpusConfig
from data.corpora.cleaning import Report
from data.corpora.corpus import Pair
from data.corpora.folders import Files
from data.corpora.hub import pinned
from data.corpora.mixing import warn_of_corpus
from data.corpora.named import NAMED_CORPORA
from data.corpora.readers.pair_file import PairFile
from data.corpora.readers.table import read_table
from data.corpora.sources import load_corpus
from data.corpora.user_files import find_files, training_pairs
from data.text import stream_lines
from utils.console import log
from utils.errors import DolmetschError


def print_pairs(config: CorpusConfig) -> None:
    """Print the training file's kept pairs, but none of a given validation or test set.

    The pairs that a run sets aside by itself are among them, and a run on the output does so again.
    """
    read = pinned(config.reversed() if config.reverse else config)
    named = NAMED_CORPORA.get(config.data)
    files = Files() if named and not named.is_cleaned else find_files(read)
    if "train" in files:
        pairs = training_pairs(files["train"], read, Report("")).pairs()
    else:
        pairs = load_corpus(read).train.normalized()
    print_as_tsv(((t, s) for s, t in pairs) if config.reverse else pairs, config)
    warn_of_corpus(config, load_corpus(read))  # which reports last, so that nothing scrolls away
    if named or config.val_data or config.test_data or files.keys() - {"train"}:
        log.info("Only the training pairs are printed. --val-data and --test-data name the others.")


def print_as_tsv(pairs: Iterable[Pair], config: CorpusConfig) -> None:
    """Print plain rows or, if those would be misread, quoted ones under a header."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "pairs.tsv")
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(f"{source}\t{target}\n" for source, target in pairs)
        if reads_back(path, config):
            with path.open(encoding="utf-8") as file:
                shutil.copyfileobj(file, sys.stdout)
        else:
            writer = csv.writer(sys.stdout, "unix", delimiter="\t")  # it quotes every cell
            writer.writerow([f"source ({config.src_lang})", f"target ({config.tgt_lang})"])
            writer.writerows(line.split("\t") for line in stream_lines(path))
    sys.stdout.flush()


def reads_back(path: Path, config: CorpusConfig) -> bool:
    """Whether the reader takes no pair for a header, and no quotation mark for a spreadsheet's."""
    plain = replace(config, columns=None, header=True, encoding="utf-8")
    written = (line for line in stream_lines(path) if line != "\t")
    try:
        read = map("\t".join, read_table(PairFile(path, plain, Report(path.name))))
        return all(first == second for first, second in zip_longest(written, read))
    except DolmetschError:
        return False
