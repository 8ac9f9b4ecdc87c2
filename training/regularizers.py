"""Noise on a batch, and the loss that makes two noisy passes over it agree.

They change only the tokens that go in and the logits that come out, so any model can use them.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from config import SPECIALS, UNK


class Regularizers(NamedTuple):
    token_dropout: float = 0.0
    consistency: float = 0.0

    @property
    def passes(self) -> int:
        return 2 if self.consistency else 1

    def noisy(self, tokens: Tensor) -> Tensor:
        """(batch, length) to (passes × batch, length): each pass's copy, with noise of its own."""
        tokens = tokens.repeat(self.passes, 1) if self.consistency else tokens
        return drop_tokens(tokens, self.token_dropout) if self.token_dropout else tokens


NO_REGULARIZERS = Regularizers()


def drop_tokens(tokens: Tensor, rate: float) -> Tensor:
    """Make this share of the tokens <UNK> (Bowman et al., 2016). The specials stay."""
    drawn = torch.rand(tokens.shape, device=tokens.device) < rate
    return tokens.masked_fill(drawn & (tokens >= len(SPECIALS)), UNK)


def disagreement(logits: Tensor) -> Tensor:
    """R-Drop's term (Liang et al., 2021), for each token of the logits (2, tokens, vocab).

    ½ (KL(p‖q) + KL(q‖p)) = ½ Σ (p − q)(log p − log q)
    """
    log_p, log_q = logits.float().log_softmax(-1).unbind()
    return ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(-1) / 2


def disagreement_by_hand(logits: Tensor, probs: Tensor) -> tuple[Tensor, Tensor]:
    """Twice its sum, and that sum's gradient, whose second half still needs a minus sign.

    With d the difference of the logits, the sum is p·d − q·d, since the normalisers cancel.
    Its gradients are (p − q) + p (d − p·d) and −((p − q) + q (d − q·d)).
    """
    gradients = probs * (logits[0] - logits[1])
    means = gradients.sum(-1, keepdim=True)
    gradients.addcmul_(probs, means, value=-1).add_(probs[0] - probs[1])
    return (means[0].float() - means[1].float()).sum(), gradients
