"""--minutes: turning a time budget into a number of steps, before the run begins."""

import copy
import math
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path
from statistics import fmean

from config import Config
from data import CorpusLoader
from data.batch import Batch
from training import distributed
from training.runs.checkpoint import Progress
from training.runs.run import SECONDS_BETWEEN_PLOTS, Run
from training.runs.validation import validate
from training.schedule import count_steps, learning_rate
from training.step import Trainer
from training.trainers import make_trainer
from utils.devices import generator_states, set_generator_states
from utils.run_folder import RunFolder

TIMED_SHARE = 0.05  # of the budget, for timing steps
MOST_TIMED_SECONDS = 20
PLOT_SECONDS = 0.5
TRIAL_STEPS = 1000  # the length for which the timed run prepares its trainer


def with_length(
    config: Config,
    loader: CorpusLoader,
    trainer: Trainer,
    progress: Progress,
    is_timed: bool = False,
) -> tuple[Config, int]:
    """Return the settings with --minutes turned into steps, and the steps of the whole run.

    If the run repeats one that `is_timed`, --max-steps has those steps already.
    """
    training = config.training
    if training.minutes and not is_timed:
        steps = progress.step
        minutes_left = training.minutes - progress.train_seconds / 60
        if minutes_left > 0:
            with trial_run(config, loader, trainer, progress) as trial:
                steps += steps_within(minutes_left, trial)
        training = replace(training, max_steps=min(steps, training.max_steps or steps))
    steps_per_epoch = len(loader.batches("train", size=progress.update_size))
    return replace(config, training=training), count_steps(training, steps_per_epoch)


@contextmanager
def trial_run(
    config: Config, loader: CorpusLoader, trainer: Trainer, progress: Progress
) -> Iterator[Run]:
    """Yield a copy of a run, which can be trained without an effect on the real one."""
    generators = generator_states(trainer.device)
    model = copy.deepcopy(trainer.model)
    throwaway = make_trainer(model, config, trainer.device)
    unfinished = Progress(TRIAL_STEPS, progress.update_size, parent=progress.parent)
    with tempfile.TemporaryDirectory() as scratch:
        trial = Run(RunFolder(Path(scratch)), config, loader, throwaway, unfinished)
        trial.prepare_trainer()
        yield trial
    throwaway.free_memory()
    set_generator_states(generators, trainer.device)


def steps_within(minutes: float, trial: Run) -> int:
    """Time a throwaway run's steps and the end of an epoch, and return the steps that fit."""
    batches = trial.loader.batches("train", size=trial.progress.update_size)
    budget = 60 * minutes
    timed_seconds = min(TIMED_SHARE * budget, MOST_TIMED_SECONDS)
    step_seconds, one_time_seconds = time_steps(trial, batches, timed_seconds)
    end_seconds = time_epoch_end(trial)
    if distributed.max_over_ranks(int(end_seconds < MOST_TIMED_SECONDS)):
        end_seconds = time_epoch_end(trial)  # the first also loaded tokenizers and libraries

    plot_seconds = PLOT_SECONDS * math.ceil(budget / SECONDS_BETWEEN_PLOTS)
    budget = max(budget - plot_seconds - one_time_seconds, 0)
    interval = trial.config.training.validate_every or len(batches)
    validations, rest = divmod(budget, interval * step_seconds + end_seconds)
    last_steps = max(int((rest - end_seconds) / step_seconds), 0)
    steps = int(validations) * interval + last_steps
    return distributed.on_rank_zero(lambda: max(steps, 1))


def time_steps(trial: Run, batches: Iterable[Batch], seconds: float) -> tuple[float, float]:
    """Train for so long. Return the seconds of a usual step, and of all one-time work."""
    trainer = trial.trainer
    endless = chain.from_iterable(repeat(batches))

    def timed_step(rate: float) -> float:
        started = time.perf_counter()
        loss, _ = trainer.step(next(endless), rate)
        float(loss)  # which waits for the device
        return time.perf_counter() - started

    timed_step(0.0)  # the first step also loads libraries
    usual: list[float] = []
    unusual: list[float] = []
    while distributed.max_over_ranks(int(sum(usual) < seconds)):
        # It really learns, since an untrained model's translations run on to the length limit.
        step = len(usual) + len(unusual)
        total_steps = 10 * trial.config.training.warmup_steps + step + 1
        duration = timed_step(learning_rate(trial.config, step, total_steps))
        durations = unusual if trainer.has_one_time_work() else usual
        durations.append(duration)
    step_seconds = fmean(usual)
    return step_seconds, max(sum(unusual) - len(unusual) * step_seconds, 0)


def time_epoch_end(trial: Run) -> float:
    started = time.perf_counter()
    row = distributed.on_rank_zero(lambda: validate(trial, trial.model))
    if math.isfinite(row["val_loss"]):
        trial.progress.history.clear()
        trial.progress.add_row(train_loss=0.0, **row)
        trial.save_validated()
    return time.perf_counter() - started
