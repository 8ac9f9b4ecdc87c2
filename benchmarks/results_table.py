"""The table of docs/results.md, from runs' results.json.

python -m benchmarks.results_table                 # the presets, from benchmarks/results
python -m benchmarks.results_table cache/runs/*    # any runs, or their results.json
"""

import json
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from config import PRESETS
from utils.errors import plain_errors

RESULTS = Path(__file__).resolve().parent / "results"
COLUMNS: dict[str, Callable[[Any], str]] = {
    "Parameters": lambda run: f"{run['parameters'] / 1e6:.1f}M",
    "Training": lambda run: f"{run['train_seconds'] / 60:.1f} min",
    "On": lambda run: re.sub(r"\(\w+\)| Processor.*", "", run["hardware"]["name"]),
    "In": lambda run: run["hardware"]["precision"],
    "Beam": lambda run: str(run["settings"]["beam_size"]),
    "Validation BLEU": lambda run: f"{run['val']['bleu']:.2f}",
    "Test BLEU": lambda run: test_score(run, "bleu"),
    "Test chrF": lambda run: test_score(run, "chrf"),
    "Sentences a second": lambda run: (
        f"{speed:.0f}" if (speed := run.get("decoded_sentences_per_second")) else "not measured"
    ),
}


def test_score(run: Mapping[str, Any], metric: str) -> str:
    return f"{run['test'][metric]:.2f}" if run.get("test") else "no test set"


def table(runs: Mapping[str, Any]) -> str:
    rows = [["Run", *COLUMNS], ["---"] * (1 + len(COLUMNS))]
    rows += [[f"`{name}`", *(cell(run) for cell in COLUMNS.values())] for name, run in runs.items()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def read_runs(paths: Sequence[Path] = ()) -> dict[str, Any]:
    """Read these runs' results by their paths or, given none, the stored ones by their presets."""
    files = {str(path): path / "results.json" if path.is_dir() else path for path in paths}
    stored = {name: RESULTS / f"{name}.json" for name in PRESETS}
    files = files or {name: file for name, file in stored.items() if file.exists()}
    return {name: json.loads(file.read_bytes()) for name, file in files.items()}


if __name__ == "__main__":
    with plain_errors():
        print(table(read_runs([Path(argument) for argument in sys.argv[1:]])))
