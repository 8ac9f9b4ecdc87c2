"""What the Translator asks of an engine: a source's indices in, target tokens out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from config import Engine, SearchConfig

if TYPE_CHECKING:  # plain text needs no numpy, which takes a fifth of the start-up time
    import numpy as np
    from numpy.typing import NDArray

MAX_BATCH_TOKENS = 20_000  # source tokens times beam size; it bounds a search's memory
EDITED = "does not compute what the edited code in model/ does"
ONLY_TRANSFORMERS = "runs only a Transformer encoder with a Transformer decoder"

EncodedPair = tuple[list[int], list[int]]  # a source, and a target with its <BOS> and <EOS>


class Query(NamedTuple):
    """A sentence to search. Equal queries get equal outputs."""

    source: tuple[int, ...]  # from `TextPipeline.encode_source`, with any language tags
    max_length: int  # of a translation, from `TextPipeline.length_limit`
    hypotheses: int = 1  # how many are wanted
    number: int = 0  # which, with the seed, decides its samples
    attention: bool = False  # an output with an <UNK> has its attention in any case


class Output(NamedTuple):
    """A hypothesis."""

    tokens: list[str]  # without the <EOS>
    score: float
    is_cut_short: bool
    attention: NDArray[np.float32] | None = None  # (tokens and <EOS>, source indices)


Queries = Sequence[Query]
Beams = Iterable[list[Output]]  # the hypotheses of each query


class Searcher(Protocol):
    def search(self, queries: Queries, config: SearchConfig, batch_size: int | None) -> Beams:
        """Return each query's hypotheses, best first.

        The queries come sorted by length. Several threads may call this at once.
        """


class AnyEngine(Searcher, Protocol):
    name: Engine
    is_exact: bool  # it is torch, in fp32

    def log_probabilities(self, pairs: Sequence[EncodedPair]) -> list[list[float]]:
        """Return those of each given target's tokens and its <EOS>."""
