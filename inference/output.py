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

Found = Sequence[Translation] | Sequence[Inspection]


def translation_of(result: Translation | Inspection) -> Translation:
    return result.translation if isinstance(result, Inspection) else result


def as_rows(number: int, results: Found) -> str:
    """Return a table's rows of line number, score and text, which a spreadsheet shows as text."""
    return "\n".join(
        f"{number}\t{result.score:.4f}\t{as_text_cell(result.text)}" for result in results
    )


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
        entry = {
            "text": hypothesis.text,
            "score": hypothesis.score,
            "confidence": translation.confidence,
            "doubtful": translation.doubtful,
            "warnings": translation.warnings,
        }
        if probabilities and isinstance(hypothesis, Inspection):
            entry["tokens"] = [token for step in hypothesis.sentences for token in step.tokens]
            entry["token_probabilities"] = [
                p for s in hypothesis.sentences for p in s.probabilities
            ]
        if alignments and isinstance(hypothesis, Inspection):
            result["source_words"] = hypothesis.source_words
            entry |= {"words": hypothesis.words, "alignment": hypothesis.alignment}
        result["translations"].append(entry)
    return json.dumps(result, ensure_ascii=False)


def score_as_json(source: str, target: str, score: PairScore) -> str:
    return json.dumps({"source": source, "target": target} | score._asdict(), ensure_ascii=False)


def opening_words(request: Request) -> str:
    """Return the quoted start of a document's segment, by which a user can find it."""
    words = hidden(request.text, request.protected).replace(OBJECT, "").split()
    return repr(" ".join(words)[:30])


class Doubts:
    """Counts the doubtful translations of an input of any size, and names the first."""

    def __init__(self) -> None:
        self.total, self.count, self.cut_off = 0, 0, 0
        self.names: list[str] = []

    def add(self, name: str, translation: Translation) -> None:
        self.total += 1
        self.cut_off += CUT_OFF in translation.warnings
        if translation.doubtful:
            self.count += 1
            if len(self.names) < MOST_NUMBERS:
                self.names.append(name)

    def summary(self, unit: str) -> str:
        more = f" and {self.count - len(self.names):,} more" if self.count > MOST_NUMBERS else ""
        named = (
            f"Doubtful {unit} ({self.count:,} of {self.total:,}): {', '.join(self.names)}{more}."
        )
        return f"{named} The length limit ended {self.cut_off:,}." if self.cut_off else named
