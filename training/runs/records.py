"""A run's folder, and the records in it."""

import json
import logging
import platform
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from config import VERSION
from training import distributed
from utils.console import log
from utils.errors import DolmetschError
from utils.files import runs_dir, write_atomically
from utils.plots import plot_curves

RUN_FILES = (
    "model",
    "checkpoint.pt",
    "train.log",
    "metrics.jsonl",
    "curves.png",
    "test.hyp",
    "results.json",
)
LIBRARIES = ("torch", "numpy", "spacy", "sentencepiece", "sacrebleu")


def refuse_to_overwrite(out: Path) -> None:
    for name in RUN_FILES:
        if (out / name).exists():
            raise DolmetschError(
                f"{out} already holds a run (it has {name}), and is never overwritten. "
                "Choose another --out, or go on with it by --resume."
            )


def new_run_folder(out: Path | None, name: str) -> Path:
    """Make `out`, or else a folder in cache/runs that has this name and the time."""
    if out is not None:
        refuse_to_overwrite(out)
        out.mkdir(parents=True, exist_ok=True)
        return out
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    repeats = count(2)
    folder = runs_dir() / stem
    while True:
        try:
            folder.mkdir(parents=True)
            return folder
        except FileExistsError:
            folder = runs_dir() / f"{stem}-{next(repeats)}"


@contextmanager
def logging_to(folder: Path) -> Iterator[None]:
    """Copy the log into the run's train.log, with the error that ends it if there is one."""
    if distributed.rank():
        yield
        return
    handler = logging.FileHandler(folder / "train.log", encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    try:
        yield
    except DolmetschError as error:
        handler.handle(logging.makeLogRecord({"msg": f"error: {error}"}))
        raise
    finally:
        log.removeHandler(handler)
        handler.close()


def describe_epoch(row: Mapping[str, float]) -> str:
    line = (
        "epoch {epoch}, step {step}, {seconds:.0f} s: loss {train_loss:.3f}, "
        "validation loss {val_loss:.3f}, BLEU {val_bleu:.2f}"
    )
    if "val_compute_bleu" in row:
        line += ", compute_bleu {val_compute_bleu:.4f}"
    return line.format_map(row)


def describe_scores(results: Mapping[str, Any]) -> str:
    """A line for each split that results.json has scores of."""
    lines = []
    for split in filter(results.get, ("val", "test")):
        line = "{}: BLEU {bleu:.2f}, chrF {chrf:.2f}".format(split, **results[split])
        if before := results["before"]:
            line += "; before fine-tuning {bleu:.2f} and {chrf:.2f}".format_map(before[split])
        lines.append(f"{line} ({results[split]['signature']})")
    return "\n".join(lines)


def write_history(folder: Path, history: Sequence[Mapping[str, float]]) -> None:
    rows = "".join(json.dumps(row) + "\n" for row in history)
    write_atomically(folder / "metrics.jsonl", rows.encode())
    plot_curves(history, folder / "curves.png")


def versions() -> dict[str, str]:
    own = {"dolmetsch": VERSION, "python": platform.python_version()}
    return own | {name: version(name) for name in LIBRARIES}
