"""The one check of a translated sentence against its source, for any model and engine.

All that must arrive is there once, no number is invented, and the translation does not loop. A
hypothesis with such a fault gives way to one without, and if the beam has none, the sentence is
searched again in another way. What is merely suspicious gets a warning, and is left as it is.
"""

from collections.abc import Iterator
from typing import NamedTuple

import regex

from data.masking.lexicon import FLAG
from data.masking.placeholders import OBJECT, PLACEHOLDER, PLACEHOLDERS
from inference.text.loops import has_loop
from inference.text.preparation import Sentence

WITH_ITS_BLANK = regex.compile(f" ?([{PLACEHOLDERS}])")
UNNUMBERED = regex.compile(r"%(?!\d+\$|\(|%|\d+(?![\d.a-zA-Z]))|\{(?:[:!][^{}]*)?\}")  # %s and {}
NUMBER = regex.compile(r"\d+(?:[.,:]\d+)*")
WORD = regex.compile(r"\p{L}\p{M}*\p{L}|\p{Lo}|\b[\p{Lu}a]\b")  # unlike the s of 's
LETTERS = regex.compile(r"\p{Han}|[\p{L}\p{M}]+")
WORD_END = regex.compile(rf"[\w{PLACEHOLDERS}](?![\w'’-])|\p{{Han}}")
RUNS_ON = regex.compile(r"(?<=\p{L})\p{L}|(?<=\d[.,:]?)\d|(?<=\d)[.,:]\d")  # in a word or number
PICTURE = r"(?=[\p{Extended_Pictographic}--©®™])\X"
EMOJI = regex.compile(rf"(?V1)(?: ?(?:{FLAG}|{PICTURE}|[:;]-?[()DP]))++")
NAMES = "Tom", "Anna", "Peter", "Maria", "David", "Laura", "Paul", "Lisa"  # which any model copies
SHORT = 0.6  # with a smaller share of its source's length, a translation has probably lost words
PLAUSIBLE = 0.8  # with a greater share of its characters, it is not looked at more closely
SWALLOWED = 0.75  # of the words of a brief sentence, where a placeholder often takes one along
BRIEF = 7  # words


class Fault(NamedTuple):
    """A hypothesis with lighter faults wins. One of weight 0 is only a warning."""

    weight: int
    warning: str


NO_WORDS = Fault(9, "Not translated: the model gave no words for a sentence, so it is copied.")
RAMBLES = Fault(10, "")  # what runs on to the length limit is no remedy for any other fault
LOOPS = Fault(1, "The translation loops: the model repeated itself again and again.")
# The warning for these two comes once the missing words have been found.
TOO_SHORT, SWALLOWED_WORDS = Fault(0, ""), Fault(2, "")


def retries_for(sentence: Sentence, has_wider_beam: bool) -> Iterator[Sentence]:
    """Yield the sentence with all of its placeholders, with names for them, and without them."""
    if has_wider_beam and is_costly(sentence):
        yield sentence  # this time with its whole beam
    names = (name for name in NAMES if name not in sentence.masked)
    hidden = sentence.text.stand_ins[: len(sentence.kept)]
    named = [old if old.isdigit() and len(old) < 9 else next(names, "") for old in sentence.given]
    # In a long sentence, the place of what the model has not read is a mere guess.
    absent = [""] * len(hidden) if is_brief(sentence) else hidden
    for stand_ins in dict.fromkeys(map(tuple, (hidden, named, absent))):
        if stand_ins != tuple(sentence.stand_ins):
            yield sentence.read_with(stand_ins, lowers_first=stand_ins == tuple(named))


def without_emoji(sentence: Sentence) -> Sentence | None:
    """Return the sentence as it is read without its emoji, if the model has read any."""
    copies = zip(sentence.stand_ins, sentence.arriving, strict=True)
    stand_ins = ["" if EMOJI.fullmatch(text) else stand_in for stand_in, text in copies]
    return None if stand_ins == list(sentence.stand_ins) else sentence.read_with(stand_ins)


def is_costly(sentence: Sentence) -> bool:
    """Whether it will seldom fail, and each hypothesis with an <UNK> costs a pass for attention."""
    return not sentence.kept and sentence.text.is_word_level


def is_brief(sentence: Sentence) -> bool:
    return sentence.masked.count(" ") < BRIEF


def checked(written: str, sentence: Sentence, may_loop: bool = True) -> tuple[str, list[Fault]]:
    """Return a translation with each placeholder once, and its faults."""
    faults = []
    if has_placeholders := sentence.kept or PLACEHOLDER.search(written):
        written = with_placeholders(written, sentence)
    if may_loop and has_loop(written) and not has_loop(sentence.masked):
        faults.append(LOOPS)
    if has_placeholders:
        written, misplaced = mend(written, sentence)
        texts = dict(zip(PLACEHOLDERS, sentence.arriving, strict=False))
        for name in (texts.get(placeholder, "")[:40] for placeholder in misplaced):
            detail = f"{name} may be in the wrong place" if name else "the model invented one"
            faults.append(Fault(1, f"A placeholder was mended: {detail}."))
    for number in NUMBER.findall(written):
        if number not in sentence.masked:
            # A source without digits may have spelled it out, so no other hypothesis is better.
            weight = int(bool(NUMBER.search(sentence.plain.text + "".join(sentence.stand_ins))))
            faults.append(Fault(weight, f"A number is not in the source: {number[:40]}."))
    names = (name for name in NAMES if name in sentence.stand_ins and name in written)
    faults += [Fault(9, f"A name is not in the source: {name}.") for name in names]
    if not (WORD.search(written) if WORD.search(sentence.masked) else written):
        return sentence.masked, [NO_WORDS, *faults]
    is_hidden = list(sentence.stand_ins) != sentence.given
    if is_hidden or len(written) < PLAUSIBLE * len(sentence.masked):  # a quick first test
        words, letters, size = shares_written(written, sentence.masked)
        is_swallowed = is_hidden and is_brief(sentence) and words < SWALLOWED and letters < 1
        if is_swallowed or max(words, letters, size) < SHORT:
            faults.append(SWALLOWED_WORDS if is_hidden else TOO_SHORT)
    return written, faults


def shares_written(written: str, source: str) -> list[float]:
    """Return a translation's length over its source's, in words, letters and bytes.

    No one measure suits all languages: beside German, English has fewer letters but more words.
    """
    sides = map(LETTERS.findall, (written, source))
    sizes = [(len(words), len("".join(words)), len("".join(words).encode())) for words in sides]
    return [size / max(other, 1) for size, other in zip(*sizes, strict=True)]


def with_placeholders(written: str, sentence: Sentence) -> str:
    """Turn what stood in for each placeholder back into it."""
    written = spaced(written, sentence.arriving)
    copies = zip(PLACEHOLDERS, sentence.stand_ins, sentence.given, sentence.arriving, strict=False)
    for placeholder, stand_in, original, arriving in sorted(copies, key=lambda copy: -len(copy[1])):
        if stand_in == original != placeholder:
            written = with_copy_masked(written, placeholder, arriving, original)
        elif stand_in not in ("", placeholder):
            written = regex.sub(rf"{stand_in}(?![\da-z])", placeholder, written)
    return written


def with_copy_masked(written: str, placeholder: str, arriving: str, original: str) -> str:
    """Mask the first copy of something that the model read. Its separators and case may differ."""
    for form in copy_patterns(arriving, original):
        for copy in regex.finditer(form, written):
            start, end = copy.span()
            is_cut = copy[0][-1].isdigit() and RUNS_ON.match(written, end)
            if not (is_cut or RUNS_ON.match(written, start)):
                return written[:start] + placeholder + written[end:]
    return written


def copy_patterns(arriving: str, original: str) -> Iterator[str]:
    yield regex.escape(arriving)  # an ending may follow, as in CDs
    if len(original) > 2:  # unlike IT, which is not it
        parts = (regex.findall(r"\d+|[^\d .,:]+", text) for text in (arriving, original))
        forms = (r"[\s.,:]{0,2}".join(map(regex.escape, pieces)) for pieces in parts)
        yield rf"(?i)(?:{'|'.join(forms)})(?!\w)"


def spaced(translation: str, texts: list[str]) -> str:
    """Add a space where the text of a placeholder would run into its neighbour."""
    letter, placeholder = r"[\p{LC}\d]", f"[{PLACEHOLDERS}]"
    text_of = dict(zip(PLACEHOLDERS, texts, strict=False))

    def with_blanks(match: regex.Match[str]) -> str:
        text, (start, end) = text_of.get(match[0], " "), match.span()
        left, right = translation[max(start - 1, 0) : start], translation[end : end + 1]
        before = regex.fullmatch(f"(?:{letter}|{placeholder}){letter}", left + text[0])
        after = regex.fullmatch(f"{letter}{letter}", text[-1] + right)
        return (" " if before else "") + match[0] + (" " if after else "")

    return PLACEHOLDER.sub(with_blanks, translation)


def mend(translation: str, sentence: Sentence) -> tuple[str, list[str]]:
    """Give a translation each placeholder once, and return those whose place is a guess."""
    source = sentence.masked
    missing, guessed = PLACEHOLDER.findall(source), []

    def keep_first(match: regex.Match[str]) -> str:
        if match[1] in missing:
            missing.remove(match[1])
            return match[0]
        guessed.append(match[1])
        return ""

    translation = WITH_ITS_BLANK.sub(keep_first, translation).strip()
    for placeholder in missing:
        translation = insert(placeholder, translation, source)
        # One that the model never read has a sure place only before all the words, or after them.
        # An emoji's exact place does not matter.
        is_inner = all(any(map(str.isalpha, side)) for side in source.split(placeholder))
        at = PLACEHOLDERS.index(placeholder)
        if sentence.stand_ins[at] or (is_inner and not EMOJI.fullmatch(sentence.arriving[at])):
            guessed.append(placeholder)
    ordered = in_format_order(translation, sentence)
    guessed += [new for old, new in zip(translation, ordered, strict=True) if old != new][:1]
    for before, placeholder, after in sentence.touching:
        blanks = " ?" * bool(before) + placeholder + " ?" * bool(after)
        ordered = regex.sub(blanks, placeholder, ordered)
    return ordered, guessed


def insert(placeholder: str, translation: str, source: str) -> str:
    """Put a placeholder as far into the translation as it is into the source."""
    before, _, after = source.partition(placeholder)
    blank = " " if before.endswith(" ") else ""
    if not before:
        return placeholder + (" " if after.startswith(" ") else "") + translation
    if not after:
        return translation.removesuffix(".") + blank + placeholder
    ends = [word.end() for word in WORD_END.finditer(translation)]
    goal = len(translation) * len(before) / len(source)
    at = min(ends or [len(translation)], key=lambda end: abs(end - goal))
    return f"{translation[:at]} {placeholder}{translation[at:]}".strip()


def in_format_order(translation: str, sentence: Sentence) -> str:
    """Put unnumbered format fields in the source's order, in which a program fills them."""
    copies = zip(PLACEHOLDERS, sentence.given, sentence.arriving, strict=False)
    fields = [char for char, source, text in copies if OBJECT in source and UNNUMBERED.search(text)]
    in_order = iter(fields)
    return PLACEHOLDER.sub(lambda p: next(in_order) if p[0] in fields else p[0], translation)
