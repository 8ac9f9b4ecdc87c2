"""Word alignment between a sentence and its translation, with no model but the translator's.

A target word probably comes from a source word if the model attends to that word, and if the
target word becomes less likely when that word is left out (occlusion; Li et al., 2019). A hidden
Markov model (Vogel et al., 1996) then prefers links that keep neighbours together.
"""

from bisect import bisect_left
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

import numpy as np
import regex
from numpy.typing import NDArray

from data.masking.lexicon import LETTER, WORD, key
from data.masking.placeholders import PLACEHOLDERS, Span
from data.tokenizers import Tokenizer
from inference.engines.interface import EncodedPair
from inference.text.candidates import Candidate, written_tokens
from inference.text.traced import WRITTEN, Traced

# How likely the next target word is to come from the same source word, or from a distant one,
# beside 1 for the following one. Chosen on half of `python -m benchmarks.marks`.
STAY, JUMP, JUMP_DECAY = 0.5, 0.08, 0.6
LEAST_LOSS = 0.02  # in log-probability, so that occlusion alone rules out no link
NEEDED = 1.0  # a word has a counterpart if some token loses this much without it
FUNCTION_WORDS = 100  # the commonest, which often need none
MOST_GROUPS = 12  # each costs a pass through the model
MOST_WORDS = 500
MOST_LETTERS = 3000  # that are compared one by one, which takes quadratic time
# No mark goes into "don't", nor into a word of a language that has + among its letters.
SIGNED_WORD = rf"(?={LETTER}*+['’+])['+]?{LETTER}++(?:['’+]{{1,3}}+{LETTER}++)*+\+{{0,2}}"
WHOLE_WORD = regex.compile(f"(?V1){SIGNED_WORD}|{WORD.pattern}")

Matrix = NDArray[np.float64]
Spans = list[Span]


class Aligner:
    """The words of a sentence's plain text and of a candidate's, and the tokens that spell them."""

    def __init__(self, candidate: Candidate) -> None:
        sentence = self.sentence = candidate.sentence
        self.source, self.target = sentence.plain, candidate.plain
        self.source_words = word_spans(self.source.text)
        self.words = word_spans(self.target.text)
        if (marks := sentence.marks) and not sentence.approved:
            copied = {origin for part in sentence.restored for origin in part.origins}
            self.source_words = with_copies_parted(self.source_words, self.source, copied, marks)
            self.words = with_copies_parted(self.words, self.target, copied, marks)
        kept = {at for span in sentence.kept for at in range(*span)}
        self.copies = np.array([start in kept for start, _ in self.source_words], bool)
        text, output = sentence.text, candidate.output
        self.attention = output.attention if output else None
        self.source_tokens = sentence.tokens
        self.tokens = written_tokens(output, sentence) if output else []
        if sentence.approved and sentence.marks and len(self.source.text) < MOST_LETTERS:
            self.source_tokens = text.source_tokens(self.source.text)
            self.tokens = text.tgt_tokenizer(self.target.text)
        given, restored = sentence.given, [part.text for part in sentence.restored]
        source, target = (self.source.text, self.source_words), (self.target.text, self.words)
        self.read = spelled(self.source_tokens, text.src_tokenizer, given, *source)
        self.written = spelled(self.tokens, text.tgt_tokenizer, restored, *target)

    def groups(self) -> list[Span]:
        """Divide the source's words into the runs that are left out together.

        Without marks to place, these are the content words, each by itself.
        """
        count, origins = len(self.source_words), self.source.origins
        if not self.sentence.marks:
            longest = sorted(range(count), key=lambda at: -len(self.content_word(at)))
            return [(at, at + 1) for at in sorted(longest[:MOST_GROUPS]) if self.content_word(at)]
        lasts = [origins[end - 1] for _, end in self.source_words]
        partners, marks = self.sentence.markup.partners, set[int]()
        for mark in partners.keys() & self.sentence.marks:
            first, last = sorted(bisect_left(lasts, index) for index in (mark, partners[mark]))
            if not self.copies[first:last].all() or first == last:  # a copy's link is certain
                marks |= {first, last}
        words = [has_letter(self.source.text, word) for word in self.source_words]
        # The word on either side of a mark is left out by itself, unless it is punctuation.
        before = {at - 1 for at in marks if at > 0 and words[at - 1]}
        after = {at + 1 for at in marks if at < count and words[at]}
        cuts = (marks | before | after) - {0, count}
        return list(pairwise([0, *sorted(cuts)[:: len(cuts) // MOST_GROUPS + 1], count]))

    def content_word(self, at: int) -> str:
        """Return a source word, unless it is kept, or as short or common as an article."""
        word, lexicon = self.source.text[slice(*self.source_words[at])], self.sentence.text.lexicon
        is_common = lexicon.common.get(key(word), FUNCTION_WORDS) < FUNCTION_WORDS
        is_content = word.isalpha() and len(word) > 3 and not is_common
        return word if is_content and not self.copies[at] else ""

    def left_out(self, occluded: Sequence[Sequence[float]]) -> list[str]:
        """Return the content words without which every token of the translation is as likely."""
        if not occluded or self.sentence.approved:
            return []
        whole, *others = np.array(occluded)
        losses = zip(self.groups(), (whole - others).max(1), strict=True)
        idle = [at for group, loss in losses if loss < NEEDED for at in range(*group)]
        words = filter(None, map(self.content_word, idle))
        return [word for word in words if key(word) not in key(self.target.text)]

    def occluded_pairs(self) -> list[EncodedPair]:
        """Return the encoded pair as it is, and then without each group of source words."""
        groups = self.groups()
        is_placed = self.sentence.marks and len(groups) == 1
        if is_placed or not (self.source_tokens and self.tokens and groups):
            return []
        text, sources = self.sentence.text, [list(self.source_tokens)]
        for start, end in groups:
            in_group = self.read[:, start:end].sum(1)
            sources.append([t for t, gone in zip(sources[0], in_group, strict=True) if not gone])
        target = text.encode_target(self.tokens)
        return [(text.encode_source(source or sources[0]), target) for source in sources]

    def weights(self, occluded: Sequence[Sequence[float]] = ()) -> Matrix:
        """Return the probability of each link, (words, source words).

        `occluded` has the target tokens' log-probabilities for each of `occluded_pairs`.
        """
        weights = np.ones((len(self.words), len(self.source_words)))
        if self.attention is not None:
            columns = self.sentence.text.source_positions(self.source_tokens)
            attention = self.attention[: len(self.tokens), columns]
            weights *= self.written.T @ attention @ self.read + 1e-6
        if occluded:
            whole, *others = np.array(occluded)[:, :-1]  # without the <EOS>
            losses = np.maximum(whole - others, 0) @ self.written  # (groups, words)
            sizes = [end - start for start, end in self.groups()]
            weights *= np.repeat(losses, sizes, 0).T + LEAST_LOSS
        if not weights.size:
            return weights
        weights = normalized(weights * self.possible_links())
        # A source word that draws every target word's weight says little about any one of them.
        return smoothed(weights / np.sqrt(weights.sum(0) + 1e-6))

    def possible_links(self) -> Matrix:
        """Link punctuation only with punctuation, and a copied word only with its original."""
        source, target = self.source, self.target
        is_word = np.array([has_letter(target.text, word) for word in self.words])
        is_source_word = np.array([has_letter(source.text, word) for word in self.source_words])
        possible = np.where(is_word[:, None] == is_source_word, 1, 1e-6)
        possible[:, self.copies] = 1e-6
        columns = enumerate(self.source_words)
        column_of = {source.origins[at]: column for column, word in columns for at in range(*word)}
        for row, (start, _) in enumerate(self.words):
            if target.origins[start] != WRITTEN and target.origins[start] in column_of:
                possible[row] = np.arange(len(is_source_word)) == column_of[target.origins[start]]
        return possible


def has_letter(text: str, word: Span) -> bool:
    return any(map(str.isalnum, text[slice(*word)]))


def word_spans(text: str) -> list[Span]:
    """Find a text's words. Past MOST_WORDS, as in a long row of numbers, several count as one."""
    spans = [word.span() for word in WHOLE_WORD.finditer(text)]
    size = len(spans) // MOST_WORDS + 1
    return [(spans[at][0], spans[at : at + size][-1][1]) for at in range(0, len(spans), size)]


def with_copies_parted(words: Spans, text: Traced, copied: set[int], marks: Sequence[int]) -> Spans:
    """Divide a copied number or code only where marks divide it, as in H<sub>2</sub>O."""
    origins, parted = text.origins, list[Span]()
    for start, end in words:
        for at in range(start, end):
            joins = at > start
            if parted and parted[-1][1] == at and copied.issuperset(origins[at - 1 : at + 1]):
                joins = bisect_left(marks, origins[at - 1]) == bisect_left(marks, origins[at])
            parted.append((parted.pop()[0] if joins else at, at + 1))
    return parted


def smoothed(emissions: Matrix) -> Matrix:
    """Return each link's posterior probability, by the forward-backward algorithm."""
    positions = np.arange(emissions.shape[1])
    jumps = positions - positions[:, None]  # (from, to)
    far = JUMP * (1 + 4 * JUMP_DECAY ** abs(jumps - 0.5))
    transitions = np.select([jumps == 1, jumps == 0], [1, STAY], far)
    forward, backward = np.zeros_like(emissions), np.ones_like(emissions)
    prior = np.where(positions == 0, 1, 2 * JUMP)
    for row in range(len(emissions)):
        forward[row] = normalized(prior * emissions[row])
        prior = forward[row] @ transitions
    for row in reversed(range(1, len(emissions))):
        backward[row - 1] = normalized(transitions @ (backward[row] * emissions[row]))
    return normalized(forward * backward)


def normalized(weights: Matrix) -> Matrix:
    """Make each row add up to 1."""
    return np.asarray(weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300))


def spelled(
    tokens: Sequence[str], tokenizer: Tokenizer, kept: Sequence[str], text: str, words: list[Span]
) -> Matrix:
    """Return which words each token helps to spell, (tokens, words).

    Tokens may differ a little from the text, as when a compound was split or a placeholder mended.
    """
    stands_for = dict(zip(map(ord, PLACEHOLDERS), kept, strict=False))
    in_tokens = [letters(tokenizer.detokenize([token]).translate(stands_for)) for token in tokens]
    in_words = [letters(text[slice(*word)]) for word in words]
    token_of = [number for number, token in enumerate(in_tokens) for _ in token]
    word_of = [number for number, word in enumerate(in_words) for _ in word]
    first, second = "".join(in_tokens), "".join(in_words)
    blocks: Sequence[tuple[int, int, int]] = [(0, 0, len(first))]
    if first != second:
        matcher = SequenceMatcher(None, first[:MOST_LETTERS], second[:MOST_LETTERS], autojunk=False)
        blocks = matcher.get_matching_blocks()
    matrix = np.zeros((len(tokens), len(words)))
    for a, b, size in blocks:
        matrix[token_of[a : a + size], word_of[b : b + size]] = 1
    return normalized(matrix)


def letters(text: str) -> str:
    """Return a text without blanks and case, which tokenizing may change."""
    return "".join(text.casefold().split())
