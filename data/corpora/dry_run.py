"""--dry-run: print a corpus's kept pairs as a TSV file that reads back as the same pairs."""

import csv
import shutil
import sys
import tempfile
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from config import CorpusConfig
from data.corpora.cleaning import Report
from data.corpora.readers.table import read_table
from data.corpora.user_files import Pairs
from data.text import stream_lines
from utils.errors import DolmetschError


def print_as_tsv(pairs: Pairs, config: CorpusConfig) -> None:
    """Print plain rows or, if those would be misread, quoted ones under a header."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "pairs.tsv")
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(f"{source}\t{target}\n" for source, target in pairs)
        if reads_back(path, config):
            with path.open(encoding="utf-8") as file:
                shutil.copyfileobj(file, sys.stdout)
        else:
            writer = csv.writer(
                sys.stdout, delimiter="\t", quoting=csv.QUOTE_ALL, lineterminator="\n"
            )
            writer.writerow([f"source ({config.src_lang})", f"target ({config.tgt_lang})"])
            writer.writerows(line.split("\t") for line in stream_lines(path))
    sys.stdout.flush()


def reads_back(path: Path, config: CorpusConfig) -> bool:
    """Whether the reader takes no pair for a header, and no quotation mark for a spreadsheet's."""
    plain = replace(config, columns=None, encoding="utf-8")
    written = (line for line in stream_lines(path) if line != "\t")
    try:
        read = map("\t".join, read_table(path, plain, Report(path.name), is_csv=False))
        return all(first == second for first, second in zip_longest(written, read))
    except DolmetschError:
        return False
