"""What ranks a hypothesis besides its probability (Wu et al., 2016):

score(Y) = log P(Y) / lp(Y) + β · cp(Y)
"""

import math
from typing import Any

import torch
from torch import Tensor

from config import LengthFormula

LEAST_COVERAGE = 1e-10  # an attention weight can round to 0, which has no logarithm


def length_divisor(lengths: Any, alpha: float, formula: LengthFormula) -> Any:
    """lp(Y) = |Y|^α, or GNMT's ((5 + |Y|) / 6)^α. Without it, shorter would be better."""
    return ((5 + lengths) / 6 if formula == "gnmt" else lengths) ** alpha


def uncovered(coverage: Tensor) -> Tensor:
    """cp(Y) = Σ log min(coverage, 1) over the source: 0 once every token has had its attention."""
    return coverage.clamp(LEAST_COVERAGE, 1.0).log().sum(-1)


def without_repeats(log_probs: Tensor, tokens: Tensor, size: int) -> Tensor:
    """Forbid the tokens that would write an n-gram of this size again (Paulus et al., 2018)."""
    ngrams = tokens.unfold(1, size, 1)  # (rows, n-grams, size)
    is_begun = (ngrams[:, :, :-1] == ngrams[:, -1:, 1:]).all(-1)
    costs = torch.where(is_begun, -math.inf, 0).to(log_probs.dtype)
    return log_probs.scatter_add(1, ngrams[:, :, -1], costs)
