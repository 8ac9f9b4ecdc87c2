"""The loss. `logits_loss` is its one definition: change it, and training changes on any device."""

from torch import Tensor
from torch.nn.functional import nll_loss

from config import PAD, TrainingConfig


def logits_loss(
    logits: Tensor, labels: Tensor, config: TrainingConfig, counts: Tensor | None = None
) -> Tensor:
    """Label-smoothed cross-entropy (Szegedy et al., 2016), summed over all labels but padding.

    `logits` are (passes, tokens, vocab) and `labels` (tokens,). There is one pass or, with R-Drop,
    two, whose loss is ½ (CE₁ + CE₂ + consistency · symmetric KL).

    With a sampled softmax, the columns of `logits` are a sample of the vocabulary, the labels are
    indices into that sample, and `counts` says how many words each column stands for.
    """
    log_probs = logits.log_softmax(-1)
    of_labels = nll_loss(log_probs.flatten(0, 1), labels.repeat(len(logits)), reduction="none")
    of_all_words = -mean_over_vocabulary(log_probs, counts).sum(0)
    smoothing = config.label_smoothing
    losses = (1 - smoothing) * of_labels.float().view(len(logits), -1).sum(0)  # (tokens,)
    losses = losses + smoothing * of_all_words
    if len(logits) == 2:
        losses = losses + config.consistency * symmetric_kl(log_probs)
    loss = (losses * (labels != PAD)).sum()
    return loss / len(logits)


def mean_over_vocabulary(log_probs: Tensor, counts: Tensor | None) -> Tensor:
    """Return the mean log-probability of all words, (passes, tokens)."""
    if counts is None:
        return log_probs.sum(-1).float() / log_probs.size(-1)
    shares = counts / counts.sum()  # a column has the probability of all the words it stands for
    return (log_probs @ shares.to(log_probs.dtype)).float() - shares @ counts.log()


def symmetric_kl(log_probs: Tensor) -> Tensor:
    """Return R-Drop's term (Liang et al., 2021) for each token of (2, tokens, vocab).

    ½ (KL(p‖q) + KL(q‖p)) = ½ Σ (p − q)(log p − log q)
    """
    log_p, log_q = log_probs.unbind()
    return ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(-1).float() / 2
