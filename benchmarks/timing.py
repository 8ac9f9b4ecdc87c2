"""Timing whole processes in turns, and reporting ratios."""

import os
import re
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from statistics import median

from config import flag

ROOT = Path(__file__).resolve().parent.parent

Command = Sequence[object]


def as_flags(settings: Mapping[str, object]) -> list[str]:
    return [
        flag(name if value else f"no_{name}")
        if isinstance(value, bool)
        else f"{flag(name)}={value}"
        for name, value in settings.items()
    ]


def seconds(
    command: Command, stdin: Path, stdout: Path, variables: Mapping[str, str] = {}
) -> float:
    """Time a process from its start to its end. It gets these further environment variables."""
    with stdin.open("rb") as source, stdout.open("wb") as sink:
        started = time.perf_counter()
        process = subprocess.run(
            list(map(str, command)),
            cwd=ROOT,
            env=os.environ | dict(variables),
            stdin=source,
            stdout=sink,
            stderr=subprocess.PIPE,
        )
    if process.returncode:
        sys.exit(process.stderr.decode(errors="replace"))
    return time.perf_counter() - started


def logged(command: Command, pattern: str) -> Generator[tuple[float, float], None, None]:
    """Yield the time and the number of each logged match of `pattern`. Closing ends the process."""
    started, last = time.perf_counter(), deque[str](maxlen=30)
    with subprocess.Popen(
        list(map(str, command)),
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    ) as process:
        try:
            for line in process.stdout or ():
                last.append(line)
                if match := re.search(pattern, line):
                    yield time.perf_counter() - started, float(match[1].replace(",", ""))
            if process.wait():
                sys.exit("".join(last))
        finally:
            process.kill()


def race(entrants: Mapping[str, Callable[[], float]], rounds: int, unit: str) -> None:
    """Measure each in turn, round after round, and set each beside the others.

    A ratio is taken within a round, since a shared machine's speed drifts.
    """
    figures: dict[str, list[float]] = {name: [] for name in entrants}
    for number in range(1, rounds + 1):
        for name, measure in entrants.items():
            figures[name].append(measure())
            print(f"round {number}, {name}: {figures[name][-1]:,.2f} {unit}", file=sys.stderr)
    print("\n".join(summary(figures, unit)))


def summary(figures: Mapping[str, Sequence[float]], unit: str) -> list[str]:
    lines = [f"{name}: {spread(values)} {unit}" for name, values in figures.items()]
    for first, second in combinations(figures, 2):
        ratios = [a / b for a, b in zip(figures[first], figures[second], strict=True)]
        lines.append(f"{first} / {second}: {spread(ratios)}")
    return lines


def spread(values: Sequence[float]) -> str:
    return f"{median(values):,.2f} ({min(values):,.2f} to {max(values):,.2f})"
