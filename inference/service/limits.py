"""How much the service accepts."""

from dataclasses import dataclass

from config import Section, within
from data.text import MAX_LINE_CHARACTERS


@dataclass(frozen=True)
class ServiceLimits(Section):
    """The limits of serve.py."""

    max_characters: int = within(10_000, 1, MAX_LINE_CHARACTERS)
    """The most characters in one text. A longer one gets status 413."""
    max_request_characters: int = within(200_000, 1)
    """The most characters in all the texts of a request together."""
    max_texts: int = within(500, 1)
    """The most texts in a request."""
    max_queue: int = within(256, 1)
    """The most requests that may be running or waiting. A further one gets status 429."""
    body_seconds: float = within(20.0, 0.01)
    """The seconds to wait for a request's body. A slower request gets status 408."""
