"""Noise on the tokens that a model reads in training. Any model can use it."""

import torch
from torch import Tensor

from config import SPECIALS, UNK, TrainingConfig


def with_noise(tokens: Tensor, config: TrainingConfig) -> Tensor:
    """(batch, length) to (passes × batch, length): a copy for each pass, with its own noise."""
    if config.consistency:
        tokens = tokens.repeat(2, 1)
    return drop_tokens(tokens, config.token_dropout) if config.token_dropout else tokens


def drop_tokens(tokens: Tensor, rate: float) -> Tensor:
    """Make this share of the tokens <UNK> (Bowman et al., 2016). The specials stay."""
    drawn = torch.rand(tokens.shape, device=tokens.device) < rate
    return tokens.masked_fill(drawn & (tokens >= len(SPECIALS)), UNK)
