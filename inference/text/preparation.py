"""Preparing a request: its sentences, masked and tokenized, and the frames between them.

- Ein <b>Hund</b> hat 3 Bälle.   →   frame "- ", sentence "Ein Hund hat ① Bälle.", frame ""
"""

import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import regex

from data.masking.glossary import Glossary
from data.masking.lexicon import Lexicon
from data.masking.placeholders import OBJECT, PLACEHOLDERS, Span, mask
from data.pipeline import TextPipeline
from inference.plain import tokenize
from inference.request import Request
from inference.text.find_markup import Markup, find_markup, hidden
from inference.text.masked_sentence import Kept, kept_spans, readable_tokens, split_open_end
from inference.text.sentence_splitting import pieces, split_sentences
from inference.text.traced import Traced
from inference.text.translation_memory import TranslationMemory
from inference.text.wrong_language import (
    SURE_IF_QUOTED,
    are_in_target_language,
    quotations,
    target_odds,
)
from utils.errors import DolmetschError

LINE = regex.compile(r"\S(?:[^\n]*\S)?")
# What parts a line into cells: a tab, a bar (but not in y|n), or the gap after an option.
CELL_BORDER = regex.compile(rf"\t|(?!(?<=\b\w)\|\w\b)\||(?<={OBJECT})  ++|{OBJECT}")
# Joiners stay in the scripts that need them, and so does the word separator of Thai and others.
INVISIBLE = regex.compile(
    r"[\u00ad\u034f\u061c\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff]"
    r"|(?<![\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])\u200b"
    r"|(?<=^|[\p{Latin}\p{Greek}\p{Cyrillic}\u0300-\u036f\s\d])[\u200c\u200d]+"
)
BLANKS = regex.compile(r"\s{2,}|[^\S ]")
COMBINING = r"[\p{M}\u1160-\u11ff]"  # marks, and the later parts of a Korean syllable
CHARACTER = regex.compile(rf"(?s).{COMBINING}*")
NEIGHBOURS = regex.compile(rf"(?<=(\p{{LC}})?)([{PLACEHOLDERS}])(?=(\p{{LC}})?)")
# Marks that are all that separates two words, as in <i>Hund</i><i>Katze</i>.
BETWEEN_WORDS = regex.compile(rf"[\p{{Ll}}.!?]{OBJECT}{{1,2}}\p{{Lu}}\p{{Ll}}")
FULL_STOP = regex.compile(r"(?r)(?<!\.)\p{Sentence_Terminal}[^\w.]*")


@dataclass(frozen=True)
class Sentence:
    """What a model translates at a time. It holds all that its translation needs."""

    text: TextPipeline  # that of its direction
    markup: Markup  # that of its request
    span: Span  # in the request's text
    plain: Traced  # normalised, and without its marks
    marks: Sequence[int] = ()  # their origins
    masked: str = ""  # `plain`, with a placeholder for each of `kept`
    kept: Sequence[Span] = ()  # in `plain`
    restored: Sequence[Traced] = ()  # what each becomes: itself, a number, or a glossary's term
    terms: Sequence[Span] = ()  # those of `kept` that are a glossary's, or quoted and copied
    stand_ins: Sequence[str] = ()  # what the model reads for each
    tokens: Sequence[str] = ()  # none if it has no words, or an approved translation
    approved: Traced | None = None
    is_raw: bool = False
    is_in_target_language: bool = False  # then it is copied
    warnings: Sequence[str] = ()  # reasons for doubt that are known before the search
    target_lexicon: Lexicon | None = None  # if the model has one

    @property
    def given(self) -> list[str]:
        return [self.plain.text[start:end] for start, end in self.kept]

    @property
    def arriving(self) -> list[str]:
        return [part.full_text(self.markup.objects) for part in self.restored]

    @property
    def is_unfinished(self) -> bool:
        """Whether it lacks a full stop, as a label, a title or a sentence that trails off does."""
        return not FULL_STOP.match(self.plain.text)

    @property
    def touching(self) -> list[tuple[str, ...]]:
        """The placeholder of each piece of code that touches a word, between those letters."""
        neighbours = [match.groups("") for match in NEIGHBOURS.finditer(self.masked)]
        pairs = zip(neighbours, self.given, strict=False)
        return [around for around, given in pairs if OBJECT in given and around[0] + around[2]]

    @property
    def rewritten(self) -> list[str]:
        """The placeholders of what changes on its way, as an amount does, and so is no code."""
        copies = zip(PLACEHOLDERS, self.given, self.restored, strict=False)
        return [placeholder for placeholder, given, restored in copies if given != restored.text]

    @property
    def as_read(self) -> str:
        """The masked sentence, with its stand-ins."""
        stand_ins = dict(zip(map(ord, PLACEHOLDERS), self.stand_ins, strict=False))
        return self.masked.translate(stand_ins)

    def read_with(self, stand_ins: Sequence[str], lowers_first: bool = False) -> "Sentence":
        """Return the sentence with the tokens that the model gets for these stand-ins.

        A word that seldom opens a sentence has rare subwords there, which `lowers_first` avoids.
        """
        read, _ = split_open_end(self.masked)
        for before, placeholder, after in self.touching if self.kept else ():
            read = read.replace(placeholder, " " * len(before) + placeholder + " " * len(after))
        for placeholder in self.rewritten:  # the model knows "ca. ①" better than "ca.①"
            read = regex.sub(rf"(?<=\p{{L}}[.,:])(?={placeholder})", " ", read)
        if lowers_first and self.text.lexicon.is_lower(read.partition(" ")[0]):
            read = read[0].lower() + read[1:]
        has_words = any(map(str.isalpha, read))
        tokens = readable_tokens(read, stand_ins, self.text) if has_words else []
        return replace(self, stand_ins=stand_ins, tokens=tokens)


@dataclass(frozen=True)
class Prepared:
    """A request's sentences, and the frames before, between and after them, which are copied."""

    request: Request
    markup: Markup
    sentences: list[Sentence]
    frames: list[Traced]


def prepare_raw(request: Request, text: TextPipeline) -> Prepared:
    """Make each line one sentence, with nothing masked."""
    if request.protected:
        raise DolmetschError("A document's markup needs masking; leave out --raw.")
    markup, sentences = Markup(Traced.given(request.text)), []
    for line in regex.finditer(r"[^\n]+", request.text):
        if tokens := tokenize(line[0], text):
            span, masked = line.span(), line[0].strip()
            plain = markup.text.cut(*span)
            sentences.append(
                Sentence(text, markup, span, plain, masked=masked, tokens=tokens, is_raw=True)
            )
    return with_frames(request, markup, sentences)


def with_frames(request: Request, markup: Markup, sentences: list[Sentence]) -> Prepared:
    whole = markup.text
    if whole.text.isspace() and "\n" not in whole.text:
        return Prepared(request, markup, [], [Traced.written("")])
    edges = [bisect_left(whole.origins, edge) for sentence in sentences for edge in sentence.span]
    bounds = zip([0, *edges[1::2]], [*edges[::2], len(whole.text)], strict=True)
    return Prepared(request, markup, sentences, [whole.cut(start, end) for start, end in bounds])


def end_of(origin: int, request: Request, markup: Markup) -> int:
    """Return where the character or object that begins at `origin` ends in the request."""
    if origin in markup.ends:
        return markup.ends[origin]
    character = CHARACTER.match(request.text, origin, origin + 31)
    return character.end() if character else origin + 1


@dataclass
class Splitter:
    """Divides a request into lines, cells, sentences and pieces, until the memory has one."""

    request: Request
    text: TextPipeline
    glossary: Glossary
    memory: TranslationMemory
    target_lexicon: Lexicon | None  # a model of both directions has one

    def __post_init__(self) -> None:
        self.markup = find_markup(self.request, self.text, self.glossary)

    def prepare(self) -> Prepared:
        return with_frames(self.request, self.markup, list(self.sentences()))

    def sentences(self) -> Iterator[Sentence]:
        whole = self.markup.text
        lines = [match.span() for match in LINE.finditer(whole.text)]
        if lines[1:] and (approved := self.approved(whole.cut(lines[0][0], lines[-1][1]))):
            yield approved
            return
        for line in (whole.cut(*span) for span in lines):
            if approved := self.approved(line):
                yield approved
                continue
            for cell in self.cells(line):
                yield from self.split(self.cleaned(cell))

    def cells(self, line: Traced) -> Iterator[Traced]:
        start = 0
        for border in CELL_BORDER.finditer(line.text):
            if border[0] != OBJECT or line.origins[border.start()] in self.markup.breaks:
                yield line.cut(start, border.start())
                start = border.end()
        yield line.cut(start)

    def cleaned(self, cell: Traced) -> Traced:
        """Take out marks and invisible characters, compose accents, and simplify white space."""
        if self.markup.objects:
            marks = [at for at, origin in enumerate(cell.origins) if self.markup.is_mark(origin)]
            gaps = {at for at in marks if BETWEEN_WORDS.match(cell.text, max(at - 1, 0), at + 4)}
            cell = cell.replaced((at, at + 1, " " * (at in gaps)) for at in marks)
        if not cell.text.isprintable() or "  " in cell.text or "\u034f" in cell.text:
            cell = cell.sub(INVISIBLE, "").sub(BLANKS, " ")
        if not unicodedata.is_normalized("NFC", cell.text):
            matches = CHARACTER.finditer(cell.text)
            cell = cell.replaced((*m.span(), unicodedata.normalize("NFC", m[0])) for m in matches)
        return cell

    def split(self, cell: Traced) -> Iterator[Sentence]:
        """Divide a cleaned cell into sentences. Those that need no model are left whole."""
        spans = split_sentences(cell.text, self.text.src_lang, self.text.lexicon, self.glossary)
        parts = [cell.cut(*span) for span in spans]
        quoted = [self.quoted_in_target_language(part) for part in parts]
        unquoted = (hidden(part.text, spans) for part, spans in zip(parts, quoted, strict=True))
        are_target = are_in_target_language([self.odds(words) for words in unquoted])
        for plain, copied, is_target in zip(parts, quoted, are_target, strict=True):
            if self.memory and (approved := self.approved_sentence(plain)):
                yield approved
            elif is_target:
                yield self.sentence(plain, masked=plain.text, is_in_target_language=True)
            else:
                yield from self.masked(plain, copied)

    def odds(self, words: str) -> float:
        return target_odds(words, self.text, self.target_lexicon)

    def quoted_in_target_language(self, plain: Traced) -> list[Span]:
        if not self.markup.partners:
            return []
        _, marks = self.extent(plain)
        spans = quotations(plain, marks, self.markup)
        return [span for span in spans if self.odds(plain.text[slice(*span)]) > SURE_IF_QUOTED]

    def masked(self, plain: Traced, quoted: Sequence[Span]) -> Iterator[Sentence]:
        """Mask a sentence, and cut it into pieces if it is too long for the model."""
        kept = kept_spans(plain.text, self.text, self.glossary, self.target_lexicon, quoted)
        for (start, end), spans in pieces(plain.text, list(kept), self.text.lexicon.longest):
            inside = {(a - start, b - start): kept[a, b] for a, b in spans}
            yield self.masked_piece(plain.cut(start, end), inside)

    def masked_piece(self, piece: Traced, kept: dict[Span, Kept]) -> Sentence:
        given = {span: piece.text[slice(*span)] for span in kept}
        ambiguous = (given[span][:40] for span in kept if kept[span].is_ambiguous)
        sentence = self.sentence(
            piece,
            masked=mask(piece.text, list(kept)),
            kept=list(kept),
            restored=[piece.cut(a, b).replaced([(0, b - a, kept[a, b].restored)]) for a, b in kept],
            terms=[span for span in kept if kept[span].is_term],
            warnings=[f"A number can be read in two ways: {number}." for number in ambiguous],
            target_lexicon=self.target_lexicon,
        )
        stand_ins = self.text.stand_ins[: len(kept)] if kept else []
        for at, (span, original) in enumerate(given.items()):
            if kept[span].is_shown and OBJECT not in original:
                stand_ins[at] = original
        return sentence.read_with(stand_ins)

    def sentence(self, plain: Traced, **fields: Any) -> Sentence:
        span, marks = self.extent(plain)
        return Sentence(self.text, self.markup, span, plain, marks, **fields)

    def extent(self, plain: Traced) -> tuple[Span, list[int]]:
        """Return a sentence's span in the request, and the marks that move with its words.

        A mark at its edge moves if its partner is among the words. Otherwise it stays in the frame.
        """
        markup, first, last = self.markup, plain.origins[0], plain.origins[-1]
        if not (markup.partners or markup.accelerators):
            return (first, end_of(last, self.request, markup)), []
        text, origins = markup.text.text, markup.text.origins
        edges = [bisect_left(origins, first), bisect_left(origins, last)]
        for side, step in enumerate((-1, 1)):
            at = edges[side] + step
            while 0 <= at < len(text) and (text[at] == " " or markup.is_mark(origins[at])):
                is_accelerator = origins[at] in markup.accelerators and step < 0
                if is_accelerator or first < markup.partners.get(origins[at], -1) < last:
                    edges[side] = at
                at += step
        piece_origins = origins[edges[0] : edges[1] + 1]
        span = piece_origins[0], end_of(piece_origins[-1], self.request, markup)
        return span, [origin for origin in piece_origins if markup.is_mark(origin)]

    def approved(self, source: Traced) -> Sentence | None:
        """Look up a stretch of the text as it was given, marks and all."""
        if not self.memory:
            return None
        span = source.origins[0], end_of(source.origins[-1], self.request, self.markup)
        target = self.memory.get(self.request.text[slice(*span)], self.request.context)
        return self.with_target(source, span, target)

    def approved_sentence(self, plain: Traced) -> Sentence | None:
        """Look up a sentence with its marks, and then without them."""
        span, marks = self.extent(plain)
        whole = self.markup.text
        if approved := self.approved(whole.cut(*(bisect_left(whole.origins, at) for at in span))):
            return approved
        target = self.memory.get(plain.full_text(self.markup.objects), self.request.context)
        approved = self.with_target(plain, span, target)
        return approved and replace(approved, marks=marks)

    def with_target(self, source: Traced, span: Span, target: str | None) -> Sentence | None:
        """Accept an approved translation if it has the source's protected spans."""
        if target is None:
            return None
        approved, protected = Traced.written(target), self.request.protected
        first, last = (bisect_left(protected, (edge, 0)) for edge in span)
        for start, end in protected[first:last]:
            if start in source.origins:
                at = approved.text.find(self.request.text[start:end])
                if at < 0:
                    return None
                approved = approved.replaced([(at, at + end - start, Traced(OBJECT, [start]))])
        return Sentence(self.text, self.markup, span, source, approved=approved)
