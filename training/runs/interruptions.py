"""Runs that are cut short: when to save within an epoch, and how to go on."""

import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from config import DataConfig, flag
from training import distributed
from utils.console import log
from utils.errors import Stopped


class CheckpointTimer:
    """Says when to save: every few minutes, and after a signal.

    A signal is only noted when it comes, since the weights may be half updated.
    """

    def __init__(self, minutes: float) -> None:
        self.interval, self.last_saved = 60 * minutes, time.monotonic()
        self.signal: int | None = None

    def note_signal(self, number: int, frame: FrameType | None) -> None:
        if self.signal == number == signal.SIGINT:  # a second Ctrl-C does not wait
            raise Stopped(number)
        self.signal = number

    def is_time_to_save(self) -> bool:
        is_due = self.signal is not None or time.monotonic() - self.last_saved >= self.interval
        return bool(distributed.max_over_ranks(int(is_due)))

    def saved(self) -> None:
        """Now that the checkpoint is written, stop if a signal has come to any process."""
        if number := distributed.max_over_ranks(int(self.signal or 0)):
            raise Stopped(number)
        self.last_saved = time.monotonic()


@contextmanager
def telling_how_to_resume(folder: Path) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, OSError):
        log.warning(f"The run has stopped. To go on from its checkpoint:\n{resume_command(folder)}")
        raise


def smaller_batch(folder: Path, config: DataConfig) -> str:
    """The advice for a run that is out of memory."""
    name = "batch_size" if config.batch_size else "batch_tokens"
    command = resume_command(folder, **{name: max(config.batch // 2, 1)})
    return f"Lower {flag(name)}, which leaves the updates as they are:\n{command}"


def resume_command(folder: Path, **settings: int) -> str:
    """The command that resumes a run or, outside of train.py, the Python call."""
    script = Path(sys.argv[0])
    if script.stem not in ("train", "dolmetsch-train"):
        arguments = {"resume": str(folder)} | settings
        return f"train({', '.join(f'{name}={value!r}' for name, value in arguments.items())})"
    is_file, processes = script.suffix == ".py", distributed.world_size()
    words = ["python", sys.argv[0]] if is_file else [script.name]
    if processes > 1 and os.environ.get("LOCAL_WORLD_SIZE") == str(processes):
        program = [sys.argv[0]] if is_file else ["--no-python", script.name]
        words = ["torchrun", f"--nproc-per-node={processes}", *program]
    words += ["--resume", str(folder)]
    for name, value in settings.items():
        words += [flag(name), str(value)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
