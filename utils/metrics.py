"""Scores, as sacreBLEU gives them for plain, cased text."""

from collections.abc import Sequence
from typing import TypedDict

from sacrebleu.metrics import BLEU, CHRF


class Scores(TypedDict):
    bleu: float
    chrf: float
    signature: str
    chrf_signature: str


def score_corpus(hypotheses: Sequence[str], references: Sequence[str]) -> Scores:
    if len(hypotheses) != len(references):
        raise ValueError(f"{len(hypotheses)} hypotheses for {len(references)} references")
    bleu, chrf = BLEU(), CHRF()
    return Scores(
        bleu=bleu.corpus_score(hypotheses, [references]).score,
        chrf=chrf.corpus_score(hypotheses, [references]).score,
        signature=str(bleu.get_signature()),
        chrf_signature=str(chrf.get_signature()),
    )
