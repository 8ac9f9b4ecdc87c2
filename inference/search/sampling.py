"""Drawing translations at random, token by token, instead of searching for the best."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from config import BOS, EOS, PAD, SamplingConfig
from inference.search.beam import Hypothesis, Searchable, length_limits
from utils.devices import to_device


def top_k_top_p(log_probs: Tensor, config: SamplingConfig) -> Tensor:
    """The probabilities after the temperature, top-k (Fan et al., 2018) and then top-p, which
    keeps the fewest tokens that add up to p (Holtzman et al., 2020)."""
    probs = (log_probs / config.temperature).softmax(-1)
    if not config.top_k and config.top_p == 1:
        return probs
    best, tokens = probs.topk(min(config.top_k or probs.size(-1), probs.size(-1)))
    before = (best.cumsum(-1) - best) / best.sum(-1, keepdim=True)
    best[..., 1:] *= before[..., 1:] < config.top_p
    return torch.zeros_like(probs).scatter(-1, tokens, best / best.sum(-1, keepdim=True))


@torch.inference_mode()
def sample(
    model: Searchable,
    src: Tensor,
    config: SamplingConfig,
    draws: Sequence[Sequence[int]],
    banned: Sequence[int] = (),
    max_lengths: Tensor | None = None,
) -> list[Hypothesis]:
    """A translation of each row of `src`, whose score is its log-probability.

    A row's random numbers follow from the seed and its entry in `draws`, so not from its batch.
    """
    limits = length_limits(src) if max_lengths is None else max_lengths
    distinct, copies = src.unique_consecutive(dim=0, return_inverse=True)  # each is encoded once
    state = model.start(distinct).select(copies)
    steps = int(limits.max()) + 1
    limits = to_device(limits, src.device)  # only now, since reading them there would stall a GPU
    generators = (np.random.default_rng([config.seed, *draw]) for draw in draws)
    chance = np.stack([1 - rng.random(steps) for rng in generators])  # in (0, 1]
    thresholds = to_device(torch.tensor(chance, dtype=torch.float32), src.device)
    never = to_device(torch.tensor([PAD, BOS, *banned]), src.device)
    drawn = src.new_full((len(src), steps), EOS)
    scores = torch.zeros(len(src), device=src.device)
    rows = torch.arange(len(src), device=src.device)  # those that have not ended
    tokens = torch.full_like(rows, BOS)
    step = 0
    while len(rows):
        log_probs, state = model.step(tokens[:, None], state)
        log_probs = log_probs[:, 0].index_fill_(1, never, -math.inf)
        if step == 0:
            log_probs[:, EOS].fill_(-math.inf)
        totals = top_k_top_p(log_probs, config).cumsum(-1)
        tokens = torch.searchsorted(totals, thresholds[rows, step, None] * totals[:, -1:])[:, 0]
        tokens = tokens.masked_fill(step >= limits[rows], EOS)
        scores.index_add_(0, rows, log_probs.gather(1, tokens[:, None])[:, 0].float())
        going = (tokens != EOS).nonzero().flatten()  # the one wait for a GPU in a step
        rows = rows[going]
        tokens = tokens[going]
        state = state.select(going)
        drawn[rows, step] = tokens
        step += 1
    samples = zip(drawn.tolist(), scores.tolist(), strict=True)
    return [Hypothesis(row[: row.index(EOS)], score) for row, score in samples]
