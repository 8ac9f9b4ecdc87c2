"""Training beside JoeyNMT and eole, which are installed into cache/peers at their first use.

    python -m benchmarks.training_race transformer  # target tokens a second
    python -m benchmarks.training_race lstm
    python -m benchmarks.training_race bleu         # seconds to a validation BLEU of 35

Needs Multi30k, PyPI, Linux or macOS, and nothing else running.
"""

import argparse
import math
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import harmonic_mean
from typing import Any

from benchmarks.peers import eole, joeynmt
from benchmarks.peers.task import SHAPES, SHARED, Task
from benchmarks.timing import logged, race
from config import PRESETS

PEERS = {"eole": eole, "JoeyNMT": joeynmt}
SAMPLED = "with the preset's sampled softmax"
NEVER = 1_000_000  # steps between validations
GOAL = 35.0
ADAM = SHAPES["transformer"] | {"preset": "transformer", "learning_rate": 2e-3, "warmup_steps": 150}
SMALL = {"preset": "lstm", "tgt_top_k": 4000, "batch_tokens": 1000}
RECIPES: dict[str, dict[str, Any]] = {
    "dolmetsch": SMALL | {"max_steps": 600, "learning_rate": 1e-2, "warmup_steps": 30} | SHARED,
    "eole": ADAM | {"max_steps": 1150, "batch_tokens": 1500},
    "JoeyNMT": ADAM | {"max_steps": 3000},
}
VALIDATE_EVERY = {"eole": 575, "JoeyNMT": 300}  # steps


def rate(name: str, preset: str) -> float:
    """A toolkit's logged target tokens a second, without padding, start-up or validation."""
    with tempfile.TemporaryDirectory() as scratch:
        if name in PEERS:
            task = Task.prepare(preset, **SHAPES[preset], warmup_steps=20)
            command = PEERS[name].train(task, Path(scratch), 50, 10, NEVER)
            _, *warm = (value for _, value in logged(command, PEERS[name].RATE))
            return harmonic_mean(warm)
        share = PRESETS[preset].training.softmax_share if name == SAMPLED else 1.0
        task = Task.prepare(preset, **SHAPES[preset] | {"softmax_share": share})
        command = task.own_command(Path(scratch))
        with closing(logged(command, r"step 1\d\d/.* ([\d,]+) tokens/s")) as log:
            return next(log)[1]  # over its first hundred steps, the cold ones too


def seconds_to_goal(name: str, patience: float) -> float:
    """The seconds until a toolkit logs a greedy validation BLEU of GOAL."""
    recipe: dict[str, Any] = RECIPES[name] | {"dropout": 0.0}  # so few epochs cannot overfit
    task = Task.prepare(**recipe)
    with tempfile.TemporaryDirectory() as scratch:
        command, pattern = task.own_command(Path(scratch)), r"epoch \d+.* BLEU ([\d.]+)"
        if name in PEERS:
            steps, every = RECIPES[name]["max_steps"], VALIDATE_EVERY[name]
            train = partial(eole.train, quick=True) if name == "eole" else joeynmt.train
            command = train(task, Path(scratch), steps, every, every)
            pattern = PEERS[name].BLEU
        with closing(logged(command, pattern)) as log:
            for seconds, bleu in log:
                print(f"  {name} after {seconds:.0f} s: {bleu:.2f}", file=sys.stderr)
                if bleu >= GOAL:
                    return seconds
                if seconds > patience:
                    break
    return math.inf


def main() -> None:
    parser = argparse.ArgumentParser(description="Training beside JoeyNMT and eole.")
    parser.add_argument("work", choices=[*SHAPES, "bleu"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--give-up", type=float, default=60, help="minutes, on the way to BLEU 35")
    arguments = parser.parse_args()
    measure: Callable[[str], float] = partial(rate, preset=arguments.work)
    unit, our_entrants = "target tokens/s", ["dolmetsch", SAMPLED]
    if arguments.work == "bleu":
        measure, unit = partial(seconds_to_goal, patience=60 * arguments.give_up), "s"
        our_entrants.remove(SAMPLED)
    names = *our_entrants, *arguments.peers
    race({name: partial(measure, name) for name in names}, arguments.rounds, unit)


if __name__ == "__main__":
    main()
