"""A run's folder: making it, locking it, and the names of the files that a run owns."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from training import distributed
from utils.errors import DolmetschError
from utils.files import runs_dir

RESULTS_FILE = "results.json"
SEEDS_FILE = "seeds.json"
LOCK_FILE = ".dolmetsch.lock"
NEXT_MODEL = "model.next"  # an extension's best model, until its results replace the run's
RUN_FILES = (
    *("model", NEXT_MODEL, "checkpoint.pt", RESULTS_FILE, "test.hyp", "test.*-*.hyp"),
    *("train.log", "metrics.jsonl", "curves.png", SEEDS_FILE),
)
MODEL_FILES = (
    *("config.json", "model.safetensors", "sentencepiece.model", "shortlist.json"),
    *("src_vocab.json", "tgt_vocab.json", "lexicon.json", "lexicon.*-*.json"),
)


def refuse_to_overwrite(out: Path) -> None:
    if found := [path for pattern in RUN_FILES for path in out.glob(pattern)]:
        raise DolmetschError(
            f"{out} already holds a run (it has {found[0].name}), and is never overwritten. "
            "Choose another --out, or go on with it by --resume."
        )


def new_run_folder(out: Path | None, name: str) -> Path:
    """Make `out`, or else a folder in cache/runs that has this name and the time."""
    if out is not None:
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
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of this folder. The system frees the lock if the process dies."""

    def remove_lock_file() -> None:
        with suppress(OSError):  # Windows removes no open file
            (folder / LOCK_FILE).unlink()

    def acquire() -> None:
        try:
            held.enter_context(FileLock(folder / LOCK_FILE, timeout=0))
        except Timeout:
            raise DolmetschError(
                f"Another process is training in {folder}. Wait for it to end, or stop it."
            ) from None
        held.callback(remove_lock_file)

    with ExitStack() as held:
        distributed.on_rank_zero(acquire)
        yield
