"""Noise on a batch, and the loss term that makes two noisy passes over it agree.

They change only the tokens that go in and the logits that come out, so any model can use them.
"""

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


def symmetric_kl(logits: Tensor) -> Tensor:
    """R-Drop's term (Liang et al., 2021), for each token of the logits (2, tokens, vocab).

    ½ (KL(p‖q) + KL(q‖p)) = ½ Σ (p − q)(log p − log q)
    """
    log_p, log_q = logits.log_softmax(-1, torch.promote_types(logits.dtype, torch.float32)).unbind()
    return ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(-1) / 2
