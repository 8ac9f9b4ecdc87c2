"""--minutes: turning a time budget into a number of steps, before the run begins."""

import copy
import math
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path

from config import Config
from data import CorpusLoader
from training import distributed
from training.runs.checkpoint import Progress
from training.runs.run import SECONDS_BETWEEN_PLOTS, Run
from training.runs.validation import validate
from training.schedule import count_steps, learning_rate
from training.step import Trainer
from utils.devices import generator_states, set_generator_states
from utils.run_folder import RunFolder

TIMED_SHARE = 0.05  # of the budget, for timing steps
MOST_TIMED_SECONDS = 20
PLOT_SECONDS = 0.5
TRIAL_STEPS = 1000  # the length for which the timed run plans its shapes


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
    throwaway = Trainer(model, config.training, trainer.device, trainer.dtype)
    unfinished = Progress(TRIAL_STEPS, progress.update_size, parent=progress.parent)
    with tempfile.TemporaryDirectory() as scratch, closing(throwaway.replay):
        trial = Run(RunFolder(Path(scratch)), config, loader, throwaway, unfinished)
        trial.plan_shapes()
        yield trial
    set_generator_states(generators, trainer.device)


def steps_within(minutes: float, trial: Run) -> int:
    """Time a throwaway run's steps and the end of an epoch, and return the steps that fit."""
    batches = trial.loader.batches("train", size=trial.progress.update_size)
    settings = trial.config.training
    endless = chain.from_iterable(repeat(batches))
    budget = 60 * minutes
    float(trial.trainer.step(next(endless), 0.0)[0])  # the first step is slow; reading waits for it
    steps = 0
    seconds = 0.0
    started = time.perf_counter()
    while distributed.max_over_ranks(int(seconds < min(TIMED_SHARE * budget, MOST_TIMED_SECONDS))):
        # It really learns, since an untrained model's translations run on to the length limit.
        rate = learning_rate(trial.config, steps, 10 * settings.warmup_steps + steps + 1)
        float(trial.trainer.step(next(endless), rate)[0])
        steps = steps + 1
        seconds = time.perf_counter() - started
    step_seconds = seconds / steps
    end_seconds = time_epoch_end(trial)
    if distributed.max_over_ranks(int(end_seconds < MOST_TIMED_SECONDS)):
        end_seconds = time_epoch_end(trial)  # the first also loaded tokenizers and libraries

    budget -= PLOT_SECONDS * math.ceil(budget / SECONDS_BETWEEN_PLOTS)
    interval = settings.validate_every or len(batches)
    validations, rest = divmod(max(budget, 0), interval * step_seconds + end_seconds)
    fitting = int(validations) * interval + max(int((rest - end_seconds) / step_seconds), 0)
    return distributed.on_rank_zero(lambda: max(fitting, 1))


def time_epoch_end(trial: Run) -> float:
    started = time.perf_counter()
    row = distributed.on_rank_zero(lambda: validate(trial, trial.model))
    if math.isfinite(row["val_loss"]):
        trial.progress.history.clear()
        trial.progress.add_row(train_loss=0.0, **row)
        trial.save_validated()
    return time.perf_counter() - started
