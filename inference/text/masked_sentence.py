"""A sentence as the model reads it: what is masked in it, and its tokens."""

import regex

from data.masking.glossary import Glossary
from data.masking.lexicon import WORD
from data.masking.names import find_names
from data.masking.numbers import find_numbers, find_units
from data.masking.placeholders import PLACEHOLDERS, Span, find_spans, mask
from data.pipeline import TextPipeline


def masked_spans(sentence: str, text: TextPipeline, glossary: Glossary) -> dict[Span, str]:
    """Return each span to mask, in order, with what stands for it in the translation."""
    terms = set(glossary.find(sentence))
    names = list(find_names(sentence, text.src_lang, text.lexicon))
    numbers = find_numbers(sentence, text.src_lang, text.tgt_lang, text.lexicon)
    unseen = text.unseen_characters(sentence)
    spans = find_spans(
        sentence, text.lexicon, unseen, terms, [*names, *numbers, *find_units(sentence)]
    )
    if not text.has_placeholders:
        fixed = {at for span in (*terms, *names, *numbers) for at in range(*span)}
        spans = [
            span
            for span in spans
            if not (fixed.isdisjoint(range(*span)) and text.reads_unmasked(sentence[slice(*span)]))
        ]
    if not spans:
        return {}
    localized = list(sentence)
    for (start, end), number in numbers.items():
        localized[start:end] = number
    return {
        span: (span in terms and glossary.get(sentence[slice(*span)]))
        or "".join(localized[slice(*span)])
        for span in spans
    }


def masked_pair(source: str, target: str, text: TextPipeline) -> tuple[list[str], list[str]]:
    """Tokenize a given pair, with placeholders for what the target has kept of the source."""
    shared: list[Span] = []
    spans = masked_spans(source, text, Glossary()) if text.has_placeholders else {}
    for span, restored in spans.items():
        copy = regex.search(rf"(?<!\w){regex.escape(restored)}(?!\w)", target)
        if copy and len(shared) < len(PLACEHOLDERS):
            target = mask(target, [copy.span()], PLACEHOLDERS[len(shared)])
            shared.append(span)
    return readable_tokens(mask(source, shared), text), text.tgt_tokenizer(target)


def readable_tokens(masked: str, text: TextPipeline) -> list[str]:
    """Tokenize a masked sentence, in its usual case and with unknown compounds in their parts."""
    if not text.src_fold_case:
        masked = text.lexicon.in_usual_case(masked)
    known = text.src_vocab if text.tokens == "words" else text.lexicon.ordinary
    masked = " ".join(
        chunk
        if chunk.rstrip(".,") in known  # a shortcut for most words
        else WORD.sub(lambda word: split_compound(word[0], text), chunk)
        for chunk in masked.split(" ")
    )
    return text.source_tokens(text.spell_placeholders(masked))


def split_compound(word: str, text: TextPipeline) -> str:
    """Return an unknown word as its parts, if the model knows them all."""
    if not word.isalpha() or is_known(word, text):
        return word
    parts = text.lexicon.parts(word, whole=False)
    if text.tokens != "words" and not (parts[1:] and parts[-1].istitle()):
        return word  # subwords do better with endings, which only a noun's capital tells apart
    return " ".join(parts) if parts and all(is_known(part, text) for part in parts) else word


def is_known(word: str, text: TextPipeline) -> bool:
    if text.tokens != "words":
        return word in text.lexicon
    return word in text.src_vocab or word.casefold() in text.src_vocab
