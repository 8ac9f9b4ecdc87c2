"""A translation seen from inside: its tokens' probabilities, its attention, and its word links."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, product
from typing import NamedTuple

from config import EOS, SPECIALS
from data.masking.lexicon import WORD
from data.masking.placeholders import PLACEHOLDER, PLACEHOLDERS, unmask
from data.pipeline import TextPipeline
from data.tokenizers import Tokenizer
from inference.candidates import Candidate, Choice
from inference.engines.interface import ForcedScore
from inference.sentences import Sentence, readable_tokens

Link = tuple[int, int]  # a source word's position, and a target word's


class Step(NamedTuple):
    """One sentence as the model saw it, with a placeholder shown as what it stands for."""

    source_tokens: list[str]  # in the text's order, and then any <EOS>
    tokens: list[str]  # with the <EOS>
    probabilities: list[float]
    attention: list[list[float]] | None  # a row for each token, a column for each source token


class Inspection(NamedTuple):
    text: str
    score: float
    sentences: list[Step]  # but for those without words, which no model sees
    source_words: list[str]
    words: list[str]
    alignment: list[Link]  # empty for a model without attention


def letters(text: str) -> str:
    """What neither tokenizing nor a change of case alters."""
    return "".join(text.casefold().split())


class WordFinder:
    """Goes through a line sentence by sentence, and finds the words that tokens spell."""

    def __init__(self, line: str, tokenizer: Tokenizer) -> None:
        self.words, self.tokenizer, self.done = WORD.findall(line), tokenizer, 0
        self.ends = list(accumulate(len(letters(word)) for word in self.words))

    def advance(self, masked: str, kept: Sequence[str], tokens: Sequence[str]) -> list[list[int]]:
        """The words of each token, and then of each placeholder. Tokens may differ a little from
        the text, as when a compound was split or a placeholder mended."""
        wanted = [letters(self.tokenizer.detokenize([token])) for token in tokens]
        shown = letters(masked)
        stand_for = dict(zip(PLACEHOLDERS, map(letters, kept), strict=False))
        sizes = [len(stand_for.get(char, char)) for char in shown]
        starts = list(accumulate(sizes, initial=self.done))
        self.done = starts[-1]
        last = len(self.words) - 1
        of_letter = [
            {min(bisect_right(self.ends, at), last) for at in range(start, start + size)}
            for start, size in zip(starts, sizes, strict=False)
        ]
        owners = [number for number, token in enumerate(wanted) for _ in token]
        found: list[set[int]] = [set() for _ in tokens]
        matcher = SequenceMatcher(None, "".join(wanted), shown, autojunk=False)
        for first, second, size in matcher.get_matching_blocks():
            for offset in range(size):
                if shown[second + offset] not in stand_for:
                    found[owners[first + offset]] |= of_letter[second + offset]
        return [*map(sorted, found), *(sorted(of_letter[shown.index(p)]) for p in stand_for)]


def inspect(
    line: str, choice: Choice, readings: Iterator[ForcedScore], text: TextPipeline
) -> Inspection:
    """Takes one of `readings` for each of the choice's candidates that a model wrote."""
    sources, targets = (
        WordFinder(line, text.src_tokenizer),
        WordFinder(choice.text, text.tgt_tokenizer),
    )
    steps, links = list[Step](), list[Link]()
    for sentence, candidate in choice.parts:
        read = readable_tokens(sentence.masked, text) if candidate.output else []
        written = candidate.output.tokens if candidate.output else []
        of_read = sources.advance(sentence.masked, sentence.kept, read)
        of_written = targets.advance(candidate.text, sentence.restored, written)
        for own, other in zip(of_read[len(read) :], of_written[len(written) :], strict=True):
            links += zip(own, other, strict=True) if len(own) == len(other) else product(own, other)
        if candidate.output:
            steps.append(as_step(sentence, read, candidate, next(readings), text))
            if attention := steps[-1].attention:
                words = of_read[: len(read)], of_written[: len(written)]
                links += attended_words(attention, *words, sources.words, targets.words)
    links = sorted(set(links)) if all(step.attention for step in steps) else []
    return Inspection(choice.text, choice.score, steps, sources.words, targets.words, links)


def as_step(
    sentence: Sentence,
    read: list[str],
    candidate: Candidate,
    reading: ForcedScore,
    text: TextPipeline,
) -> Step:
    assert candidate.output
    end, attention = [SPECIALS[EOS]], None
    if reading.attention is not None:
        columns = [*text.source_positions(read), *[len(read)] * text.src_eos]
        attention = reading.attention[:, columns].tolist()
    return Step(
        [shown(token, sentence.kept) for token in read] + end * text.src_eos,
        [shown(token, sentence.restored) for token in candidate.output.tokens] + end,
        list(map(math.exp, reading.log_probabilities)),
        attention,
    )


def shown(token: str, kept: Sequence[str]) -> str:
    """A model may have invented a placeholder."""
    return unmask(token, [*kept, *"?" * len(PLACEHOLDERS)]) if PLACEHOLDER.search(token) else token


def attended_words(
    attention: Sequence[Sequence[float]],
    of_read: Sequence[list[int]],
    of_written: Sequence[list[int]],
    source_words: Sequence[str],
    words: Sequence[str],
) -> Iterator[Link]:
    """Link each word to the source word that its tokens attend to most.

    A full stop draws much attention that means nothing, so punctuation goes with punctuation.
    """
    totals: dict[int, dict[int, float]] = {}
    for weights, targets in zip(attention, of_written, strict=False):
        for weight, sources in zip(weights, of_read, strict=False):
            for source, target in product(sources, targets):
                if source_words[source][0].isalnum() == words[target][0].isalnum():
                    row = totals.setdefault(target, {})
                    row[source] = row.get(source, 0.0) + weight
    for target, row in totals.items():
        yield max(row, key=row.__getitem__), target
