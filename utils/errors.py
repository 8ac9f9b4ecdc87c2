"""Mistakes that a user can mend, and how a command reports them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from config import SettingError


class DolmetschError(Exception):
    """A problem whose message gives its cause and its remedy."""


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
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
