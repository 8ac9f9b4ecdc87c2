"""Two ways to tell attention the order of the tokens, both from the same angles."""

import torch
from torch import Tensor, nn

FIRST_POSITIONS = 1024  # whose rotations are computed only once


def angles(positions: Tensor, size: int) -> Tensor:
    """Return p / 10000^(2i/d) for each position p and the width d, as (length, d / 2)."""
    rates = torch.pow(10000.0, -torch.arange(0, size, 2, device=positions.device) / size)
    return positions[:, None] * rates


def add_positions(embedded: Tensor, start: int = 0) -> Tensor:
    """Add the sines to the first half of the width, and the cosines to the second."""
    length, size = embedded.shape[-2:]
    positions = torch.arange(start, start + length, device=embedded.device)
    turns = angles(positions, size)
    return embedded + torch.cat([turns.sin(), turns.cos()], dim=-1)[:, :size]


def rotations(length: int, size: int) -> Tensor:
    """Return the factors of a rotation for each position, (2, length, size)."""
    turns = angles(torch.arange(length), size)
    sin = turns.sin()
    cos = turns.cos()
    return torch.stack([torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1)])


class RotaryPositions(nn.Module):
    """Turns each pair (x[i], x[i + d/2]) by its position's angle (Su et al., 2021).

    The product of a turned query and a turned key depends on their distance, not on their places.
    """

    factors: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("factors", rotations(FIRST_POSITIONS, size), persistent=False)

    def forward(self, queries: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
        """Turn both, (..., length, size). The queries are at the last of the keys' positions."""
        length, size = keys.shape[-2:]
        factors = self.factors if length <= FIRST_POSITIONS else rotations(length, size)
        factors = factors[:, :length].to(keys)
        query_factors = factors[:, -queries.size(-2) :]
        return rotate(queries, query_factors), rotate(keys, factors)


def rotate(inputs: Tensor, factors: Tensor) -> Tensor:
    cos, sin = factors
    partners = inputs.roll(inputs.size(-1) // 2, -1)
    return torch.addcmul(inputs * cos, partners, sin)
