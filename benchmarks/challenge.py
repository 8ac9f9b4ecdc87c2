"""Short sentences that test negation, questions, pronouns, quotations, numbers and names.

    python -m benchmarks.challenge [MODEL]  # German to English and back; pretrained by default

The sentences of challenge.tsv are model-written. Brackets hold what a translation into that
language must contain, with a slash between alternatives. The first belongs to the sentence.
"""

import csv
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from data.masking.names import FIRST_NAMES
from data.text import read_lines
from inference import Translator

REQUIRED = re.compile(r"\[([^]/]*)[^]]*\]")
NEGATION = {
    "de": re.compile(r"(?i)\b(?:nichts?|kein\w*|nie|niemals|niemand\w*|nirgend\w*|ohne|weder)\b"),
    "en": re.compile(
        r"(?i)n't\b|\b(?:not?|cannot|never|nobody|none|nothing|nowhere|without|neither)\b"
    ),
}
LOST, GAINED = "lost its negation", "gained a negation"


def read_rows() -> list[dict[str, str]]:
    return list(
        csv.DictReader(
            read_lines(Path(__file__).with_suffix(".tsv")), delimiter="\t", quoting=csv.QUOTE_NONE
        )
    )


def plain(sentence: str) -> str:
    return REQUIRED.sub(r"\1", sentence)


def faults(translation: str, reference: str, lang: str) -> Iterator[str]:
    is_negated, should_be = (NEGATION[lang].search(text) for text in (translation, reference))
    if should_be and not is_negated:
        yield LOST
    if is_negated and not should_be:
        yield GAINED
    for match in REQUIRED.finditer(reference):
        choices = match[0][1:-1].split("/")
        # A bracket that opens or closes within a word is a stem.
        start, end = (
            "" if reference[at : at + 1].isalpha() else r"\b"
            for at in (match.start() - 1, match.end())
        )
        if not re.search(rf"(?i){start}(?:{'|'.join(map(re.escape, choices))}){end}", translation):
            yield f"lacks {choices[0]}"
    if ("?" in translation) != ("?" in reference):
        yield "differs in its question mark"
    if len(re.findall('["„“”]', translation)) != len(re.findall('["„“”]', reference)):
        yield "differs in its quotation marks"
    for name in FIRST_NAMES.intersection(re.findall(r"\w+", translation)):
        if name not in plain(reference):
            yield f"invents {name}"


def main() -> None:
    rows = read_rows()
    totals = Counter(row["kind"] for row in rows)
    for src_lang, tgt_lang in (("de", "en"), ("en", "de")):
        translator = Translator(sys.argv[1:] or "pretrained", src_lang=src_lang, tgt_lang=tgt_lang)
        translations = translator.translate(plain(row[src_lang]) for row in rows)
        passed, mistake_counts = Counter[str](), Counter[str]()
        for row, translation in zip(rows, translations, strict=True):
            mistakes = list(faults(translation, row[tgt_lang], tgt_lang))
            passed[row["kind"]] += not mistakes
            mistake_counts.update(mistakes)
            if mistakes:
                print(f"  {plain(row[src_lang])} → {translation} ({', '.join(mistakes)})")
        negated = sum(bool(NEGATION[tgt_lang].search(row[tgt_lang])) for row in rows)
        scores = ", ".join(f"{kind} {passed[kind]}/{total}" for kind, total in totals.items())
        print(f"{src_lang} to {tgt_lang}: {scores}")
        print(
            f"{negated - mistake_counts[LOST]} of {negated} keep a negation, "
            f"{mistake_counts[GAINED]} gain one"
        )


if __name__ == "__main__":
    main()
