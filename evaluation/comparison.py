"""Systems' scores with their uncertainty, by sacreBLEU's paired bootstrap (Koehn, 2004)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import mean
from typing import Any

from utils.languages import base_language

Lines = Sequence[str]

LEVEL = 0.05
MOSES = "moses_bleu"
TITLES = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER", "chrf++": "chrF++"}
TITLES[MOSES] = "BLEU (lowercased Moses tokens)"


@dataclass(frozen=True)
class Estimate:
    """One system's score in one metric."""

    score: float
    signature: str
    margin: float | None = None  # half the 95% interval; a mean over directions has none
    p_value: float | None = None  # against the first system

    @property
    def is_significant(self) -> bool:
        return self.p_value is not None and self.p_value < LEVEL


@dataclass(frozen=True)
class Scored:
    """One system's scores."""

    name: str
    estimates: dict[str, Estimate]  # by metric
    note: str = ""

    def as_json(self) -> dict[str, Any]:
        """The system's object in --json, whose `signature` and `p_value` are BLEU's."""
        own, bleu = self.estimates.items(), self.estimates["bleu"]
        result = {"name": self.name, **{metric: found.score for metric, found in own}}
        result["signature"] = bleu.signature
        result["signatures"] = {metric: found.signature for metric, found in own}
        result["intervals"] = {
            metric: [max(found.score - found.margin, 0.0), found.score + found.margin]
            for metric, found in own
            if found.margin is not None
        }
        if bleu.p_value is not None:
            result["p_value"] = bleu.p_value
            result["p_values"] = {metric: found.p_value for metric, found in own}
        if self.note:
            result["note"] = self.note
        return result


def mean_of(comparisons: Sequence[Sequence[Scored]]) -> list[Scored]:
    """Average each system's scores over several test sets."""

    def average(estimates: list[Estimate]) -> Estimate:
        signatures = dict.fromkeys(estimate.signature for estimate in estimates)
        return Estimate(mean(estimate.score for estimate in estimates), " and ".join(signatures))

    return [
        Scored(own[0].name, {m: average([s.estimates[m] for s in own]) for m in own[0].estimates})
        for own in zip(*comparisons, strict=True)
    ]


def moses_tokens(lines: Lines, lang: str) -> list[str]:
    """Lowercase and tokenize as in Multi30k's tok/ files, which most papers score against."""
    from sacremoses import MosesPunctNormalizer, MosesTokenizer

    lang = base_language(lang)
    punctuation, tokenizer = MosesPunctNormalizer(lang), MosesTokenizer(lang)
    # Moses' script sees each line's end, and one of its rules for quotation marks depends on it.
    normalized = (punctuation.normalize(f"{line.lower()}\n") for line in lines)
    return [tokenizer.tokenize(line, return_str=True) for line in normalized]


def compare(
    systems: Sequence[tuple[str, Lines]], references: Sequence[Lines], moses_lang: str | None = None
) -> list[Scored]:
    """Score each named output, and test it against the first. `moses_lang` adds Moses BLEU."""
    from sacrebleu.metrics import BLEU, CHRF, TER

    from utils.metrics import fitting_tokenizer, short_lines_note

    outputs, tokenizer = [lines for _, lines in systems], fitting_tokenizer(references[0])
    is_unspaced = tokenizer != "13a"
    metrics = {
        "bleu": BLEU(tokenize=tokenizer),
        "chrf": CHRF(),
        "ter": TER(normalized=is_unspaced, asian_support=is_unspaced),
        "chrf++": CHRF(word_order=2),
    }
    found = {name: bootstrap(metric, outputs, references) for name, metric in metrics.items()}
    if moses_lang:
        tokens = [[moses_tokens(x, moses_lang) for x in side] for side in (outputs, references)]
        bleu = BLEU(tokenize="none", lowercase=True, force=True)
        found[MOSES] = bootstrap(bleu, tokens[0], tokens[1], f"protocol:moses-{moses_lang}|")
    scored = []
    for row, (name, lines) in enumerate(systems):
        own = {metric: estimates[row] for metric, estimates in found.items()}
        note = "" if own["bleu"].score else short_lines_note(tokenizer, lines, chain(*references))
        scored.append(Scored(name, own, note))
    return scored


def bootstrap(
    metric: Any, outputs: Sequence[Lines], references: Sequence[Lines], label: str = ""
) -> list[Estimate]:
    """Estimate one metric for each output. `label` is put before the signature."""
    from sacrebleu.significance import PairedTest

    named = [(str(number), lines) for number, lines in enumerate(outputs)]
    signatures, table = PairedTest(named, {"": metric}, references, test_type="bs")()
    ((name, signature),) = signatures.items()
    results: list[Any] = table[name]
    estimates = []
    for result in results:
        score, margin, p_value = float(result.score), float(result.ci), result.p_value
        # sacreBLEU counts the resamples that exceed the difference. Between identical outputs
        # none does, so it would call their difference of 0 significant.
        if p_value is not None:
            p_value = 1.0 if score == results[0].score else float(p_value)
        estimates.append(Estimate(score, f"{label}{signature}", margin, p_value))
    return estimates


def verdicts(scored: Sequence[Scored]) -> list[str]:
    """Say in words, for each metric, whether each system differs from the first."""
    sentences = []
    for system in scored[1:]:
        for metric, found in system.estimates.items():
            first, title = scored[0].name, TITLES[metric]
            change = found.score - scored[0].estimates[metric].score
            figures = f"in {title} ({change:+.2f}, p = {found.p_value:.3f})"
            if found.is_significant:
                how = "better" if (change > 0) != (metric == "ter") else "worse"
                sentences.append(f"{system.name} is significantly {how} than {first} {figures}.")
            else:
                between = f"The difference between {system.name} and {first}"
                sentences.append(f"{between} is not significant {figures}.")
    return sentences
