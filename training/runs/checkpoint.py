"""checkpoint.pt: all that a run needs to go on."""

import io
import pickle
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from config import Config, SettingError
from inference.upgrade import CHECKPOINT_VERSION, upgrade_checkpoint
from utils.errors import DolmetschError
from utils.files import write_atomically

CHECKPOINT_FILE = "checkpoint.pt"
LEAST_BLEU = 2.0  # below it, BLEU comes of chance matches and smoothing
DAMAGE = zipfile.BadZipFile, pickle.UnpicklingError, EOFError, OSError, RuntimeError

Row = dict[str, Any]  # of metrics.jsonl


@dataclass
class Progress:
    """How far a run has come."""

    total_steps: int
    update_size: int  # the tokens or pairs of an update, in however many micro-batches
    step: int = 0
    target_tokens: int = 0
    step_seconds: float = 0.0  # in the updates alone
    train_seconds: float = 0.0  # with each epoch's validation
    history: list[Row] = field(default_factory=list)  # a row for each epoch
    epoch_step: int = 0  # this and the next two count from the last row
    epoch_tokens: int = 0
    epoch_loss: float = 0.0
    warm_from: int = 0  # the step at which the warm-up began
    before: dict[str, Any] | None = None  # the final scores of the model that is being fine-tuned
    parent: Row | None = None  # and its validation, as epoch 0
    revision: str | None = None  # of the model that the run started from

    def extend(self, total_steps: int) -> None:
        """Make the run longer. A rate that has decayed to zero warms up again."""
        if self.step == self.total_steps:
            self.warm_from = self.step
        self.total_steps = total_steps

    def end_epoch(self, validation_seconds: float = 0.0, **figures: Any) -> Row:
        """Add an epoch's row to the history, and return it."""
        self.train_seconds += validation_seconds
        when = {"epoch": len(self.history) + 1, "step": self.step, "seconds": self.train_seconds}
        self.history.append(when | figures)
        self.epoch_step, self.epoch_tokens, self.epoch_loss = 0, 0, 0.0
        return self.history[-1]

    def best(self, select_by: str) -> Row:
        """The best row by this validation figure. Of equals, it has the lowest loss."""

        def merit(row: Mapping[str, float]) -> tuple[float, float]:
            score = 0.0 if select_by == "loss" else row[f"val_{select_by}"]
            return max(score, LEAST_BLEU) if select_by == "bleu" else score, -row["val_loss"]

        return max([self.parent, *self.history] if self.parent else self.history, key=merit)


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    data_digest: str
    progress: Progress
    trainer: dict[str, Any]  # Trainer.state_dict()

    def save(self, folder: Path) -> None:
        content = io.BytesIO()
        about = {
            "format_version": CHECKPOINT_VERSION,
            "settings": self.config.settings(),
            "data_digest": self.data_digest,
            "progress": asdict(self.progress),
        }
        torch.save(about | self.trainer, content)
        write_atomically(folder / CHECKPOINT_FILE, content.getbuffer())


def find_checkpoint(folder: Path) -> Path:
    path = folder / CHECKPOINT_FILE
    if not path.is_file():
        raise DolmetschError(f"There is no {path}. --resume takes a run's folder.")
    return path


def load_checkpoint(folder: Path) -> Checkpoint:
    path = find_checkpoint(folder)
    try:
        with zipfile.ZipFile(path) as archive:  # torch writes checksums, but reads none
            if name := archive.testzip():
                raise zipfile.BadZipFile(f"{name} does not have its checksum")
        state = torch.load(path, map_location="cpu", weights_only=True)
        if state["format_version"] > CHECKPOINT_VERSION:
            raise DolmetschError(f"{path} was written by a later dolmetsch; upgrade this one.")
        state = upgrade_checkpoint(state)
        config, progress = Config().updated(**state["settings"]), Progress(**state["progress"])
        return Checkpoint(config, state["data_digest"], progress, state)
    except SettingError as error:
        raise DolmetschError(
            f"{path} has a setting that this dolmetsch does not know; resume it with the version "
            f"or the changed code that wrote it. ({error})"
        ) from None
    except (*DAMAGE, LookupError, TypeError, ValueError) as error:
        raise DolmetschError(f"{path} is damaged; copy it again, or start a new run.") from error
