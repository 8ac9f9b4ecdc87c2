"""How well the bundled model's confidence predicts sentence chrF, and the weights that fit best.

    python -m benchmarks.confidence tatoeba/val.de tatoeba/val.en flores/dev.de flores/dev.en

The mix is Multi30k's validation set and each given pair of files. The weights are fitted on its
even lines, so the odd ones are the fair test. They belong in inference/text/confidence.py.
"""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sacrebleu.metrics import CHRF

from data import load_multi30k
from data.text import read_lines
from inference import Translator
from inference.text.confidence import Evidence, evidence

Array = NDArray[np.float64]
VERY_GOOD, GOOD, BAD = 0.8, 0.6, 0.3  # chrF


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
        for (best,) in translator.search_sentences(sentences, 1)
        if best.output
    ]
    # Doubt is about the poor lines, so differences among the very good ones must not decide.
    return Evidence(*fit(np.array(inputs), chrf[rows].clip(max=VERY_GOOD)).round(2).tolist())


def main() -> None:
    val, files = load_multi30k().val, [read_lines(Path(name)) for name in sys.argv[1:]]
    sources = [*val.sources, *(line for lines in files[::2] for line in lines)]
    references = [*val.targets, *(line for lines in files[1::2] for line in lines)]
    translator = Translator("pretrained", device="cpu")
    translations = [best for (best,) in translator.translate_n_best(sources, 1)]
    pairs = zip(translations, references, strict=True)
    chrf = np.array(
        [CHRF().sentence_score(best.text, [reference]).score / 100 for best, reference in pairs]
    )
    confidence = np.array([best.confidence for best in translations])
    scores = np.array([best.score for best in translations])
    parts = {
        "all": slice(None),
        "odd lines": slice(1, None, 2),
        "Multi30k": slice(len(val.sources)),
    }
    for name, part in parts.items():
        print(
            f"{name} ({len(chrf[part]):,}): Spearman {spearman(confidence[part], chrf[part]):.3f}; "
            f"of the search's score, {spearman(scores[part], chrf[part]):.3f}"
        )
    doubtful = np.array([best.doubtful for best in translations])
    for name in ("all", "odd lines"):
        good, bad = (doubtful[parts[name]][kind[parts[name]]] for kind in (chrf > GOOD, chrf < BAD))
        print(
            f"{name}: doubtful are {good.mean():.1%} of {len(good):,} good lines (chrF over 60), "
            f"and {bad.mean():.1%} of {len(bad):,} bad ones (under 30)"
        )
    print(f"Fitted on the even lines: {fitted_weights(translator, sources[::2], chrf[::2])}")


if __name__ == "__main__":
    main()
