"""One batched beam search, for every model."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from config import BOS, EOS, PAD
from model import DecoderState


class Searchable(Protocol):
    """All that the search knows of a model."""

    def start(self, src: Tensor) -> DecoderState: ...

    def step(self, tokens: Tensor, state: DecoderState) -> tuple[Tensor, DecoderState]: ...


class Hypothesis(NamedTuple):
    indices: list[int]  # without <BOS> and <EOS>
    score: float  # log P(indices, <EOS>) / (len(indices) + 1) ** length_penalty


@torch.inference_mode()
def beam_search(
    model: Searchable,
    src: Tensor,
    beam_size: int = 5,
    length_penalty: float = 1.0,
    *,
    max_lengths: Tensor | None = None,
    banned: Sequence[int] = (),
) -> list[list[Hypothesis]]:
    """The `beam_size` best translations of each row of `src`, best first.

    A finished hypothesis stays in its beam, where it competes with the growing ones, and a
    sentence leaves the batch when its whole beam has finished. A translation has at least one
    token, and is ended after `max_lengths` (by default twice its source's length, plus 10).
    """
    batch, device = len(src), src.device
    limits = 2 * (src != PAD).sum(1) + 10 if max_lengths is None else max_lengths
    results: list[list[Hypothesis]] = [[] for _ in range(batch)]
    sentences = torch.arange(batch, device=device)  # those still being searched

    # Each beam starts as one hypothesis, and widens as soon as there are enough candidates.
    state = model.start(src)
    tokens = torch.full((batch, 1, 1), BOS, device=device)  # (batch, beam, length)
    totals = torch.zeros(batch, 1, device=device)  # log-probabilities, (batch, beam)
    lengths = torch.zeros(batch, 1, device=device)
    finished = torch.zeros(batch, 1, dtype=torch.bool, device=device)

    while len(sentences):
        batch, beam, step = tokens.shape
        log_probs, state = model.step(tokens[:, :, -1].reshape(-1, 1), state)
        log_probs = log_probs.view(batch, beam, -1)
        log_probs[:, :, [PAD, BOS, *banned, *([EOS] if step == 1 else [])]] = -math.inf
        gains, words = continuations(log_probs, beam_size, finished, limits[sentences] < step)

        # Keep the best of all the continuations of all the hypotheses.
        candidates = totals[:, :, None] + gains  # (batch, beam, choices)
        lengths = lengths + ~finished
        ranked = (candidates / lengths[:, :, None] ** length_penalty).flatten(1)
        scores, best = ranked.topk(min(beam_size, ranked.size(1)))
        parents = best // gains.size(-1)
        words = words.flatten(1).gather(1, best)
        tokens = torch.cat([tokens.take_along_dim(parents[:, :, None], 1), words[:, :, None]], 2)
        totals, lengths = candidates.flatten(1).gather(1, best), lengths.gather(1, parents)
        finished = (words == EOS) | ~scores.isfinite()

        done = finished.all(1)
        for index in done.nonzero().flatten().tolist():
            results[int(sentences[index])] = hypotheses(tokens[index], scores[index])
        rows = torch.arange(batch, device=device)[:, None] * beam + parents
        state = state.select(rows[~done].flatten())
        sentences, tokens, totals, lengths, finished = (
            part[~done] for part in (sentences, tokens, totals, lengths, finished)
        )
    return results


def continuations(
    log_probs: Tensor, count: int, finished: Tensor, at_limit: Tensor
) -> tuple[Tensor, Tensor]:
    """Each hypothesis's best next words and their log-probabilities, (batch, beam, count).

    At the length limit there is only <EOS>. A finished hypothesis repeats it, at no cost.
    """
    gains, words = log_probs.topk(min(count, log_probs.size(-1)))
    ending = torch.full_like(gains, -math.inf)
    ending[:, :, 0] = log_probs[:, :, EOS].masked_fill(finished, 0.0)
    must_end = (finished | at_limit[:, None])[:, :, None]
    return torch.where(must_end, ending, gains), words.masked_fill(must_end, EOS)


def hypotheses(tokens: Tensor, scores: Tensor) -> list[Hypothesis]:
    """One finished beam, less the places that a tiny vocabulary could not fill."""
    beam = zip(tokens.tolist(), scores.tolist(), strict=True)
    return [Hypothesis(row[1 : row.index(EOS)], score) for row, score in beam if score > -math.inf]
