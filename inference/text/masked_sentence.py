"""A sentence as the model reads it: what must arrive, what stands in for that, and the tokens."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import regex

from data.masking.glossary import Glossary
from data.masking.lexicon import COMMON, WORD, Lexicon, key
from data.masking.names import find_names
from data.masking.numbers import SYMBOL, Numbers, find_numbers, find_unit_words
from data.masking.placeholders import PLACEHOLDER, PLACEHOLDERS, Span, find_spans, mask
from data.pipeline import TextPipeline
from inference.text.find_markup import hidden
from inference.text.unknown_names import is_after_article

DIGIT = regex.compile(r"[\d\p{Sc}]")  # or a currency
CAPITALS = regex.compile(r"\b(?:[A-Z]{1,20}[/-]){0,5}[A-Z]{2,20}(?=s?\b)")
# A sign that is read as a word. Models drop it, or write it as their corpus did: &amp;
OPERATOR = regex.compile(r"(?<!\S)[&\p{Sm}]{1,3}(?!\S)")
TRANSLATED = "OK", "TV", "II", "AD", "BC", "CE", "BCE"  # words and eras, which are no acronyms
PROGRAM = regex.compile(r"\b[a-z]{2,40}(?= \d+\.\d+\.\d)")  # a word before a version
# A model translates these, as in 4th and 1970s. Up to twelve, it may spell the number out.
PLAIN_NUMBERS = regex.compile(r"(?:\d{1,4}[a-z]{0,2}\.?(?:,? |-|$)){1,3}")
SPELLED_NAME = regex.compile(r"[\p{L}\p{M} ,'’-]{1,64}")
DIGITS = regex.compile(r"\d+")
SPARE_BLANKS = regex.compile(r" +(?=[ .,!?]|$)|^ +")
OPEN_END = regex.compile(r"(?r)(?:(?<!\.)\.{3,4}|(?<!…)…{1,2}|:)")  # a longer row is masked
OVER_TWELVE = regex.compile(r"\d{3,}|[2-9]\d|1[3-9]")


class Kept(NamedTuple):
    """Something that must arrive."""

    restored: str  # what it is in the translation
    is_shown: bool = False  # the model first reads it as it is, and not as a placeholder
    is_ambiguous: bool = False  # a number that can be read in two ways
    is_term: bool = False  # a glossary's term, or a quotation in the target language


def split_open_end(sentence: str) -> tuple[str, str]:
    """Split off a final colon or ellipsis, after which a model would go on writing."""
    match = OPEN_END.match(sentence)
    return (sentence[: match.start()], match[0]) if match else (sentence, "")


def kept_spans(
    sentence: str,
    text: TextPipeline,
    glossary: Glossary,
    target: Lexicon | None = None,
    quoted: Sequence[Span] = (),
) -> dict[Span, Kept]:
    """Return all that must arrive, in order.

    `target` is the target language's lexicon, if any, and `quoted` is text in that language.
    """
    terms = {*glossary.find(hidden(sentence, quoted)), *quoted}
    body, _ = split_open_end(sentence)
    if all(end <= len(body) for _, end in terms):
        sentence = body
    names = set(find_names(sentence, text.src_lang, text.lexicon))
    spells = not text.is_word_level and text.has_placeholders
    (numbers, ambiguous), shown, symbols = Numbers({}, set()), {}, []
    if DIGIT.search(sentence):
        numbers, ambiguous = find_numbers(sentence, *text.direction, text.lexicon)
        shown = find_unit_words(sentence, *text.direction)
        symbols = [symbol.span() for symbol in SYMBOL.finditer(sentence)]
        names |= {word.span() for word in PROGRAM.finditer(sentence) if is_new(word[0], text)}
    for operator in OPERATOR.finditer(sentence):
        if spells and text.copies(operator[0]):
            shown[operator.span()] = operator[0]
        else:
            names.add(operator.span())
    for acronym in find_acronyms(sentence, text):
        if spells and target and is_translated(acronym[0], text.lexicon, target):
            continue
        if text.copies(acronym[0]):
            shown[acronym.span()] = acronym[0]
        else:
            names.add(acronym.span())
    localized = list(sentence)
    for (start, end), number in numbers.items():
        localized[start:end] = [number, *[""] * (end - start - 1)]
    spans, unseen = {}, text.unseen_characters(sentence)
    for span in find_spans(sentence, text.lexicon, unseen, terms, [*names, *numbers, *symbols]):
        original, restored = sentence[slice(*span)], "".join(localized[slice(*span)])
        if span in terms:
            spans[span] = Kept(glossary.get(original) or original, is_term=True)
        elif any(span[0] <= start < span[1] for start, _ in ambiguous):
            spans[span] = Kept(restored, is_ambiguous=True)
        elif spells and SPELLED_NAME.fullmatch(original) and unseen.isdisjoint(original):
            # Subwords can copy a name, and do better with it than with a placeholder. An unknown
            # word may be no name, so it is only respelled, if the target's lexicon allows that.
            is_sure = any(span[0] <= start < span[1] for start, _ in names)
            if is_sure or not (target or is_after_article(sentence, span[0], text)):
                spans[span] = Kept(restored, True)
        elif original == restored and span not in names and is_plain(original, text):
            digits = DIGITS if text.has_placeholders else OVER_TWELVE
            spans |= {n.span(): Kept(n[0], True) for n in digits.finditer(sentence, *span)}
        elif text.has_placeholders or span in names:
            spans[span] = Kept(restored)
        else:
            spans[span] = Kept(restored, bool(DIGIT.search(original)) and text.copies(original))
    taken = {at for span in spans for at in range(*span)} if shown else set()
    spans |= {span: Kept(shown[span], True) for span in shown if taken.isdisjoint(range(*span))}
    return dict(sorted(spans.items()))


def is_plain(original: str, text: TextPipeline) -> bool:
    """Whether the model does better with this text itself than with a placeholder."""
    is_number = bool(PLAIN_NUMBERS.fullmatch(original))
    if text.has_placeholders:
        return not text.is_word_level and is_number
    return text.is_one_token(original) or (is_number and text.copies(original))


def find_acronyms(sentence: str, text: TextPipeline) -> Iterator[regex.Match[str]]:
    """Find words in capitals, but not those of a headline, nor ordinary ones, as in `do NOT`."""
    if sentence.isupper() and sentence.count(" ") > 1:
        return
    for match in CAPITALS.finditer(sentence):
        word, lexicon = match[0], text.lexicon
        usual = lexicon.spelling.get(key(word), word.lower())
        # A short word is sooner an acronym than a rare word, as PIN is.
        if lexicon.words:
            is_word = key(word) in lexicon.common or (len(word) > 4 and bool(lexicon.parts(word)))
        else:
            index = text.src_vocab[text.source_tokens(usual)[0]]
            is_word = text.is_one_token(usual) and (index < COMMON or len(word) > 4)
        if word not in TRANSLATED and (usual.isupper() or len(word) == 2 or not is_word):
            yield match


def is_translated(acronym: str, source: Lexicon, target: Lexicon) -> bool:
    """Whether the target language writes a known acronym in another way, as AI for KI, or U.S."""
    is_known = source.spelling.get(key(acronym)) == acronym  # so PIN is not, if only pin is
    return is_known and (acronym not in target or f"{'.'.join(acronym)}." in target)


def masked_pair(
    source: str, target: str, text: TextPipeline, target_lexicon: Lexicon | None
) -> tuple[list[str], list[str]]:
    """Tokenize a given pair, with placeholders for what the target has kept of the source."""
    spans = kept_spans(source, text, Glossary(), target_lexicon) if text.has_placeholders else {}
    stand_ins = []
    for (span, kept), placeholder in zip(spans.items(), PLACEHOLDERS, strict=False):
        copy = regex.search(rf"(?<!\w){regex.escape(kept.restored)}(?!\w)", target)
        if copy and not kept.is_shown:
            target = mask(target, [copy.span()], placeholder)
        stand_ins.append(placeholder if copy and not kept.is_shown else source[slice(*span)])
    return readable_tokens(mask(source, list(spans)), stand_ins, text), text.tgt_tokenizer(target)


def readable_tokens(masked: str, stand_ins: Sequence[str], text: TextPipeline) -> list[str]:
    """Tokenize a masked sentence, in its usual case and with unknown compounds in their parts."""
    if not text.src_fold_case:
        masked = text.lexicon.in_usual_case(masked)
    if text.is_word_level:
        masked = with_compounds_split(masked, text)
    if stand_ins:
        spelled = dict(zip(PLACEHOLDERS, stand_ins, strict=False))
        masked = PLACEHOLDER.sub(lambda match: spelled.get(match[0], match[0]) or " ", masked)
        masked = SPARE_BLANKS.sub("", masked) if "" in stand_ins else masked
    return text.source_tokens(masked)


def with_compounds_split(sentence: str, text: TextPipeline) -> str:
    chunks = sentence.split(" ")
    for at, chunk in enumerate(chunks):
        if chunk.rstrip(".,") not in text.src_vocab:  # a shortcut for most words
            chunks[at] = WORD.sub(partial(split_compound, text=text, is_first=at == 0), chunk)
    return " ".join(chunks)


def split_compound(match: regex.Match[str], text: TextPipeline, is_first: bool) -> str:
    """Return an unknown noun as its parts, if the model knows them all.

    Any first word has a capital, so there the last part must be a noun. Dreizehn is not Drei zehn.
    """
    word = match[0]
    if not (word.isalpha() and word[0].isupper() and is_new(word, text)):
        return word
    parts = text.lexicon.parts(word, whole=False)
    if not parts or (is_first and parts[-1].islower()):
        return word
    return word if any(is_new(part, text) for part in parts) else " ".join(parts)


def is_new(word: str, text: TextPipeline) -> bool:
    if not text.is_word_level:
        return word not in text.lexicon
    return word not in text.src_vocab and word.casefold() not in text.src_vocab
