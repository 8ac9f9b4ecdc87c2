"""Where systems differ: by sentence length, by word frequency, and sentence by sentence.

The breakdowns are those of compare-mt (Neubig et al., 2019).
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

from sacrebleu.metrics import BLEU, CHRF

from data.audit import Sentences
from utils.metrics import fitting_tokenizer

LENGTHS = (0, 10, 15, 20, 30)  # where each bucket begins
FREQUENCIES = (0, 1, 5, 20, 100, 1000)


class Bucket(NamedTuple):
    name: str
    size: int  # its sentences, or its words in the reference
    scores: list[float]  # one for each system


def bucket_names(starts: Sequence[int]) -> list[str]:
    names = [f"{a:,} to {b - 1:,}" if b - a > 1 else f"{a:,}" for a, b in pairwise(starts)]
    return [*names, f"{starts[-1]:,} or more"]


@dataclass
class Analysis:
    """Breakdowns of systems' outputs. Lengths and words are the first reference's BLEU tokens."""

    outputs: Sequence[Sentences]
    references: Sequence[Sentences]
    sources: Sentences | None = None
    training_targets: Sequence[Iterable[str]] = ()

    def __post_init__(self) -> None:
        self.bleu = BLEU(tokenize=fitting_tokenizer(self.references[0]))

    def words(self, line: str) -> list[str]:
        return str(self.bleu.tokenizer(line)).split()

    def by_length(self) -> list[Bucket]:
        """BLEU by the reference's length."""
        places = [bisect_right(LENGTHS, len(self.words(line))) - 1 for line in self.references[0]]
        buckets = []
        for place, name in enumerate(bucket_names(LENGTHS)):
            if rows := [row for row, bucket in enumerate(places) if bucket == place]:
                references = [[lines[row] for row in rows] for lines in self.references]
                outputs = ([lines[row] for row in rows] for lines in self.outputs)
                scores = [self.bleu.corpus_score(lines, references).score for lines in outputs]
                buckets.append(Bucket(name, len(rows), scores))
        return buckets

    def by_frequency(self) -> list[Bucket]:
        """The words' F-measure by their frequency in training, or else in the reference."""
        corpus = chain.from_iterable(self.training_targets or self.references[:1])
        counts = Counter(chain.from_iterable(map(self.words, corpus)))

        def tally(sentences: Iterable[Counter[str]]) -> Counter[int]:
            words = chain.from_iterable(map(Counter.elements, sentences))
            return Counter(bisect_right(FREQUENCIES, counts[word]) - 1 for word in words)

        sides = self.references[0], *self.outputs
        wanted, *systems = ([Counter(self.words(line)) for line in lines] for lines in sides)
        expected, buckets = tally(wanted), []
        tallies = [(tally(map(Counter.__and__, words, wanted)), tally(words)) for words in systems]
        for at, name in enumerate(bucket_names(FREQUENCIES)):
            if size := expected[at]:
                scores = [200 * right[at] / (size + written[at]) for right, written in tallies]
                buckets.append(Bucket(name, size, scores))
        return buckets

    def differing_rows(self) -> list[int]:
        """The rows in which the systems differ, or in which a lone one matches no reference."""
        rows = range(len(self.references[0]))
        if len(self.outputs) > 1:
            return [row for row in rows if len({lines[row] for lines in self.outputs}) > 1]
        return [row for row in rows if all(r[row] != self.outputs[0][row] for r in self.references)]

    def largest_differences(self, count: int) -> list[tuple[int, list[float]]]:
        """The rows whose chrF differs most, or a lone system's worst, with each system's chrF."""
        chrf, scores = CHRF(), {}
        for row in self.differing_rows():
            references = [lines[row] for lines in self.references]
            scores[row] = [chrf.sentence_score(o[row], references).score for o in self.outputs]
        gaps = {row: (max(s) if s[1:] else 100) - min(s) for row, s in scores.items()}
        return sorted(scores.items(), key=lambda item: -gaps[item[0]])[:count]
