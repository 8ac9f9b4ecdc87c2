"""Noticing text in the wrong language."""

from collections.abc import Collection
from itertools import islice
from pathlib import Path

from config import CorpusConfig, require
from data.corpora.cleaning import Report
from data.corpora.corpus import Split
from data.corpora.file_names import is_two_sided
from data.corpora.named import NAMED_CORPORA
from utils.language_id import can_identify, identify
from utils.languages import base_language, english_name

SAMPLES = 5
SAMPLE_LINES = 40
LEAST_CHARACTERS = 60


def languages_of(lines: Collection[str]) -> set[str | None]:
    """Guess the language of several samples from all over a text. A tiny text gets no guess."""
    sample = list(islice(lines, 0, None, len(lines) // (SAMPLES * SAMPLE_LINES) + 1))
    size = max(len(sample) // SAMPLES, 1)
    texts = (" ".join(line[:300] for line in sample[n * size :][:size]) for n in range(SAMPLES))
    guesses = [identify(text) for text in texts if len(text.encode()) >= LEAST_CHARACTERS]
    return {guess.language if guess and guess.is_reliable else None for guess in guesses}


def refuse_swapped(pairs: Split, paths: list[Path], config: CorpusConfig) -> None:
    """Refuse pairs whose languages are found on the wrong sides alone."""
    if config.columns or not config.realign or config.data in NAMED_CORPORA:
        return
    sources, targets = map(languages_of, pairs.sides)
    # An unknown language is taken for some other, so only those that the identifier knows count.
    misplaced = {config.src_lang: targets - sources, config.tgt_lang: sources - targets}
    signs = [base_language(lang) in misplaced[lang] for lang in misplaced if can_identify(lang)]
    remedy = "Name the columns, as in --columns 2,1"
    if is_two_sided(paths):
        remedy = "Swap the files' names"
    require(
        not (signs and all(signs)),
        f"The sides of {Report.on(paths).name} are swapped, judging by their languages: the run is "
        f"from {' to '.join(map(english_name, config.direction))}. {remedy}, "
        "or set --src-lang and --tgt-lang. --no-realign uses the pairs as they are.",
    )
