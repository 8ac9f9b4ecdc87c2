"""The training rate on a quiet machine and beside one busy process, with all threads and with one.

    python -m benchmarks.busy_machine --preset lstm  # other flags go to train.py

Needs Multi30k, and nothing else running.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from benchmarks.timing import ROOT, race, seconds
from utils.files import read_json
from utils.run_folder import RunFolder

STEPS = 150


def rate(flags: Sequence[str], variables: Mapping[str, str]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        run = RunFolder(Path(scratch, "run"))
        short = "--max-steps", STEPS, "--beam-size", 1, "--device", "cpu", "--out", run
        command = sys.executable, ROOT / "train.py", *short, *flags
        seconds(command, Path(os.devnull), Path(scratch, "out"), variables)
        return float(read_json(run.results)["target_tokens_per_second"])


def main() -> None:
    parser = argparse.ArgumentParser(description="The training rate beside a busy process.")
    parser.add_argument("--rounds", type=int, default=3)
    arguments, flags = parser.parse_known_args()
    entrants = {
        "default": partial(rate, flags, {}),
        "one thread": partial(rate, flags, {"OMP_NUM_THREADS": "1"}),
    }
    print("On a quiet machine:")
    race(entrants, arguments.rounds, "tokens/s")
    print("Beside a busy process:")
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            race(entrants, arguments.rounds, "tokens/s")
        finally:
            busy.kill()


if __name__ == "__main__":
    main()
