"""How many lines stay as they are if they are in the target language already, and how many others.

    python -m benchmarks.wrong_language              # the bundled model, in both directions
    python -m benchmarks.wrong_language --model RUN

The lines are those of `benchmarks.harm`. Each is also quoted within a sentence of the source
language. Needs DOLMETSCH_CORPORA.
"""

import argparse
from statistics import fmean

from tabulate import tabulate

from benchmarks.harm import SETS, load_set
from data.text import normalize
from inference import Translator

FRAMES = {"de": "Sie schreibt „{}“ an die Wand.", "en": "She writes “{}” on the wall."}
QUOTED = 300  # lines of each set
COLUMNS = "Set", "Direction", "Target lines kept", "Quoted", "Source lines left", "Quoted"


def share_kept(translator: Translator, lines: list[str], frame: str = "{}") -> float:
    """Return the share of the lines that arrive word for word, when each is put into `frame`."""
    outputs = translator.translate(map(frame.format, lines))
    pairs = zip(map(normalize, lines), map(normalize, outputs), strict=True)
    return fmean(line in output for line, output in pairs)


def share_left(translator: Translator, lines: list[str], frame: str = "{}") -> float:
    """Return the share of the lines of which some part is taken for the target language."""
    texts = (translator.prepare(frame.format(line)) for line in lines)
    return fmean(any(s.is_in_target_language or s.terms for s in text.sentences) for text in texts)


def measure(translator: Translator, name: str) -> list[float]:
    split = load_set(name, translator.text.direction)
    frame = FRAMES[translator.text.src_lang]
    shares = []
    for share, lines in ((share_kept, [*split.targets]), (share_left, [*split.sources])):
        clauses = [line.removesuffix(".") for line in lines[:QUOTED]]
        shares += [share(translator, lines), share(translator, clauses, frame)]
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description="Text that is in the target language already.")
    parser.add_argument("--model", default="pretrained")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    flags = parser.parse_args()
    rows = []
    for src_lang, tgt_lang in Translator(flags.model).directions:
        translator = Translator(flags.model, src_lang=src_lang, tgt_lang=tgt_lang)
        for name in flags.sets:
            rows.append([name, f"{src_lang} to {tgt_lang}", *measure(translator, name)])
    print(tabulate(rows, COLUMNS, "github", floatfmt=".1%"))


if __name__ == "__main__":
    main()
