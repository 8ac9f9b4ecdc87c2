"""What a run reports: its log, its history and curves, and its scores in words."""

import json
import logging
import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from config import VERSION
from training import distributed
from training.runs.checkpoint import Row
from utils.console import log
from utils.errors import DolmetschError
from utils.files import write_atomically

LIBRARIES = ("torch", "numpy", "spacy", "sentencepiece", "sacrebleu")
TITLES = {"bleu": "BLEU", "chrf": "chrF"}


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


def describe_metrics(row: Row) -> str:
    names = (name.removeprefix("val_") for name in row if name.startswith("val_"))
    return ", ".join(
        f"{TITLES.get(name, name)} {row[f'val_{name}']:.{2 if name in TITLES else 4}f}"
        for name in names
        if name != "loss"
    )


def describe_epoch(row: Row, is_best: bool) -> str:
    line = "epoch {epoch}, step {step}, {seconds:.0f} s: loss {train_loss:.3f}, ".format_map(row)
    line += f"validation loss {row['val_loss']:.3f}, {describe_metrics(row)}"
    lines = [
        f"  {name}: {describe_metrics(own)}" for name, own in row.get("directions", {}).items()
    ]
    return "\n".join([f"{line} (best)" if is_best else line, *lines])


def describe_scores(results: Mapping[str, Any]) -> str:
    """A line for each split that results.json has scores of, and one for each direction."""
    lines = []
    for split in filter(results.get, ("val", "test")):
        scores, line = results[split], "BLEU {bleu:.2f}, chrF {chrf:.2f}"
        if "seeds" in results:
            line = "BLEU {bleu:.2f} ± {bleu_sd:.2f}, chrF {chrf:.2f} ± {chrf_sd:.2f}"
        summary = line.format_map(scores)
        if before := (results.get("before") or {}).get(split):
            summary += "; before fine-tuning {bleu:.2f} and {chrf:.2f}".format_map(before)
        each = [
            f"  {name}: {line.format_map(own[split])}"
            for name, own in results.get("directions", {}).items()
            if own[split]
        ]
        notes = [f"  {scores['note']}"] if "note" in scores else []
        lines += [f"{split}: {summary} ({scores['signature']})", *each, *notes]
    return "\n".join(lines)


def write_history(folder: Path, history: Sequence[Row]) -> None:
    rows = "".join(json.dumps(row) + "\n" for row in history)
    write_atomically(folder / "metrics.jsonl", rows.encode())


def versions() -> dict[str, str]:
    own = {"dolmetsch": VERSION, "python": platform.python_version()}
    return own | {name: version(name) for name in LIBRARIES}
