"""--average-last: the mean of the weights at the last validations (Vaswani et al., 2017)."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import nn

from training import distributed
from training.runs.reporting import describe_metrics
from training.runs.run import Run, Weights, copy_of_weights
from training.runs.validation import validate
from utils.console import log


def average_last(run: Run) -> None:
    """Validate the mean of a finished run's last weights, and keep it if it is the best model."""
    progress = run.progress
    count = len(run.recent_weights)
    is_done = any(row["step"] == progress.step for row in progress.averages)
    if count < 2 or is_done:
        return
    with having_weights(run.trainer.model, mean_weights(run.recent_weights)):
        scores = distributed.on_rank_zero(lambda: validate(run, run.model))
        last = progress.history[-1]
        row = {"epoch": last["epoch"], "step": last["step"], "averaged": count} | scores
        progress.averages.append(row)
        if row is run.best:
            distributed.on_rank_zero(run.save_best)
    run.save_checkpoint()
    log.info(
        f"The mean of the last {count} validations' weights has validation loss "
        f"{row['val_loss']:.3f}, {describe_metrics(row)}."
    )


def mean_weights(snapshots: Sequence[Weights]) -> Weights:
    names = snapshots[0]
    return {name: torch.stack([weights[name] for weights in snapshots]).mean(0) for name in names}


@contextmanager
def having_weights(model: nn.Module, weights: Weights) -> Iterator[None]:
    latest = copy_of_weights(model)
    model.load_state_dict(weights, strict=False)  # a tied matrix is listed once
    try:
        yield
    finally:
        model.load_state_dict(latest, strict=False)
