"""The loss. `logits_loss` is its one definition: change it, and training changes on any device."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from config import PAD, TrainingConfig
from training.fast.chunked_loss import ALWAYS, chunked_loss, has_same_gradients
from training.regularizers import symmetric_kl
from utils.console import log


def logits_loss(logits: Tensor, labels: Tensor, config: TrainingConfig) -> Tensor:
    """Label-smoothed cross-entropy (Szegedy et al., 2016), summed over all labels but padding.

    `logits` are (passes, tokens, vocab) and `labels` (tokens,). There is one pass or, with R-Drop,
    two, whose loss is ½ (CE₁ + CE₂ + consistency · symmetric KL).
    """
    loss = cross_entropy(
        logits.flatten(0, 1),
        labels.repeat(len(logits)),
        ignore_index=PAD,
        reduction="sum",
        label_smoothing=config.label_smoothing,
    )
    if len(logits) == 2:
        loss = loss + config.consistency * (symmetric_kl(logits) * (labels != PAD)).sum()
    return loss / len(logits)


class ClassifierLoss(nn.Module):
    """`logits_loss` of the classifier's logits for the decoder's outputs.

    A CPU trains faster by `chunked_loss`, whose gradient is derived by hand, and with
    --softmax-share on a sample of the vocabulary. Both are used only if `chunked_loss` agrees with
    `logits_loss` on a trial batch.
    """

    def __init__(self, classifier: Any, config: TrainingConfig) -> None:
        super().__init__()
        self.classifier, self.config, self.is_chunked = classifier, config, False
        if hasattr(classifier, "weight") and classifier.weight.is_cpu and not config.compile:
            plain = partial(logits_loss, config=config)
            self.is_chunked = has_same_gradients(plain, len(classifier.weight), config)
            if not self.is_chunked:
                log.warning("logits_loss has been changed, so its faster equivalent is not used.")

    @property
    def softmax_share(self) -> float:
        """The share of the rarer words that a step really scores."""
        is_sampled = self.is_chunked and len(self.classifier.weight) > ALWAYS
        return self.config.softmax_share if is_sampled else 1.0

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """`outputs` are (passes × batch, tgt_len, hidden), and `labels` (batch, tgt_len)."""
        labels = labels.flatten()
        outputs = outputs.reshape(-1, len(labels), outputs.size(-1))  # (passes, tokens, hidden)
        if labels.is_cpu and not self.config.compile:  # elsewhere, skipping padding costs more
            real = (labels != PAD).nonzero().flatten()
            outputs, labels = outputs.index_select(1, real), labels[real]
        if self.is_chunked and torch.is_grad_enabled():
            weight, bias = self.classifier.weight, self.classifier.bias
            return chunked_loss(outputs, weight, bias, labels, self.config)
        # Left in bf16, a GPU's log-softmax would round each log-probability to three digits.
        return logits_loss(self.classifier(outputs).float(), labels, self.config)
