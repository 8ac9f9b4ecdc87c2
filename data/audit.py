"""Checks on a score: the test lines that were seen in training, the length and the Unicode form."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from data.corpora.corpus import Split
from data.text import loose_form, normalize
from utils.errors import DolmetschError
from utils.files import write_atomically
from utils.run_folder import RunFolder

Hashes = NDArray[np.uint64]
Sentences = Sequence[str]
TITLES = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER", "chrf++": "chrF++"}
TITLES["moses_bleu"] = "BLEU (lowercased Moses tokens)"
BLEU_AND_CHRF = "BLEU {bleu:.2f}, chrF {chrf:.2f}"

Audit = dict[str, Any]  # the keys that results.json and evaluate.py --json add to a score


def hashes(lines: Iterable[str], form: Callable[[str], str] = loose_form) -> Hashes:
    """Hash each line, whatever its Unicode form, its case and its blanks."""
    keys = (form(normalize(line)).encode() for line in lines)
    digests = (hashlib.blake2b(key, digest_size=8).digest() for key in keys)
    return np.fromiter((int.from_bytes(digest) for digest in digests), np.uint64)


@dataclass(frozen=True)
class SeenLines:
    """The sources and the targets of a model's training, and of its parents', as hashes."""

    known: Hashes = field(default_factory=lambda: hashes([]))
    is_complete: bool = True  # else it has also learned from text that is unknown

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a run's record. Without one, all of its training text is unknown."""
        if not path.is_file():
            return cls(is_complete=False)
        try:
            with np.load(path) as stored:
                return cls(stored["known"], bool(stored["is_complete"]))
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError):
            raise DolmetschError(f"{path} is damaged; copy it again, or remove it.") from None

    @classmethod
    def of_run_around(cls, part: Path) -> Self:
        """Read the record of the run that this model or test output belongs to."""
        run = RunFolder.around(part)
        return cls.load(run.seen_lines) if run else cls(is_complete=False)

    def save(self, path: Path) -> None:
        np.savez(content := io.BytesIO(), known=self.known, is_complete=self.is_complete)
        write_atomically(path, content.getbuffer())

    def with_splits(self, splits: Iterable[Split]) -> Self:
        added = hashes(line for split in splits for line in chain(*split.sides))
        return replace(self, known=np.setdiff1d(np.union1d(self.known, added), hashes([""])))

    def rows(self, *sides: Iterable[str]) -> list[bool]:
        """Whether each row has been seen, by any of its sides."""
        is_seen = []
        for lines in map(list, sides):
            for form in (loose_form, str.casefold):  # stored records may have the blanks
                is_seen.append(np.isin(hashes(lines, form), self.known))
        return list(map(bool, np.any(is_seen, 0)))


def length_ratio(hypotheses: Sentences, references: Sentences) -> float:
    """In characters. chrF weighs recall most, so it rewards a ratio above 1."""
    return sum(map(len, hypotheses)) / max(sum(map(len, references)), 1)


def audit(
    score: Callable[[Sentences, Sequence[Sentences]], Mapping[str, float]],
    hypotheses: Sentences,
    references: Sequence[Sentences],
    sources: Iterable[str] | None,
    seen: SeenLines,
) -> Audit:
    """Count the seen lines. Score again without them, and in the normal form if that differs."""
    is_seen = seen.rows(*references, *([sources] if sources else []))
    report: Audit = {"lines": len(hypotheses), "seen": sum(is_seen)}
    report["length_ratio"] = length_ratio(hypotheses, references[0])
    if not seen.is_complete:
        report |= {"seen": sum(is_seen) if len(seen.known) else None, "unknown_training": True}
    if any(is_seen):
        is_new = [not row for row in is_seen]
        new, *theirs = (list(compress(side, is_new)) for side in (hypotheses, *references))
        report["unseen"] = dict(score(new, theirs)) if new else None
    if any(normalize(line) != " ".join(line.split()) for line in chain(hypotheses, *references)):
        normal, *theirs = (list(map(normalize, side)) for side in (hypotheses, *references))
        report["normalized"] = dict(score(normal, theirs))
    return report


def mean_audit(scores: Sequence[Mapping[str, Any]], metrics: Iterable[str]) -> Audit:
    """The audit of a mean over several test sets, from each one's scores with their audit."""
    counts = [part["seen"] for part in scores]
    report: Audit = {"lines": sum(part["lines"] for part in scores)}
    if all("length_ratio" in part for part in scores):
        report["length_ratio"] = fmean(part["length_ratio"] for part in scores)
    report["seen"] = None if None in counts else sum(counts)
    if any(part.get("unknown_training") for part in scores):
        report["unknown_training"] = True
    for key in ("unseen", "normalized"):
        if any(key in part for part in scores):
            left = [part for whole in scores if (part := whole.get(key, whole))]
            report[key] = {m: fmean(part[m] for part in left) for m in metrics} if left else None
    return report


def describe_seen(report: Mapping[str, Any]) -> str:
    if report["seen"] is None:
        return "its training text is unknown, and may contain these lines"
    text = f"{report['seen']:,} of {report['lines']:,} lines seen in training"
    if report.get("unknown_training"):
        text += ", but its parent's text is unknown"
    if report.get("unseen"):
        text += f"; without them {BLEU_AND_CHRF.format_map(report['unseen'])}"
    return text


def describe_form(report: Mapping[str, Any]) -> list[str]:
    if not (scores := report.get("normalized")):
        return []
    cause = "Some lines are not in Unicode's form NFC, or have invisible characters"
    return [f"{cause}. With both sides normalised: {BLEU_AND_CHRF.format_map(scores)}."]


def title(metric: str) -> str:
    """Return a metric's name as papers spell it."""
    return TITLES.get(metric, metric)
