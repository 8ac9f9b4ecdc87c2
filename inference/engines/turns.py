"""Lets several threads take turns at running Python, and change only while they wait for an engine.

Left to the GIL, they would change at each call of a regular expression, which costs more than the
call itself.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock

HELD: ContextVar["Lock | None"] = ContextVar("turn", default=None)  # by this thread


@contextmanager
def taking(turn: Lock) -> Iterator[None]:
    """Run while no other thread that takes this turn does, except during `waiting`."""
    with turn:
        token = HELD.set(turn)
        try:
            yield
        finally:
            HELD.reset(token)


@contextmanager
def waiting() -> Iterator[None]:
    """Give up this thread's turn, if it has one, while an engine works without Python."""
    turn = HELD.get()
    if turn:
        turn.release()
    try:
        yield
    finally:
        if turn:
            turn.acquire()
