"""Runs that are cut short: when to save within an epoch, and how to go on."""

import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from config import DataConfig
from training import distributed
from utils.console import log
from utils.errors import Stopped

# Ctrl-C, a scheduler's or a shutdown's warning, and a closed terminal (which Windows lacks).
SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def on_signals(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """A signal that is ignored, as under nohup, stays so. Only the main thread gets any."""
    is_main = threading.current_thread() is threading.main_thread()
    heeded = [s for s in SIGNALS if is_main and signal.getsignal(s) != signal.SIG_IGN]
    previous = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


def stop_now(number: int, _: FrameType | None) -> None:
    raise Stopped(number)


class Watch:
    """Notes a signal instead of acting on it, since the weights may be half updated."""

    def __init__(self, minutes: float) -> None:
        self.interval, self.last_saved = 60 * minutes, time.monotonic()
        self.signal: int | None = None

    def note(self, number: int, frame: FrameType | None) -> None:
        if self.signal == number == signal.SIGINT:  # a second Ctrl-C does not wait
            stop_now(number, frame)
        self.signal = number

    def is_time_to_save(self) -> bool:
        is_due = self.signal is not None or time.monotonic() - self.last_saved >= self.interval
        return bool(distributed.largest(int(is_due)))

    def saved(self) -> None:
        """Now that the checkpoint is written, stop if a signal has come to any process."""
        if number := distributed.largest(int(self.signal or 0)):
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
    """What to do when the memory runs out."""
    name = "--batch-size" if config.batch_size else "--batch-tokens"
    return (
        f"Lower {name}, which leaves the updates as they are:\n"
        f"{resume_command(folder)} {name} {max(config.batch // 2, 1)}"
    )


def resume_command(folder: Path) -> str:
    program = ["python", sys.argv[0]] if sys.argv[0].endswith(".py") else [Path(sys.argv[0]).name]
    if distributed.count() > 1 and os.environ.get("LOCAL_WORLD_SIZE") == str(distributed.count()):
        script = [sys.argv[0]] if sys.argv[0].endswith(".py") else ["--no-python", *program]
        program = ["torchrun", f"--nproc-per-node={distributed.count()}", *script]
    words = [*program, "--resume", str(folder)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
