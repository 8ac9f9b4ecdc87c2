"""Dropping empty, overlong and misaligned pairs, and counting them by reason."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sized
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from config import CorpusConfig
from data.corpora.corpus import Split
from data.corpora.other_toolkits import METADATA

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
    places: Collection[str] = ()  # of all pairs, once they have been read

    @classmethod
    def on(cls, paths: Iterable[Path]) -> Self:
        first, *others = (path.name for path in paths)
        return cls(
            " and ".join([first, f"{len(others)} more shards"] if others[1:] else [first, *others])
        )

    def drop(self, reason: str, which: str) -> None:
        """Count a pair that a reader leaves out. It keeps its position among the file's pairs."""
        self.read += 1
        self.discard(reason, which)

    def discard(self, reason: str, which: str, count: int = 1) -> None:
        """Count pairs that are left out after reading, or a row that is no pair."""
        self.dropped[reason] += count
        self.first_dropped.setdefault(reason, which)

    def places_of(self, rows: Iterable[int]) -> dict[int, str]:
        """Look up where in the user's file these rows are."""
        wanted = set(rows)
        places = zip(range(max(wanted, default=-1) + 1), self.places, strict=False)
        return {row: place or f"pair {row + 1:,}" for row, place in places if row in wanted}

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


def clean(
    pairs: Split, config: CorpusConfig, report: Report, fillers: Collection[str] = ()
) -> Split:
    """Keep the normalized pairs that are fit to train on, and count the others in `report`."""
    keep = bytearray()
    copies = 0
    for source, target in pairs.pairs():
        if source in fillers or target in fillers:
            reason: str | None = "with a placeholder instead of a sentence"
        else:
            reason = reason_to_drop(source, target, config)
        keep.append(not reason)
        if reason:
            report.discard(reason, quote(source, target))
        elif source == target:
            copies += 1
    kept = pairs.where(keep)
    report.kept += len(kept)
    if kept:  # so that a reversed direction is seen at once
        langs = f"{config.src_lang} → {config.tgt_lang}"
        report.notes.append(f"The first pair, {langs}: {quote(*next(kept.pairs()))}")
    if copies:
        report.notes.append(
            f"{copies:,} kept pairs are untranslated, with the same text on both sides. Remove "
            "them unless they are meant, since they teach the model to copy."
        )
    return kept


def reason_to_drop(source: str, target: str, config: CorpusConfig) -> str | None:
    if not (source and target):
        return "with an empty side"
    if len(source) > config.max_characters or len(target) > config.max_characters:
        return f"overlong (--max-characters {config.max_characters})"
    if not (source + target).isprintable() and NOT_TEXT.search(source + target):
        return "not text"
    is_metadata = source[0] == "<" and METADATA.fullmatch(source) and METADATA.fullmatch(target)
    if is_metadata and "keep_metadata" not in config.early_rules:
        return "of metadata"
    # Chinese is short in characters and Hindi long in bytes, so both measures must agree.
    ratio = config.max_ratio
    if is_uneven(source, target, ratio) and is_uneven(source.encode(), target.encode(), ratio):
        return f"uneven in length (--max-ratio {ratio:g})"
    return None


def is_uneven(one: Sized, other: Sized, ratio: float) -> bool:
    size = len(one)
    other_size = len(other)
    return size > ratio * (other_size + RATIO_SLACK) or other_size > ratio * (size + RATIO_SLACK)


def quote(source: str, target: str) -> str:
    """Show a pair in a message, with each side cut to 80 characters."""
    return " → ".join(repr(t if len(t) <= 80 else f"{t[:79]}…") for t in (source, target))
