"""A time budget that is far too short for the preset auto gets a smaller recipe.

A small network that sees the corpus twice is much better than a large one that sees half of it.
"""

from dataclasses import replace

import torch

from config import LEAST_EFFORT, Config
from data.corpora.corpus import CorpusSize
from training.settings.auto import rounded
from training.settings.effort import total_work
from training.settings.gathering import Settings
from utils.console import log

# A usual CPU's `total_work` on a megabyte. It is not timed, so that a command has one recipe.
WORK_PER_MINUTE = 7e6
SHORT_EFFORT = 0.5  # a budget below it is far too short


def fitted_to_minutes(settings: Settings, size: CorpusSize, device: torch.device) -> Settings:
    """Add the --effort that a CPU can afford within --minutes, if that is little."""
    if device.type != "cpu" or not leaves_effort_to_minutes(settings):
        return settings
    minutes = settings.given["minutes"]
    usual_work = total_work(settings.without_length().resolve(size)) * size.megabytes
    effort = rounded(max(minutes * WORK_PER_MINUTE / usual_work, LEAST_EFFORT))
    if effort >= SHORT_EFFORT:
        return settings
    log.info(f"--minutes {minutes:g} is short for this corpus, so the run has --effort {effort:g}.")
    return with_effort(settings, effort)


def as_first_fitted(command: Settings, stored: Config) -> Settings:
    """A run keeps the effort that its minutes chose, on any device and when it is extended."""
    effort = stored.training.effort
    is_fitted = leaves_effort_to_minutes(command) and effort < SHORT_EFFORT
    return with_effort(command, effort) if is_fitted else command


def leaves_effort_to_minutes(settings: Settings) -> bool:
    is_auto = settings.name == "auto" and not settings.is_record
    return is_auto and bool(settings.given.get("minutes")) and "effort" not in settings.given


def with_effort(settings: Settings, effort: float) -> Settings:
    return replace(settings, given=settings.given | {"effort": effort})
