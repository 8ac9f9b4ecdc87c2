"""A softmax over a sample of the vocabulary (Jean et al., 2015).

A batch has few of the vocabulary's words, and the others only add to the softmax's denominator.
So a random share q of them stands for all, and each counts 1/q times.
"""

import math

import torch
from torch import Tensor

ALWAYS = 500  # the first entries, which in a vocabulary of words are the commonest


def sample_classifier(
    weight: Tensor, bias: Tensor, labels: Tensor, share: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the sampled rows of a classifier's weight and bias, and the labels' places in them."""
    if share == 1 or len(bias) <= ALWAYS:
        return weight, bias, labels
    is_certain = (torch.arange(len(bias)) < ALWAYS).index_fill(0, labels, True)
    rows = (is_certain | (torch.rand(len(bias)) < share)).nonzero().flatten()
    corrected = torch.where(is_certain, bias, bias - math.log(share))
    return weight.index_select(0, rows), corrected[rows], torch.searchsorted(rows, labels)
