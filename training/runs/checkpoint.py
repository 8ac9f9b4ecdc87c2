"""checkpoint.pt: all that a run needs to go on, and when it is written."""

import io
import pickle
import signal
import time
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

import torch

from config import Config, SettingError
from inference.upgrade import CHECKPOINT_VERSION, upgrade_checkpoint
from training import distributed
from utils.errors import DolmetschError, Stopped
from utils.files import write_atomically
from utils.run_folder import RunFolder

LEAST_BLEU = 2.0  # below it, BLEU comes of chance matches and smoothing
DAMAGE = zipfile.BadZipFile, pickle.UnpicklingError, EOFError, OSError, RuntimeError

Row = dict[str, Any]  # of metrics.jsonl


@dataclass
class Parent:
    """What a run keeps of the model that it started from."""

    revision: str | None
    is_fine_tuned: bool  # else it is transferred, and has no scores
    scores: dict[str, Any] | None = None  # on this run's splits, as results.json has them
    row: Row | None = None  # its validation, by which it competes as epoch 0


@dataclass
class Progress:
    """How far a run has come."""

    total_steps: int
    update_size: int  # the tokens or pairs of an update, in however many micro-batches
    step: int = 0
    target_tokens: int = 0
    step_seconds: float = 0.0  # in the updates alone
    train_seconds: float = 0.0  # with the validations
    history: list[Row] = field(default_factory=list)  # a row for each validation
    averages: list[Row] = field(default_factory=list)  # and for each mean of --average-last
    epoch: int = 0  # the epochs that have ended
    epoch_step: int = 0  # the steps since the last of them
    recent_tokens: int = 0  # the target tokens since the last validation
    recent_loss: float = 0.0  # and their summed loss
    warm_from: int = 0  # the step at which the warm-up began
    parent: Parent | None = None
    commits: list[str] = field(default_factory=list)  # of the code that has trained it
    code_digests: list[str] = field(default_factory=list)  # of that code, the newest last
    file_digests: list[str] = field(default_factory=list)  # of its tokenizer and word vectors
    extended_from: list[dict[str, Any]] = field(default_factory=list)  # its earlier lengths
    is_stopped: bool = False  # by the caller's `on_validation`

    def as_started(self, config: Config) -> Config:
        """Return settings with which a new run makes the updates that this one makes.

        They differ from its own if it was resumed with a batch that does not divide an update.
        """
        if config.data.batch * config.training.accumulate == self.update_size:
            return config
        unit = "batch_size" if config.data.batch_size else "batch_tokens"
        return config.updated(**{unit: self.update_size}, accumulate=1)

    def extend(self, total_steps: int) -> None:
        """Make the run longer. A rate that has decayed to zero warms up again."""
        self.is_stopped = False
        if self.step == self.total_steps:
            self.warm_from = self.step
        self.total_steps = total_steps

    def add_row(self, validation_seconds: float = 0.0, **figures: Any) -> Row:
        """Add a validation's row to the history, and return it."""
        self.train_seconds += validation_seconds
        epoch = self.epoch + bool(self.epoch_step)
        when = {"epoch": epoch, "step": self.step, "seconds": self.train_seconds}
        self.history.append(when | figures)
        self.recent_tokens = 0
        self.recent_loss = 0.0
        return self.history[-1]

    def best(self, select_by: str) -> Row:
        """The best row by this validation figure. Of equals, it has the lowest loss."""

        def merit(row: Mapping[str, float]) -> tuple[float, float]:
            score = 0.0 if select_by == "loss" else row[f"val_{select_by}"]
            if select_by == "bleu":
                score = max(score, LEAST_BLEU)
            return score, -row["val_loss"]

        first = [self.parent.row] if self.parent and self.parent.row else []
        return max([*first, *self.history, *self.averages], key=merit)


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    data_digest: str
    progress: Progress
    trainer: dict[str, Any]  # Trainer.state_dict(), and the run's `recent_weights`

    def save(self, folder: RunFolder) -> None:
        state = {
            "format_version": CHECKPOINT_VERSION,
            "settings": self.config.settings(),
            "data_digest": self.data_digest,
            "progress": asdict(self.progress),
        }
        content = io.BytesIO()
        torch.save(state | self.trainer, content)
        write_atomically(folder.checkpoint, content.getbuffer())


def find_checkpoint(folder: RunFolder) -> Path:
    if not folder.checkpoint.is_file():
        raise DolmetschError(f"There is no {folder.checkpoint}. --resume takes a run's folder.")
    return folder.checkpoint


def load_checkpoint(folder: RunFolder) -> Checkpoint:
    path = find_checkpoint(folder)
    try:
        with zipfile.ZipFile(path) as archive:  # torch writes checksums, but reads none
            if name := archive.testzip():
                raise zipfile.BadZipFile(f"{name} does not have its checksum")
        state = torch.load(path, map_location="cpu", weights_only=True)
        if state["format_version"] > CHECKPOINT_VERSION:
            raise DolmetschError(f"{path} was written by a later dolmetsch; upgrade this one.")
        state = upgrade_checkpoint(state)
        config = Config().updated(**state["settings"])
        parent = state["progress"]["parent"]
        progress = Progress(**state["progress"] | {"parent": parent and Parent(**parent)})
        return Checkpoint(config, state["data_digest"], progress, state)
    except SettingError as error:
        raise DolmetschError(
            f"{path} has a setting that this dolmetsch does not know; resume it with the version "
            f"or the changed code that wrote it. ({error})"
        ) from None
    except (*DAMAGE, LookupError, TypeError, ValueError) as error:
        raise DolmetschError(f"{path} is damaged; copy it again, or start a new run.") from error


class CheckpointTimer:
    """Says when to save: every few minutes, and after a signal.

    A signal is only noted when it comes, since the weights may be half updated.
    """

    def __init__(self, minutes: float) -> None:
        self.interval = 60 * minutes
        self.last_saved = time.monotonic()
        self.signal: int | None = None

    def note_signal(self, number: int, frame: FrameType | None) -> None:
        if self.signal == number == signal.SIGINT:  # a second Ctrl-C does not wait
            raise Stopped(number)
        self.signal = number

    def is_time_to_save(self) -> bool:
        is_due = self.signal is not None or time.monotonic() - self.last_saved >= self.interval
        return bool(distributed.max_over_ranks(int(is_due)))

    def saved(self) -> None:
        """Now that the checkpoint is written, stop if a signal has come to any process."""
        if number := distributed.max_over_ranks(int(self.signal or 0)):
            raise Stopped(number)
        self.last_saved = time.monotonic()
