"""What eole reaches on a large German-English corpus in 30 minutes, and what we reach in 10.

    python -m benchmarks.large_corpus_race FOLDER

FOLDER has train and val, each as .de and .en. Needs PyPI, and Linux or macOS.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.peers import eole
from benchmarks.peers.task import SHAPES, Task
from benchmarks.timing import logged, seconds

BEAM_SIZE = 5
NEVER = 1_000_000  # steps between validations
TIMED_STEPS = 150
REPORT_EVERY = 50  # steps; those before the first report are slower, and are not timed

SHARED = SHAPES["transformer"] | {"dropout": 0.0, "warmup_steps": 200, "batch_tokens": 2000}
EOLE_RECIPES: dict[str, dict[str, Any]] = {
    "narrow": SHARED | {"hidden_size": 128, "feed_forward_size": 384, "learning_rate": 3e-3},
    "middle": SHARED | {"hidden_size": 192, "feed_forward_size": 512, "learning_rate": 2e-3},
    "wide": SHARED | {"hidden_size": 256, "feed_forward_size": 768, "learning_rate": 1.5e-3},
}


def eole_steps(task: Task, minutes: float) -> int:
    """Time a few steps, and return how many fit. Start-up and validation are not counted."""
    with tempfile.TemporaryDirectory() as scratch:
        command = eole.train(task, Path(scratch), TIMED_STEPS, REPORT_EVERY, NEVER, quick=True)
        (start, first_step), *_, (end, last_step) = logged(command, eole.STEP)
    return int(60 * minutes * (last_step - first_step) / (end - start))


def eole_bleu(task: Task, steps: int) -> float:
    """Train with a schedule that ends after these steps, and return the validation BLEU."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        command = eole.train(task, out, steps, steps, steps, quick=True, beam_size=BEAM_SIZE)
        *_, (_, bleu) = logged(command, eole.BLEU)
    return bleu


def own_run(corpus: Path, minutes: float) -> tuple[float, float]:
    """Return the minutes of the whole process, and the validation BLEU of the model alone."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "run"
        flags = "--data", corpus, "--minutes", minutes, "--no-tune-search", "--device", "cpu"
        command = [sys.executable, "train.py", *flags, "--out", out]
        cold_cache = {"DOLMETSCH_CACHE": str(Path(scratch) / "cache")}
        duration = seconds(command, Path("/dev/null"), Path(scratch) / "output", cold_cache)
        results = json.loads((out / "results.json").read_text(encoding="utf-8"))
    return duration / 60, results["val"]["raw"]["bleu"]


def main() -> None:
    parser = argparse.ArgumentParser(description="Training on a large corpus, beside eole.")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--minutes", type=float, default=9, help="for our training")
    parser.add_argument("--eole-minutes", type=float, default=30)
    parser.add_argument("--recipes", nargs="*", choices=EOLE_RECIPES, default=EOLE_RECIPES)
    arguments = parser.parse_args()
    corpus = arguments.corpus.resolve()
    for name in arguments.recipes:
        task = Task.prepare("transformer", data=str(corpus), **EOLE_RECIPES[name])
        steps = eole_steps(task, arguments.eole_minutes)
        print(f"eole, {name}: BLEU {eole_bleu(task, steps):.2f} after {steps} steps", flush=True)
    minutes, bleu = own_run(corpus, arguments.minutes)
    print(f"dolmetsch: BLEU {bleu:.2f} after {minutes:.1f} minutes")


if __name__ == "__main__":
    main()
