"""The table of docs/results.md, from runs' results.json.

python -m benchmarks.results_table                 # the presets, from benchmarks/results
python -m benchmarks.results_table cache/runs/*    # any runs, or their results.json
python -m benchmarks.results_table --rerun FOLDER  # trains the presets there, and stores them
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.timing import ROOT, as_flags
from config import PRESETS, Config
from inference.upgrade import upgrade_settings
from training.settings.checks import INTERNAL
from utils.errors import DolmetschError, plain_errors
from utils.files import read_json, write_json
from utils.run_folder import RunFolder

RESULTS = Path(__file__).resolve().parent / "results"
# Each row's preset, and its further settings.
ROWS: dict[str, tuple[str, dict[str, Any]]] = {
    **{name: (name, {}) for name in PRESETS if name != "auto"},
    "best-en-de": ("best", {"src_lang": "en", "tgt_lang": "de", "epochs": 28}),
    "transformer-en-de": ("transformer", {"src_lang": "en", "tgt_lang": "de"}),
    "transformer-en-fr": ("transformer", {"src_lang": "en", "tgt_lang": "fr"}),
}
# Taken from the data, of the machine, or without effect on Multi30k.
IGNORED = {"src_vocab_size", "tgt_vocab_size", "device", "precision", "realign", *INTERNAL}


def raw_test_bleu(run: Mapping[str, Any]) -> str:
    raw = run.get("raw_test") or (run.get("test") or {}).get("raw")
    return f"{raw['bleu']:.2f}" if raw else "not measured"


COLUMNS: dict[str, Callable[[Any], str]] = {
    "Parameters": lambda run: f"{run['parameters'] / 1e6:.1f}M",
    "Training": lambda run: f"{run['train_seconds'] / 60:.1f} min",
    "Format": lambda run: run["hardware"]["precision"],
    "Validation BLEU": lambda run: f"{run['val']['bleu']:.2f}",
    "Test BLEU": lambda run: test_score(run, "bleu"),
    "Test BLEU, `--raw`": raw_test_bleu,
    "Test chrF": lambda run: test_score(run, "chrf"),
    "Commit": lambda run: run.get("commit", "unknown")[:7],
}


def test_score(run: Mapping[str, Any], metric: str) -> str:
    return f"{run['test'][metric]:.2f}" if run.get("test") else "no test set"


def table(runs: Mapping[str, Any]) -> str:
    rows = [["Run", *COLUMNS], ["---"] * (1 + len(COLUMNS))]
    rows += [[f"`{name}`", *(cell(run) for cell in COLUMNS.values())] for name, run in runs.items()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def read_runs(paths: Sequence[Path] = ()) -> dict[str, Any]:
    """Read these runs' results by their paths or, given none, the stored ones by their presets."""
    if paths:
        return {str(p): read_json(RunFolder(p).results if p.is_dir() else p) for p in paths}
    files = {name: RESULTS / f"{name}.json" for name in ROWS}
    runs = {name: read_json(file) for name, file in files.items() if file.exists()}
    for name, run in runs.items():
        refuse_if_stale(name, run, files[name])
    refuse_if_mixed(runs)
    return runs


def refuse_if_stale(name: str, run: Mapping[str, Any], path: Path) -> None:
    was = Config().settings() | upgrade_settings(run["settings"])
    preset, settings = ROWS[name]
    now = PRESETS[preset].updated(**settings).settings()
    was, now = json.loads(json.dumps([was, now]))  # tuples become lists
    if changed := [key for key in sorted(now.keys() - IGNORED) if was[key] != now[key]]:
        details = ", ".join(f"{key} {was[key]} for {now[key]}" for key in changed)
        raise DolmetschError(
            f"{path} is not of today's preset {preset}: it has {details}. "
            f"Measure it again, with --rerun NEW_FOLDER --presets {name}."
        )


def refuse_if_mixed(runs: Mapping[str, Any]) -> None:
    """Times compare only on one kind of CPU, with the same threads and number format.

    `best` takes hours, so it is kept from an earlier commit, which its row names.
    """
    machines = {
        "{name} in {precision} with {threads} threads".format_map(run["hardware"]): name
        for name, run in runs.items()
        if ROWS[name][0] != "best"
    }
    if len(machines) > 1:
        details = ", but ".join(f"{name} ran on {machine}" for machine, name in machines.items())
        raise DolmetschError(f"The stored results do not compare: {details}. Rerun all on one.")


def rerun(name: str, path: Path, flags: Sequence[str] = ()) -> dict[str, Any]:
    """Make or finish a preset's run. Return its results, with the test scores of --raw."""
    folder = RunFolder(path.resolve())
    place = "--resume" if folder.checkpoint.exists() else "--out"
    preset, settings = ROWS[name]
    flags = [*as_flags(settings), *flags]
    train = sys.executable, "train.py", "--preset", preset, place, str(folder), *flags
    if subprocess.call(train, cwd=ROOT, stdout=subprocess.DEVNULL):
        raise DolmetschError(f"The run of {name} has not ended; the same command goes on with it.")
    evaluate = sys.executable, "evaluate.py", "--model", str(folder), "--raw", "--moses", "--json"
    (raw,) = json.loads(subprocess.check_output(evaluate, cwd=ROOT))
    scores = {metric: raw[metric] for metric in ("bleu", "chrf", "moses_bleu")}
    return dict(read_json(folder.results), raw_test=scores)


def main() -> None:
    parser = argparse.ArgumentParser(description="The table of the presets' results.")
    parser.add_argument("runs", nargs="*", type=Path)
    parser.add_argument("--rerun", type=Path, metavar="FOLDER")
    parser.add_argument("--presets", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--precision", choices=["auto", "fp32", "bf16"], default="auto")
    arguments = parser.parse_args()
    for name in arguments.presets if arguments.rerun else ():
        flags = "--device", "cpu", "--precision", arguments.precision
        run = rerun(name, arguments.rerun / name, flags)
        refuse_if_stale(name, run, arguments.rerun / name)
        write_json(RESULTS / f"{name}.json", run)
    print(table(read_runs(arguments.runs)))


if __name__ == "__main__":
    with plain_errors():
        main()
