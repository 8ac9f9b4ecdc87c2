"""Label-smoothed cross-entropy (Szegedy et al., 2016), from the decoder's outputs."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from config import PAD
from model import TranslationModel
from model.layers import in_autocast_format
from utils.devices import to_device

CHUNK_ROWS = 384


class TeacherForcedLoss(nn.Module):
    """A batch's summed loss. The decoder reads the reference, and predicts it one token ahead."""

    def __init__(self, model: TranslationModel, smoothing: float) -> None:
        super().__init__()
        self.model, self.smoothing = model, smoothing

    def forward(self, src: Tensor, tgt: Tensor) -> Tensor:
        tgt_in, labels = tgt[:, :-1], tgt[:, 1:].flatten()
        real = (labels != PAD).nonzero().flatten()  # found on the host, so no GPU is waited for
        device = self.model.classifier.weight.device
        src, tgt_in, labels, real = (
            to_device(t, device) for t in (src, tgt_in, labels[real], real)
        )
        outputs = self.model.seq2seq(src, tgt_in).flatten(0, 1).index_select(0, real)
        return classifier_loss(outputs, self.model.classifier, labels, self.smoothing)


def classifier_loss(
    outputs: Tensor, classifier: nn.Linear, labels: Tensor, smoothing: float
) -> Tensor:
    """The loss of `outputs` (tokens, hidden) against `labels` (tokens), summed."""
    if outputs.device.type == "cpu" and torch.is_grad_enabled():
        weight, bias = classifier.weight, classifier.bias
        loss: Tensor = ChunkedLoss.apply(outputs, weight, bias, labels, smoothing)  # type: ignore[no-untyped-call]
        return loss
    rows = CHUNK_ROWS if outputs.is_cpu else max(len(labels), 1)  # a GPU is best at one large job
    plain = partial(cross_entropy, reduction="sum", label_smoothing=smoothing)
    chunks = map(plain, map(classifier, outputs.split(rows)), labels.split(rows))
    return torch.stack(list(chunks)).sum()


class ChunkedLoss(torch.autograd.Function):
    """The same loss, and its gradients in the same pass, a few hundred tokens at a time.

    A batch's logits are by far its largest tensor, and autograd would make several more of that
    size. By hand, the gradient is only softmax(logits) minus the smoothed label.
    """

    @staticmethod
    def forward(
        ctx: Any, outputs: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, smoothing: float
    ) -> Tensor:
        # The smoothing's share is linear in the logits, so it needs no pass over them.
        share, total = smoothing / len(weight), outputs.sum(0, dtype=weight.dtype)
        loss = -share * ((total * weight).sum() + len(outputs) * bias.sum())
        d_weight = (-share * total).repeat(len(weight), 1)
        d_bias = torch.full_like(bias, -share * len(outputs))
        d_outputs, shift = [], share * weight.sum(0)
        outputs, weight, bias = map(in_autocast_format, (outputs, weight, bias))
        for rows, columns in zip(outputs.split(CHUNK_ROWS), labels.split(CHUNK_ROWS), strict=True):
            wanted = torch.arange(len(rows)), columns
            logits = linear(rows, weight, bias)
            probs = logits.softmax(-1)
            # log p = logit - log Σ exp, at any token. The likeliest one's p cannot underflow.
            loss += (logits.amax(-1).float() - probs.amax(-1).float().log()).sum()
            loss -= (1 - smoothing) * logits[wanted].float().sum()
            d_logits = probs
            d_logits[wanted] -= 1 - smoothing  # in bf16, scatter_ would copy the whole chunk
            d_outputs.append(d_logits @ weight)
            d_weight += d_logits.T @ rows
            d_bias += d_logits.sum(0)
        ctx.save_for_backward(torch.cat(d_outputs) - shift, d_weight, d_bias)
        return loss

    @staticmethod
    def backward(ctx: Any, *d_loss: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * d_loss[0] for gradient in ctx.saved_tensors), None, None
