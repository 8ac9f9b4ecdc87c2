"""Systems' scores, each with its uncertainty from resampling the test set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import chain
from statistics import mean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from data.audit import TITLES, Audit, SeenLines, Sentences, audit, mean_audit
from evaluation.test_sets import TestSet
from utils.languages import base_language

LEVEL = 0.05
FEWEST_SENTENCES = 30  # a bootstrap of fewer finds differences that are not there
RESAMPLES = 1000
SEED = 12345  # sacreBLEU's, so that the intervals are the same as its own

Files = Sequence[Sentences]  # the lines of several systems, or of several references
Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """The score of one system in one metric, or the mean score of its runs."""

    score: float
    signature: str
    margin: float | None = None  # half the 95% interval, or the runs' standard deviation
    resamples: Scores | None = None  # the score on each resample of the test set
    runs: int = 1
    p_value: float | None = None  # against the baseline
    needs_seeds: bool = False  # only the variance between seeds keeps it from being significant


@dataclass(frozen=True)
class Scored:
    """One system's scores."""

    name: str
    estimates: dict[str, Estimate]  # by metric
    note: str = ""
    audit: Audit = field(default_factory=dict)

    def differs(self, metric: str) -> bool:
        """Whether its score differs significantly from that of the system it was tested against."""
        p_value = self.estimates[metric].p_value
        return p_value is not None and p_value < LEVEL and self.audit["lines"] >= FEWEST_SENTENCES

    def merit(self, metric: str) -> float:
        """Return its score, with the sign that makes a higher one better."""
        score = self.estimates[metric].score
        return -score if metric == "ter" else score

    def as_json(self) -> dict[str, Any]:
        """The system's object in --json, whose `signature` and `p_value` are BLEU's."""
        estimates, bleu = self.estimates.items(), self.estimates["bleu"]
        scores = {metric: estimate.score for metric, estimate in estimates}
        result = {"name": self.name, **scores, **self.audit, "signature": bleu.signature}
        result["signatures"] = {metric: estimate.signature for metric, estimate in estimates}
        result["intervals"] = {
            metric: [max(estimate.score - estimate.margin, 0.0), estimate.score + estimate.margin]
            for metric, estimate in estimates
            if estimate.margin is not None
        }
        if bleu.p_value is not None:
            result["p_value"] = bleu.p_value
            result["p_values"] = {metric: estimate.p_value for metric, estimate in estimates}
        return result | {"note": self.note} if self.note else result


class Comparison(NamedTuple):
    """The scores in one direction, or their means over several."""

    title: str
    systems: list[Scored]
    groups: list[Scored]  # of runs that differ only in their seed
    decoding: str = ""  # how the outputs were made
    metric: str | None = None  # that sorts the rows, if one was asked for


def mean_of(comparisons: Sequence[Sequence[Scored]]) -> list[Scored]:
    """Average each system's scores over several test sets."""
    means = []
    for by_test_set in zip(*comparisons, strict=True):
        estimates = {}
        for name in by_test_set[0].estimates:
            parts = [scored.estimates[name] for scored in by_test_set]
            signature = " and ".join(dict.fromkeys(part.signature for part in parts))
            estimates[name] = Estimate(mean(part.score for part in parts), signature)
        audits = mean_audit([scored.as_json() for scored in by_test_set], estimates)
        means.append(Scored(by_test_set[0].name, estimates, audit=audits))
    return means


def moses_tokens(lines: Sentences, lang: str) -> list[str]:
    """Lowercase and tokenize as in Multi30k's tok/ files, which most papers score against."""
    from sacremoses import MosesPunctNormalizer, MosesTokenizer

    lang = base_language(lang)
    punctuation, tokenizer = MosesPunctNormalizer(lang), MosesTokenizer(lang)
    # Moses' script sees each line's end, and one of its rules for quotation marks depends on it.
    normalized = (punctuation.normalize(f"{line.lower()}\n") for line in lines)
    return [tokenizer.tokenize(line, return_str=True) for line in normalized]


class Metric(NamedTuple):
    """One of sacreBLEU's metrics, with what is done to the lines before it."""

    scorer: Any
    prepare: Callable[[Sentences], list[str]] = list
    label: str = ""  # is put before the signature

    def score(self, lines: Sentences, references: Sequence[Sentences]) -> float:
        prepared = self.prepare(lines), list(map(self.prepare, references))
        return float(self.scorer.corpus_score(*prepared).score)


Metrics = dict[str, Metric]
Outputs = Sequence[tuple[str, Sentences, SeenLines]]  # each system's name, lines and training text


def metrics_for(references: Sentences, moses_lang: str | None = None) -> Metrics:
    """The metrics that suit these references' script. `moses_lang` adds Moses BLEU."""
    from sacrebleu.metrics import BLEU, CHRF, TER

    from utils.metrics import fitting_tokenizer

    tokenizer = fitting_tokenizer(references)
    is_unspaced = tokenizer != "13a"
    metrics = {
        "bleu": Metric(BLEU(tokenize=tokenizer)),
        "chrf": Metric(CHRF()),
        "ter": Metric(TER(normalized=is_unspaced, asian_support=is_unspaced)),
        "chrf++": Metric(CHRF(word_order=2)),
    }
    if moses_lang:
        bleu = BLEU(tokenize="none", lowercase=True, force=True)
        label = f"protocol:moses-{moses_lang}|"
        metrics["moses_bleu"] = Metric(bleu, partial(moses_tokens, lang=moses_lang), label)
    return metrics


def compare(systems: Outputs, test: TestSet, metrics: Metrics) -> list[Scored]:
    """Score and audit each named output."""
    from utils.metrics import fitting_tokenizer, short_lines_note

    def score(lines: Sentences, references: Sequence[Sentences]) -> dict[str, float]:
        return {name: metric.score(lines, references) for name, metric in metrics.items()}

    references = test.references
    tokenizer = fitting_tokenizer(references[0])
    scored = []
    for name, lines, seen in systems:
        estimates = {key: estimate(metric, lines, references) for key, metric in metrics.items()}
        is_zero = not estimates["bleu"].score
        note = short_lines_note(tokenizer, lines, chain(*references)) if is_zero else ""
        checks = audit(score, lines, references, test.sources, seen)
        scored.append(Scored(name, estimates, note, checks))
    return scored


def estimate(metric: Metric, lines: Sentences, references: Files) -> Estimate:
    """Score an output on the test set and on each resample, from its sentences' statistics."""
    from sacrebleu.significance import estimate_ci

    scorer = metric.scorer
    prepared = list(map(metric.prepare, references))
    statistics = scorer._extract_corpus_statistics(metric.prepare(lines), prepared)
    score = float(scorer._aggregate_and_compute(statistics).score)
    totals = resample_counts(len(lines)) @ np.array(statistics, float)  # (resamples, statistics)
    resamples = np.array([scorer._compute_score_from_stats(row).score for row in totals.tolist()])
    _, margin = estimate_ci(resamples)
    signature = scorer.get_signature()
    signature.update("bs", RESAMPLES)
    signature.update("seed", SEED)
    return Estimate(score, f"{metric.label}{signature}", float(margin), resamples)


@lru_cache(1)
def resample_counts(sentences: int) -> Scores:
    """Return how often each resample has each sentence. All systems get the same."""
    drawn = np.random.default_rng(SEED).choice(sentences, (RESAMPLES, sentences))
    return np.array([np.bincount(rows, minlength=sentences) for rows in drawn], float)


def baseline_of(scored: Sequence[Scored]) -> Scored | None:
    """Return the system that the others were tested against, if any were."""
    untested = [system for system in scored if system.estimates["bleu"].p_value is None]
    return untested[0] if len(untested) < len(scored) else None


def verdicts(scored: Sequence[Scored], metrics: Sequence[str]) -> list[str]:
    """Say in words whether each system differs from the baseline in these metrics."""
    baseline = baseline_of(scored)
    if not baseline:
        return []
    if (lines := baseline.audit["lines"]) < FEWEST_SENTENCES:
        return [f"A significance test needs {FEWEST_SENTENCES} sentences, but there are {lines}."]
    sentences = []
    for system in (system for system in scored if system is not baseline):
        for metric in metrics:
            tested = system.estimates[metric]
            change = tested.score - baseline.estimates[metric].score
            figures = f"in {TITLES[metric]} ({change:+.2f}, p = {tested.p_value:.3f})"
            if system.differs(metric):
                how = "better" if system.merit(metric) > baseline.merit(metric) else "worse"
                verdict = f"{system.name} is significantly {how} than {baseline.name}"
            else:
                between = f"The difference between {system.name} and {baseline.name}"
                verdict = f"{between} is not significant"
            sentences.append(f"{verdict} {figures}.")
    return sentences
