"""Train a translation model. `python train.py --help` lists the settings."""

from __future__ import annotations

import math
import sys
import time
from contextlib import closing

import training  # loads torch only when a part of it is used, so --help answers at once
from data.corpora.sources import print_pairs
from training import distributed
from training.runs.interruptions import (
    Watch,
    on_signals,
    smaller_batch,
    stop_now,
    telling_how_to_resume,
)
from training.runs.records import describe_epoch, describe_scores, logging_to
from training.runs.settings import Arguments, parse_arguments
from training.schedule import learning_rate
from utils.console import log, set_up_console
from utils.errors import DolmetschError, out_of_memory, plain_errors


def train(run: training.Run) -> None:
    """Learn epoch by epoch, and keep the model that translates the validation split best."""
    progress, watch = run.progress, Watch(run.config.training.checkpoint_minutes)
    with on_signals(watch.note):
        while not run.is_over:
            train_loss = train_epoch(run, watch)
            row = validate(run, train_loss)
            run.save_epoch()
            log.info(describe_epoch(row) + (" (best)" if row is progress.best else ""))
            watch.saved()
    if progress.step < progress.total_steps:
        log.info(f"Stopping early: no better model since epoch {progress.best['epoch']}.")


def train_epoch(run: training.Run, watch: Watch) -> float:
    """One teacher-forced pass over the training pairs, or as much of one as the run has left."""
    progress, log_every = run.progress, run.config.training.log_every
    batches, per_epoch = run.rest_of_epoch()
    with closing(training.Meter(progress)) as meter:
        for batch in batches:
            if progress.epoch_step and watch.is_time_to_save():
                stop_unless_finite(meter.read(), run)
                run.save_checkpoint()
                watch.saved()
            rate = learning_rate(
                run.config, progress.step, progress.total_steps, progress.warm_from
            )
            loss, tokens = run.trainer.step(batch, rate)
            meter.add(loss, tokens)
            stop_unless_finite(meter.loss, run)
            if log_every and progress.epoch_step % log_every == 0:
                figures = training.describe_batch(run.trainer, batch[:2], loss, tokens)
                log.info(f"  batch {progress.epoch_step}/{per_epoch}: {figures}")
    return meter.loss


def validate(run: training.Run, train_loss: float) -> dict[str, float]:
    """End an epoch, and give its row of the history."""
    started = time.perf_counter()
    val_loss = distributed.on_rank_zero(lambda: run.trainer.mean_loss(run.loader.batches("val")))
    stop_unless_finite(train_loss + val_loss, run)
    scores = distributed.on_rank_zero(lambda: training.greedy_scores(run))
    run.progress.train_seconds += time.perf_counter() - started
    return run.progress.end_epoch(train_loss=train_loss, val_loss=val_loss, **scores)


def stop_unless_finite(loss: float, run: training.Run) -> None:
    if not math.isfinite(loss):
        kept = f"The last good model is in {run.folder / 'model'}."
        raise DolmetschError(
            f"The loss is not finite ({loss}) by step {run.progress.step}, so the run has stopped. "
            f"{kept if run.progress.history else 'No epoch had ended, so there is no model.'} "
            "Try a lower --learning-rate, or --precision fp32."
        )


def set_up(arguments: Arguments) -> training.Run:
    with out_of_memory("Lower --hidden-size, the layers, or the vocabularies' sizes."):
        if arguments.resume:
            return training.resume_run(arguments.resume, **arguments.given)
        name = "fine-tuned" if arguments.settings.training.init_from else arguments.preset
        fit_batch = not arguments.given.keys() & {"batch_tokens", "batch_size"}
        return training.start_run(arguments.settings, arguments.out, name, fit_batch=fit_batch)


def train_and_score(run: training.Run) -> None:
    with (
        logging_to(run.folder),
        telling_how_to_resume(run.folder),
        out_of_memory(smaller_batch(run.folder, run.config.data)),
    ):
        log.info(run.describe())
        train(run)
        results = distributed.on_rank_zero(lambda: training.write_results(run))
    if distributed.rank() == 0:
        print(describe_scores(results))


def main() -> None:
    set_up_console()
    with plain_errors(), on_signals(stop_now):
        arguments = parse_arguments(sys.argv[1:])
        if arguments.dry_run:
            return print_pairs(arguments.settings.data)
        with distributed.joined():
            train_and_score(set_up(arguments))


if __name__ == "__main__":
    main()
