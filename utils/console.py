"""Results go to standard output; everything else is logged to standard error."""

import io
import logging
import sys

from tqdm import tqdm

log = logging.getLogger("dolmetsch")


class AboveTheBar(logging.Handler):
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
    log.handlers = [AboveTheBar()]
