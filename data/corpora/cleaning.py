"""Dropping the pairs that would do harm, and saying how many and why."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from config import DataConfig
from data.text import normalize

SLACK = 5  # characters; among a few, any ratio can be right
NOT_TEXT = re.compile("[\0\ud800-\udfff]")  # which JSON's escapes can spell


@dataclass
class Report:
    """What became of one split's pairs."""

    name: str
    kept: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # by reason
    first_dropped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def drop(self, reason: str, which: str) -> None:
        self.dropped[reason] += 1
        self.first_dropped.setdefault(reason, which)

    def describe(self) -> str:
        lines = [
            f"{count:,} {reason}; the first is {self.first_dropped[reason]}"
            for reason, count in self.dropped.items()
        ]
        summary = f"{self.name}: {self.kept:,} pairs kept, {self.dropped.total():,} dropped."
        return "\n  ".join([summary, *lines, *self.notes])


def clean(
    pairs: Iterable[tuple[str, str]], config: DataConfig, report: Report
) -> Iterator[tuple[str, str]]:
    for pair in pairs:
        source, target = map(normalize, pair)
        if reason := fault(source, target, config):
            report.drop(reason, quote(source, target))
            continue
        if not report.kept:  # so that a reversed direction is seen at once
            langs = f"{config.src_lang} → {config.tgt_lang}"
            report.notes.append(f"The first pair, {langs}: {quote(source, target)}")
        report.kept += 1
        yield source, target


def fault(source: str, target: str, config: DataConfig) -> str | None:
    if not (source and target):
        return "with an empty side"
    if max(len(source), len(target)) > config.max_characters:
        return f"overlong (--max-characters {config.max_characters})"
    if NOT_TEXT.search(source + target):
        return "not text"
    # Chinese is short in characters and Hindi long in bytes, so both measures must agree.
    if is_uneven(len(source), len(target), config.max_ratio) and is_uneven(
        len(source.encode()), len(target.encode()), config.max_ratio
    ):
        return f"uneven in length (--max-ratio {config.max_ratio:g})"
    return None


def is_uneven(first: int, second: int, max_ratio: float) -> bool:
    return max(first, second) > max_ratio * (min(first, second) + SLACK)


def quote(source: str, target: str) -> str:
    return " → ".join(repr(t if len(t) <= 80 else f"{t[:79]}…") for t in (source, target))
