"""Scores: sacreBLEU's for plain, cased text, and the textbook's for indices."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import takewhile
from typing import Any, NotRequired, SupportsInt, TypedDict

import regex
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.base import Metric

from utils.languages import UNSPACED_CHARACTER

Rows = Iterable[Iterable[SupportsInt]]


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


bleu_metric, chrf_metric = cache(BLEU), cache(CHRF)


@lru_cache(20_000)
def sentence_statistics(metric: Metric, hypothesis: str, reference: str) -> Any:
    """Count a pair's n-grams once. A run scores the same pairs in several combinations."""
    return metric._extract_corpus_statistics([hypothesis], [[reference]])[0]


def corpus_score(metric: Metric, hypotheses: Sequence[str], references: Sequence[str]) -> float:
    pairs = zip(hypotheses, references, strict=True)
    statistics = [sentence_statistics(metric, *pair) for pair in pairs]
    return float(metric._aggregate_and_compute(statistics).score)


def bleu(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    return corpus_score(bleu_metric(tokenize=fitting_tokenizer(references)), hypotheses, references)


def chrf(hypotheses: Sequence[str], references: Sequence[str], word_order: int = 0) -> float:
    """Return chrF or, with a `word_order` of 2, chrF++."""
    return corpus_score(chrf_metric(word_order=word_order), hypotheses, references)


def score_corpus(hypotheses: Sequence[str], references: Sequence[str]) -> Scores:
    """Return sacreBLEU's BLEU and chrF of plain, cased text, with their signatures."""
    if len(hypotheses) != len(references):
        raise ValueError(f"{len(hypotheses)} hypotheses for {len(references)} references")
    tokenizer = fitting_tokenizer(references)
    bleu = bleu_metric(tokenize=tokenizer)
    chrf = chrf_metric(word_order=0)
    scores = Scores(
        bleu=corpus_score(bleu, hypotheses, references),
        chrf=corpus_score(chrf, hypotheses, references),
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
            return f"BLEU is 0 because no {kind} has four tokens; use chrF instead."
    return ""


def compute_bleu(y_pred: Rows, y_true: Rows, inference: bool = False, pad_index: int = 0) -> float:
    """Unsmoothed corpus BLEU-4 on lists of indices, from 0 to 1.

    A reference ends at its first padding. Unless `inference`, the predictions are teacher-forced,
    and each is cut to its reference's length. <UNK> matches <UNK> here, so a smaller vocabulary
    can score higher: to compare systems, use `score_corpus`.
    """
    y_pred, y_true = list(y_pred), list(y_true)
    if len(y_pred) != len(y_true):
        counts = f"y_pred has {len(y_pred)} sentences but y_true has {len(y_true)}"
        raise ValueError(f"{counts}; they must match.")
    hypotheses, references = [], []
    for predicted, true in zip(y_pred, y_true, strict=True):
        reference = list(takewhile(lambda index: index != pad_index, map(int, true)))
        hypothesis = list(map(int, predicted))[: None if inference else len(reference)]
        hypotheses.append(" ".join(map(str, hypothesis)))
        references.append(" ".join(map(str, reference)))
    bleu = BLEU(tokenize="none", smooth_method="none")
    return min(bleu.corpus_score(hypotheses, [references]).score / 100, 1.0) if references else 0.0
