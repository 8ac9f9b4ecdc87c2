"""What ranks a hypothesis besides its probability (Wu et al., 2016):

score(Y) = log P(Y) / lp(Y) + β · cp(Y)
"""

from torch import Tensor

from config import LengthFormula

LEAST_COVERAGE = 1e-10  # an attention weight can round to 0, which has no logarithm


def length_divisor(lengths: Tensor, alpha: float, formula: LengthFormula) -> Tensor:
    """lp(Y) = |Y|^α, or GNMT's ((5 + |Y|) / 6)^α. Without it, shorter would be better."""
    return ((5 + lengths) / 6 if formula == "gnmt" else lengths) ** alpha


def uncovered(coverage: Tensor) -> Tensor:
    """cp(Y) = Σ log min(coverage, 1) over the source: 0 once every token has had its attention."""
    return coverage.clamp(LEAST_COVERAGE, 1.0).log().sum(-1)
