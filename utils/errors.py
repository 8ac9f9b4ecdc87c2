"""Mistakes that a user can mend, and how a command reports them."""

import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from config import SettingError

# Ctrl-C, a shutdown, a closed terminal, and a scheduler's warnings. Windows has only the first two.
SIGNAL_NAMES = "SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"
SIGNALS = [number for number in signal.Signals if number.name in SIGNAL_NAMES]


class DolmetschError(Exception):
    """A problem whose message gives its cause and its remedy."""


class Stopped(KeyboardInterrupt):
    """Ctrl-C, or another signal that asks a command to end."""

    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


def stop_now(number: int, _: FrameType | None) -> None:
    raise Stopped(number)


@contextmanager
def on_signals(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Handle the signals for a while, in the main thread. One that nohup ignores stays ignored."""
    is_main = threading.current_thread() is threading.main_thread()
    heeded = [s for s in SIGNALS if is_main and signal.getsignal(s) != signal.SIG_IGN]
    previous = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


def is_out_of_memory(error: Exception) -> bool:
    """Whether this is an error for lack of memory, which torch words differently by device."""
    signs = "out of memory|can't allocate memory|not enough memory|bad_alloc|ALLOC_FAILED"
    return isinstance(error, MemoryError) or bool(re.search(signs, str(error)))


@contextmanager
def out_of_memory(remedy: str) -> Iterator[None]:
    """Turn running out of memory into a message."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise DolmetschError(f"Out of memory. {remedy}") from None
        raise


@contextmanager
def plain_errors() -> Iterator[None]:
    """End a command with one message and no traceback, unless the fault is the program's."""
    try:
        yield
    except BrokenPipeError:
        # The reader has gone, as `head` does. Keep Python's last flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (DolmetschError, SettingError) as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        sys.exit(f"error: {cause}. Check the path, its permissions and the disk's free space.")
    except KeyboardInterrupt as stop:
        print("Interrupted.", file=sys.stderr)
        sys.exit(128 + (stop.signal_number if isinstance(stop, Stopped) else signal.SIGINT))
