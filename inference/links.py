"""Word alignment between a sentence and its translation, from the model's attention."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from data.masking.lexicon import WORD
from data.masking.placeholders import PLACEHOLDERS, Span
from data.tokenizers import Tokenizer
from inference.engines.interface import Output
from inference.sentences import Sentence
from inference.traced import WRITTEN, Traced

TENSION = 8.0  # how strongly a word prefers the diagonal where there is no attention

Matrix = NDArray[np.float64]


class Links(NamedTuple):
    source_words: list[Span]  # in the sentence's plain text
    words: list[Span]  # in its translation
    weights: Matrix  # (words, source words); a row adds up to 1, or is empty


def link_words(sentence: Sentence, target: Traced, output: Output | None) -> Links:
    """Weigh, for each word of a translation, the source words that it may come from."""
    source, text = sentence.plain, sentence.text
    source_words, words = ([w.span() for w in WORD.finditer(s.text)] for s in (source, target))
    if output and output.attention is not None:
        kept = [source.text[slice(*span)] for span in sentence.kept]
        restored = [each.text for each in sentence.restored]
        read = spelled(sentence.tokens, text.src_tokenizer, kept, source.text, source_words)
        written = spelled(output.tokens, text.tgt_tokenizer, restored, target.text, words)
        columns = text.source_positions(sentence.tokens)
        weights = written.T @ output.attention[: len(output.tokens), columns] @ read
    else:
        rows, columns = ((np.arange(len(w)) + 0.5) / max(len(w), 1) for w in (words, source_words))
        weights = np.exp(-TENSION * abs(rows[:, None] - columns))

    # A full stop draws much attention that means nothing, so punctuation goes with punctuation.
    is_word = np.array([target.text[start].isalnum() for start, _ in words])
    weights *= is_word[:, None] == np.array([source.text[at].isalnum() for at, _ in source_words])

    # What was copied comes from its original.
    column_of = {
        source.origins[at]: column for column, w in enumerate(source_words) for at in range(*w)
    }
    for row, (start, _) in enumerate(words):
        if target.origins[start] != WRITTEN and target.origins[start] in column_of:
            weights[row] = 0
            weights[row, column_of[target.origins[start]]] = 1
    return Links(source_words, words, weights / np.maximum(weights.sum(1, keepdims=True), 1e-12))


def spelled(
    tokens: Sequence[str], tokenizer: Tokenizer, kept: Sequence[str], text: str, words: list[Span]
) -> Matrix:
    """Return which words each token helps to spell, (tokens, words).

    Tokens may differ a little from the text, as when a compound was split or a placeholder mended.
    """
    stands_for = dict(zip(map(ord, PLACEHOLDERS), kept, strict=False))
    in_tokens = [letters(tokenizer.detokenize([token]).translate(stands_for)) for token in tokens]
    in_words = [letters(text[slice(*word)]) for word in words]
    token_of, word_of = (
        [number for number, part in enumerate(parts) for _ in part]
        for parts in (in_tokens, in_words)
    )
    first, second = "".join(in_tokens), "".join(in_words)
    blocks: Sequence[tuple[int, int, int]] = [(0, 0, len(first))]
    if first != second:
        blocks = SequenceMatcher(None, first, second, len(second) > 2000).get_matching_blocks()
    matrix = np.zeros((len(tokens), len(words)))
    for a, b, size in blocks:
        matrix[token_of[a : a + size], word_of[b : b + size]] = 1
    return matrix / np.maximum(matrix.sum(1, keepdims=True), 1)


def letters(text: str) -> str:
    """Return a text without blanks and case, which tokenizing may change."""
    return "".join(text.casefold().split())
