"""Results as translate.py writes them: rows, a JSON object for each line, and the doubts."""

import json
import re
from collections.abc import Sequence
from typing import Any

from data.masking.placeholders import OBJECT
from inference.inspection import Inspection
from inference.request import Request, Translation
from inference.scoring import PairScore
from inference.text.confidence import CUT_OFF
from inference.text.find_markup import hidden

MOST_NUMBERS = 20  # of doubtful lines that are named
JSON_FIELDS = ("text", "score", "confidence", "doubtful", "warnings")

Found = Sequence[Translation] | Sequence[Inspection]


def translation_of(result: Translation | Inspection) -> Translation:
    return result.translation if isinstance(result, Inspection) else result


def as_rows(number: int, results: Found) -> str:
    """Return a table's rows of line number, score and text, which a spreadsheet shows as text."""
    return "\n".join(f"{number}\t{r.score:.4f}\t{as_text_cell(r.text)}" for r in results)


def as_text_cell(text: str) -> str:
    """Return one cell of a tab-separated row, which no spreadsheet takes for a formula."""
    text = re.sub(r"[\t\r\n]", " ", text)
    if text.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{text}"
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text


def as_json(source: str, results: Found, probabilities: bool, alignments: bool) -> str:
    result: dict[str, Any] = {"source": source, "translations": []}
    for hypothesis in results:
        translation = translation_of(hypothesis)
        entry = {name: getattr(translation, name) for name in JSON_FIELDS}
        if probabilities and isinstance(hypothesis, Inspection):
            steps = hypothesis.sentences
            entry["tokens"] = [token for step in steps for token in step.tokens]
            entry["token_probabilities"] = [p for step in steps for p in step.probabilities]
        if alignments and isinstance(hypothesis, Inspection):
            result["source_words"] = hypothesis.source_words
            entry |= {"words": hypothesis.words, "alignment": hypothesis.alignment}
        result["translations"].append(entry)
    return json.dumps(result, ensure_ascii=False)


def score_as_json(source: str, target: str, score: PairScore) -> str:
    return json.dumps({"source": source, "target": target} | score._asdict(), ensure_ascii=False)


def first_words(segment: Request) -> str:
    text = hidden(segment.text, segment.protected).replace(OBJECT, "")
    return repr(" ".join(text.split())[:30])


class Doubts:
    """Counts the doubtful translations of an input of any size, and names the first."""

    def __init__(self) -> None:
        self.total, self.count, self.cut_off, self.names = 0, 0, 0, list[str]()

    def add(self, translation: Translation, segment: Request | None = None) -> None:
        """Count a line, which is named by its number, or a segment, named by its first words."""
        self.total += 1
        self.count += translation.doubtful
        self.cut_off += CUT_OFF in translation.warnings
        if translation.doubtful and len(self.names) < MOST_NUMBERS:
            self.names.append(first_words(segment) if segment else str(self.total))

    def summary(self, unit: str) -> str:
        more = f" and {self.count - len(self.names):,} more" if self.count > MOST_NUMBERS else ""
        counts, names = f"{self.count:,} of {self.total:,}", ", ".join(self.names)
        named = f"Doubtful {unit} ({counts}): {names}{more}."
        return f"{named} The length limit ended {self.cut_off:,}." if self.cut_off else named
