"""Fewer logits on a CPU, where the classifier is the largest part of a small model's work.

With --softmax-share, the classifier skips most of the vocabulary. In batches of random sentences
(--batch-size), it also skips the padding, which is half of them. The model's `forward` and the
loss still run as they are written, on the smaller logits.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from config import BOS, PAD, SPECIALS, TrainingConfig
from data.batch import Batch
from model import TranslationModel
from training import loss
from training.fast.substitution import call_with, forward_replaced
from utils.console import log

ALWAYS = 500  # the entries that every sample has; in a vocabulary of words, the commonest
SAMPLE_STEP = 64  # a sample's size is a multiple of this, so that few shapes occur

BatchLoss = Callable[[Batch, loss.Criterion | None], Tensor]  # the plain `Trainer.batch_loss`


def sample_vocabulary(size: int, labels: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """Return the words that a step scores, in order, and how many words each stands for.

    The labels and the commonest words are always scored. The others enter the loss only through
    two sums: the softmax's denominator, and the smoothed part of each label. So a random share of
    them can stand for them all (Jean et al., 2015).
    """
    counts = is_always_scored(size, labels).float()
    others = (counts == 0).nonzero().flatten()
    wanted = math.ceil(share * len(others))
    sample_size = size - len(others) + wanted
    wanted += -sample_size % SAMPLE_STEP
    drawn = others[torch.randperm(len(others))[:wanted]]
    counts[drawn] = len(others) / max(len(drawn), 1)
    words = counts.nonzero().flatten()
    return words, counts[words]


def is_always_scored(size: int, labels: Tensor) -> Tensor:
    return (torch.arange(size) < ALWAYS).index_fill(0, labels.flatten(), True)


@dataclass(frozen=True)
class Selection:
    """Which logits a step computes."""

    share: float  # of the words that are not always scored
    skips_padding: bool

    def loss(self, model: TranslationModel, batch_loss: BatchLoss, batch: Batch) -> Tensor:
        """Return the batch's loss, computed from the selected logits."""
        classifier = model.classifier
        plain_classifier = classifier.forward
        plain_model = model.forward
        is_real = batch.tgt[:, 1:] != PAD
        words = None
        counts = None
        if self.share < 1:
            words, counts = sample_vocabulary(classifier.out_features, batch.tgt, self.share)

        def classify(outputs: Tensor) -> Tensor:
            if self.skips_padding:
                by_pass = outputs.reshape(-1, is_real.numel(), outputs.size(-1))
                positions = is_real.flatten().nonzero().flatten()
                outputs = by_pass.index_select(1, positions)  # (passes, real tokens, hidden)
            if words is None:
                return plain_classifier(outputs)
            weight = classifier.weight.index_select(0, words)
            return linear(outputs, weight, classifier.bias.index_select(0, words))

        def forward(*args: object, **kwargs: object) -> Tensor:
            with forward_replaced(classifier, classify):
                logits: Tensor = plain_model(*args, **kwargs)  # type: ignore[arg-type]
            return logits if counts is None else logits + counts.log().to(logits)

        def criterion(logits: Tensor, labels: Tensor, config: TrainingConfig) -> Tensor:
            if words is not None:
                labels = torch.searchsorted(words, labels.contiguous())
            if not self.skips_padding:
                return loss.token_losses(logits, labels, config, counts)
            losses = loss.token_losses(logits, labels[is_real][None], config, counts)
            return losses.new_zeros(labels.shape).masked_scatter(is_real, losses)

        with forward_replaced(model, forward):
            return batch_loss(batch, criterion)


def choose_selection(
    model: TranslationModel, batch_loss: BatchLoss, config: TrainingConfig, skips_padding: bool
) -> Selection | None:
    """Return the largest saving that leaves the loss as it is written, if there is any."""
    weight = model.classifier.weight
    if not weight.is_cpu:
        return None
    share = config.softmax_share if len(weight) > ALWAYS else 1.0
    if share < 1 and not keeps_loss(Selection(share, skips_padding=False), model, batch_loss):
        share = 1.0
        log.warning(
            "warning: The model or the loss needs the logits of the whole vocabulary, so this "
            "run uses the full softmax. To compare it with the unchanged code, train that "
            "baseline with --softmax-share 1."
        )
    if skips_padding and keeps_loss(Selection(share, skips_padding=True), model, batch_loss):
        return Selection(share, skips_padding=True)
    return Selection(share, skips_padding=False) if share < 1 else None


@torch.no_grad()
def keeps_loss(selection: Selection, model: TranslationModel, batch_loss: BatchLoss) -> bool:
    """Compare the loss with the plain one, in a case where the sample is no estimate but exact.

    That is so if all the words that may be left out have the same logit. The two still differ if
    some code depends on where a logit stands, as a copy mechanism or a weight for each word does.
    """
    classifier = model.classifier
    if type(classifier) is not nn.Linear:
        return False
    size = classifier.out_features
    batch = trial_batch(model.config.src_vocab_size, size)
    rows = torch.arange(size).where(is_always_scored(size, batch.tgt), size - 1)
    weights = {name: buffer.clone() for name, buffer in model.named_buffers()}  # which may change
    weights["classifier.weight"] = classifier.weight[rows]
    weights["classifier.bias"] = classifier.bias[rows]

    def with_same_dropout(batch: Batch, criterion: loss.Criterion | None = None) -> Tensor:
        torch.default_generator.manual_seed(0)
        return batch_loss(batch, criterion)

    model.train()
    with torch.random.fork_rng(devices=[]):
        try:
            plain = call_with(model, weights, with_same_dropout, batch)
            selected = call_with(model, weights, selection.loss, model, with_same_dropout, batch)
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):
            return False
    return torch.allclose(selected, plain, rtol=1e-5, atol=0)


def trial_batch(src_vocab_size: int, tgt_vocab_size: int) -> Batch:
    """Return three pairs of different lengths, whose tokens are spread over the vocabulary."""
    tokens = torch.linspace(len(SPECIALS) - 1, tgt_vocab_size - 1, 15).long().view(3, 5)
    is_padding = torch.arange(5) >= torch.tensor([4, 3, 5])[:, None]
    tgt = tokens.masked_fill(is_padding, PAD)
    tgt[:, 0] = BOS
    return Batch.of(tokens.clamp_max(src_vocab_size - 1), tgt)
