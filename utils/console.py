"""Results go to standard output; everything else is logged to standard error."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from tqdm import tqdm

log = logging.getLogger("dolmetsch")


class TqdmHandler(logging.Handler):
    """Prints a message without tearing a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


def set_up_console() -> None:
    """Show the log, and write UTF-8 whatever the system's own encoding is."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    logging.raiseExceptions = False  # a full disk or a closed terminal is no cause for a traceback
    log.setLevel(logging.INFO)
    log.handlers = [TqdmHandler()]


@contextmanager
def showing_log() -> Iterator[None]:
    """Show the log for a while, unless the calling program has set up logging itself."""
    level, handler = log.level, TqdmHandler()
    log.setLevel(level or logging.INFO)
    if not log.hasHandlers():
        log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@cache
def warn_once(message: str) -> None:
    log.warning(message)
