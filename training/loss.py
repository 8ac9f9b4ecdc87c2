"""Label-smoothed cross-entropy (Szegedy et al., 2016), from the decoder's outputs."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from config import PAD
from model import TranslationModel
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
    return cross_entropy(classifier(outputs), labels, reduction="sum", label_smoothing=smoothing)


class ChunkedLoss(torch.autograd.Function):
    """The same loss, and its gradients in the same pass, a few hundred tokens at a time.

    A batch's logits are by far its largest tensor, and autograd would make several more of that
    size. By hand, the gradient is only softmax(logits) minus the smoothed label.
    """

    @staticmethod
    def forward(
        ctx: Any, outputs: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, smoothing: float
    ) -> Tensor:
        loss = torch.zeros(())
        d_outputs, d_weight, d_bias = [], torch.zeros_like(weight), torch.zeros_like(bias)
        chunks = zip(outputs.split(CHUNK_ROWS), labels[:, None].split(CHUNK_ROWS), strict=True)
        for rows, wanted in chunks:
            log_probs = linear(rows, weight, bias).log_softmax(-1, dtype=torch.float32)
            loss -= (1 - smoothing) * log_probs.gather(1, wanted).sum()
            loss -= smoothing * log_probs.mean(-1).sum()
            d_logits = log_probs.exp_().sub_(smoothing / len(weight))
            d_logits.scatter_add_(1, wanted, torch.full(wanted.shape, smoothing - 1.0))
            d_outputs.append(d_logits @ weight)
            d_weight += d_logits.T @ rows
            d_bias += d_logits.sum(0)
        ctx.save_for_backward(torch.cat(d_outputs), d_weight, d_bias)
        return loss

    @staticmethod
    def backward(ctx: Any, *d_loss: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * d_loss[0] for gradient in ctx.saved_tensors), None, None
