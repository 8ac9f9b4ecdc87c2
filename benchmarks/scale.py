"""How time and memory grow with the corpus, and with the file to translate.

    python -m benchmarks.scale preparation lstm  # Multi30k's size, and ten times that
    python -m benchmarks.scale training lstm     # three million pairs, started twice
    python -m benchmarks.scale translation       # ten thousand lines, and a million

Needs Multi30k, Linux or macOS, 2 GB of disk, and nothing else running.
"""

import argparse
import os
import random
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from data import load_multi30k

ROOT = Path(__file__).resolve().parent.parent
PREPARE = """
import sys, time
from config import PRESETS
from data import CorpusLoader
from data.tokenizers import spacy_tokenizer
from utils.process import set_up_command
set_up_command()  # as train.py does
config = PRESETS[sys.argv[1]].updated(data=sys.argv[2], realign=sys.argv[3] == "True").data
spacy_tokenizer("de"), spacy_tokenizer("en")  # a fixed cost, which would flatter the ratio
started = time.perf_counter()
CorpusLoader(config)
print(time.perf_counter() - started)
"""


def grown_corpus(size: int) -> Iterator[str]:
    """Multi30k over and over, each pair with a made-up word, so that the vocabulary grows too."""
    rng = random.Random(1)
    for source, target in islice(cycle(load_multi30k().train.normalized()), size):
        rank = int(10 ** rng.uniform(0, 7))  # Zipf's law
        word = "".join(random.Random(rank).choices(string.ascii_lowercase, k=8))
        yield f"{source.replace(' ', f' {word} ', 1)}\t{target.replace(' ', f' {word} ', 1)}\n"


def write(path: Path, lines: Iterator[str]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(lines)
    return path


def measure(scratch: Path, *arguments: object, until: str = "") -> tuple[float, float, str]:
    """Run Python: the seconds `until` this text or the end, the peak GB, and the last line."""
    started, seconds, line = time.perf_counter(), 0.0, ""
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | {"DOLMETSCH_CACHE": str(scratch / "cache")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    for line in process.stdout or ():
        if until and until in line:
            seconds = seconds or time.perf_counter() - started
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(line)
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds or time.perf_counter() - started, usage.ru_maxrss * unit / 1e9, line


def preparation(scratch: Path, preset: str) -> None:
    times = []
    for size in (29_000, 290_000):
        corpus = write(scratch / "pairs.tsv", grown_corpus(size))
        for realign in (False, True):
            _, peak, seconds = measure(scratch, "-c", PREPARE, preset, corpus, realign)
            print(f"{preset}, {size:,} pairs, {realign=}: {float(seconds):.1f} s, {peak:.2f} GB")
        times.append(float(seconds))
    print(f"{times[1] / times[0]:.1f} times as long")


def training(scratch: Path, preset: str) -> None:
    corpus = write(scratch / "pairs.tsv", grown_corpus(3_000_000))
    flags = "--preset", preset, "--data", corpus, "--max-steps", 30, "--device", "cpu"
    for start in ("first", "second"):
        seconds, peak, _ = measure(scratch, "train.py", *flags, until="| step 1/")
        print(f"{preset}, {start} start: first step after {seconds:.0f} s, peak {peak:.2f} GB")


def translation(scratch: Path, _preset: str) -> None:
    """Measure memory on long files. They repeat a few sentences, which spares the search."""
    sentences = list(load_multi30k().val.sources)[:5]
    for size in (10_000, 1_000_000):
        lines = (f"{n}: {line}\n" for n, line in zip(range(size), cycle(sentences)))
        files = "--input", write(scratch / "in.txt", lines), "--output", scratch / "out.txt"
        model = "--model", "pretrained", "--engine", "torch"
        _, peak, _ = measure(scratch, "translate.py", *model, *files)
        print(f"{size:,} lines: peak {peak:.2f} GB")


def main() -> None:
    works = {work.__name__: work for work in (preparation, training, translation)}
    parser = argparse.ArgumentParser(description="Time and memory at scale.")
    parser.add_argument("work", choices=works)
    parser.add_argument("preset", nargs="?", default="lstm")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        works[arguments.work](Path(scratch), arguments.preset)


if __name__ == "__main__":
    main()
