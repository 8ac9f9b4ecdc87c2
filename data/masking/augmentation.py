"""Extra training pairs, cut from aligned ones, which teach what a corpus of sentences does not.

Ein Hund rennt im Park.    A dog runs in the park.     the pair
③ rennt im Park ①.         ③ runs in the park ①.       placeholders are copied
im Park                    in the park                 a fragment gets a fragment
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from data.alignment import NOWHERE, align, in_blocks
from data.corpora.corpus import Pair, Split
from data.masking.lexicon import WORD, Lexicon, key
from data.masking.placeholders import PLACEHOLDERS, Span, find_spans, mask

SEED = 1
MAX_PAIRS = 200_000
PLACEHOLDER_COUNTS = (1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 6, 8)
PHRASE_LENGTHS = (1, 1, 1, 2, 2, 3)
FRAGMENT_LENGTHS = (1, 1, 1, 1, 2, 2, 3, 4, 6, 9, 100)
INSERTED = 0.25  # the share of placeholders that stand beside a phrase, as an emoji does

Phrase = tuple[Span, Span]  # in the source and in the target


@dataclass(frozen=True)
class AlignedPair:
    source: str
    target: str
    forward: list[int]  # for each source word, a target word
    backward: list[int]  # and the other way

    def phrases(self, length: int) -> Iterator[Phrase]:
        """Yield the phrases of `length` source words, or fewer, that have a clear translation.

        A phrase's translation is the target words that are aligned into it. No word among them may
        be aligned elsewhere, and the phrase's first and last words must be aligned back.
        """
        sources = [word.span() for word in WORD.finditer(self.source)]
        targets = [word.span() for word in WORD.finditer(self.target)]
        length = min(length, max(len(sources) - 1, 1))
        for first in range(len(sources) - length + 1):
            last = first + length - 1
            inside = [j for j, i in enumerate(self.backward) if first <= i <= last]
            if self.forward[first] not in inside or self.forward[last] not in inside:
                continue
            between = self.backward[inside[0] : inside[-1]]
            if all(i == NOWHERE or first <= i <= last for i in between):
                source = sources[first][0], sources[last][1]
                yield source, (targets[inside[0]][0], targets[inside[-1]][1])


def augment(train: Split, lexicon: Lexicon, share: float) -> Split:
    """Make `share` extra pairs for each real one, from up to MAX_PAIRS real ones."""
    pairs = [pair for pair in train.sample(MAX_PAIRS).normalized() if all(pair)] if share else []
    extra = Augmenter(pairs, lexicon).extra_pairs(round(share * len(pairs))) if pairs else []
    return Split.of(extra)


class Augmenter:
    def __init__(self, pairs: Sequence[Pair], lexicon: Lexicon) -> None:
        self.lexicon, self.rng = lexicon, random.Random(SEED)
        self.pairs = list(aligned(pairs))
        self.counts = Counter(key(word) for source, _ in pairs for word in WORD.findall(source))

    def extra_pairs(self, count: int) -> list[Pair]:
        """Make half with placeholders, for real numbers and names first, and half fragments."""
        self.rng.shuffle(self.pairs)
        real = [(pair, kept) for pair in self.pairs if (kept := self.kept_phrases(pair))]
        masked = [self.masked(pair, kept) for pair, kept in real[: count // 6]]
        for pair in self.rng.choices(self.pairs, k=count // 2 - len(masked)):
            masked.append(self.masked(pair, self.some_phrases(pair)))
        fragments = map(self.fragment, self.rng.choices(self.pairs, k=count - len(masked)))
        return [pair for pair in chain(masked, fragments) if pair]

    def kept_phrases(self, pair: AlignedPair) -> list[Phrase]:
        """Find what translation would mask in the source, where the target has a copy of it."""
        phrases: list[Phrase] = []
        for start, end in find_spans(pair.source, self.lexicon)[: len(PLACEHOLDERS)]:
            text = pair.source[start:end]
            at = pair.target.find(text)
            phrase = (start, end), (at, at + len(text))
            if pair.target.count(text) == 1 and is_apart(phrase, phrases):
                phrases.append(phrase)
        return phrases

    def some_phrases(self, pair: AlignedPair) -> list[Phrase]:
        phrases: list[Phrase] = []
        for _ in range(self.rng.choice(PLACEHOLDER_COUNTS)):
            phrase = self.choose(pair, self.rng.choice(PHRASE_LENGTHS))
            if phrase and self.rng.random() < INSERTED:
                ends, after = (len(pair.source), len(pair.target)), (phrase[0][1], phrase[1][1])
                i, j = self.rng.choice([(0, 0), ends, *[after] * 6])
                phrase = (i, i), (j, j)
            if phrase and is_apart(phrase, phrases):
                phrases.append(phrase)
        return phrases

    def choose(self, pair: AlignedPair, length: int) -> Phrase | None:
        """Draw a phrase. One that ends in a rare word is likelier, as names and terms do."""
        phrases = list(pair.phrases(length))
        last_words = (WORD.findall(pair.source[slice(*source)])[-1] for source, _ in phrases)
        weights = [(1 + self.counts[key(word)]) ** -0.2 for word in last_words]
        return self.rng.choices(phrases, weights)[0] if phrases else None

    def masked(self, pair: AlignedPair, phrases: list[Phrase]) -> Pair | None:
        """Replace the phrases by random placeholders, so that all are learned equally well."""
        if not phrases:
            return None
        placeholders = self.rng.sample(PLACEHOLDERS, len(phrases))
        for at, ((start, end), _) in enumerate(phrases):
            if start == end and self.rng.random() < 0.8:
                placeholders[at] = f" {placeholders[at]}" if start else f"{placeholders[at]} "
        sources, targets = zip(*phrases, strict=True)
        return mask(pair.source, sources, placeholders), mask(pair.target, targets, placeholders)

    def fragment(self, pair: AlignedPair) -> Pair | None:
        """Cut out a phrase, at times with the full stop that people put even after one word."""
        phrase = self.choose(pair, self.rng.choice(FRAGMENT_LENGTHS))
        if not phrase:
            return None
        source, target = pair.source[slice(*phrase[0])], pair.target[slice(*phrase[1])]
        if self.rng.random() < 0.15 and source[-1].isalpha() and target[-1].isalpha():
            source += "" if pair.source[-1].isalnum() else pair.source[-1]
            target += "" if pair.target[-1].isalnum() else pair.target[-1]
        return source, target


def is_apart(phrase: Phrase, others: Sequence[Phrase]) -> bool:
    """Whether a phrase touches none of the others, and has a word between their sources."""
    return all(
        start > other_end + gap or other_start > end + gap
        for other in others
        for (start, end), (other_start, other_end), gap in zip(phrase, other, (1, 0), strict=True)
    )


def aligned(pairs: Sequence[Pair]) -> Iterator[AlignedPair]:
    """Align the pairs' words in both directions, a block of pairs at a time."""
    cells = sum(len(source) * len(target) for source, target in pairs) // 20  # 4.5 letters a word
    for block in in_blocks(pairs, cells):
        sources = [list(map(key, WORD.findall(source))) for source, _ in block]
        targets = [list(map(key, WORD.findall(target))) for _, target in block]
        links = zip(align(sources, targets), align(targets, sources), strict=True)
        for pair, (forward, backward) in zip(block, links, strict=True):
            yield AlignedPair(*pair, forward, backward)
