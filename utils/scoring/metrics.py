"""Scores: sacreBLEU's for plain, cased text, and the textbook's for indices."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import SupportsInt, TypedDict

import regex
from sacrebleu.metrics import BLEU, CHRF

from utils.languages import UNSPACED_CHARACTER


class Scores(TypedDict):
    bleu: float
    chrf: float
    signature: str
    chrf_signature: str


def fitting_tokenizer(references: Sequence[str]) -> str:
    """13a splits at blanks and punctuation, so it would take a Chinese clause for one word."""
    text = "".join(references)
    words = sum(len(line.split()) for line in references)
    if 3 * len(UNSPACED_CHARACTER.findall(text)) > len(text):
        others = regex.findall(r"(?V1)[\p{L}--\p{Han}--\p{Latin}]", text)
        return "char" if 20 * len(others) > len(text) else "zh"  # zh keeps Latin words whole
    return "char" if len(text) > 20 * words else "13a"


def score_corpus(hypotheses: Sequence[str], references: Sequence[str]) -> Scores:
    if len(hypotheses) != len(references):
        raise ValueError(f"{len(hypotheses)} hypotheses for {len(references)} references")
    bleu, chrf = BLEU(tokenize=fitting_tokenizer(references)), CHRF()
    return Scores(
        bleu=bleu.corpus_score(hypotheses, [references]).score,
        chrf=chrf.corpus_score(hypotheses, [references]).score,
        signature=str(bleu.get_signature()),
        chrf_signature=str(chrf.get_signature()),
    )


def compute_bleu(
    y_pred: Iterable[Iterable[SupportsInt]],
    y_true: Iterable[Iterable[SupportsInt]],
    inference: bool = False,
    pad_index: int = 0,
) -> float:
    """Unsmoothed corpus BLEU-4 on lists of indices, from 0 to 1.

    A reference ends at its first padding. Unless `inference`, the predictions are teacher-forced,
    and each is cut to its reference's length. <UNK> matches <UNK> here, so a smaller vocabulary
    can score higher: to compare systems, use `score_corpus`.
    """
    hypotheses, references = [], []
    for predicted, true in zip(y_pred, y_true, strict=True):
        reference = list(takewhile(lambda index: index != pad_index, map(int, true)))
        hypothesis = list(map(int, predicted))[: None if inference else len(reference)]
        hypotheses.append(" ".join(map(str, hypothesis)))
        references.append(" ".join(map(str, reference)))
    bleu = BLEU(tokenize="none", smooth_method="none")
    return min(bleu.corpus_score(hypotheses, [references]).score / 100, 1.0) if references else 0.0
