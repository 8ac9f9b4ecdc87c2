"""What a training corpus shows of its source language: words, names and sentence lengths.

A subword vocabulary can spell anything, so it cannot tell a word from a name. This can.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, filterfalse, islice
from typing import NamedTuple, Self

import regex

from data.parallel import Workers, in_lists
from data.text import ByChunks
from utils.languages import UNSPACED

LETTER = rf"[\p{{L}}\p{{M}}\p{{N}}--[{UNSPACED}]]"
FLAG = r"\p{Regional_Indicator}{1,2}"  # \X would count back through a whole run of flags
# Initials such as "z. B.", a run of letters and digits, or any one other sign.
WORD = regex.compile(rf"(?V1)(?:\p{{LC}}\. ?){{1,5}}\p{{LC}}\.|{LETTER}+|{FLAG}|(?=\S)\X")
INITIALS = re.compile(r"\. \w\.")  # the only words that may have a blank
find_words_by_chunks = ByChunks(WORD.findall)
find_keys_by_chunks = ByChunks(lambda chunk: list(map(key, WORD.findall(chunk))))

MAX_ENTRIES = 300_000
LONGEST_WORD = 64
RARE = 20  # a model learns to spell what it has seen this often
SHORTEST_PART = 3  # of a compound
SHORTEST_BOUND_FORM = 4
ENDINGS = 4
ENDING_EXAMPLES = 20_000  # the commonest words, from which the endings are learned
COMMONEST = 50  # words, among which a script with capitals has some without
COMMON = 3000  # words, beyond which a model has seen little of each
TYPOS = 0.002  # the share of a word's occurrences that may lack their capital by mistake
HEADLINES = 0.05  # and the share that may have one only for being in a title
LONG_EXAMPLES = 25  # sentences of about a length that it takes to teach a model that length
ORDINARY = regex.compile(rf"(?V1)[\p{{LC}}--\p{{Extended_Pictographic}}]{{1,{LONGEST_WORD}}}")


def key(word: str) -> str:
    """Return the form by which a word is looked up."""
    return word.casefold().replace(" ", "")


def find_words(text: str) -> list[str]:
    """Do what WORD.findall does to a normalized text, but faster on a corpus."""
    return WORD.findall(text) if INITIALS.search(text) else find_words_by_chunks(text)


def find_keys(text: str) -> list[str]:
    """Return the key of each word."""
    return (
        list(map(key, WORD.findall(text))) if INITIALS.search(text) else find_keys_by_chunks(text)
    )


class WordCounts(NamedTuple):
    first: Counter[str]  # a sentence's first word says nothing of its usual case
    inner: Counter[str]
    copied: Counter[str]  # words with a capital that the translation has too
    lengths: Counter[int]  # of the sentences, in characters


def count_words(sources: Sequence[str] = (), targets: Sequence[str] = ()) -> WordCounts:
    first = []
    inner = []
    copied = []
    for source, target in zip(sources, targets, strict=True):
        words = find_words(source)
        first += words[:1]
        inner += words[1:]
        for word in filterfalse(str.islower, words):
            if word in target and stands_alone(word, target):
                copied.append(word)
    return WordCounts(Counter(first), Counter(inner), Counter(copied), Counter(map(len, sources)))


@dataclass(frozen=True)
class Lexicon:
    """A corpus's source words. An empty lexicon takes no word for a name."""

    words: list[str] = field(default_factory=list)  # each as it is usually written
    names: list[str] = field(default_factory=list)  # rare, and left as they are by translators
    longest: int = 300  # the characters of the longest sentence that a model can be trusted with
    either_case: list[str] = field(default_factory=list)  # with a capital and without, as essen

    @classmethod
    def learn(
        cls,
        pairs: Iterable[tuple[str, str]],
        long_examples: int = LONG_EXAMPLES,
        workers: Workers | None = None,
    ) -> Self:
        """Learn from normalised pairs."""
        first, inner, copied, lengths = count_words()
        blocks = (zip(*block, strict=True) for block in in_lists(pairs))
        for block in (workers or Workers()).starmap(count_words, blocks):
            first.update(block.first)
            inner.update(block.inner)
            copied.update(block.copied)
            lengths.update(block.lengths)

        spelling: dict[str, str] = {}
        counts: Counter[str] = Counter()
        for word, count in inner.most_common() + first.most_common():
            word_key = key(word)
            spelling.setdefault(word_key, word)
            counts[word_key] += count
        entries = [(spelling[word], count) for word, count in counts.most_common(MAX_ENTRIES)]
        names = {word for word, count in entries if count < RARE and 2 * copied[word] > count}
        words = [word for word, _ in entries if word not in names]
        attested = percentile(lengths, 1 - long_examples / max(lengths.total(), 1))
        if lengths.total() < long_examples:
            attested = 0
        longest = min(percentile(lengths, 0.999), attested * 5 // 4)
        either_case = [key(word) for word, count in entries if has_either_case(word, count, inner)]
        return cls(words, sorted(names), min(max(longest, 100), 1000), either_case)

    def merged(self, newer: Self) -> Self:
        """Return the lexicon of a model that was fine-tuned on the corpus of `newer`."""
        if not self.words:  # the parent's words are not stored, so any list would be incomplete
            return self
        words = self.words + [word for word in newer.words if word not in self]
        names = sorted({*self.names, *newer.names})
        lower = (key(word) for word in newer.words if word.islower() and word in self)
        added = [word for word in lower if not self.is_lower(word)]
        either_case = list(dict.fromkeys([*self.either_case, *newer.either_case, *added]))
        return type(self)(words, names, max(self.longest, newer.longest), either_case)

    @cached_property
    def spelling(self) -> dict[str, str]:
        return {key(word): word for word in self.words}

    @cached_property
    def ordinary(self) -> frozenset[str]:
        """The words of plain letters, as they are usually written. None of them is masked."""
        return frozenset(filter(ORDINARY.fullmatch, self.words))

    @cached_property
    def has_case(self) -> bool:
        """Whether capitals say anything. Unicode counts all of ordinary Cherokee as capitals."""
        return any(map(str.islower, self.words[:COMMONEST]))

    @cached_property
    def common(self) -> dict[str, int]:
        """The rank of each of the commonest words, by its key."""
        return {key(word): rank for rank, word in reversed([*enumerate(self.words[:COMMON])])}

    @cached_property
    def characters(self) -> frozenset[str]:
        return frozenset("".join(self.spelling))

    @cached_property
    def endings(self) -> dict[bool, list[str]]:
        """The commonest ways in which one word extends another, for capitalised words and others.

        In German they are the inflections, and the joints of compounds: Hund-e-leine.
        """
        counters = {True: Counter[str](), False: Counter[str]()}
        for word in islice(self.spelling, ENDING_EXAMPLES):
            for size in (1, 2):
                if len(word) - size >= SHORTEST_PART and (stem := self.spelling.get(word[:-size])):
                    counters[stem.istitle()][word[-size:]] += 1
        return {title: ["", *dict(c.most_common(ENDINGS))] for title, c in counters.items()}

    @cached_property
    def sorted_words(self) -> dict[int, list[str]]:
        """The words' keys in order: under 1 as they are, and under -1 spelled backwards."""
        return {step: sorted(word[::step] for word in self.spelling) for step in (1, -1)}

    def is_bound_form(self, part: str, is_last: bool) -> bool:
        """Whether this part precedes a known word in a compound or, if `is_last`, follows one."""
        if len(part) < SHORTEST_BOUND_FORM + is_last:  # a shorter last part is mostly an ending
            return False
        step = -1 if is_last else 1
        words, prefix = self.sorted_words[step], part[::step]
        at = bisect_left(words, prefix)
        while at < len(words) and words[at].startswith(prefix):
            rest = words[at][len(prefix) :][::step]
            if len(rest) >= SHORTEST_BOUND_FORM and rest in self.spelling:
                return True
            at += 1
        return False

    def __contains__(self, word: str) -> bool:
        return key(word) in self.spelling

    def parts(self, word: str, whole: bool = True) -> list[str]:
        """Return the fewest known words that make up this one, if any (Koehn and Knight, 2003).

        With `whole`, the word itself counts, and so do parts that occur only inside compounds.
        Without it, each part is a word that a model could read in place of the compound.
        """
        if len(word) > LONGEST_WORD:
            return []
        word = key(word)
        best: dict[int, list[str]] = {0: []}  # by the number of letters that they cover
        for start in range(len(word)):
            for end in range(start + SHORTEST_PART, len(word) + 1) if start in best else ():
                is_piece = end - start < len(word)
                part = word[start:end] if whole or is_piece else ""
                is_new = whole and is_piece and part not in self.spelling
                is_bound = is_new and self.is_bound_form(part, end == len(word))
                if part := part.capitalize() if is_bound else self.spelling.get(part, ""):
                    parts = [*best[start], part]
                    for ending in self.endings[part.istitle()] if part in self else [""]:
                        stop = end + len(ending)
                        if word.startswith(ending, end):
                            best[stop] = min(parts, best.get(stop, parts), key=len)
        return best.get(len(word), [])

    def in_usual_case(self, text: str) -> str:
        """Undo CAPITALS, and Title Case or lower case if the whole text is in it."""
        if not self.has_case:
            return text
        if text[1:].islower():
            return WORD.sub(lambda word: self.with_its_capital(word[0]), text)
        words = WORD.findall(text)
        titled_words = (word for word in words[1:] if word.istitle() and self.is_lower(word))
        titled = sum(key(word) not in self.either_case_keys for word in titled_words)
        is_title = titled > sum(word.islower() and len(word) > 3 for word in text.split())

        def recase(match: regex.Match[str]) -> str:
            word = match[0]
            if not ((word.isupper() and len(word) > 1) or (word.istitle() and is_title)):
                return word
            usual = self.spelling.get(key(word))
            if not usual and (parts := self.parts(word)):
                usual = word.capitalize() if parts[-1].istitle() else word.lower()
            usual = usual or word
            return usual if match.start() else usual[0].upper() + usual[1:]

        return WORD.sub(recase, text) if is_title or any(map(str.isupper, words)) else text

    @cached_property
    def either_case_keys(self) -> frozenset[str]:
        return frozenset(self.either_case)

    def with_its_capital(self, word: str) -> str:
        """Return a word in lower case as it is written, if it always has a capital."""
        if not word.islower() or key(word) in self.either_case_keys:
            return word
        usual = self.spelling.get(key(word), word)
        return usual if usual.lower() == word else word

    def is_lower(self, word: str) -> bool:
        """Whether this word is known, and has a capital only at the start of a sentence."""
        return self.spelling.get(key(word), "").islower()


def has_either_case(word: str, count: int, inner: Counter[str]) -> bool:
    """Whether a word, in its usual spelling, is also written in the other case within sentences."""
    if word.islower():
        return inner[word.capitalize()] > count * HEADLINES
    return word != word.lower() and inner[word.lower()] > count * TYPOS


def stands_alone(word: str, text: str) -> bool:
    """Whether the first `word` in `text` is no part of a longer one."""
    if not word.isalnum():
        return True
    before, _, after = text.partition(word)
    neighbours = before[-1:] + after[:1]
    return not any(char.islower() or char.isdigit() for char in neighbours)


def percentile(counts: Counter[int], share: float) -> int:
    values, wanted = sorted(counts), share * counts.total()
    totals = accumulate(counts[value] for value in values)
    return next((value for value, total in zip(values, totals, strict=True) if total >= wanted), 0)
