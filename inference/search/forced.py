"""Forced decoding: what a model makes of translations that are given."""

from collections.abc import Sequence

import torch

from config import PAD, SearchConfig
from data.batching import batch_bounds, pad
from inference.engines.interface import ForcedScore
from inference.search.beam import Searchable
from inference.search.penalties import length_divisor, uncovered

BATCH_TOKENS = 1000  # each has a row of logits


@torch.inference_mode()
def force(
    model: Searchable,
    pairs: Sequence[tuple[list[int], list[int]]],
    config: SearchConfig,
    device: torch.device,
) -> list[ForcedScore]:
    """Score encoded pairs as the search would. A target has its <BOS> and <EOS>."""
    lengths = [max(map(len, pair)) for pair in pairs]
    order, found = sorted(range(len(pairs)), key=lengths.__getitem__), {}
    for start, end in batch_bounds(sorted(lengths), BATCH_TOKENS):
        sources, targets = zip(*(pairs[row] for row in order[start:end]), strict=True)
        src, tgt = pad(sources).to(device), pad(targets).to(device)
        log_probs, state = model.step(tgt[:, :-1], model.start(src))
        is_real, attention = tgt[:, 1:] != PAD, state.attention
        chosen = log_probs.gather(2, tgt[:, 1:, None])[:, :, 0].masked_fill(~is_real, 0)
        divisors = length_divisor(is_real.sum(1), config.length_penalty, config.length_formula)
        scores = chosen.sum(1) / divisors
        if config.coverage_penalty and attention is not None:
            coverage = (src == PAD) + (attention * is_real[:, :, None]).sum(1)
            scores += config.coverage_penalty * uncovered(coverage)
        for at, row in enumerate(order[start:end]):
            rows, columns = len(targets[at]) - 1, len(sources[at])
            weights = None if attention is None else attention[at, :rows, :columns].cpu().numpy()
            found[row] = ForcedScore(float(scores[at]), chosen[at, :rows].tolist(), weights)
    return [found[row] for row in range(len(pairs))]
