"""--compile: a step of a few fixed shapes, which a GPU replays as a CUDA graph.

A model this small leaves a GPU waiting for Python. So the corpus lies on the device, a batch is
gathered there, and the loss is one compiled graph for each shape. The padding costs a CPU more
than compiling saves.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from config import PAD
from data.batching import Pairs, Sentences
from model import TranslationModel
from training.loss import TeacherForcedLoss, logits_loss
from training.regularizers import NO_REGULARIZERS, Regularizers
from utils.devices import to_device

MOST_SHAPES = 32  # beyond its limit torch.compile gives up, and its own is 8


class StaticBatch(NamedTuple):
    src: Tensor  # (rows, width), on the device
    tgt: Tensor  # (rows, width + 1); the rows after the last sentence are all padding
    sentences: int
    tokens: int


class Resident:
    """One side of a corpus, as a flat array on the device."""

    def __init__(self, sentences: Sentences, device: torch.device) -> None:
        arrays = sentences.indices, sentences.ends - sentences.lengths, sentences.lengths
        self.indices, self.starts, self.lengths = (torch.tensor(a, device=device) for a in arrays)

    def gather(self, rows: Tensor, width: int) -> Tensor:
        columns = torch.arange(width, device=rows.device)
        padding = columns >= self.lengths[rows, None]
        places = (self.starts[rows, None] + columns).masked_fill(padding, 0)
        return self.indices[places].masked_fill(padding, PAD).long()


class StaticBatches:
    """Pads each batch to a width that is a power of two, and to that width's number of rows."""

    def __init__(self, pairs: Pairs, device: torch.device) -> None:
        self.pairs, self.device = pairs, device
        self.src, self.tgt = Resident(pairs.src, device), Resident(pairs.tgt, device)

    def __call__(
        self, batches: Iterable[list[int]], size: int, in_sentences: bool, parts: int
    ) -> Iterator[StaticBatch]:
        for batch in batches:
            labels = self.pairs.tgt.lengths[batch] - 1
            longest = int(max(self.pairs.src.lengths[batch].max(), labels.max()))
            width = 1 << (longest - 1).bit_length()
            most = size if in_sentences else max(size // (width // 2 + 1), 1)
            # A row that only fills up repeats a source, so that attention has something to weigh.
            filled = np.resize(batch, math.ceil(most / parts) * parts)
            rows = to_device(torch.from_numpy(filled), self.device)
            src, tgt = self.src.gather(rows, width), self.tgt.gather(rows, width + 1)
            tgt[len(batch) :].fill_(PAD)
            yield StaticBatch(src, tgt, len(batch), int(labels.sum()))


class StaticLoss(TeacherForcedLoss):
    """The summed loss, with logits at the padding too, since picking tokens would vary a shape."""

    def forward(self, src: Tensor, tgt: Tensor) -> Tensor:
        noisy, labels = self.regularizers.noisy, tgt[:, 1:].flatten()
        logits = self.model(noisy(src), noisy(tgt[:, :-1]))
        logits = logits.reshape(self.regularizers.passes, len(labels), -1)
        return logits_loss(logits, labels, self.smoothing, self.regularizers.consistency)


def compiled_loss(
    model: TranslationModel,
    smoothing: float,
    replay: bool,
    regularizers: Regularizers = NO_REGULARIZERS,
) -> nn.Module:
    """With `replay`, CUDA graphs launch the kernels. They overwrite their last results."""
    torch._dynamo.config.recompile_limit = MOST_SHAPES
    loss = StaticLoss(model, smoothing, regularizers)
    loss.compile(fullgraph=True, dynamic=False, mode="reduce-overhead" if replay else None)
    return loss
