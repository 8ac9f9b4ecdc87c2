"""A line to the sentences that a model can translate, and their translations back to a line."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import regex
import sentencex

from data.masking.glossary import Glossary
from data.masking.lexicon import WORD, Lexicon
from data.masking.placeholders import PLACEHOLDER, PLACEHOLDERS, Span, code_spans, find_spans, mask
from data.pipeline import TextPipeline
from utils.languages import UNSPACED, base_language

# Where an overlong sentence is cut, best first: after a clause, a word, or any character.
BREAKS = [regex.compile(p) for p in (r"[,;:.!?…–—] |[,、;:]", " ", rf"[{UNSPACED}]\p{{M}}*", r"\X")]
NO_BLANK_AFTER = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\u3001-\u303f\uff01-\uff1f]")
ORDINAL = regex.compile(r"(?<=\d\. )")

Piece = tuple[str, list[str]]  # masked text, and what its placeholders stand for


class Sentence(NamedTuple):
    masked: str  # with a placeholder for each of `kept`
    kept: list[str]
    restored: list[str]  # what comes back in place of each: itself, or a glossary's term

    @property
    def has_words(self) -> bool:
        return any(char.isalpha() for char in self.masked)


def split_line(line: str, text: TextPipeline, glossary: Glossary) -> list[Sentence]:
    """A normalised line's sentences, masked, with each that is overlong in pieces."""
    sentences = split_sentences(line, text.src_lang, text.lexicon, glossary)
    return [
        Sentence(masked, kept, [glossary.get(span) or span for span in kept])
        for sentence in sentences
        for masked, kept in masked_pieces(sentence, text, glossary)
    ]


def split_sentences(line: str, lang: str, lexicon: Lexicon, glossary: Glossary) -> list[str]:
    ends, at = [], 0
    for sentence in sentencex.segment(base_language(lang), line):
        at = line.index(sentence.strip(), at) + len(sentence.strip())
        ends.append(at)
    spans = [*code_spans(line), *glossary.find(line)] if ends[1:] else ()
    inside = {at for start, end in spans for at in range(start + 1, end)}
    cuts = [at for at in ends[:-1] if at not in inside and not is_ordinal(line, at, lexicon)]
    parts = (line[start:end].strip() for start, end in pairwise([0, *cuts, len(line)]))
    return [part for part in parts if part]


def is_ordinal(line: str, at: int, lexicon: Lexicon) -> bool:
    """In "der 2. Mann" no sentence ends, for Mann has its capital anyway."""
    following = WORD.match(line, at + 1) if ORDINAL.match(line, at + 1) else None
    return bool(following and following[0] in lexicon and not lexicon.is_lower(following[0]))


def with_spans(sentence: str, text: TextPipeline, glossary: Glossary) -> tuple[str, list[Span]]:
    """The sentence in the case that the model expects, and what is to be masked in it."""
    terms = set(glossary.find(sentence))
    if not text.src_fold_case:
        usual = text.lexicon.in_usual_case(sentence)
        # A term in capitals must stay one.
        if usual != sentence and len(usual_terms := glossary.find(usual)) >= len(terms):
            sentence, terms = usual, set(usual_terms)
    spans = find_spans(sentence, text.lexicon, text.unseen_characters(sentence), terms)
    if not text.has_placeholders:  # such a model does better with a token that it knows
        spans = [s for s in spans if s in terms or not is_one_token(sentence[slice(*s)], text)]
    return sentence, spans


def masked_pair(source: str, target: str, text: TextPipeline) -> tuple[list[str], list[str]]:
    """A given pair's tokens, with placeholders for what the target has kept of the source."""
    source, spans = with_spans(source, text, Glossary())
    shared: list[Span] = []
    for start, end in spans if text.has_placeholders else ():
        copy = regex.search(rf"(?<!\w){regex.escape(source[start:end])}(?!\w)", target)
        if copy and len(shared) < len(PLACEHOLDERS):
            target = mask(target, [copy.span()], PLACEHOLDERS[len(shared)])
            shared.append((start, end))
    return readable_tokens(mask(source, shared), text), text.tgt_tokenizer(target)


def masked_pieces(sentence: str, text: TextPipeline, glossary: Glossary) -> Iterator[Piece]:
    sentence, spans = with_spans(sentence, text, glossary)
    longest = text.lexicon.longest
    if masked_length(sentence, spans) > longest:
        longest //= 2  # at its limit a model leaves things out, so pieces stay well below it
    yield from pieces(sentence, spans, longest)


def readable_tokens(masked: str, text: TextPipeline) -> list[str]:
    """What the model reads. One that copies unknown words reads a placeholder as such a word."""
    masked = " ".join(
        chunk
        if chunk.isalpha() and is_known(chunk, text)
        else WORD.sub(lambda word: split_compound(word[0], text), chunk)
        for chunk in masked.split(" ")
    )
    if text.tokens == "subwords" and not text.has_placeholders:
        masked = PLACEHOLDER.sub("", masked)
    return text.source_tokens(masked)


def split_compound(word: str, text: TextPipeline) -> str:
    """Spare a model a word that it does not know, if it knows the parts."""
    if not word.isalpha() or is_known(word, text):
        return word
    parts = text.lexicon.parts(word, whole=False)
    if text.tokens == "subwords" and not (parts[1:] and parts[-1].istitle()):
        return word  # subwords do better with endings, which only a noun's capital tells apart
    return " ".join(parts) if parts and all(is_known(part, text) for part in parts) else word


def is_known(word: str, text: TextPipeline) -> bool:
    if text.tokens == "subwords":
        return word in text.lexicon
    return word in text.src_vocab or word.casefold() in text.src_vocab


def is_one_token(span: str, text: TextPipeline) -> bool:
    tokens = text.source_tokens(span) if len(span) < 20 else []
    return len(tokens) == 1 and tokens[0] in text.src_vocab


def pieces(sentence: str, spans: Sequence[Span], longest: int) -> Iterator[Piece]:
    """Halve a sentence until each piece is short enough, and has placeholders enough."""
    fits = masked_length(sentence, spans) <= longest and len(spans) <= len(PLACEHOLDERS)
    cut = None if fits else middle(sentence, spans)
    if cut is None:
        yield mask(sentence, spans).strip(), [sentence[slice(*span)] for span in spans]
    else:
        yield from pieces(sentence[:cut], [span for span in spans if span[0] < cut], longest)
        later = [(start - cut, end - cut) for start, end in spans if start >= cut]
        yield from pieces(sentence[cut:], later, longest)


def masked_length(sentence: str, spans: Sequence[Span]) -> int:
    return len(sentence) - sum(end - start - 1 for start, end in spans)


def middle(sentence: str, spans: Sequence[Span]) -> int | None:
    """The best place to cut that is near the middle, and in no span."""
    size = len(sentence)
    inside = {at for start, end in spans for at in range(start + 1, end)} | {size}
    for margin in (size / 5, 0):
        for pattern in BREAKS if margin == 0 else BREAKS[:-1]:
            ends = (match.end() for match in pattern.finditer(sentence))
            if cuts := [at for at in ends if margin <= at <= size - margin and at not in inside]:
                return min(cuts, key=lambda at: abs(at - size / 2))
    return None


def with_capital(translation: str, source: str) -> str:
    """Begin as the source does, which a model that reads in lower case cannot see."""
    if source[0].isupper() and translation[:2].islower():  # unlike iPhone
        return translation[0].title() + translation[1:]
    return translation


def join(first: str, second: str) -> str:
    """With a blank between them, except in Chinese and Japanese."""
    return first + second if NO_BLANK_AFTER.match(first[-1:]) else f"{first} {second}".strip()
