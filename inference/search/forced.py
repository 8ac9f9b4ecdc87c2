"""Forced decoding: what a model makes of translations that are given."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from config import PAD, SearchConfig
from data.batching import batch_bounds, pad
from inference.engines.interface import EncodedPair
from inference.search.beam import Searchable
from inference.search.penalties import length_divisor, uncovered
from utils.devices import batch_factor, split_on_out_of_memory, to_device

BATCH_TOKENS = 250  # each has a row of logits, and together they should fit in a CPU's cache


class ForcedScore(NamedTuple):
    """What a model makes of a given translation. Its tokens include the <EOS>."""

    score: float
    log_probabilities: list[float]
    attention: NDArray[np.float32] | None


def force(
    model: Searchable, pairs: Sequence[EncodedPair], config: SearchConfig, device: torch.device
) -> list[ForcedScore]:
    """Score pairs as the search would, in batches of like lengths."""
    lengths = [max(map(len, pair)) for pair in pairs]
    order = sorted(range(len(pairs)), key=lengths.__getitem__)
    by_row = dict[int, ForcedScore]()
    for start, end in batch_bounds(sorted(lengths), BATCH_TOKENS * batch_factor(device)):
        batch = [pairs[row] for row in order[start:end]]
        scores = split_on_out_of_memory(partial(force_batch, model, config, device), batch)
        by_row.update(zip(order[start:end], scores, strict=True))
    return [by_row[row] for row in range(len(pairs))]


@torch.inference_mode()
def force_batch(
    model: Searchable, config: SearchConfig, device: torch.device, pairs: Sequence[EncodedPair]
) -> list[ForcedScore]:
    src, tgt = (to_device(pad(side), device) for side in zip(*pairs, strict=True))
    log_probs, state = model.step(tgt[:, :-1], model.start(src))
    is_real = tgt[:, 1:] != PAD
    attention = state.attention
    chosen = log_probs.gather(2, tgt[:, 1:, None])[:, :, 0].masked_fill(~is_real, 0)
    divisors = length_divisor(is_real.sum(1), config.length_penalty, config.length_formula)
    scores = chosen.sum(1) / divisors
    if config.coverage_penalty and attention is not None:
        coverage = (src == PAD) + (attention * is_real[:, :, None]).sum(1)
        scores += config.coverage_penalty * uncovered(coverage)
    weights = None if attention is None else attention.cpu().numpy()
    results = []
    for row, (score, token_scores) in enumerate(zip(scores.tolist(), chosen.tolist(), strict=True)):
        columns = len(pairs[row][0])
        rows = len(pairs[row][1]) - 1
        looked = None if weights is None else weights[row, :rows, :columns]
        results.append(ForcedScore(score, token_scores[:rows], looked))
    return results
