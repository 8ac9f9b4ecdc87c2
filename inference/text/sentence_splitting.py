"""Where a line's sentences begin and end, and where an overlong one is cut."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex
import sentencex

from data.masking.glossary import Glossary
from data.masking.lexicon import WORD, Lexicon
from data.masking.names import AFTER_ARTICLE, TITLES
from data.masking.placeholders import OBJECT, PLACEHOLDERS, Span
from utils.languages import UNSPACED, base_language

# Bullets, heading marks, quoting signs, numbering and check boxes at the start of a line.
LINE_START = regex.compile(
    r" ?(?:(?:[-*+•‣◦·▪–—>]++|#{1,6}|\(?\d{1,3}[.)]|\(?[a-z]\)|\[[ xX]\]) |[-–—>•](?=\p{Lu}))*+"
)
# An object that only leans on a sentence, as a subtitle's position or a footnote's sign does.
LEADING = regex.compile(rf" ?(?:{OBJECT}++(?=\p{{Lu}}\p{{Ll}}))?")
TRAILING = regex.compile(rf"(?r)(?:(?<=[.!?])[ {OBJECT}]+| #+)? ?")
INNER_STOP = regex.compile(r"[^\p{L}\p{N} ,-].")  # without one, a line is one sentence
# The ends that sentencex does not find: a stop before an object, and the colon of a label.
OTHER_END = regex.compile(
    rf"\p{{Ll}}{{2}}[.!?]{OBJECT}++(?= ?\p{{Lu}})"
    rf"|{OBJECT}:(?= )|:(?= (?:\p{{Lu}}[\p{{Ll}} ']|[\d{OBJECT}]))"
)
NUMBER_WITH_STOP = regex.compile(r"(?r)(?<![\w.,])\d{1,3}\.")
BEFORE_ORDINAL = regex.compile(r"(?ri)(?:^|\b(?:ab|bis|seit|als|und|oder|pro)|[,:(–-]) ?")
WORD_AT_END = regex.compile(r"(?r)\b\p{L}{1,9}\.")
WINDOW = 5000  # characters that the sentence splitter gets at a time
TOLERANCE = 1.25  # a sentence of up to this many times a model's longest is translated whole
FRAGMENT = 200  # characters
# Where an overlong sentence is cut, best first: after a clause, a word, or any character.
BREAKS = [
    regex.compile(pattern)
    for pattern in (r"[,;:.!?…–—] |[,、;:]", " ", rf"[{UNSPACED}]\p{{M}}*", r"(?s).\p{M}*")
]

Piece = tuple[Span, list[Span]]  # of a sentence, and the masked spans that lie in it


def split_sentences(line: str, lang: str, lexicon: Lexicon, glossary: Glossary) -> Iterator[Span]:
    """Find the sentences of a normalised line, without the bullets and blanks around them."""
    frame = LINE_START.match(line)
    first = frame.end() if frame else 0
    cuts = []
    if INNER_STOP.search(line, first):
        ends = {*sentence_ends(line, first, lang)}
        ends |= {match.end() for match in OTHER_END.finditer(line, first)}
        in_terms = {at for start, end in glossary.find(line) for at in range(start + 1, end)}
        cuts = [at for at in sorted(ends - in_terms) if is_real_end(line, at, lang, lexicon)]
    for start, end in pairwise([first, *cuts, len(line)]):
        leading, trailing = LEADING.match(line, start, end), TRAILING.match(line, start, end)
        if leading and trailing and leading.end() < trailing.start():
            yield leading.end(), trailing.start()


def sentence_ends(line: str, start: int, lang: str) -> Iterator[int]:
    """Run sentencex over a window at a time, since its time grows faster than its input."""
    while True:
        window, ends, at = line[start : start + WINDOW], [], 0
        sentences = sentencex.segment(base_language(lang), window)
        for sentence in filter(None, map(str.strip, sentences)):
            at = window.index(sentence, at) + len(sentence)
            ends.append(start + at)
        yield from ends[:-1]  # the last is only the window's
        if start + WINDOW >= len(line):
            return
        start = max([*ends[:-1], start + WINDOW // 2])


def is_real_end(line: str, at: int, lang: str, lexicon: Lexicon) -> bool:
    """Whether a sentence ends here, as after `Nummer 7.`, but not after `der 2.` or `Prof.`"""
    if (word := WORD_AT_END.match(line, 0, at)) and word[0] in TITLES:
        return False
    if word and word[0].istitle() and len(word[0]) < 4 and line[at + 1 : at + 2].isdigit():
        return False  # Rs. 500
    number, following = NUMBER_WITH_STOP.match(line, 0, at), WORD.match(line, at + 1)
    if not (number and following):
        return True
    if base_language(lang) == "de":
        return not any(p.match(line, 0, number.start()) for p in (AFTER_ARTICLE, BEFORE_ORDINAL))
    return following[0] not in lexicon or lexicon.is_lower(following[0])


def pieces(sentence: str, masked: list[Span], longest: int) -> Iterator[Piece]:
    """Cut a sentence into pieces if it is clearly longer than a model's `longest`.

    Near its limit a model leaves things out, so pieces have at most half that length. But it pads
    out a short fragment, so they are not made shorter than FRAGMENT unless the limit demands it.
    """
    size = max(longest // 2, min(longest, FRAGMENT))
    if masked_length(len(sentence), masked) <= TOLERANCE * longest:
        size = len(sentence)
    return halves(sentence, (0, len(sentence)), masked, size)


def halves(sentence: str, span: Span, masked: list[Span], longest: int) -> Iterator[Piece]:
    """Halve a span until each piece is short enough and needs few enough placeholders."""
    start, end = span
    fits = masked_length(end - start, masked) <= longest and len(masked) <= len(PLACEHOLDERS)
    cut = None if fits else middle(sentence, span, masked)
    if cut is None:
        yield span, masked
        return
    first_end = cut - 1 if sentence[cut - 1] == " " else cut
    second_start = cut + 1 if sentence[cut] == " " else cut
    yield from halves(sentence, (start, first_end), [s for s in masked if s[0] < cut], longest)
    yield from halves(sentence, (second_start, end), [s for s in masked if s[0] >= cut], longest)


def masked_length(length: int, masked: Sequence[Span]) -> int:
    return length - sum(end - start - 1 for start, end in masked)


def middle(sentence: str, span: Span, masked: Sequence[Span]) -> int | None:
    """Return the best place to cut that is near a span's middle, and in nothing that is masked."""
    start, end = span
    inside = {at for first, last in masked for at in range(first + 1, last)} | {end}
    for margin, patterns in (((end - start) / 5, BREAKS[:-1]), (0, BREAKS)):
        for pattern in patterns:
            ends = (match.end() for match in pattern.finditer(sentence, start, end))
            cuts = [at for at in ends if start + margin <= at <= end - margin and at not in inside]
            if cuts:
                return min(cuts, key=lambda at: abs(at - (start + end) / 2))
    return None
