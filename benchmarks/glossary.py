"""What a glossary of the references' rare words does to the bundled model on Multi30k validation.

    python -m benchmarks.glossary

The glossary is drawn from the references, so the gain shows that terms arrive, and is no score.
"""

from collections import Counter
from collections.abc import Iterable
from typing import get_args

from config import Engine
from data import Corpus, load_multi30k
from data.alignment import NOWHERE, align
from data.masking.lexicon import WORD, key
from inference import Translator
from utils import score_corpus

RARE = 5  # times in the training pairs, at most, on both sides


def words(lines: Iterable[str]) -> list[list[str]]:
    return [WORD.findall(line) for line in lines]


def rare_terms(corpus: Corpus) -> dict[str, str]:
    """The validation pairs' rare words that are aligned to each other in both directions."""
    sources, targets = words(corpus.val.sources), words(corpus.val.targets)
    training = [words(side) for side in (corpus.train.sources, corpus.train.targets)]
    counts = [Counter(key(word) for line in side for word in line) for side in training]
    first, second = (
        [list(map(key, line)) for line in side + more]
        for side, more in zip((sources, targets), training, strict=True)
    )
    terms: dict[str, str] = {}
    for source, target, forward, backward in zip(
        sources, targets, align(first, second), align(second, first), strict=False
    ):
        for i, j in enumerate(forward):
            pair = source[i], target[j]
            is_rare = all(seen[key(w)] <= RARE for seen, w in zip(counts, pair, strict=True))
            if j != NOWHERE and backward[j] == i and is_rare and all(map(str.isalpha, pair)):
                terms.setdefault(*pair)
    return terms


def main() -> None:
    corpus = load_multi30k()
    val, terms = corpus.val, rare_terms(corpus)
    due = [[terms[word] for word in line if word in terms] for line in words(val.sources)]
    print(f"{len(terms)} terms occur {sum(map(len, due))} times.")
    for engine in get_args(Engine)[1:]:
        for glossary in (None, terms):
            translator = Translator("pretrained", device="cpu", engine=engine, glossary=glossary)
            lines = translator.translate(val.sources)
            hits = [
                t in line
                for line_terms, line in zip(due, words(lines), strict=True)
                for t in line_terms
            ]
            print(
                f"{engine}, {'with' if glossary else 'without'} it: {sum(hits) / len(hits):.1%} "
                f"appear, BLEU {score_corpus(lines, list(val.targets))['bleu']:.2f}"
            )


if __name__ == "__main__":
    main()
