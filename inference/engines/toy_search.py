"""The beam search's output for a toy model, whose probabilities are a fixed formula."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from config import EOS, PAD
from inference.search import beam
from model import DecoderState

VOCAB_SIZE = 12
SOURCES = [[4, 9, 6, 11, 5, EOS], [7, 5, EOS, PAD, PAD, PAD]]
BEAM_SIZE = 4
# What `toy_hypotheses` returns. Update it only if CTranslate2's search has changed as well.
STOCK = [
    ([9, 11, 4, 9, 11, 4, 9, 11], -1.0578),
    ([9, 11, 9, 11, 4, 9, 11], -1.0636),
    ([9, 11, 4, 9, 11, 9, 11], -1.067),
    ([9, 11, 9, 11, 9, 11], -1.0975),
    ([6, 1, 6, 1, 6, 1, 6, 1, 6, 1, 6], -1.0896),
    ([6, 1, 6, 1, 6, 1, 6, 1, 6], -1.0965),
    ([6, 1, 6, 1, 6, 1, 6, 1, 6, 1, 4], -1.1159),
    ([6, 1, 6, 1, 6, 1, 6, 1, 4], -1.1347),
]


class ToyState(NamedTuple):
    src: Tensor  # (batch, src_len)
    length: int
    attention: Tensor | None = None

    def select(self, rows: Tensor) -> "ToyState":
        return ToyState(self.src[rows], self.length)


class ToyModel:
    def start(self, src: Tensor) -> ToyState:
        return ToyState(src, 0)

    def step(self, tokens: Tensor, state: DecoderState) -> tuple[Tensor, ToyState]:
        assert isinstance(state, ToyState)
        context = (tokens + state.src.sum(1, keepdim=True))[:, :, None]  # (batch, 1, 1)
        logits = 3 * (context * torch.arange(VOCAB_SIZE)).sin()
        logits[:, :, EOS] += state.length / 2 - 2  # the end becomes likelier with each word
        scores = (context * state.src[:, None]).cos()
        attention = scores.masked_fill(state.src[:, None] == PAD, -math.inf).softmax(-1)
        return logits.log_softmax(-1), ToyState(state.src, state.length + 1, attention)


def toy_hypotheses() -> list[tuple[list[int], float]]:
    with torch.random.fork_rng(devices=[]):
        beams = beam.beam_search(ToyModel(), torch.tensor(SOURCES), BEAM_SIZE)
    return [(indices, score) for hypotheses in beams for indices, score in hypotheses]


def gives_stock_results() -> bool:
    try:
        pairs = list(zip(toy_hypotheses(), STOCK, strict=True))
    except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):
        return False  # the search has come to need more of a model
    return all(
        indices == stock_indices and math.isclose(score, stock_score, abs_tol=1e-3)
        for (indices, score), (stock_indices, stock_score) in pairs
    )
