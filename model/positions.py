"""Two ways to tell attention the order of the tokens, both from the same angles."""

import torch
from torch import Tensor


def angles(inputs: Tensor, start: int) -> Tensor:
    """p / 10000^(2i/d), as (length, d / 2), for inputs (..., length, d) from position `start`."""
    length, size = inputs.shape[-2:]
    positions = torch.arange(start, start + length, device=inputs.device)
    rates = torch.pow(10000.0, -torch.arange(0, size, 2, device=inputs.device) / size)
    return positions[:, None] * rates


def add_positions(embedded: Tensor, start: int = 0) -> Tensor:
    """Add the sines to the first half of the width, and the cosines to the second."""
    turns = angles(embedded, start)
    return embedded + torch.cat([turns.sin(), turns.cos()], dim=-1)[:, : embedded.size(-1)]


def rotate(inputs: Tensor, start: int = 0) -> Tensor:
    """Turn each pair (x[i], x[i + d/2]) by its angle (Su et al., 2021).

    The product of a turned query and a turned key depends on their distance, not on their places.
    """
    turns = angles(inputs, start)
    sin, cos = turns.sin().to(inputs.dtype), turns.cos().to(inputs.dtype)
    partners = inputs.roll(inputs.size(-1) // 2, -1)
    return torch.addcmul(inputs * torch.cat([cos, cos], -1), partners, torch.cat([-sin, sin], -1))
