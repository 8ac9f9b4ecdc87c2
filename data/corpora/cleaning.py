"""Dropping empty, overlong and misaligned pairs, and counting them by reason."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from config import CorpusConfig
from data.corpora.corpus import Pair
from data.corpora.other_toolkits import METADATA
from data.text import normalize

RATIO_SLACK = 5  # characters added to the shorter side, as very short texts can have any ratio
NOT_TEXT = re.compile("[\0\ud800-\udfff]")  # NUL and lone surrogates, which JSON can hold


@dataclass
class Report:
    """What became of one split's pairs."""

    name: str
    kept: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # by reason
    first_dropped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    shifts: list[str] = field(default_factory=list)  # the stretches that were realigned
    unrelated_from: str = ""  # the place from which the sides seem not to translate each other
    place: str = ""  # of the pair that was read last, if its file has lines or rows
    read: int = 0  # the pairs that the reader has met, with those that it has dropped
    line: int = 0  # the position among those of the pair that was passed on last

    @classmethod
    def on(cls, paths: Iterable[Path]) -> Self:
        return cls(" and ".join(path.name for path in paths))

    def drop(self, reason: str, which: str) -> None:
        """Count a pair that a reader leaves out. It keeps its position among the file's pairs."""
        self.read += 1
        self.discard(reason, which)

    def discard(self, reason: str, which: str) -> None:
        """Count a pair that is left out after reading, or a row that is no pair."""
        self.dropped[reason] += 1
        self.first_dropped.setdefault(reason, which)

    def describe_unrelated(self) -> list[str]:
        cause = f"warning: The two sides look unrelated from about {self.unrelated_from} on."
        return [f"{cause} Check whether one has lost or gained lines."] * bool(self.unrelated_from)

    def describe(self) -> str:
        first = self.first_dropped
        lines = [f"{n:,} {why}; the first is {first[why]}" for why, n in self.dropped.items()]
        if self.shifts:
            lines += ["These lines are realigned (--no-realign leaves them):", *self.shifts]
        lines += self.describe_unrelated()
        summary = f"{self.name}: {self.kept:,} pairs kept, {self.dropped.total():,} dropped."
        return "\n  ".join([summary, *lines, *dict.fromkeys(self.notes)])


def clean(pairs: Iterable[Pair], config: CorpusConfig, report: Report) -> Iterator[Pair]:
    """Yield the pairs that are fit to train on, normalized, and count the others in `report`."""
    for pair in pairs:
        source, target = map(normalize, pair)
        if reason := reason_to_drop(source, target, config):
            report.discard(reason, quote(source, target))
            continue
        if not report.kept:  # so that a reversed direction is seen at once
            langs = f"{config.src_lang} → {config.tgt_lang}"
            report.notes.append(f"The first pair, {langs}: {quote(source, target)}")
        report.kept += 1
        yield source, target


def reason_to_drop(source: str, target: str, config: CorpusConfig) -> str | None:
    if not (source and target):
        return "with an empty side"
    if max(len(source), len(target)) > config.max_characters:
        return f"overlong (--max-characters {config.max_characters})"
    if NOT_TEXT.search(source + target):
        return "not text"
    is_metadata = METADATA.fullmatch(source) and METADATA.fullmatch(target)
    if is_metadata and "keep_metadata" not in config.early_rules:
        return "of metadata"
    # Chinese is short in characters and Hindi long in bytes, so both measures must agree.
    sizes = [sorted(map(len, (source, target))), sorted(len(s.encode()) for s in (source, target))]
    if all(longer > config.max_ratio * (shorter + RATIO_SLACK) for shorter, longer in sizes):
        return f"uneven in length (--max-ratio {config.max_ratio:g})"
    return None


def quote(source: str, target: str) -> str:
    """Show a pair in a message, with each side cut to 80 characters."""
    return " → ".join(repr(t if len(t) <= 80 else f"{t[:79]}…") for t in (source, target))
