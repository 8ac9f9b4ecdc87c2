"""How well a model's confidence predicts sentence chrF, and the weights that fit best.

    python -m benchmarks.confidence              # the bundled model, from German
    python -m benchmarks.confidence --model RUN --sets multi30k

The whole lines are those of `benchmarks.harm`. The unfinished ones are their first few words, and
are scored against the beginning of the reference that fits best. The weights are fitted on the even
lines, so the odd ones are the fair test. They belong in inference/text/evidence.py.
Needs DOLMETSCH_CORPORA.
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sacrebleu.metrics import CHRF
from tabulate import tabulate

from benchmarks.harm import SETS, load_set
from inference import Translator
from inference.request import Translation
from inference.text.evidence import Evidence, evidence

Array = NDArray[np.float64]
VERY_GOOD, GOOD, BAD = 0.8, 0.6, 0.3  # chrF
SHORT = 6  # words
ENDINGS = "", "…", "..."
COLUMNS = "Lines", "Good (chrF > 60)", "Marked", "Bad (chrF < 30)", "Marked", "Spearman"


class Line(NamedTuple):
    source: str
    references: list[str]
    is_odd: bool
    is_whole: bool


def load_lines(names: Sequence[str], langs: tuple[str, str]) -> Iterator[Line]:
    """Yield each validation line and, for half of them, an unfinished beginning."""
    generator = random.Random(0)
    pairs = (pair for name in names for pair in load_set(name, langs).pairs())
    for number, (source, target) in enumerate(pairs):
        is_odd = number % 2 == 1
        yield Line(source, [target], is_odd, is_whole=True)
        size = generator.randint(2, SHORT)
        if number % 4 < 2 and size < len(source.split()):
            beginning = first_words(source, size) + generator.choice(ENDINGS)
            references = [first_words(target, size + more) for more in range(-1, 3)]
            yield Line(beginning, references, is_odd, is_whole=False)


def first_words(line: str, count: int) -> str:
    return " ".join(line.split()[:count]).rstrip(".,;:!?")


def best_chrf(translation: str, line: Line) -> float:
    text = translation if line.is_whole else translation.rstrip(".…")
    return float(CHRF().sentence_score(text, line.references).score) / 100


def ranks(values: ArrayLike) -> Array:
    """Return each value's rank. Equal values share the mean of theirs."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - (counts - 1) / 2)[inverse])


def spearman(first: ArrayLike, second: ArrayLike) -> float:
    return float(np.corrcoef(ranks(first), ranks(second))[0, 1])


def fit(inputs: Array, targets: Array) -> Array:
    """Fit a logistic regression by Newton's method."""
    weights = np.zeros(inputs.shape[1])
    for _ in range(20):
        predicted = 1 / (1 + np.exp(-inputs @ weights))
        hessian = (inputs.T * predicted * (1 - predicted)) @ inputs
        weights += np.linalg.solve(hessian, inputs.T @ (targets - predicted))
    return weights


def fitted_weights(translator: Translator, sources: list[str], chrf: Array) -> Evidence:
    """Fit on the lines that are one sentence for the model."""
    split = [translator.prepare(source).sentences for source in sources]
    rows = [row for row, parts in enumerate(split) if len(parts) == 1 and parts[0].tokens]
    sentences = [split[row][0] for row in rows]
    inputs = [
        evidence(best, best.output, translator.search)
        for (best,) in translator.search_sentences(sentences, 1, finds_doubt=False)
        if best.output
    ]
    # Doubt is about the poor lines, so differences among the very good ones must not decide.
    return Evidence(*fit(np.array(inputs), chrf[rows].clip(max=VERY_GOOD)).round(2).tolist())


def print_table(lines: Sequence[Line], translations: Sequence[Translation], chrf: Array) -> None:
    confidence = np.array([translation.confidence for translation in translations])
    doubtful = np.array([translation.doubtful for translation in translations])
    whole = np.array([line.is_whole for line in lines])
    odd = np.array([line.is_odd for line in lines])
    short = np.array([len(line.source.split()) <= SHORT for line in lines])
    parts = {
        "whole": whole,
        "whole, odd": whole & odd,
        "whole, short": whole & short,
        "unfinished": ~whole,
        "unfinished, odd": ~whole & odd,
    }
    rows = []
    for name, part in parts.items():
        good = doubtful[part & (chrf > GOOD)]
        bad = doubtful[part & (chrf < BAD)]
        correlation = spearman(confidence[part], chrf[part])
        rows.append([name, len(good), good.mean(), len(bad), bad.mean(), correlation])
    print(tabulate(rows, COLUMNS, "github", floatfmt=("", "", ".1%", "", ".1%", ".2f")))


def main() -> None:
    parser = argparse.ArgumentParser(description="The confidence beside sentence chrF.")
    parser.add_argument("--model", default="pretrained")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    flags = parser.parse_args()
    translator = Translator(flags.model, device="cpu")
    lines = list(load_lines(flags.sets, translator.text.direction))
    sources = [line.source for line in lines]
    translations = [best for (best,) in translator.translate_n_best(sources, 1)]
    pairs = zip(translations, lines, strict=True)
    chrf = np.array([best_chrf(best.text, line) for best, line in pairs])
    print_table(lines, translations, chrf)
    even = [row for row, line in enumerate(lines) if not line.is_odd]
    weights = fitted_weights(translator, [sources[row] for row in even], chrf[even])
    print(f"Fitted on the even lines: {weights}")


if __name__ == "__main__":
    main()
