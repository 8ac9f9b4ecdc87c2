"""Putting marks back into a translation, around the words that are aligned with theirs."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from data.masking.placeholders import OBJECT, Span
from inference.candidates import Candidate
from inference.engines.interface import AnyEngine
from inference.links import Aligner, Matrix
from inference.sentences import Sentence
from inference.traced import Traced

THRESHOLD = 0.5  # the share of a word's weight that must lie between two marks

# Where a mark goes, what orders the marks that go there, and the mark's origin.
Place = tuple[int, tuple[float, ...], int]


@dataclass(eq=False)
class Pair:
    """Two marks, by their origins. One that lies outside the sentence is None."""

    opening: int | None
    closing: int | None
    parent: Pair | None = None
    depth: int = 0
    place: tuple[int, float] | None = None  # where it starts, and its rank among marks there


def with_marks(
    sentences: Sequence[Sentence], candidates: Sequence[Sequence[Candidate]], engine: AnyEngine
) -> list[list[Candidate]]:
    """Insert each sentence's marks into its candidates, whose words stay as they are."""
    result = [list(own) for own in candidates]
    aligners = {
        (row, rank): Aligner(sentence, candidate)
        for row, sentence in enumerate(sentences)
        for rank, candidate in enumerate(candidates[row] if sentence.marks else ())
    }
    pairs = [aligner.occluded_pairs() for aligner in aligners.values()]
    scored = iter(engine.log_probabilities([pair for own in pairs for pair in own]))
    for ((row, rank), aligner), own in zip(aligners.items(), pairs, strict=True):
        marked = insert_marks(aligner, aligner.weights([next(scored) for _ in own]))
        text = marked.full_text(sentences[row].markup.objects)
        result[row][rank] = result[row][rank]._replace(text=text, marked=marked)
    return result


def insert_marks(aligner: Aligner, weights: Matrix) -> Traced:
    sentence, target = aligner.sentence, aligner.target
    places = place_pairs(nested_pairs(sentence), aligner, weights)
    for origin in sentence.markup.accelerators.intersection(sentence.marks):
        places.append((accelerator_place(origin, aligner, weights), (3,), origin))
    return target.replaced((at, at, Traced(OBJECT, [origin])) for at, _, origin in sorted(places))


def accelerator_place(origin: int, aligner: Aligner, weights: Matrix) -> int:
    """Return the start of a word with the same key, or else of the best aligned word."""
    at = bisect_left(aligner.source.origins, origin)
    key, text = aligner.source.text[at].casefold(), aligner.target.text
    column = bisect_right([start for start, _ in aligner.source_words], at) - 1
    options = [
        (text[start].isalpha(), text[start].casefold() == key, weights[row, column], start)
        for row, (start, _) in enumerate(aligner.words)
    ]
    return max(options)[-1] if options else 0


def nested_pairs(sentence: Sentence) -> list[Pair]:
    """Return the sentence's pairs in the order in which they choose their words: outer first."""
    partners, (start, end) = sentence.markup.partners, sentence.span
    bounds = sorted(
        {(min(m, partners[m]), max(m, partners[m])) for m in sentence.marks if m in partners}
    )
    pairs: list[Pair] = []
    stack: list[tuple[int, Pair]] = []
    for opening, closing in bounds:
        while stack and stack[-1][0] < opening:
            stack.pop()
        own = opening if opening >= start else None, closing if closing < end else None
        pairs.append(Pair(*own, stack[-1][1] if stack else None, len(stack)))
        stack.append((closing, pairs[-1]))
    return sorted(pairs, key=lambda p: (p.depth, p.opening is not None, p.closing is not None))


def place_pairs(pairs: Sequence[Pair], aligner: Aligner, weights: Matrix) -> list[Place]:
    """Give each pair the best run of its parent's words, so that the pairs nest as they did."""
    origins, words = aligner.source.origins, aligner.words
    firsts = [origins[start] for start, _ in aligner.source_words]
    lasts = [origins[end - 1] for _, end in aligner.source_words]
    owners: list[Pair | None] = [None] * len(words)  # the innermost pair around each word
    places: list[Place] = []
    for pair in pairs:
        first = 0 if pair.opening is None else bisect_left(lasts, pair.opening)
        last = len(firsts) if pair.closing is None else bisect_right(firsts, pair.closing)
        gains = weights[:, first : max(last, first + 1)].sum(1) - THRESHOLD
        free = [float(g) if o is pair.parent else None for g, o in zip(gains, owners, strict=True)]
        run = best_run(free, from_start=pair.opening is None, to_end=pair.closing is None)
        is_whole = pair.opening is not None and pair.closing is not None
        if run and (first < last or not is_whole):
            owners[slice(*run)] = [pair] * (run[1] - run[0])
            pair.place = words[run[0]][0], pair.depth
            if pair.opening is not None:
                places.append((words[run[0]][0], (1, pair.depth), pair.opening))
            if pair.closing is not None:
                places.append((words[run[1] - 1][1], (0, -pair.depth), pair.closing))
        else:
            pair.place = empty_place(pair, words[run[0]][0] if run else None, words)
            at, rank = pair.place
            places += [(at, (1, rank), m) for m in (pair.opening, pair.closing) if m is not None]
    return places


def empty_place(pair: Pair, word_start: int | None, words: Sequence[Span]) -> tuple[int, float]:
    """Return the place of a pair that gets no words: before a free word, or first in its parent."""
    if word_start is not None:
        return word_start, pair.depth - 0.5
    if pair.closing is None:
        return words[-1][1] if words else 0, float("inf")
    if pair.parent and pair.parent.place:
        at, rank = pair.parent.place
        return at, rank + 0.5 if rank == pair.parent.depth else rank
    return 0, -0.5


def best_run(gains: Sequence[float | None], from_start: bool, to_end: bool) -> Span | None:
    """Return the run of words with the greatest total gain (Kadane). None is a word in use."""
    best: tuple[float, Span] | None = None
    total, start = 0.0, 0
    for at, gain in enumerate(gains):
        if gain is None:
            if from_start:
                break
            total, start = 0.0, at + 1
            continue
        if total < 0 and not from_start:
            total, start = 0.0, at
        total += gain
        if (not to_end or at == len(gains) - 1) and (best is None or total > best[0]):
            best = total, (start, at + 1)
    return best[1] if best else None
