"""Faults that no single pair shows: shifted lines, and text in the wrong language."""

from collections.abc import Collection, Iterable, Iterator
from itertools import count, groupby, islice
from pathlib import Path
from typing import NamedTuple

from config import CorpusConfig, require
from data.corpora.cleaning import Report
from data.corpora.corpus import Pair, Split
from data.corpora.named import NAMED_CORPORA
from data.corpora.sentence_alignment import align_sentences
from data.text import normalize
from utils.language_id import can_identify, identify
from utils.languages import base_language, english_name

BLOCK = 30_000  # pairs that are aligned at a time, which bounds the memory
OVERLAP = 200  # a block's last lines are aligned again, with the next
# The sides look unrelated once their scores have fallen short of the first by the second in all.
UNRELATED_FIT, UNRELATED_DEFICIT = -0.15, 40.0
SAMPLES, SAMPLE_LINES, LEAST_CHARACTERS = 5, 40, 60


class Line(NamedTuple):
    row: int
    line: int  # among the file's pairs
    place: str  # in the user's file
    text: str
    fit: float = 0.0  # how well it goes with its partner


Match = dict[str, Line]  # by language; a line without a partner is alone in its match


def realigned(pairs: Iterable[Pair], config: CorpusConfig, report: Report) -> Iterator[Pair]:
    """Repair shifted lines, drop those without a partner, and record both in `report`."""
    src, tgt = config.direction

    def as_match(row: int, pair: Pair) -> Match:
        place = report.place or f"pair {row:,}"
        lines = (Line(row, report.line, place, normalize(text)) for text in pair)
        return dict(zip(config.direction, lines, strict=True))

    def kind(match: Match) -> int | str:
        return match[tgt].row - match[src].row if len(match) == 2 else min(match)

    # The languages are sorted, so that both directions get the same pairs.
    rows, by_numbers = map(as_match, count(1), pairs), "realign_freely" in config.early_rules
    matches = matched(rows, min(src, tgt), max(src, tgt), by_numbers)
    for shift, stretch in groupby(watching_for_unrelated(matches, src, report), kind):
        first: Match = {}
        for last in stretch:
            first = first or last
            if len(last) == 2:
                report.line = last[src].line
                yield last[src].text, last[tgt].text
            elif src in last:
                report.discard("without a partner", last[src].place)
        if shift:
            spans = [
                f"{lang} at {' to '.join(dict.fromkeys([first[lang].place, last[lang].place]))}"
                for lang in config.direction
                if lang in first
            ]
            label = "Shifted" if spans[1:] else "No partner"
            report.shifts.append(f"{label}: {' goes with '.join(spans)}.")


def watching_for_unrelated(matches: Iterable[Match], lang: str, report: Report) -> Iterator[Match]:
    """Note where the pairs begin to fit no better than chance, as after a very long shift."""
    deficit, start = 0.0, ""
    for match in matches:
        if len(match) == 2 and not report.unrelated_from:
            start = start if deficit else match[lang].place
            deficit = max(deficit + UNRELATED_FIT - match[lang].fit, 0)
            report.unrelated_from = start if deficit > UNRELATED_DEFICIT else ""
        yield match


def matched(rows: Iterator[Match], one: str, other: str, by_numbers: bool) -> Iterator[Match]:
    """Yield each line of the two languages once, in order."""
    ones, others, is_last = list[Line](), list[Line](), False
    while not is_last:
        block = list(islice(rows, BLOCK))
        ones += [row[one] for row in block]
        others += [row[other] for row in block]
        size, is_last = max(len(ones), len(others)), len(block) < BLOCK
        a, b = ([x.text for x in side] + [""] * (size - len(side)) for side in (ones, others))
        margin, next_i, next_j = 0 if is_last else OVERLAP, 0, 0
        links, fits = align_sentences(a, b, by_numbers) if size else ((), ())
        for (i, j), fit in zip(links, fits, strict=True):
            if i < len(ones) - margin and j < len(others) - margin:
                yield from ({one: line} for line in ones[next_i:i])
                yield from ({other: line} for line in others[next_j:j])
                yield {one: ones[i]._replace(fit=fit), other: others[j]._replace(fit=fit)}
                next_i, next_j = i + 1, j + 1
        del ones[:next_i], others[:next_j]
    yield from [{one: line} for line in ones] + [{other: line} for line in others]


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
    remedy = "Swap the files' names" if paths[1:] else "Name the columns, as in --columns 2,1"
    require(
        not (signs and all(signs)),
        f"The sides of {Report.on(paths).name} are swapped, judging by their languages: the run is "
        f"from {' to '.join(map(english_name, config.direction))}. {remedy}, "
        "or set --src-lang and --tgt-lang. --no-realign uses the pairs as they are.",
    )
