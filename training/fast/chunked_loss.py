"""The classifier, the loss and their gradients at once, a few hundred tokens at a time.

A batch's logits are by far its largest tensor, and autograd would make several more of that size.
By hand, the gradient is only softmax(logits) minus the smoothed label, and stays in the cache.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from config import SPECIALS, UNK, TrainingConfig
from model import TranslationModel
from model.layers import in_autocast_format
from utils.console import log

CHUNK_ROWS = 384
SAMPLE_STEP = 64  # a sample's size is rounded up to a multiple of this
ALWAYS = 500  # the entries that every sample has; in a vocabulary of words, the commonest


def chunked_loss(
    outputs: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, config: TrainingConfig
) -> Tensor:
    """`logits_loss` for `outputs` (passes, tokens, hidden), with no padding among the labels.

    With a --softmax-share below 1, it is an estimate from a sample of the vocabulary.
    """
    counts = torch.ones_like(bias)
    if config.softmax_share < 1 and len(bias) > ALWAYS:
        rows, counts = sample_vocabulary(len(bias), labels, config.softmax_share)
        weight, bias = weight.index_select(0, rows), bias[rows]
        labels = torch.searchsorted(rows, labels)
    terms = counts, config.label_smoothing, config.consistency
    loss: Tensor = ChunkedLoss.apply(outputs, weight, bias, labels, *terms)  # type: ignore[no-untyped-call]
    return loss / len(outputs)


@torch.no_grad()
def split_at_classifier(model: TranslationModel) -> tuple[nn.Module, nn.Module]:
    """Return the model's Seq2Seq and its linear classifier, if together they give its logits."""
    weight, bias = model.classifier.weight, model.classifier.bias
    tokens = torch.full((1, 3), UNK, device=weight.device)
    with torch.random.fork_rng(devices=[]):
        logits = model.eval()(tokens, tokens)
        in_parts = linear(model.seq2seq(tokens, tokens), weight, bias)
    if torch.allclose(logits, in_parts, rtol=1e-4, atol=1e-4):
        return model.seq2seq, model.classifier
    log.warning("The way to the model's logits has been changed, so the faster loss is not used.")
    return model, nn.Identity()


@torch.enable_grad()
def has_same_gradients(
    loss: Callable[[Tensor, Tensor], Tensor], vocab_size: int, config: TrainingConfig
) -> bool:
    """Whether `chunked_loss` equals loss(logits, labels) on flat and on sharp random logits."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        specials = torch.arange(1, len(SPECIALS))
        labels = torch.cat([specials, torch.randint(1, vocab_size, (45,))])
        sharpness = torch.logspace(-2, 1, len(labels))[:, None]
        outputs = sharpness * torch.randn(2 if config.consistency else 1, len(labels), 8)
        tensors = outputs, torch.randn(vocab_size, 8), torch.randn(vocab_size)
        outputs, weight, bias = inputs = [tensor.double().requires_grad_() for tensor in tensors]
        plain = loss(linear(outputs, weight, bias), labels)
    fast = chunked_loss(outputs, weight, bias, labels, replace(config, softmax_share=1.0))
    expected, found = ((value, *torch.autograd.grad(value, inputs)) for value in (plain, fast))
    return all(
        (left - right).norm() <= 1e-10 * left.norm()
        for left, right in zip(expected, found, strict=True)
    )


class ChunkedLoss(torch.autograd.Function):
    """The sum of the passes' losses. Its forward pass also computes the gradients."""

    @staticmethod
    def forward(
        ctx: Any,
        outputs: Tensor,
        weight: Tensor,
        bias: Tensor,
        labels: Tensor,
        counts: Tensor,  # how many words each row of `weight` stands for
        smoothing: float,
        consistency: float,
    ) -> Tensor:
        size, count, exact = CHUNK_ROWS // len(outputs), len(outputs) * len(labels), weight.dtype
        # The smoothing's share is linear in the logits, so it needs no pass over them.
        shares, total = smoothing * counts / counts.sum(), outputs.sum((0, 1), dtype=exact)
        d_weight, d_bias = -shares[:, None] * total, -shares * count
        d_outputs, shift = [], (shares[:, None] * weight).sum(0)
        loss = (d_bias * bias).sum() - (shift * total).sum()
        outputs, weight, bias = map(in_autocast_format, (outputs, weight, bias + counts.log()))
        sizes = chunk_sizes(len(labels), size)
        for rows, columns in zip(outputs.split(sizes, 1), labels.split(sizes), strict=True):
            rows, wanted = rows.contiguous(), (slice(None), torch.arange(len(columns)), columns)
            logits = linear(rows, weight, bias)
            probs = logits.softmax(-1)
            # log p = logit - log Σ exp, at any token. The likeliest one's p cannot underflow.
            loss += (logits.amax(-1).to(exact) - probs.amax(-1).to(exact).log()).sum()
            loss -= (1 - smoothing) * logits[wanted].to(exact).sum()
            d_logits = probs
            if len(outputs) == 2:
                means, (first, second) = symmetric_kl_gradients(logits, probs)
                loss += consistency / 2 * (means[0].to(exact) - means[1].to(exact)).sum()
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
        return *(gradient * d_loss[0] for gradient in ctx.saved_tensors), *[None] * 4


def chunk_sizes(total: int, size: int) -> list[int]:
    """Whole chunks, and the rest in two parts. So few sizes occur, and their kernels are reused."""
    whole, rest = divmod(total, size)
    return [size] * whole + [part for part in (rest - rest % 16, rest % 16) if part] or [0]


def symmetric_kl_gradients(logits: Tensor, probs: Tensor) -> tuple[Tensor, Tensor]:
    """Return p·d and q·d, with d the difference of the two passes' logits, and two gradients.

    KL(p‖q) + KL(q‖p) = p·d − q·d, since the normalisers cancel. Its gradients are
    (p − q) + p (d − p·d) and −((p − q) + q (d − q·d)); the second is returned without its sign.
    """
    gradients = probs * (logits[0] - logits[1])
    means = gradients.sum(-1, keepdim=True)
    gradients.addcmul_(probs, means, value=-1).add_(probs[0] - probs[1])
    return means, gradients


def sample_vocabulary(size: int, labels: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """Return the rows that a step scores, in order, and how many words each stands for.

    The words that a batch lacks enter the loss only through two sums: the softmax's denominator,
    and the smoothed part of each label. A random share stands for them all (Jean et al., 2015).
    """
    counts = (torch.arange(size) < ALWAYS).index_fill(0, labels, True).float()
    others = (counts == 0).nonzero().flatten()
    wanted = math.ceil(share * len(others))
    wanted += -(size - len(others) + wanted) % SAMPLE_STEP
    drawn = others[torch.randperm(len(others))[:wanted]]
    counts[drawn] = len(others) / max(len(drawn), 1)
    rows = counts.nonzero().flatten()
    return rows, counts[rows]
