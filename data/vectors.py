"""Other people's word vectors, for the words of a vocabulary."""

import unicodedata
from collections.abc import Container, Iterable
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from config import SPECIALS
from data.compression import on_disk
from data.text import NotText, stream_lines
from data.tokenizers import BLANK, JOINER
from data.vocab import Vocab
from utils.console import log
from utils.errors import DolmetschError


class WrongWidth(DolmetschError):
    def __init__(self, source: object, actual: int, wanted: int) -> None:
        super().__init__(f"{source} has vectors of width {actual}, but the embedding has {wanted}.")
        self.found = actual


def load_vectors(source: str | Path, vocab: Vocab, width: int) -> dict[int, Tensor]:
    """The vectors that a text file or a spaCy pipeline has for `vocab`, by index."""
    words = {at: spellings(token) for at, token in enumerate(vocab.itos) if token not in SPECIALS}
    path, wanted = Path(source).expanduser(), set(chain(*words.values()))
    try:
        known = (from_file if on_disk(path).is_file() else from_spacy)(path, wanted, width)
    except NotText as error:
        remedy = "Unpack an archive, and take the .vec or .txt file in place of a binary model."
        raise NotText(f"{error} {remedy}") from None
    best = {index: next(filter(known.__contains__, forms), "") for index, forms in words.items()}
    vectors = {index: known[spelling] for index, spelling in best.items() if spelling}
    if not vectors:
        raise DolmetschError(f"{source} has no word of the vocabulary; check its language.")
    covered = f"{source} covers {len(vectors):,} of the vocabulary's {len(words):,} tokens"
    log.info(f"{covered} ({len(vectors) / len(words):.1%}); the others start at random.")
    return vectors


def spellings(token: str) -> tuple[str, ...]:
    """The spellings to look a token up by, best first. Many files are all in lower case."""
    word = token.strip(JOINER + BLANK)
    return token, word, word.lower()


def from_file(path: Path, wanted: Container[str], width: int) -> dict[str, Tensor]:
    """Read the wanted vectors line by line, since the file can be larger than the memory.

    A line is a word and its numbers. word2vec and fastText put "count width" first.
    """
    vectors, first, name = dict[str, Tensor](), True, str(path)
    for number, line in enumerate(stream_lines(path), 1):
        word, _, rest = line.replace("\t", " ").strip(" ").partition(" ")
        if first and word:
            first, fields = False, rest.split()
            is_header = word.isdecimal() and rest.strip().isdecimal()
            file_width = int(rest) if is_header else len(fields)
            if not (fields and is_number(fields[-1])):
                raise malformed(name, number, width)
            if file_width != width:
                raise WrongWidth(name, file_width, width)
            if is_header:
                continue
        word = unicodedata.normalize("NFC", word)
        if word and word in wanted and word not in vectors:
            fields = rest.split()
            if len(fields) > width and not is_number(fields[0]):
                continue  # an entry of several words, as GloVe has a few
            if len(fields) != width or not all(map(is_number, fields)):
                raise malformed(name, number, width)
            vectors[word] = torch.tensor([float(field) for field in fields])
    if first:
        raise DolmetschError(f"{name} is empty; it must have a word and its vector on each line.")
    return vectors


def is_number(field: str) -> bool:
    try:
        return abs(float(field)) < 1e30  # nan and inf are not
    except ValueError:
        return False


def malformed(name: str, number: int, width: int) -> DolmetschError:
    return DolmetschError(
        f"Line {number:,} of {name} is not a word and {width} finite numbers, separated by spaces "
        "and with decimal points; fix or remove it."
    )


def from_spacy(name: Path, wanted: Iterable[str], width: int) -> dict[str, Tensor]:
    """Read a pipeline, by its name or folder. Its table is mapped from disk, not loaded."""
    import spacy

    folder = name / "vocab"
    module = str(name).replace("-", "_")  # pip spells the name with hyphens
    if module.isidentifier() and (package := find_spec(module)) and package.origin:
        folder = next(Path(package.origin).parent.glob("*/vocab"), folder)
    if not folder.is_dir():
        raise DolmetschError(
            f"{name} is neither a file nor an installed spaCy pipeline; check the path, "
            "or install a pipeline with vectors, such as de_core_news_md."
        )
    table = spacy.vectors.Vectors()
    table.from_disk(folder, exclude=["strings", "vectors"])
    if (folder / "vectors").exists():
        table.data = np.load(folder / "vectors", mmap_mode="r")
    if not table.size:
        raise DolmetschError(f"The spaCy pipeline {name} has no vectors; take an md or lg one.")
    if table.shape[1] != width:
        raise WrongWidth(name, table.shape[1], width)
    words = [w for w in wanted if w and (table.mode == "floret" or table.find(key=w) >= 0)]
    return dict(zip(words, torch.tensor(table.get_batch(words)), strict=True)) if words else {}
