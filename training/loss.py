"""Label-smoothed cross-entropy (Szegedy et al., 2016), from the decoder's outputs."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from config import PAD
from model import TranslationModel
from model.layers import in_autocast_format
from training.regularizers import (
    NO_REGULARIZERS,
    Regularizers,
    disagreement,
    disagreement_by_hand,
)
from utils.devices import to_device

CHUNK_ROWS = 384


class TeacherForcedLoss(nn.Module):
    """A batch's summed loss. The decoder reads the reference, and predicts it one token ahead."""

    def __init__(
        self,
        model: TranslationModel,
        smoothing: float,
        regularizers: Regularizers = NO_REGULARIZERS,
    ) -> None:
        super().__init__()
        self.model, self.smoothing, self.regularizers = model, smoothing, regularizers

    def forward(self, src: Tensor, tgt: Tensor) -> Tensor:
        tgt_in, labels = tgt[:, :-1], tgt[:, 1:].flatten()
        real = (labels != PAD).nonzero().flatten()  # found on the host, so no GPU is waited for
        device = self.model.classifier.weight.device
        src, tgt_in, labels, real = (
            to_device(t, device) for t in (src, tgt_in, labels[real], real)
        )
        noisy, passes = self.regularizers.noisy, self.regularizers.passes
        outputs = self.model.seq2seq(noisy(src), noisy(tgt_in))
        outputs = outputs.reshape(passes, -1, outputs.size(-1)).index_select(1, real)
        return classifier_loss(
            outputs, self.model.classifier, labels, self.smoothing, self.regularizers.consistency
        )


def logits_loss(logits: Tensor, labels: Tensor, smoothing: float, consistency: float) -> Tensor:
    """The loss of `logits` (passes, tokens, vocab): summed over the labels that are no padding.

    For two passes it is ½ (CE₁ + CE₂ + consistency · disagreement).
    """
    loss = cross_entropy(
        logits.flatten(0, 1),
        labels.repeat(len(logits)),
        ignore_index=PAD,
        reduction="sum",
        label_smoothing=smoothing,
    )
    if consistency:
        loss = loss + consistency * (disagreement(logits) * (labels != PAD)).sum()
    return loss / len(logits)


def classifier_loss(
    outputs: Tensor,
    classifier: nn.Linear,
    labels: Tensor,
    smoothing: float,
    consistency: float = 0.0,
) -> Tensor:
    """The same loss, from `outputs` (tokens, hidden) or (passes, tokens, hidden)."""
    outputs = outputs[None] if outputs.ndim == 2 else outputs
    if outputs.device.type == "cpu" and torch.is_grad_enabled():
        weight, bias = classifier.weight, classifier.bias
        loss: Tensor = ChunkedLoss.apply(outputs, weight, bias, labels, smoothing, consistency)  # type: ignore[no-untyped-call]
        return loss / len(outputs)
    rows = CHUNK_ROWS if outputs.is_cpu else max(len(labels), 1)  # a GPU is best at one large job
    chunks = zip(map(classifier, outputs.split(rows, 1)), labels.split(rows), strict=True)
    return torch.stack([logits_loss(*chunk, smoothing, consistency) for chunk in chunks]).sum()


class ChunkedLoss(torch.autograd.Function):
    """The passes' summed loss and its gradients at once, a few hundred tokens at a time.

    A batch's logits are by far its largest tensor, and autograd would make several more of that
    size. By hand, the gradient is only softmax(logits) minus the smoothed label.
    """

    @staticmethod
    def forward(
        ctx: Any,
        outputs: Tensor,
        weight: Tensor,
        bias: Tensor,
        labels: Tensor,
        smoothing: float,
        consistency: float,
    ) -> Tensor:
        size, count = CHUNK_ROWS // len(outputs), len(outputs) * len(labels)
        # The smoothing's share is linear in the logits, so it needs no pass over them.
        share, total = smoothing / len(weight), outputs.sum((0, 1), dtype=weight.dtype)
        loss = -share * ((total * weight).sum() + count * bias.sum())
        d_weight = (-share * total).repeat(len(weight), 1)
        d_bias = torch.full_like(bias, -share * count)
        d_outputs, shift = [], share * weight.sum(0)
        outputs, weight, bias = map(in_autocast_format, (outputs, weight, bias))
        for rows, columns in zip(outputs.split(size, 1), labels.split(size), strict=True):
            rows, wanted = rows.contiguous(), (slice(None), torch.arange(len(columns)), columns)
            logits = linear(rows, weight, bias)
            probs = logits.softmax(-1)
            # log p = logit - log Σ exp, at any token. The likeliest one's p cannot underflow.
            loss += (logits.amax(-1).float() - probs.amax(-1).float().log()).sum()
            loss -= (1 - smoothing) * logits[wanted].float().sum()
            d_logits = probs
            if consistency:
                twice, (first, second) = disagreement_by_hand(logits, probs)
                loss += consistency / 2 * twice
                d_logits[0].add_(first, alpha=consistency / 2)
                d_logits[1].sub_(second, alpha=consistency / 2)
            d_logits[wanted] -= 1 - smoothing  # in bf16, scatter_ would copy the whole chunk
            d_outputs.append(d_logits @ weight)
            d_weight += d_logits.flatten(0, 1).T @ rows.flatten(0, 1)
            d_bias += d_logits.sum((0, 1))
        ctx.save_for_backward(torch.cat(d_outputs, 1) - shift, d_weight, d_bias)
        return loss

    @staticmethod
    def backward(ctx: Any, *d_loss: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * d_loss[0] for gradient in ctx.saved_tensors), None, None, None
