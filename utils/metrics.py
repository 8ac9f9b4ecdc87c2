"""Scores: sacreBLEU's for plain, cased text, and the textbook's for indices."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NotRequired, SupportsInt, TypedDict

import regex
from sacrebleu.metrics import BLEU, CHRF

from utils.languages import UNSPACED_CHARACTER


class Scores(TypedDict):
    bleu: float
    chrf: float
    signature: str
    chrf_signature: str
    note: NotRequired[str]  # why BLEU is 0, if the lines are too short for it


def fitting_tokenizer(references: Sequence[str]) -> str:
    """Choose sacreBLEU's tokenizer for the references' script: 13a, zh or char.

    13a splits at blanks and punctuation, so it would take a Chinese clause for one word.
    """
    text = "".join(references)
    words = sum(len(line.split()) for line in references)
    if 3 * len(UNSPACED_CHARACTER.findall(text)) > len(text):
        others = regex.findall(r"(?V1)[\p{L}--\p{Han}--\p{Latin}]", text)
        return "char" if 20 * len(others) > len(text) else "zh"  # zh keeps Latin words whole
    return "char" if len(text) > 20 * words else "13a"


def score_corpus(hypotheses: Sequence[str], references: Sequence[str]) -> Scores:
    """Return sacreBLEU's BLEU and chrF of plain, cased text, with their signatures."""
    if len(hypotheses) != len(references):
        raise ValueError(f"{len(hypotheses)} hypotheses for {len(references)} references")
    tokenizer = fitting_tokenizer(references)
    bleu, chrf = BLEU(tokenize=tokenizer), CHRF()
    scores = Scores(
        bleu=bleu.corpus_score(hypotheses, [references]).score,
        chrf=chrf.corpus_score(hypotheses, [references]).score,
        signature=str(bleu.get_signature()),
        chrf_signature=str(chrf.get_signature()),
    )
    if not scores["bleu"] and (note := short_lines_note(tokenizer, hypotheses, references)):
        scores["note"] = note
    return scores


def short_lines_note(tokenizer: str, hypotheses: Iterable[str], references: Iterable[str]) -> str:
    """Explain a BLEU of 0 if no line is long enough for a 4-gram. Otherwise return ""."""
    tokenize = BLEU(tokenize=tokenizer).tokenizer
    for kind, lines in (("reference", references), ("translation", hypotheses)):
        if all(len(tokenize(line).split()) < 4 for line in lines):
            return f"BLEU is 0 because no {kind} has four tokens; go by chrF."
    return ""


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
    y_pred, y_true = list(y_pred), list(y_true)
    if len(y_pred) != len(y_true):
        raise ValueError(
            f"y_pred has {len(y_pred)} sentences but y_true has {len(y_true)}; they must match."
        )
    hypotheses, references = [], []
    for predicted, true in zip(y_pred, y_true, strict=True):
        reference = list(takewhile(lambda index: index != pad_index, map(int, true)))
        hypothesis = list(map(int, predicted))[: None if inference else len(reference)]
        hypotheses.append(" ".join(map(str, hypothesis)))
        references.append(" ".join(map(str, reference)))
    bleu = BLEU(tokenize="none", smooth_method="none")
    return min(bleu.corpus_score(hypotheses, [references]).score / 100, 1.0) if references else 0.0
