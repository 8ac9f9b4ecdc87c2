"""How far a translation can be trusted: its confidence, and its warnings."""

import math
from collections.abc import Sequence
from dataclasses import replace

from config import SearchConfig
from inference.candidates import Candidate
from inference.request import Translation
from inference.sentences import Prepared


def with_doubt(
    translation: Translation, prepared: Prepared, chosen: Sequence[Candidate], search: SearchConfig
) -> Translation:
    scores = [candidate.output.score for candidate in chosen if candidate.output]
    return replace(translation, confidence=math.exp(sum(scores) / len(scores)) if scores else 0.5)
