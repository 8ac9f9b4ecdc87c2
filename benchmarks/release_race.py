"""A whole run of train.py, from a cold cache to its final scores, beside the last release's.

    python -m benchmarks.release_race --preset transformer  # any flags that both versions take

Needs a clone with its history, Multi30k, and nothing else running.
"""

import argparse
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.timing import ROOT, race, seconds
from data import load_multi30k
from data.corpora.downloads import published
from training.runs.checkpoint import load_checkpoint
from utils.run_folder import RunFolder

RELEASE = "989811e"


def check_out(commit: str, folder: Path) -> None:
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")


def whole_run(name: str, tree: Path, flags: Sequence[str], keep: Path | None) -> float:
    """Return a run's seconds, and print its validation scores."""
    corpus = published()["multi30k/train.de.gz"].fetch().resolve().parent
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        command = sys.executable, tree / "train.py", "--device", "cpu", *flags, "--out", run
        variables = {"DOLMETSCH_CACHE": scratch, "DOLMETSCH_MULTI30K": str(corpus)}
        taken = seconds(command, Path(os.devnull), Path(scratch, "out"), variables)
        results = json.loads((run / "results.json").read_bytes())
        val, outside = results["val"], taken - load_checkpoint(RunFolder(run)).progress.step_seconds
        if keep:
            shutil.copytree(run, tempfile.mkdtemp(prefix=f"{name}-", dir=keep), dirs_exist_ok=True)
    print(f"{name}: validation BLEU {val['bleu']:.2f}, chrF {val['chrf']:.2f}")
    print(f"{name}: {taken:.1f} s, of which {outside:.1f} s outside the steps")
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description="train.py beside the last release's.")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder that gets a copy of each run")
    arguments, flags = parser.parse_known_args()
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    load_multi30k()  # so that no run is timed with the download
    with tempfile.TemporaryDirectory() as released:
        check_out(RELEASE, Path(released))
        trees = {"released": Path(released), "dolmetsch": ROOT}
        timed = partial(whole_run, flags=flags, keep=arguments.keep)
        entrants = {name: partial(timed, name, tree) for name, tree in trees.items()}
        race(entrants, arguments.rounds, "s")


if __name__ == "__main__":
    main()
