"""Finding what is not words in a text: code, paired marks and a label's accelerator.

Each of them becomes one OBJECT character, so that no later step can look inside or cut it.

    Ein <b>Hund</b> hat %d „Bälle“.   →   Ein ▯Hund▯ hat ▯ ▯Bälle▯.

Code then passes through the model as a placeholder. Marks are taken out, and put back afterwards.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import regex

from data.masking.glossary import Glossary
from data.masking.lexicon import Lexicon
from data.masking.names import words_in
from data.masking.placeholders import ANY_SIGN, MARKUP, OBJECT, PRINTF, Span, address_spans
from data.pipeline import TextPipeline
from inference.request import Request
from inference.text.traced import Traced
from utils.languages import base_language, has_locale

# Some programs end a line at these. Only a line feed does here, so they become spaces.
ODD_BREAK = regex.compile(r"\r(?!\n)|[\v\f\x1c-\x1f\x85\u2028\u2029]")
# Elements whose content is no language. In plain text they count only if they are closed.
CODE_ELEMENTS = words_in("code kbd math pre rp rt samp script style svg textarea tt var xmp")
CODE_ELEMENT = "|".join(
    rf"<{name}(?:\s[^<>]*+)?> (?: [^<]++ | <(?!/?{name}\b) )*+ </{name}\s*+>"
    for name in sorted(CODE_ELEMENTS)
)
# MARKUP, which training uses too, but with $(name), .deb, %sB and [on|off], and without a price.
CODE = regex.compile(
    rf"""(?=<) (?i:{CODE_ELEMENT})
    | (?!\$\d) (?: \$\(\w++\) | (?<!\S) \.[a-z]\w++ | (?:{PRINTF}) [a-zA-Z]{{1,3}} (?![\w%])
    | \[ [^\s\[\]|]{{1,80}}+ \| [^\s\[\]]{{1,80}}+ \] | {MARKUP.pattern} )""",
    regex.VERBOSE,
)
# It looks like an identifier, but its number needs the same care as any other: ~1.500, Preis=1.500
QUANTITY = regex.compile(r"[\p{L}\d.,]*+[=~&]\d++(?:[.,]\d++)++\p{L}*+\d?")
GENDER_GAP = regex.compile(r"(?<=\p{Lu}\p{Ll}{2,40})[_*:](?=in(?:nen)?\b)")  # Lehrer_innen
LINK = regex.compile(
    r"(!?\[)[^\[\]\n]{0,1000}+(?:\[[^\[\]\n]{0,1000}+\][^\[\]\n]{0,1000}+)?"
    r"(\](?:\((?:[^()\n]{1,2000}+|\([^()\n]{0,200}+\)){0,9}+\)|\[\w{1,80}+\]))"
)
TAG = regex.compile(r"<(/?)([\w:-]++)[^<>]*(?<!/)>")
# What separates two sentences as a line feed does: a tag that is not inline, a template's
# statement, a whole block of code, and a written \n or \t.
BLOCK_NAMES = r"p|br|hr|div|[uod]l|li|d[dt]|h\d|t[rdh]|table|blockquote"
BLOCK_TAG = regex.compile(rf"(?is)</?(?:{BLOCK_NAMES})\b|\{{%|<(?:pre|script|style)\b[^<>]*+>.")
ESCAPE = regex.compile(r"\\[nrt](?![\p{Ll}\d_])")
# Unicode allows 30 marks on a letter (UAX 15). More take quadratic time to normalise.
PILE = regex.compile(r"\p{M}{31,}+|\p{Regional_Indicator}{3,}+")

DELIMITER = regex.compile(
    r"""\*{1,3}+|_{1,3}+|~~|[«‹][ \u00a0\u202f]?|[ \u00a0\u202f]?[»›]|["'„“”‚‘’「」『』]"""
    r"|\[(?=\p{L}{2,40}[] ])|\]"  # around words, unlike a check box or [y,n]
)
CLOSERS = {"„": '“”"', "“": "”", "‚": "‘’", "‘": "’", "«": "»", "»": "«", "‹": "›", "›": "‹"}
CLOSERS |= {"「": "」", "『": "』", "[": "]"}  # any other mark is closed by its like
MAY_OPEN = regex.compile(rf"""(?<![^\s(\[:*_~"'„“‚‘«»—–{OBJECT}]).[*_~]*+\S|[„“«「『]\s?\S""")
DOUBLE_QUOTE = regex.compile('["„“”«»「」]')
MAX_UNCLOSED = 8  # marks that may lie, unclosed, between the two of a pair
# Each language's double quotation marks, the usual ones first. Others are changed to those.
QUOTES = {"en": ['""', "“”"], "de": ["„“", "»«"], "cs": ["„“"], "pl": ["„”"], "nl": ["“”", "„”"]}
QUOTES |= {lang: ["«»", "“”"] for lang in ("fr", "es", "it", "pt", "ru", "uk")}

ACCELERATOR = regex.compile(
    rf"(?<![^\s(/{OBJECT}-])(\p{{L}}{{0,40}}+)([_&~])(\p{{L}}{{1,40}}+)(?![\w&=@\\]|[./]\w|\(\))"
)
LINE = regex.compile(r"[^\n\t]+")
LABEL_WORDS = 8


class Mark(NamedTuple):
    """A possible half of a pair. Only halves with the same name belong together."""

    span: Span
    opens: tuple[str, ...]  # the names that can close it
    closes: str | None
    is_protected: bool = False


@dataclass
class Markup:
    """A request's text with its objects. An object is known by its offset in the request."""

    text: Traced
    objects: dict[int, str] = field(default_factory=dict)  # what each is in the translation
    ends: dict[int, int] = field(default_factory=dict)  # where each ends in the request
    partners: dict[int, int] = field(default_factory=dict)  # each paired mark's other half
    accelerators: set[int] = field(default_factory=set)
    breaks: set[int] = field(default_factory=set)  # no sentence runs across these
    has_quotes: bool = False

    def is_mark(self, origin: int) -> bool:
        return origin in self.partners or origin in self.accelerators


def find_markup(request: Request, text: TextPipeline, glossary: Glossary) -> Markup:
    original = request.text
    if not request.protected and not ANY_SIGN.search(original):
        return Markup(Traced.given(original))
    check_protected(request)
    original = typed = ODD_BREAK.sub(" ", original)
    if base_language(text.src_lang) == "de":
        original = GENDER_GAP.sub("\u00ad", original)  # a soft hyphen, which is never read
    # Each search runs on `rest`, in which all that was found before is hidden.
    protected = list(request.protected)
    rest = hidden(original, protected)
    piles = [match.span() for match in PILE.finditer(rest)]
    rest = hidden(rest, piles)
    terms = glossary.find(rest)
    code = outside(terms, (match.span() for match in CODE.finditer(rest)))
    code = [span for span in code if OBJECT not in rest[slice(*span)]]
    links = list(link_marks(hidden(rest, code), rest))
    in_links = [mark.span for mark in links]
    code = outside(in_links, code)
    rest = hidden(rest, [*code, *in_links])
    marks = [*protected_marks(request), *links, *tag_marks(original, code), *delimiters(rest, text)]
    pairs = pair_up(marks, rest)
    halves = [span for pair in pairs for span in pair]
    rest = hidden(rest, halves)
    escapes = [match.span() for match in ESCAPE.finditer(rest)]
    rest = hidden(rest, escapes)
    accelerators = outside(terms, find_accelerators(rest, text.lexicon))
    addresses = outside(terms, address_spans(hidden(rest, accelerators)))
    addresses = [span for span in addresses if not QUANTITY.fullmatch(rest, *span)]
    spans = sorted(
        {*protected, *piles, *code, *in_links, *halves, *escapes, *accelerators, *addresses}
    )

    objects = {start: typed[start:end] for start, end in spans}
    objects |= {start: request.text[start:end] for start, end in request.protected}
    for (opening, _), (closing, _) in set(pairs) - protected_pairs(request):
        objects[opening], objects[closing] = localized(objects[opening], objects[closing], text)
    blocks = [span for span in [*code, *protected] if BLOCK_TAG.match(original, *span)]
    return Markup(
        Traced.given(original).replaced((start, end, OBJECT) for start, end in spans),
        objects,
        dict(spans),
        {a[0]: b[0] for pair in pairs for a, b in (pair, pair[::-1])},
        {start for start, _ in accelerators},
        {start for start, _ in [*blocks, *escapes]},
        any(DOUBLE_QUOTE.match(original, start) for (start, _), _ in pairs),
    )


def check_protected(request: Request) -> None:
    edges = [0, *(edge for span in request.protected for edge in span), len(request.text)]
    if any(a > b for a, b in pairwise(edges)) or any(a == b for a, b in request.protected):
        raise ValueError("a request's protected spans must be in its text, in order and not empty")


def hidden(text: str, spans: Sequence[Span]) -> str:
    """Overwrite these spans with OBJECT, keeping the text's length."""
    if not spans:
        return text
    characters = list(text)
    for start, end in spans:
        characters[start:end] = OBJECT * (end - start)
    return "".join(characters)


def outside(others: Iterable[Span], spans: Iterable[Span]) -> list[Span]:
    """Return the spans that are not wholly covered by `others`."""
    covered = {at for other in others for at in range(*other)}
    return [span for span in spans if not covered.issuperset(range(*span))]


def protected_pairs(request: Request) -> set[tuple[Span, Span]]:
    return {(request.protected[first], request.protected[last]) for first, last in request.pairs}


def protected_marks(request: Request) -> Iterator[Mark]:
    for opening, closing in protected_pairs(request):
        yield Mark(opening, (str(opening),), None, is_protected=True)
        yield Mark(closing, (), str(opening), is_protected=True)


def link_marks(text: str, with_code: str) -> Iterator[Mark]:
    """Find Markdown's links: `[` opens one, and `](address)` closes it."""
    for match in LINK.finditer(text, overlapped=True):
        is_second = text[match.start() - 1 : match.start() + 1] == "!["
        if not is_second and OBJECT not in with_code[slice(*match.span(2))]:
            yield Mark(match.span(1), (str(match.start()),), None)
            yield Mark(match.span(2), (), str(match.start()))


def tag_marks(text: str, code: Iterable[Span]) -> Iterator[Mark]:
    for span in code:
        if (tag := TAG.fullmatch(text, *span)) and not BLOCK_TAG.match(tag[0]):
            name = f"<{tag[2].lower()}"
            yield Mark(span, (), name) if tag[1] else Mark(span, (name,), None)


def delimiters(rest: str, text: TextPipeline) -> Iterator[Mark]:
    """Find quotation marks and Markdown's emphasis. Their neighbours tell which half they are."""
    for match in DELIMITER.finditer(rest):
        mark, (start, end) = match[0].strip(), match.span()
        before, after = rest[max(start - 1, 0) : start], rest[end : end + 1]
        if mark in "'‘’" and not has_locale(text.src_lang):
            continue  # these are letters in many languages that have no locale data
        name = regex.match(r"__([a-z_]{1,40})__", rest, pos=start)
        if name and name[1] not in text.lexicon:
            continue  # __init__
        # A space beside a guillemet is a part of it only in the French order, « so ».
        outer = after.strip(" \t\n.,;:!?)]") if mark in "»›" else before.strip(" \t\n([")
        if match[0] != mark and outer:
            start = rest.index(mark, start)
            end, before, after = start + 1, rest[start - 1], rest[start + 1]
        may_open = MAY_OPEN.match(rest, start) and mark not in "」』’”]"
        may_close = before.strip() and (mark[0] in "*”」』" or not after.isalnum())
        closers = tuple(CLOSERS[mark]) if mark in CLOSERS else (mark,)
        yield Mark((start, end), closers if may_open else (), mark if may_close else None)


def pair_up(marks: Iterable[Mark], text: str) -> list[tuple[Span, Span]]:
    """Match marks as brackets are matched, so that no two pairs cross."""
    pairs, done, stack = [], 0, list[Mark]()
    for mark in sorted(marks, key=lambda mark: mark.span):
        if mark.span[0] < done:
            continue
        if "\n" in text[done : mark.span[0]]:  # only tags and a document's pairs span lines
            while stack and not (stack[-1].is_protected or stack[-1].opens[0][0] == "<"):
                stack.pop()
        done = mark.span[1]
        depth = depth_of_partner(mark, stack)
        if depth is not None:
            pairs.append((stack[depth].span, mark.span))
            del stack[depth:]
        elif mark.opens:
            stack.append(mark)
    return pairs


def depth_of_partner(mark: Mark, stack: list[Mark]) -> int | None:
    lowest = 0 if mark.is_protected else max(len(stack) - MAX_UNCLOSED, 0)
    for depth in reversed(range(lowest, len(stack))) if mark.closes else ():
        if mark.closes in stack[depth].opens:
            return depth
        if stack[depth].is_protected and not mark.is_protected:
            break
    return None


def localized(opening: str, closing: str, text: TextPipeline) -> tuple[str, str]:
    """Return typographic quotation marks as the target language writes them."""
    usual = QUOTES.get(base_language(text.tgt_lang))
    if usual and opening == "‚" and usual[0][0] != "„":
        return "‘", "’"
    if not usual or opening[0] not in "„“«»「" or opening[0] + closing[-1] in usual:
        return opening, closing
    return usual[0][0], usual[0][1]


def find_accelerators(text: str, lexicon: Lexicon) -> Iterator[Span]:
    """Find the sign in `_Datei` and `Spei&chern`, but not that in `max_size` or `AT&T`."""
    for line in LINE.finditer(text):
        matches = list(ACCELERATOR.finditer(text, *line.span()))
        if len(matches) == 1:
            before, _, after = matches[0].groups()
            word, words = before + after, line[0].split()
            is_label = len(words) <= LABEL_WORDS and not regex.search(r"\w\.$", words[-1])
            is_word = word.istitle() or (word in lexicon and not word.isupper())
            if is_word or (is_label and not before):
                yield matches[0].span(2)
