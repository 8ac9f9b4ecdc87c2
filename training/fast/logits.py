"""The forward pass of an update, with the speed tricks that suit the device."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.func import functional_call

from config import PAD, TrainingConfig
from model import TranslationModel
from training.fast import sampled_softmax
from training.fast.sampled_softmax import sample_vocabulary, selected_logits
from training.fast.weight_casts import converted_weights
from utils.console import log


class Logits(NamedTuple):
    """The arguments of `logits_loss`."""

    logits: Tensor  # (passes, tokens, vocab)
    labels: Tensor  # (tokens,)
    counts: Tensor | None = None  # if the vocabulary is sampled


class FastLogits:
    """Calls `model(src, tgt_in)` in mixed precision, and lines its logits up with the labels."""

    def __init__(self, model: TranslationModel, config: TrainingConfig, dtype: torch.dtype) -> None:
        self.model = model
        self.dtype = dtype
        weight = model.classifier.weight
        self.device = weight.device
        self.vocab_size = len(weight)
        is_sampled = weight.is_cpu and self.vocab_size > sampled_softmax.ALWAYS
        share = self.softmax_share = config.softmax_share if is_sampled else 1.0  # as really used
        self.selects = weight.is_cpu and sampled_softmax.allows_selection(model, config, share)
        if self.softmax_share < 1 and not self.selects:
            self.softmax_share = 1.0
            log.warning(
                "warning: The model or the loss needs the logits of the whole vocabulary, so this "
                "run uses the full softmax. To compare it with the unchanged code, train that "
                "baseline with --softmax-share 1."
            )

    def __call__(self, src: Tensor, tgt_in: Tensor, labels: Tensor) -> Logits:
        labels = labels.flatten()
        is_mixed = self.dtype != torch.float32
        with torch.autocast(self.device.type, self.dtype, enabled=is_mixed):
            if self.selects:
                return self.selected(src, tgt_in, labels)
            converts = is_mixed and self.device.type == "cuda"
            weights = converted_weights(self.model, self.dtype) if converts else {}
            logits = functional_call(self.model, weights, (src, tgt_in), tie_weights=False)
        return Logits(logits.float().reshape(-1, len(labels), logits.size(-1)), labels)

    def selected(self, src: Tensor, tgt_in: Tensor, labels: Tensor) -> Logits:
        """Leave out the padding and, in training, the words that are not in the sample."""
        is_real = labels != PAD
        labels = labels[is_real]
        if self.softmax_share == 1 or not torch.is_grad_enabled():
            return Logits(selected_logits(self.model, src, tgt_in, is_real, None), labels)
        words, counts = sample_vocabulary(self.vocab_size, labels, self.softmax_share)
        logits = selected_logits(self.model, src, tgt_in, is_real, words)
        return Logits(logits + counts.log().to(logits), torch.searchsorted(words, labels), counts)
