"""Systems' scores with their uncertainty, by sacreBLEU's paired bootstrap (Koehn, 2004)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from statistics import mean
from typing import Any, NamedTuple

from data.audit import TITLES, Audit, SeenLines, Sentences, audit, mean_audit
from evaluation.test_sets import TestSet
from utils.languages import base_language

LEVEL = 0.05
FEWEST_SENTENCES = 30  # a bootstrap of fewer finds differences that are not there

Files = Sequence[Sentences]  # the lines of several systems, or of several references


@dataclass(frozen=True)
class Estimate:
    """One system's score in one metric."""

    score: float
    signature: str
    margin: float | None = None  # half the 95% interval, or a group's standard deviation
    p_value: float | None = None  # against the first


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

    def untested(self) -> "Scored":
        estimates = {name: replace(value, p_value=None) for name, value in self.estimates.items()}
        return replace(self, estimates=estimates)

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


def compare(
    systems: Outputs, test: TestSet, metrics: Metrics, with_bootstrap: bool
) -> list[Scored]:
    """Score and audit each named output. The bootstrap adds intervals and p-values."""
    from utils.metrics import fitting_tokenizer, short_lines_note

    def score(lines: Sentences, references: Sequence[Sentences]) -> dict[str, float]:
        return {name: metric.score(lines, references) for name, metric in metrics.items()}

    outputs, references = [lines for _, lines, _ in systems], test.references
    estimate = bootstrap if with_bootstrap else plain_estimates
    by_metric = {name: estimate(metric, outputs, references) for name, metric in metrics.items()}
    scored, tokenizer = [], fitting_tokenizer(references[0])
    for row, (name, lines, seen) in enumerate(systems):
        estimates = {metric: column[row] for metric, column in by_metric.items()}
        is_zero = not estimates["bleu"].score
        note = short_lines_note(tokenizer, lines, chain(*references)) if is_zero else ""
        checks = audit(score, lines, references, test.sources, seen)
        scored.append(Scored(name, estimates, note, checks))
    return scored


def plain_estimates(metric: Metric, outputs: Files, references: Files) -> list[Estimate]:
    scores = [metric.score(lines, references) for lines in outputs]
    return [Estimate(score, f"{metric.label}{metric.scorer.get_signature()}") for score in scores]


def bootstrap(metric: Metric, outputs: Files, references: Files) -> list[Estimate]:
    """Estimate one metric for each output."""
    from sacrebleu.significance import PairedTest

    named: list[Any] = [(str(n), metric.prepare(lines)) for n, lines in enumerate(outputs)]
    theirs = list(map(metric.prepare, references))
    signatures, table = PairedTest(named, {"": metric.scorer}, theirs, test_type="bs")()
    ((name, signature),) = signatures.items()
    results: list[Any] = table[name]
    estimates = []
    for result in results:
        score, margin, p_value = float(result.score), float(result.ci), result.p_value
        # sacreBLEU counts the resamples that exceed the difference. Between identical outputs
        # none does, so it would call their difference of 0 significant.
        if p_value is not None:
            p_value = 1.0 if score == results[0].score else float(p_value)
        estimates.append(Estimate(score, f"{metric.label}{signature}", margin, p_value))
    return estimates


def verdicts(scored: Sequence[Scored]) -> list[str]:
    """Say in words, for each metric, whether each system differs from the first."""
    sentences, lines = [], scored[0].audit["lines"]
    tested = [system for system in scored if system.estimates["bleu"].p_value is not None]
    if tested and lines < FEWEST_SENTENCES:
        return [f"A significance test needs {FEWEST_SENTENCES} sentences, but there are {lines}."]
    for system in tested:
        for metric, estimate in system.estimates.items():
            first, title = scored[0].name, TITLES[metric]
            change = estimate.score - scored[0].estimates[metric].score
            figures = f"in {title} ({change:+.2f}, p = {estimate.p_value:.3f})"
            if system.differs(metric):
                how = "better" if (change > 0) != (metric == "ter") else "worse"
                sentences.append(f"{system.name} is significantly {how} than {first} {figures}.")
            else:
                between = f"The difference between {system.name} and {first}"
                sentences.append(f"{between} is not significant {figures}.")
    return sentences
