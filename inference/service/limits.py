"""How much the service accepts."""

from dataclasses import dataclass

from config import Section, within
from data.text import MAX_LINE_CHARACTERS


@dataclass(frozen=True)
class ServiceLimits(Section):
    """The limits of serve.py."""

    max_characters: int = within(10_000, 1, MAX_LINE_CHARACTERS)
    """In each text of a request. More is answered with 413."""
    max_request_characters: int = within(200_000, 1)
    """In all the texts of a request together. More is answered with 413."""
    max_texts: int = within(500, 1)
    """In a request's list. More is answered with 413."""
    max_queue: int = within(256, 1)
    """Requests that are being translated or are waiting. A further one is answered with 429."""
    body_seconds: float = within(20.0, 0.01)
    """For a request's body to arrive. A slower one is answered with 408."""
