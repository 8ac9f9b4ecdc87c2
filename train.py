"""Train a translation model. `python train.py --help` lists the settings."""

from __future__ import annotations

import math
import sys
import time
from contextlib import closing
from itertools import islice

# These two packages load torch only when a part of them is used, so --help answers at once.
import inference
import training
from training.records import describe_epoch, logging_to, write_history
from training.schedule import learning_rate
from training.settings import parse_arguments
from utils.console import log, set_up_console
from utils.errors import DolmetschError, plain_errors


def train(run: training.Run) -> None:
    """Learn epoch by epoch, and keep the model that translates the validation split best."""
    progress = run.progress
    while progress.step < progress.total_steps:
        started = time.perf_counter()
        train_loss = train_epoch(run)
        val_loss = run.trainer.mean_loss(run.loader.batches("val"))
        stop_unless_finite(train_loss + val_loss, run)
        scores = {"val_bleu": training.greedy_bleu(run)}
        if run.config.training.compute_bleu:
            scores["val_compute_bleu"] = training.published_bleu(run.trainer.model, run.loader)
        progress.train_seconds += time.perf_counter() - started

        row = progress.end_epoch(train_loss=train_loss, val_loss=val_loss, **scores)
        if row is progress.best:
            inference.save_model(run.model, run.folder / "model")
        run.save_checkpoint()
        write_history(run.folder, progress.history)
        log.info(describe_epoch(row) + (" (best)" if row is progress.best else ""))


def train_epoch(run: training.Run) -> float:
    """One teacher-forced pass over the training pairs, or as much of one as the run has left."""
    progress, log_every = run.progress, run.config.training.log_every
    batches = run.loader.batches("train", first_epoch=len(progress.history))
    with closing(training.Meter(progress)) as meter:
        for number, batch in enumerate(islice(batches, progress.total_steps - progress.step), 1):
            rate = learning_rate(run.config, progress.step, progress.total_steps)
            loss, tokens = run.trainer.step(batch, rate)
            progress.step += 1
            meter.add(loss, tokens)
            stop_unless_finite(meter.loss, run)
            if log_every and number % log_every == 0:
                figures = training.describe_batch(run.trainer, batch, loss, tokens)
                log.info(f"  batch {number}/{len(batches)}: {figures}")
    return meter.loss


def stop_unless_finite(loss: float, run: training.Run) -> None:
    if not math.isfinite(loss):
        kept = f"The last good model is in {run.folder / 'model'}."
        raise DolmetschError(
            f"The loss is not finite ({loss}) by step {run.progress.step}, so the run has stopped. "
            f"{kept if run.progress.history else 'No epoch had ended, so there is no model.'} "
            "Try a lower --learning-rate, or --precision fp32."
        )


def main() -> None:
    set_up_console()
    with plain_errors():
        arguments = parse_arguments(sys.argv[1:])
        if arguments.resume:
            run = training.resume_run(arguments.resume)
        else:
            run = training.start_run(arguments.settings, arguments.out, arguments.preset)
        with logging_to(run.folder):
            log.info(run.describe())
            train(run)
            results = training.write_results(run)
        for split in ("val", "test"):
            print(
                "{}: BLEU {bleu:.2f}, chrF {chrf:.2f} ({signature})".format(split, **results[split])
            )


if __name__ == "__main__":
    main()
