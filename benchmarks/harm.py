"""How often the text handling helps, and how often it harms, beside the model alone (--raw).

    python -m benchmarks.harm              # the bundled model, in both directions
    python -m benchmarks.harm --model RUN --sets multi30k

It counts the validation lines whose chrF changes by more than 5 points, under each rule that has
acted on them. A plain line is one sentence without digits or markup. Needs DOLMETSCH_CORPORA.
"""

import argparse
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from sacrebleu.metrics import CHRF
from tabulate import tabulate

from data import Split, load_multi30k
from inference import Translator
from inference.plain import make_query
from inference.text.candidates import Candidate
from inference.text.preparation import Prepared

SETS = {"multi30k": "", "tatoeba": "tatoeba/val", "flores": "flores/dev"}
CLEAR_CHANGE = 5  # points of chrF


def load_set(name: str, langs: tuple[str, str]) -> Split:
    if not SETS[name]:
        return load_multi30k(*langs).val
    stem = Path(os.environ["DOLMETSCH_CORPORA"], SETS[name])
    return Split.read(*(stem.with_suffix(f".{lang}.gz") for lang in langs))


def rules_of(
    prepared: Prepared, chosen: Sequence[Candidate], translator: Translator
) -> Iterator[str]:
    """Name the rules that have acted on a line."""
    if prepared.sentences[1:]:
        yield "split into sentences or pieces"
    if prepared.markup.objects:
        yield "markup and quotation marks"
    for sentence, candidate in zip(prepared.sentences, chosen, strict=True):
        for span, text in zip(sentence.kept, sentence.given, strict=True):
            if span in sentence.terms:
                yield "quotation in the target language"
            else:
                yield "masked number" if any(map(str.isdigit, text)) else "masked name or sign"
        if not sentence.tokens:
            yield "copied"
        elif list(sentence.tokens) != sentence.text.source_tokens(sentence.as_read):
            yield "case or compound"
        if candidate.sentence is not sentence:
            yield "read again in another way"
        elif candidate.output:
            query = make_query(sentence.tokens, sentence.text)
            ((_, (first,)),) = translator.plain.beams([query])
            if first.tokens != candidate.output.tokens:
                yield "another hypothesis"


def changes(
    model: str, name: str, langs: tuple[str, str], shows: bool
) -> Iterator[tuple[str, bool]]:
    """Yield each rule of each clearly changed line, and whether the line became better."""
    split, chrf = load_set(name, langs), CHRF()
    default, raw = (
        Translator(model, src_lang=langs[0], tgt_lang=langs[1], raw=raw) for raw in (False, True)
    )
    outputs = zip(default.translate(split.sources), raw.translate(split.sources), strict=True)
    for (source, target), (handled, plain) in zip(split.pairs(), outputs, strict=True):
        if handled == plain:
            continue
        after, before = (chrf.sentence_score(text, [target]).score for text in (handled, plain))
        if abs(after - before) > CLEAR_CHANGE:
            prepared = default.prepare(source)
            chosen = [best for (best,) in default.search_sentences(prepared.sentences, 1)]
            rules = sorted({*rules_of(prepared, chosen, default)}) or ["other"]
            is_plain = not (
                prepared.markup.objects or prepared.sentences[1:] or any(map(str.isdigit, source))
            )
            totals = ["ALL LINES", *(["PLAIN LINES", f"PLAIN in {name}"] if is_plain else [])]
            yield from ((rule, after > before) for rule in [*rules, *totals])
            if shows:
                print(f"{after - before:+.0f}", is_plain, rules, source, plain, handled, sep="\t")


def main() -> None:
    parser = argparse.ArgumentParser(description="The text handling beside --raw, line by line.")
    parser.add_argument("--model", default="pretrained")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--lines", action="store_true", help="print each changed line")
    flags = parser.parse_args()
    counts = Counter(
        change
        for langs in Translator(flags.model).directions
        for name in flags.sets
        for change in changes(flags.model, name, langs, flags.lines)
    )
    rules = sorted({rule for rule, _ in counts})
    rows = [(rule, counts[rule, True], counts[rule, False]) for rule in rules]
    print(tabulate(rows, ["Rule", "Better", "Worse"], "github"))


if __name__ == "__main__":
    main()
