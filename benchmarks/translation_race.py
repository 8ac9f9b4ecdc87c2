"""Translating beside other programs, each timed as a whole process.

    python -m benchmarks.translation_race file       # beside a bare CTranslate2 script
    python -m benchmarks.translation_race recurrent  # beside JoeyNMT, once both have trained
    python -m benchmarks.translation_race start      # one sentence, beside `import torch`

Needs Multi30k, Linux or macOS, and nothing else running; `recurrent` needs PyPI too.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from benchmarks.peers import joeynmt
from benchmarks.peers.task import SHAPES, Task, write_lines
from benchmarks.timing import Command, race, seconds
from data import load_multi30k
from data.tokenizers import WordTokenizer
from inference import export_ctranslate2
from inference.folder import read_model
from utils.process import count_cores

TRANSLATE = sys.executable, "translate.py", "--device", "cpu", "--model"
RECURRENT_STEPS = 600  # enough for translations of the right length


def distinct_sources(count: int) -> list[str]:
    """Training sources without repeats, which translate.py would translate only once."""
    return list(islice(dict.fromkeys(load_multi30k().train.sources), count))


def race_on_files(
    entrants: Mapping[str, tuple[Command, Sequence[str]]], scratch: Path, rounds: int
) -> None:
    def lines_per_second(name: str) -> float:
        command, lines = entrants[name]
        write_lines(scratch / "in", lines)
        return len(lines) / seconds(command, scratch / "in", scratch / "out")

    for name in entrants:  # an untimed round, which fills the caches
        lines_per_second(name)
        output = (scratch / "out").read_text(encoding="utf-8")
        words = WordTokenizer("en").detokenize(output.split()).split()
        print(f"{name} writes {len(output.splitlines()):,} lines of {len(words):,} words")
    race({name: partial(lines_per_second, name) for name in entrants}, rounds, "lines/s")


def file(scratch: Path, rounds: int) -> None:
    export_ctranslate2("pretrained", scratch / "model")
    lines = distinct_sources(10_000)
    tags = read_model("pretrained").text.default.tags
    bare = sys.executable, "benchmarks/bare_ctranslate2.py", scratch / "model", count_cores(), *tags
    entrants: dict[str, tuple[Command, Sequence[str]]] = {
        "translate.py": ([*TRANSLATE, "pretrained"], lines),
        "--raw": ([*TRANSLATE, "pretrained", "--raw"], lines),
        "--shortlist": ([*TRANSLATE, "pretrained", "--shortlist"], lines),
        "bare script": (bare, lines),
    }
    race_on_files(entrants, scratch, rounds)


def recurrent(scratch: Path, rounds: int) -> None:
    task = Task.prepare("lstm", **SHAPES["lstm"], max_steps=RECURRENT_STEPS)
    theirs = joeynmt.train(task, scratch, RECURRENT_STEPS, RECURRENT_STEPS, RECURRENT_STEPS)
    for command in (task.own_command(scratch / "own"), theirs):
        seconds(command, Path(os.devnull), scratch / "out")
    lines = distinct_sources(5000)
    words = list(map(" ".join, map(WordTokenizer("de"), lines)))
    entrants: dict[str, tuple[Command, Sequence[str]]] = {
        "translate.py": ([*TRANSLATE, scratch / "own"], lines),
        "--precision fp32": ([*TRANSLATE, scratch / "own", "--precision", "fp32"], lines),
        "JoeyNMT": (joeynmt.translate(scratch), words),
    }
    race_on_files(entrants, scratch, rounds)


def start(scratch: Path, rounds: int) -> None:
    commands: dict[str, Command] = {
        "translate.py": [
            sys.executable,
            "translate.py",
            "--model",
            "pretrained",
            "Ein Hund rennt.",
        ],
        "import torch": [sys.executable, "-c", "import torch"],
    }
    timed = partial(seconds, stdin=Path(os.devnull), stdout=scratch / "out")
    timed(commands["translate.py"])  # converts the model, if this is its first use
    race({name: partial(timed, command) for name, command in commands.items()}, rounds, "s")


def main() -> None:
    works = {work.__name__: work for work in (file, recurrent, start)}
    parser = argparse.ArgumentParser(description="Translating beside other programs.")
    parser.add_argument("work", choices=works)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        works[arguments.work](Path(scratch), arguments.rounds)


if __name__ == "__main__":
    main()
