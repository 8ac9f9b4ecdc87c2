"""How many amounts, variables and acronyms of real text arrive, and how many lines keep words.

    python -m benchmarks.arrival [MODEL]  # pretrained by default; each way between de and en

The text is FLORES dev and Tatoeba's validation set, from $DOLMETSCH_CORPORA, and messages of the
German gettext catalogues that Debian has installed. The patterns here are the benchmark's own, so
that it does not share the blind spots of the check that it measures.
"""

import os
import random
import sys
import time
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from functools import cache
from pathlib import Path

import polib
import regex
from sacrebleu import corpus_bleu

from data.text import read_lines
from inference import Translator

CATALOGUES = Path("/usr/share/locale/de/LC_MESSAGES")
MESSAGES, SEED = 3000, 1
NUMBER = r"\d+(?:[.,]\d+)*"
AMOUNT = regex.compile(
    rf"(\p{{Sc}} ?)?(?<![\w%$.,:-])({NUMBER})(?![\w$:]|[.,]\d| [ap]\.?m)( ?[\p{{Sc}}%])?"
)
VARIABLE = regex.compile(
    r"(?<!\d ?)%(?:\d\$|\(\w+\))?[-#0]?[\d.*]*[hlz]*[a-zA-Z]|\$?\{\w*\}|\$\(\w+\)|\$[A-Z_]+"
    r"|(?<!\S)--[a-z][\w-]+"
)
ACRONYM = regex.compile(r"\b[A-Z]{2,5}\b")
WORD = regex.compile(r"\p{L}{2,}")

Texts = dict[str, list[str]]  # the same lines in each language


def messages() -> Texts:
    """Draw messages of one line. The lists of countries and languages are left out."""
    paths = [path for path in sorted(CATALOGUES.glob("*.mo")) if not path.name.startswith("iso_")]
    pairs = {(e.msgid.strip(), e.msgstr.strip()) for path in paths for e in polib.mofile(str(path))}
    fitting = sorted(pair for pair in pairs if all(pair) and "\n" not in "".join(pair))
    drawn = random.Random(SEED).sample(fitting, MESSAGES)
    return {"en": [english for english, _ in drawn], "de": [german for _, german in drawn]}


def test_sets() -> dict[str, Texts]:
    folder = Path(os.environ["DOLMETSCH_CORPORA"])
    stems = {"FLORES": "flores/dev", "Tatoeba": "tatoeba/val"}
    sets = {
        name: {lang: read_lines(folder / f"{stem}.{lang}.gz") for lang in ("de", "en")}
        for name, stem in stems.items()
    }
    return sets | {"gettext": messages()}


@cache
def ordinary_words() -> set[str]:
    """Return the words of Tatoeba's training set, in lower case."""
    paths = Path(os.environ["DOLMETSCH_CORPORA"], "tatoeba").glob("train.*")
    return {word for path in paths for word in WORD.findall(" ".join(read_lines(path)).lower())}


def arrivals(
    source: str, translation: str, reference: str, ordinary: Container[str]
) -> Iterator[tuple[str, str, bool]]:
    """Yield the kind and text of each thing that must arrive, and whether it has."""
    swapped = str.maketrans(".,", ",.")
    numbers = regex.findall(NUMBER, translation)
    for before, number, after in AMOUNT.findall(source):
        # The reference tells a quantity, whose separators change, from a version or a date.
        forms = [number, number.translate(swapped)]
        forms = [form for form in forms if form in regex.findall(NUMBER, reference)] or forms
        has_signs = before.strip() in translation and after.strip() in translation
        yield "amounts", before + number + after, has_signs and any(f in numbers for f in forms)
    for variable, count in Counter(VARIABLE.findall(source)).items():
        yield "variables", variable, translation.count(variable) >= count
    # An acronym that the reference translates, as TV or DNA may be, need not arrive.
    for acronym in sorted({*ACRONYM.findall(source)} & {*ACRONYM.findall(reference)}):
        if not source.isupper():
            kind = "keywords" if acronym.lower() in ordinary else "acronyms"  # as SQL's WHERE
            yield kind, acronym, acronym in translation
    if WORD.search(VARIABLE.sub("", source)):
        yield "lines with words", "words", bool(WORD.search(VARIABLE.sub("", translation)))


def report(sources: Sequence[str], translations: Sequence[str], references: Sequence[str]) -> str:
    totals, arrived = Counter[str](), Counter[str]()
    for line in zip(sources, translations, references, strict=True):
        for kind, _, has_arrived in arrivals(*line, ordinary_words()):
            totals[kind] += 1
            arrived[kind] += has_arrived
    counts = ", ".join(f"{kind} {arrived[kind]}/{totals[kind]}" for kind in sorted(totals))
    return f"{counts}, BLEU {corpus_bleu(translations, [references]).score:.2f}"


def main() -> None:
    model, sets = sys.argv[1:] or "pretrained", test_sets()
    for src_lang, tgt_lang in Translator(model, device="cpu").directions:
        if {src_lang, tgt_lang} == {"de", "en"}:
            translator = Translator(model, device="cpu", src_lang=src_lang, tgt_lang=tgt_lang)
            for name, texts in sets.items():
                start = time.process_time()
                outputs = [best.text for (best,) in translator.translate_n_best(texts[src_lang], 1)]
                seconds = time.process_time() - start
                figures = report(texts[src_lang], outputs, texts[tgt_lang])
                print(f"{name}, {src_lang} to {tgt_lang}: {figures}, {seconds:.1f} CPU-seconds")


if __name__ == "__main__":
    main()
