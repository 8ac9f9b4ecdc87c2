"""Extra training pairs, cut from aligned ones, which teach what a corpus of sentences does not.

Ein Hund rennt im Park.    A dog runs in the park.     the pair
③ rennt im Park ①.         ③ runs in the park ①.       placeholders are copied
im Park                    in the park                 a fragment gets a fragment
"""

import math
import random
from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, chain

from data.alignment import NOWHERE, align, in_blocks
from data.corpora.corpus import Pair, Split
from data.masking.lexicon import Lexicon, find_keys, find_words
from data.masking.placeholders import ANY_SIGN, PLACEHOLDERS, Span, find_spans, mask
from data.parallel import Workers

SEED = 1
MAX_PAIRS = 200_000  # a larger corpus gets no more extra pairs
SAMPLED_PAIRS = 60_000  # the real pairs from which they are cut
SECTION_PAIRS = 40_000  # of those, that are aligned and augmented together
PLACEHOLDER_COUNTS = (1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 6, 8)
PHRASE_LENGTHS = (1, 1, 1, 2, 2, 3)
FRAGMENT_LENGTHS = (1, 1, 1, 1, 2, 2, 3, 4, 6, 9, 100)
INSERTED = 0.25  # the share of placeholders that stand beside a phrase, as an emoji does

Phrase = tuple[Span, Span]  # in the source and in the target
WordRange = tuple[int, int, int, int]  # a phrase's first and last word in the source and the target


class AlignedPair:
    """A pair with its words' links. It remembers the phrases that have been looked up."""

    def __init__(self, source: str, target: str, forward: list[int], backward: list[int]) -> None:
        self.source = source
        self.target = target
        self.keys = find_keys(source)
        self.forward = forward  # for each source word, a target word
        self.backward = backward  # and the other way
        self.ranges: dict[int, list[WordRange]] = {}
        self.spans: tuple[list[Span], list[Span]] | None = None

    def word_ranges(self, length: int) -> list[WordRange]:
        """Return the phrases of `length` source words, or fewer, that have a clear translation."""
        length = min(length, max(len(self.forward) - 1, 1))
        if length not in self.ranges:
            self.ranges[length] = consistent_ranges(self.forward, self.backward, length)
        return self.ranges[length]

    def phrase(self, words: WordRange) -> Phrase:
        """Return the characters that these words cover."""
        self.spans = self.spans or (word_spans(self.source), word_spans(self.target))
        sources, targets = self.spans
        first, last, start, end = words
        return (sources[first][0], sources[last][1]), (targets[start][0], targets[end][1])

    def phrases(self, length: int) -> Iterator[Phrase]:
        return map(self.phrase, self.word_ranges(length))


def consistent_ranges(forward: list[int], backward: list[int], length: int) -> list[WordRange]:
    """Find the phrases of `length` source words that agree with the links (Koehn et al., 2003).

    A phrase's translation is the target words that are aligned into it. No word among them may
    be aligned elsewhere, and the phrase's first and last words must be aligned back.
    """
    returns = [NOWHERE if j == NOWHERE else backward[j] for j in forward]
    ranges = []
    for first in range(len(returns) - length + 1):
        last = first + length - 1
        if not (first <= returns[first] <= last and first <= returns[last] <= last):
            continue
        if length == 1 and backward.count(first) == 1:  # the usual case, and far quicker
            ranges.append((first, last, forward[first], forward[first]))
            continue
        inside = [j for j, i in enumerate(backward) if first <= i <= last]
        start = inside[0]
        end = inside[-1]
        if len(inside) + backward[start:end].count(NOWHERE) == end + 1 - start:
            ranges.append((first, last, start, end))
    return ranges


def word_spans(text: str) -> list[Span]:
    spans = []
    end = 0
    for word in find_words(text):
        start = text.index(word, end)
        end = start + len(word)
        spans.append((start, end))
    return spans


def augment(train: Split, lexicon: Lexicon, share: float) -> Split:
    """Make `share` extra pairs for each real one, up to MAX_PAIRS real ones."""
    return Split.of(start_augmenting(train, lexicon, share, Workers()))


def start_augmenting(
    train: Split,
    lexicon: Lexicon,
    share: float,
    workers: Workers,
    early_rules: Collection[str] = (),
) -> Iterator[Pair]:
    """Let the workers begin on the extra pairs, which the result yields."""
    if not (share and train):
        return iter(())
    is_at_once = "augment_at_once" in early_rules
    sample = train.sample(MAX_PAIRS if is_at_once else SAMPLED_PAIRS)
    share *= min(len(train), MAX_PAIRS) / len(sample)
    pairs = [pair for pair in sample.normalized() if all(pair)]
    sections = math.ceil(len(pairs) / (MAX_PAIRS if is_at_once else SECTION_PAIRS))
    jobs = [(pairs[at::sections], lexicon, share, SEED + at) for at in range(sections)]
    return chain.from_iterable(workers.starmap(augment_section, jobs))


def augment_section(pairs: list[Pair], lexicon: Lexicon, share: float, seed: int) -> list[Pair]:
    return Augmenter(pairs, lexicon, seed).extra_pairs(round(share * len(pairs)))


class Augmenter:
    def __init__(self, pairs: Sequence[Pair], lexicon: Lexicon, seed: int) -> None:
        self.lexicon = lexicon
        spellings = chain(lexicon.ordinary, map(str.capitalize, lexicon.ordinary), ",.!?-")
        self.ordinary = {word for word in spellings if word in lexicon}
        self.rng = random.Random(seed)
        self.pairs = list(aligned(pairs))
        counts = Counter(chain.from_iterable(pair.keys for pair in self.pairs))
        self.weights = {word: (1 + count) ** -0.2 for word, count in counts.items()}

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
        if self.ordinary.issuperset(find_words(pair.source)) and not ANY_SIGN.search(pair.source):
            return []  # as for most sentences, and far quicker to tell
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
        ranges = pair.word_ranges(length)
        if not ranges:
            return None
        totals = list(accumulate([self.weights[pair.keys[words[1]]] for words in ranges]))
        drawn = bisect(totals, self.rng.random() * totals[-1], 0, len(totals) - 1)
        return pair.phrase(ranges[drawn])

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
        sources = [find_keys(source) for source, _ in block]
        targets = [find_keys(target) for _, target in block]
        links = zip(align(sources, targets), align(targets, sources), strict=True)
        for pair, (forward, backward) in zip(block, links, strict=True):
            yield AlignedPair(*pair, forward, backward)
