"""Text that must come through a translation unchanged, and the placeholders that stand in for it.

    Zorblix trägt 48817 Äpfel.  →  ① trägt ② Äpfel.  →  ① carries ② apples.  →  Zorblix carries …

The method is that of Crego et al. (2016). It needs nothing of the search or the engine.
"""

from collections.abc import Collection, Container, Iterator, Sequence

import regex

from data.masking.lexicon import LONGEST_WORD, WORD, Lexicon
from utils.languages import UNSPACED, UNSPACED_CHARACTER

# Unicode keeps these noncharacters for a program's own use. One in a user's text is kept too.
PLACEHOLDERS = "".join(map(chr, range(0xFDD0, 0xFDD8)))
PLACEHOLDER = regex.compile(f"[{PLACEHOLDERS}]")

OBJECT = "\ufffc"  # Unicode's stand-in for something that is not text; it is always masked

Span = tuple[int, int]  # the start and end of a stretch of text

# A conversion of C's printf, with the forms of Python, Java, Go and Objective-C. After a digit, or
# with a blank for its flag, no letter may follow it, for the sake of "5%ig" and "50 % der".
PRINTF = r"""
    (?: (?<!\d) | (?=%[\d.]*+[a-z]\b) ) % (?: \(\w++\) | \d++\$ )? [-+\#0']{0,5}+
    (?: (?<!\d\ ?%) \ (?=[\d.]*+l*+[dief]\b) )? (?: \d{1,6}+ | \*(?:\d++\$)? )?
    (?: \. (?: \*(?:\d++\$)? | \d{0,6}+ ) )? (?: hh | ll | I64 | [hlLqjzt] )? [a-zA-Z@]
"""
MARKUP = regex.compile(
    r"""
      [$%\#]? (\{ (?: [^{}\n]{1,80}+ | \{[^{}\n]{0,80}+\} ){0,9}+ \})  # {0}, {{ name }}, ${name}
    | %% | %[A-Z_a-z]\w{2,80}+%(?![a-z%]) | %<\w++> | """
    + PRINTF
    + r""" | %\d++                                                     # %PATH%, %s, %1
    | \$\w++ | (?<!\S) \*\.\w++                                        # $HOME, *.txt
    | (?<!\S) :[a-z]\w++:? | \[\[ [^\[\]\n]{1,80}+ \]\] | \[ [A-Z_\d]++ \](?!\()
    | </? \w [^<>\n]{0,2000}+ > | <!--.{0,2000}?--> | &\#?\w++; | (`{1,3}+) [^`\n]{1,2000}+ \2
    | (?<![^\s(\[|/`„“"'‚‘»«]) (?: --[a-zA-Z][\w-]*+ | -[a-zA-Z]{1,3}+(?![\w-]) )  # options
      (?: \[?= [^\s,;)"'“”«»]*[\w\]>] )?
    | (?<!\S) (?: [:;]-?[()DP] (?!\w) | [-+−±](?=\d) )                  # :-) and a number's sign
    """,
    regex.VERBOSE,
)
MARKUP_OR_SIGNS = regex.compile(rf"{MARKUP.pattern} | [^\w\s{OBJECT}]{{4,}}+", regex.VERBOSE)
ANY_SIGN = regex.compile(r"[^\p{L}\p{N} ,.!?-]|\.[a-z]|[.!?,-]{2}|(?<!\S)-")  # most texts have none
# What stands between two blanks, less the punctuation around it, and the signs that it is no word.
CHUNK = regex.compile(rf"(?V1)[\w/~#@\\--[{UNSPACED}]][^\s<>\"{UNSPACED}{OBJECT}]*")
TRAILING = regex.compile(r"(?r)[.,;:!?…'\p{Pi}\p{Pf}]*$")
CODE = regex.compile(r"://|[@_\\=]|\w&\w|\w\w\.[a-z]{2}|^[/~#]\w|/\w+/\w+\.")
HINT_OF_CODE = regex.compile(r"[@_\\=/~#&]|\.[a-z]")  # a quick test before the slower CODE
VERBATIM = regex.compile(
    rf"[\p{{N}}\p{{Extended_Pictographic}}\p{{Regional_Indicator}}{PLACEHOLDERS}{OBJECT}]"
)
NUMBER_BEFORE_WORD = regex.compile(r"\d+(?=\p{Ll}{4,}$)")  # 10jähriger
GAP = regex.compile(r",? |\S?")  # spans as close as this become one: 3,5 and Anna Schmidt


def address_spans(text: str) -> Iterator[Span]:
    """Find addresses, paths and identifiers."""
    for match in CHUNK.finditer(text) if HINT_OF_CODE.search(text) else ():
        if CODE.search(match[0]):
            chunk = TRAILING.sub("", match[0])
            for opening, closing in ("()", "[]"):
                if chunk.endswith(closing) and chunk.count(closing) > chunk.count(opening):
                    chunk = TRAILING.sub("", chunk[:-1])
            yield match.start(), match.start() + len(chunk)


def word_spans(text: str, lexicon: Lexicon, unseen: Container[str]) -> Iterator[Span]:
    """Find numbers, emoji, names, and words with a character that the model has never seen."""
    name_end = None
    for match in WORD.finditer(text):
        if match[0] in lexicon.ordinary and not unseen:
            continue
        word, (start, end) = match[0], match.span()
        if number := NUMBER_BEFORE_WORD.match(word):
            yield start, start + number.end()
        elif VERBATIM.search(word) and not UNSPACED_CHARACTER.match(word):
            is_ordinal = word.isdigit() and text.startswith(". ", end)
            yield start, end + is_ordinal
        elif len(word) > LONGEST_WORD or any(char in unseen for char in word):
            yield start, end
        elif is_name(word, lexicon, after_name=start - 1 == name_end and text[start - 1] == " "):
            yield start, end
            name_end = end if word.isalpha() else None


def is_name(word: str, lexicon: Lexicon, after_name: bool) -> bool:
    """Whether a word is not in lower case, and neither known nor made of known words.

    After a first name, even a compound is taken for a surname. Rare signs count as names.
    """
    if not lexicon.words or word in lexicon or word.islower():
        return False
    is_caseless = word == word.lower() or (word.isupper() and not lexicon.has_case)
    if word.isalpha() and is_caseless:  # its script has no capitals to tell names by
        return False
    return after_name or not lexicon.parts(word)


def find_spans(
    text: str,
    lexicon: Lexicon,
    unseen: Container[str] = (),
    terms: Collection[Span] = (),
    others: Collection[Span] = (),
) -> list[Span]:
    """Find all that a model must not translate in a sentence, in order, and add the `others`.

    Each of a glossary's `terms` is a span by itself, unless it is a part of an address or code.
    """
    code = []
    if ANY_SIGN.search(text):
        code = [*(match.span() for match in MARKUP_OR_SIGNS.finditer(text)), *address_spans(text)]
    candidates = [*code, *word_spans(text, lexicon, unseen)]
    if terms:
        in_code = {at for start, end in code for at in range(start + 1, end)}
        terms = {term for term in terms if in_code.isdisjoint(term)}
        in_terms = {at for term in terms for at in range(*term)}
        candidates = [span for span in candidates if span[0] not in in_terms]
        others = [span for span in others if in_terms.isdisjoint(range(*span))]
    spans: list[Span] = []
    for span in sorted([*candidates, *others, *terms]):
        is_close = spans and GAP.fullmatch(text[spans[-1][1] : span[0]])
        if is_close and span not in terms and spans[-1] not in terms:
            spans[-1] = spans[-1][0], max(span[1], spans[-1][1])
        else:
            spans.append(span)
    return spans


def mask(text: str, spans: Sequence[Span], placeholders: Sequence[str] = PLACEHOLDERS) -> str:
    """Put the nth placeholder in place of the nth span. The spans may be in any order."""
    for (start, end), placeholder in sorted(zip(spans, placeholders, strict=False), reverse=True):
        text = text[:start] + placeholder + text[end:]
    return text
