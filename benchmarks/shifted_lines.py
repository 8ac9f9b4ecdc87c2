"""How well realignment mends corpora in which lines are dropped, added and joined at random.

    python -m benchmarks.shifted_lines [LONGEST]  # the most lines in a shifted stretch; 400

Needs Multi30k, and ChrEn and AmericasNLP from $DOLMETSCH_CORPORA or the network. The corpora's own
faults count against the method. A word list has a corpus's pairs of up to two words a side.
"""

import random
import sys
from collections import Counter
from collections.abc import Iterator, Sequence

from config import CorpusConfig
from data import load_multi30k
from data.corpora.cleaning import Report
from data.corpora.corpus import Pair
from data.corpora.named import NAMED_CORPORA
from data.corpora.realigning import realigned
from data.corpora.user_files import find_files, raw_pairs, spooled
from data.text import normalize


def damaged(pairs: Sequence[Pair], longest: int, seed: int = 1) -> list[Pair]:
    """Shift about a third of the pairs. A stretch begins with one fault, and another ends it."""
    rng, at = random.Random(seed), len(pairs)
    sides = [list(side) for side in zip(*pairs, strict=True)]
    while (at := at - rng.randint(longest // 2, 3 * longest // 2)) > longest:
        size, start = rng.choice([1, 1, 1, 2, 3]), at - rng.randint(10, longest)
        for place, side in zip((at, start), rng.sample([0, 1], 2), strict=True):
            lines, fault = sides[side], rng.choice(["drop", "add", "join"])
            if fault == "add":
                sides[1 - side][place:place] = [p[1 - side] for p in rng.sample(pairs, size)]
            elif fault == "join":
                lines[place : place + size + 1] = [" ".join(lines[place : place + size + 1])]
            else:
                del lines[place : place + size]
        at = start
    return list(zip(*sides, strict=True))


def mended(pairs: Sequence[Pair], config: CorpusConfig) -> list[Pair]:
    report = Report("")
    return list(realigned(spooled(pairs, report), config, report).pairs())


def outcome(pairs: Sequence[Pair], longest: int) -> Counter[str]:
    """Count the shifted pairs, the wrong ones that are left, and the right ones that are lost."""
    shifted, true = damaged(pairs, longest), set(pairs)
    repaired = Counter(mended(shifted, CorpusConfig()))
    right = Counter(pair for pair in shifted if pair in true)
    return Counter(
        shifted=len(shifted) - right.total(),
        left=sum(count for pair, count in repaired.items() if pair not in true),
        right=right.total(),
        touched=(right - repaired).total(),
        dropped=len(shifted) - repaired.total(),
    )


def corpora() -> Iterator[tuple[str, list[Pair]]]:
    yield "multi30k", list(load_multi30k().train.normalized())
    for name in ("chren", "americasnlp2021"):
        for src_lang, tgt_lang in NAMED_CORPORA[name].directions:
            config = CorpusConfig(name, src_lang=src_lang, tgt_lang=tgt_lang)
            read = raw_pairs(find_files(config)["train"], config, Report(name))
            pairs = [(normalize(source), normalize(target)) for source, target in read]
            yield f"{src_lang}-{tgt_lang}", pairs
            words = [pair for pair in pairs if max(len(side.split()) for side in pair) <= 2]
            if len(words) > 1500:
                yield f"{src_lang}-{tgt_lang}, word list", words


def describe(counts: Counter[str]) -> str:
    return (
        f"{1 - counts['left'] / counts['shifted']:.1%} of {counts['shifted']:,} shifted pairs "
        f"mended or dropped ({counts['dropped']:,} dropped), "
        f"{counts['touched'] / counts['right']:.2%} of {counts['right']:,} right ones touched"
    )


if __name__ == "__main__":
    total = Counter[str]()
    for name, pairs in corpora():
        total += (counts := outcome(pairs, int(sys.argv[1]) if sys.argv[1:] else 400))
        print(f"{name}: {describe(counts)}", flush=True)
    print(f"all: {describe(total)}")
