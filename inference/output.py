"""Results as translate.py writes them: text, rows, or a JSON object for each line."""

import json
from collections.abc import Sequence
from typing import Any

from inference.inspection import Inspection
from inference.request import Translation
from inference.translator import PairScore

Found = Sequence[Translation] | Sequence[Inspection]


def as_rows(number: int, found: Found) -> str:
    return "\n".join(f"{number}\t{each.score:.4f}\t{each.text}" for each in found)


def as_json(source: str, found: Found, probabilities: bool, alignments: bool) -> str:
    result: dict[str, Any] = {"source": source, "translations": []}
    for each in found:
        entry = {"text": each.text, "score": each.score}
        if probabilities and isinstance(each, Inspection):
            entry["tokens"] = [token for step in each.sentences for token in step.tokens]
            entry["token_probabilities"] = [p for s in each.sentences for p in s.probabilities]
        if alignments and isinstance(each, Inspection):
            result["source_words"] = each.source_words
            entry |= {"words": each.words, "alignment": each.alignment}
        result["translations"].append(entry)
    return json.dumps(result, ensure_ascii=False)


def score_as_json(source: str, target: str, score: PairScore) -> str:
    return json.dumps({"source": source, "target": target} | score._asdict(), ensure_ascii=False)
