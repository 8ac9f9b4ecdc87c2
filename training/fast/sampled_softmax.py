"""A softmax over a sample of the vocabulary (Jean et al., 2015).

A batch has few of the vocabulary's words. The others enter the loss only through two sums: the
softmax's denominator, and the smoothed part of each label. So a random share q of them stands for
all, and in both sums each counts about 1/q times.
"""

import math

import torch
from torch import Tensor

ALWAYS = 500  # the first entries, which in a vocabulary of words are the commonest


def sample_vocabulary(size: int, labels: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """Return the rows that a step scores, in order, and how many words each stands for."""
    counts = (torch.arange(size) < ALWAYS).index_fill(0, labels, True).float()
    others = (counts == 0).nonzero().flatten()
    drawn = others[torch.randperm(len(others))[: math.ceil(share * len(others))]]
    counts[drawn] = len(others) / max(len(drawn), 1)
    rows = counts.nonzero().flatten()
    return rows, counts[rows]
