"""The loss. Change it here, and training changes on any device."""

from collections.abc import Callable

import torch
from torch import Tensor

from config import PAD, SPECIALS, UNK, TrainingConfig
from data.batch import Batch
from model import TranslationModel

Criterion = Callable[[Tensor, Tensor, TrainingConfig], Tensor]  # a stand-in for `token_losses`


def batch_loss(
    model: TranslationModel,
    batch: Batch,
    config: TrainingConfig,
    criterion: Criterion | None = None,
) -> Tensor:
    """Return the summed loss of a batch. Validation calls this too, with the model in eval mode."""
    criterion = criterion or token_losses
    src, tgt = batch
    tgt_in = tgt[:, :-1]
    labels = tgt[:, 1:]  # each token is to predict the next
    if model.training:
        src = augment_batch(src, config)
        tgt_in = augment_batch(tgt_in, config)
    logits = model(src, tgt_in)  # (batch, length, vocab)
    losses = criterion(logits, labels, config)  # (batch, length), and 0 at the padding
    return losses.sum()


def token_losses(
    logits: Tensor, labels: Tensor, config: TrainingConfig, counts: Tensor | None = None
) -> Tensor:
    """Label-smoothed cross-entropy (Szegedy et al., 2016) for each of (batch, length) labels.

    With R-Drop, `logits` has the rows of two passes, and the loss is ½ (CE₁ + CE₂ + α · KL).

    With a sampled softmax, the columns of `logits` are a sample of the vocabulary, the labels are
    indices into that sample, and `counts` says how many words each column stands for.
    """
    passes = len(logits) // len(labels)
    logits = logits.unflatten(0, (passes, -1))  # (passes, batch, length, vocab)
    log_probs = logits.log_softmax(-1)
    of_labels = log_probs.gather(-1, labels.expand(passes, -1, -1)[..., None])[..., 0].float()
    of_all_words = mean_over_vocabulary(log_probs, counts)
    losses = -torch.lerp(of_labels, of_all_words, config.label_smoothing)  # (passes, batch, length)
    losses = losses.mean(0)
    if passes == 2:
        losses = losses + config.consistency / 2 * symmetric_kl(log_probs)
    return losses * (labels != PAD)


def mean_over_vocabulary(log_probs: Tensor, counts: Tensor | None) -> Tensor:
    """Return the mean log-probability of all words at each position."""
    if counts is None:
        return log_probs.sum(-1).float() / log_probs.size(-1)
    shares = counts / counts.sum()  # a column has the probability of all the words it stands for
    mean = log_probs @ shares.to(log_probs.dtype)
    return mean.float() - (shares * counts.log()).sum()


def symmetric_kl(log_probs: Tensor) -> Tensor:
    """Return R-Drop's term (Liang et al., 2021) at each position of two passes.

    ½ (KL(p‖q) + KL(q‖p)) = ½ Σ (p − q)(log p − log q)
    """
    log_p, log_q = log_probs.unbind()
    return ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(-1).float() / 2


def augment_batch(tokens: Tensor, config: TrainingConfig) -> Tensor:
    """Repeat the rows for R-Drop's second pass, and give each its own token dropout."""
    if config.consistency:
        tokens = tokens.repeat(2, 1)
    if config.token_dropout:
        tokens = drop_tokens(tokens, config.token_dropout)
    return tokens


def drop_tokens(tokens: Tensor, rate: float) -> Tensor:
    """Make this share of the tokens <UNK> (Bowman et al., 2016). The specials stay."""
    is_drawn = torch.rand(tokens.shape, device=tokens.device) < rate
    is_word = tokens >= len(SPECIALS)
    return tokens.masked_fill(is_drawn & is_word, UNK)
