"""Making one run, new or resumed, under its lock and with its log."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from config import DataConfig, flag
from training.distributed import held_by_rank_zero, world_size
from training.runs.checkpoint import find_checkpoint, load_checkpoint
from training.runs.reporting import logging_to
from training.runs.results import Results
from training.runs.resuming import resume_run
from training.runs.run import Run
from training.runs.setup import start_run
from training.settings.gathering import Settings, with_corpora
from utils.console import log
from utils.errors import out_of_memory
from utils.run_folder import RunFolder

Worker = Callable[[Run], Results]  # trains a run to its end, and scores it

SMALLER_MODEL = "Lower --hidden-size, the layers, or the vocabularies' sizes."


def start_job(work: Worker, out: Path | None, settings: Settings) -> Results:
    with out_of_memory(SMALLER_MODEL):
        run = start_run(settings.resolve(), out, settings.name, settings)
    with held_by_rank_zero(run.folder.locked()):
        return supervise(work, run)


def resume_job(
    work: Worker,
    folder: RunFolder,
    changes: Mapping[str, Any] = {},
    command: Settings | None = None,
) -> Results:
    """Continue a run with some `changes`, or by the whole `command` that has started it."""
    find_checkpoint(folder)  # first, so that no lock is made in another kind of folder
    with held_by_rank_zero(folder.locked()):
        if changes.get("data") or changes.get("corpus"):  # the corpora may have moved
            first_corpus = load_checkpoint(folder).config.data.corpora[0]
            changes = with_corpora(changes, [first_corpus.direction])
        with out_of_memory(SMALLER_MODEL):
            run = resume_run(folder.path, command, **changes)
        return supervise(work, run)


def supervise(work: Worker, run: Run) -> Results:
    """Keep a run's log while it is trained, and say how to resume it if it is stopped."""
    with (
        logging_to(run.folder),
        telling_how_to_resume(run.folder),
        out_of_memory(smaller_batch(run.folder, run.config.data)),
    ):
        log.info(run.describe())
        return work(run)


@contextmanager
def telling_how_to_resume(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, OSError):
        log.warning(f"The run has stopped. Resume it with:\n{resume_command(folder)}")
        raise


def smaller_batch(folder: RunFolder, config: DataConfig) -> str:
    """Return the advice for a run that is out of memory."""
    name = "batch_size" if config.batch_size else "batch_tokens"
    half = max(config.batch // 2, 1)
    command = resume_command(folder, **{name: half})
    return f"Lower {flag(name)}, which leaves the updates as they are:\n{command}"


def resume_command(folder: RunFolder, **settings: int) -> str:
    """Return the command that resumes a run or, outside of train.py, the Python call."""
    script = Path(sys.argv[0])
    if script.stem not in ("train", "dolmetsch-train"):
        arguments = {"resume": str(folder)} | settings
        keywords = (f"{name}={value!r}" for name, value in arguments.items())
        return f"train({', '.join(keywords)})"
    is_file = script.suffix == ".py"
    processes = world_size()
    words = ["python", sys.argv[0]] if is_file else [script.name]
    if processes > 1 and os.environ.get("LOCAL_WORLD_SIZE") == str(processes):
        program = [sys.argv[0]] if is_file else ["--no-python", script.name]
        words = ["torchrun", f"--nproc-per-node={processes}", *program]
    words += ["--resume", str(folder)]
    for name, value in settings.items():
        words += [flag(name), str(value)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
