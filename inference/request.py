"""What the Translator is asked for, and what it answers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from config import MAX_BEAM_SIZE, require
from data.masking.placeholders import Span
from data.text import MAX_LINE_CHARACTERS, line_too_long


def check_n_best(n_best: int) -> None:
    require(1 <= n_best <= MAX_BEAM_SIZE, f"--n-best must be from 1 to {MAX_BEAM_SIZE}.")


class Request(NamedTuple):
    """A text to translate. A language that is None is the Translator's."""

    text: str
    src_lang: str | None = None
    tgt_lang: str | None = None
    protected: tuple[Span, ...] = ()  # a document's markup and code, in order: copied, once each
    pairs: tuple[tuple[int, int], ...] = ()  # which two of `protected` open and close around words
    # A catalogue's message has a context, "" if it has no msgctxt. It tells a memory's entries
    # apart, and lets a match keep its line breaks even if the text has none.
    context: str | None = None

    @property
    def is_one_line(self) -> bool:
        """Whether it is only a line of text, in the Translator's own direction."""
        return self == Request(self.text) and "\n" not in self.text


@dataclass(frozen=True)
class Translation:
    """A request's translation. It unpacks, and is indexed, as (text, score)."""

    text: str
    score: float
    confidence: float = 0.0  # from 0 to 1
    warnings: tuple[str, ...] = ()
    protected: tuple[Span, ...] = ()  # where each of the request's stands in `text`
    sentence_spans: tuple[tuple[Span, Span], ...] = ()  # each sentence: in the request, in `text`
    doubtful: bool = False  # `warnings` then has the reasons
    from_memory: bool = False  # all of it is a memory's approved translation

    def __len__(self) -> int:
        return 2

    def __iter__(self) -> Iterator[Any]:
        return iter((self.text, self.score))

    def __getitem__(self, index: int) -> Any:
        return (self.text, self.score)[index]


def as_requests(lines: Iterable[str | Request]) -> list[Request]:
    if isinstance(lines, str | Request):
        raise TypeError("this takes a list of texts, not one")
    requests = [Request(line) if isinstance(line, str) else line for line in lines]
    for number, request in enumerate(requests, 1):
        if len(request.text) > MAX_LINE_CHARACTERS:
            raise line_too_long(f"Line {number:,}")
    return requests
