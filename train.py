"""Train a translation model. `python train.py --help` lists the settings.

`start_run` in training/runs/setup.py builds the loader, the model and the trainer. `fit` below
alternates between training and validation, and `train_steps` is the loop over batches. The update
itself is `Trainer.update` in training/step.py, and its loss is `batch_loss` in training/loss.py.
"""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import training  # loads torch only when a part of it is used, so --help answers at once
from training.schedule import learning_rate
from training.settings.flags import parse_flags
from utils.console import log, showing_log
from utils.errors import DolmetschError, on_signals, plain_errors, stop_now
from utils.process import environment_for_torch, set_up_command, sharing_busy_cores


def train(
    *,
    preset: str | None = None,
    config: str | Path | None = None,
    out: str | Path | None = None,
    resume: str | Path | None = None,
    seeds: Sequence[int] = (),
    on_validation: training.Callback | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Train a model, and return the content of results.json. The arguments are train.py's flags.

    `on_validation` is called with each row of metrics.jsonl. If it returns True, the run stops.

    >>> results = train(preset="transformer", data="pairs.csv", out="mine", epochs=3)
    """

    def fit_and_score(run: training.Run) -> dict[str, Any]:
        with sharing_busy_cores():
            fit(run, on_validation)
            return training.distributed.on_rank_zero(lambda: training.finish(run))

    with environment_for_torch(), showing_log(), training.distributed.process_group():
        return training.launch(fit_and_score, preset, config, settings, out, resume, seeds)


def fit(run: training.Run, on_validation: training.Callback | None = None) -> None:
    """Train and validate in turn, and keep the model that does best on the validation split."""
    progress = run.progress
    timer = training.CheckpointTimer(run.config.training.checkpoint_minutes)
    curves = training.LiveCurves(run)
    with on_signals(timer.note_signal), closing(curves):
        while not run.is_over:
            train_loss = train_steps(run, timer, curves)
            started = time.perf_counter()
            scores = training.distributed.on_rank_zero(lambda: training.validate(run, run.model))
            stop_unless_finite(train_loss + scores["val_loss"], run)
            seconds = time.perf_counter() - started
            row = progress.add_row(seconds, train_loss=train_loss, **scores)
            run.save_validated()
            curves.add(progress.step, row)
            log.info(training.describe_validation(run))
            run.report_to(on_validation)
            timer.saved()
    run.trainer.free_memory()
    training.average_last(run)
    if progress.is_stopped:
        log.info("Stopping early: on_validation returned True.")
    elif progress.step < progress.total_steps:
        log.info(f"Stopping early: no better model since epoch {run.best['epoch']}.")


def train_steps(
    run: training.Run, timer: training.CheckpointTimer, curves: training.LiveCurves
) -> float:
    """Train until the next validation, by default for one epoch. Return the loss per token."""
    progress = run.progress
    log_every = run.config.training.log_every
    with closing(training.Meter(progress, curves)) as meter:
        for batch in run.batches_until_validation():
            if progress.epoch_step and timer.is_time_to_save():
                stop_unless_finite(meter.read(), run)
                run.save_checkpoint()
                timer.saved()
            rate = learning_rate(
                run.config, progress.step, progress.total_steps, progress.warm_from
            )
            loss, tokens = run.trainer.step(batch, rate)  # forward, loss, backward, update
            meter.add(loss, tokens)
            stop_unless_finite(meter.loss, run)
            if log_every and progress.epoch_step % log_every == 0:
                figures = training.describe_batch(run.trainer, batch, loss)
                log.info(f"  batch {progress.epoch_step}/{run.epoch_length}: {figures}")
    return meter.loss


def stop_unless_finite(loss: float, run: training.Run) -> None:
    if math.isfinite(loss):
        return
    kept = "No epoch had ended, so there is no model."
    if run.progress.history:
        kept = f"The last good model is in {run.folder.model}."
    raise DolmetschError(
        f"The loss is not finite ({loss}) by step {run.progress.step}, so the run has stopped. "
        f"{kept} Try a lower --learning-rate, or --precision fp32."
    )


def main() -> None:
    set_up_command()
    with plain_errors(), on_signals(stop_now):
        flags = parse_flags(sys.argv[1:])
        if flags.pop("dry_run", False):
            return training.dry_run(**flags)
        results = train(**flags)
        if training.distributed.rank() == 0:
            print(training.describe_scores(results))


if __name__ == "__main__":
    main()
