"""What the Translator is asked for, and what it answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from data.masking.placeholders import Span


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
