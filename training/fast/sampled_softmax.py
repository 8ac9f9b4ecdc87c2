"""Fewer logits on a CPU, where the classifier is the largest part of a small model's work.

The classifier skips the padding and, with --softmax-share, most of the vocabulary. The model's
`forward` and `logits_loss` still run as they are written, on the smaller logits.
"""

import math

import torch
from torch import Tensor, nn
from torch.func import functional_call

from config import PAD, SPECIALS, TrainingConfig
from model import TranslationModel
from training.loss import logits_loss

ALWAYS = 500  # the entries that every sample has; in a vocabulary of words, the commonest
SAMPLE_STEP = 64  # a sample's size is a multiple of this, so that few shapes occur


def sample_vocabulary(size: int, labels: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """Return the words that a step scores, in order, and how many words each stands for.

    The labels and the commonest words are always scored. The others enter the loss only through
    two sums: the softmax's denominator, and the smoothed part of each label. So a random share of
    them can stand for them all (Jean et al., 2015).
    """
    counts = (torch.arange(size) < ALWAYS).index_fill(0, labels, True).float()
    others = (counts == 0).nonzero().flatten()
    wanted = math.ceil(share * len(others))
    wanted += -(size - len(others) + wanted) % SAMPLE_STEP
    drawn = others[torch.randperm(len(others))[:wanted]]
    counts[drawn] = len(others) / max(len(drawn), 1)
    words = counts.nonzero().flatten()
    return words, counts[words]


def selected_logits(
    model: TranslationModel, src: Tensor, tgt_in: Tensor, is_real: Tensor, words: Tensor | None
) -> Tensor:
    """Return the logits of these words (None for all) at the real positions.

    `is_real` is (tokens,), and the result is (passes, real tokens, words).
    """
    positions = is_real.nonzero().flatten()

    def without_padding(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        return inputs[0].reshape(-1, len(is_real), inputs[0].size(-1)).index_select(1, positions)

    rows = {}
    if words is not None:
        rows["classifier.weight"] = model.classifier.weight.index_select(0, words)
        rows["classifier.bias"] = model.classifier.bias.index_select(0, words)
    with model.classifier.register_forward_pre_hook(without_padding):
        logits: Tensor = functional_call(model, rows, (src, tgt_in), tie_weights=False)
    return logits


@torch.no_grad()
def allows_selection(model: TranslationModel, config: TrainingConfig, share: float) -> bool:
    """Check that no code in the model or the loss depends on where a logit stands.

    A copy mechanism does, and so does a loss that weighs each word by its frequency.
    """
    size = len(model.classifier.weight)
    tokens = torch.linspace(len(SPECIALS) - 1, size - 1, 12).long().view(3, 4)
    labels = tokens.flatten().index_fill(0, torch.tensor([3, 6, 7]), PAD)
    src = tokens.clamp_max(model.config.src_vocab_size - 1)
    is_real = labels != PAD
    with torch.random.fork_rng(devices=[]):
        whole = model.eval()(src, tokens).flatten(0, 1)[None, is_real]
        labels = labels[is_real]
        scores = torch.randn(1 + bool(config.consistency), 9, size)
        try:
            if share == 1:
                return is_close(selected_logits(model, src, tokens, is_real, None), whole)
            words, counts = sample_vocabulary(size, labels, share)
            logits_loss(scores[..., words], torch.searchsorted(words, labels), config, counts)
            order = torch.cat([torch.arange(ALWAYS), ALWAYS + torch.randperm(size - ALWAYS)])
            loss = logits_loss(scores, labels, config)
            shuffled = logits_loss(scores[..., order], order.argsort()[labels], config)
            selected = selected_logits(model, src, tokens, is_real, words)
            return is_close(selected, whole[..., words]) and is_close(shuffled, loss)
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):
            return False


def is_close(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first, second, rtol=1e-5, atol=1e-3)
