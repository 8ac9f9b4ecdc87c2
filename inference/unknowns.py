"""Replacing <UNK> by the source word that the model was looking at (Jean et al., 2015)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from config import BOS, UNK
from data.batching import pad
from inference.search import Searchable


@torch.inference_mode()
def words_to_copy(
    model: Searchable, src: Tensor, positions: Sequence[list[int]], targets: Sequence[Sequence[int]]
) -> list[list[int]]:
    """For each <UNK> of each target, which of its sentence's words to copy.

    `positions` says where in its row of `src` each word stands. The attention comes from one
    teacher-forced pass, which leaves the search free of it.
    """
    copies: list[list[int]] = [[] for _ in targets]
    if rows := [row for row, target in enumerate(targets) if UNK in target]:
        tgt_in = pad([[BOS, *targets[row]] for row in rows]).to(src.device)
        attention = model.step(tgt_in, model.start(src[rows]))[1].attention
        if attention is None:  # such a model favours no word, so they are taken in order
            attention = torch.zeros(*tgt_in.shape, src.size(1))
        for row, weights in zip(rows, attention, strict=True):
            words = positions[row]
            copies[row] = align_unknowns(weights[:, words], src[row, words].tolist(), targets[row])
    return copies


def align_unknowns(weights: Tensor, source: list[int], target: Sequence[int]) -> list[int]:
    """Give each <UNK> the word that it attends to most, among those not yet copied.

    An unknown target word mostly stands for an unknown source word, so these come first.
    """
    words = list(range(len(source)))
    copied: list[int] = []
    for row, index in zip(weights.tolist(), target, strict=False):
        if index == UNK:
            free = [position for position in words if position not in copied] or words
            unknown = [position for position in free if source[position] == UNK]
            copied.append(max(unknown or free, key=row.__getitem__))
    return copied
