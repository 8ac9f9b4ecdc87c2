"""Degeneration: a translation that says the same thing again and again.

A phrase that occurs twice is no loop. One word of the source often becomes several, as `vor`
becomes `in front of`.
"""

from itertools import pairwise

import regex

from data.masking.lexicon import WORD, key

# With nothing in between: a syllable five times, a word four times, or a phrase three times.
LOOP = regex.compile(
    r"(?i)(?=\p{L})(?|(\S{2,30}?)\1{4,}|\m(\S++ )\1{3,}|\m((?:\S++ ){2,12}?)\1{2,})"
)
PUNCTUATION = regex.compile(r"\p{P}+(?= |$)")
LONG_WORD = 8  # letters; such a word may become a phrase


def has_loop(text: str) -> bool:
    return bool(LOOP.search(f"{PUNCTUATION.sub('', text)} "))


def repeats_itself(source: str) -> bool:
    """Whether a source has two words in a row, or a long word, twice. Its translation may too."""
    words = [key(word) for word in WORD.findall(source) if word.isalnum()]
    units = [*pairwise(words), *(w for w in words if len(w) >= LONG_WORD)]
    return len(set(units)) < len(units)
