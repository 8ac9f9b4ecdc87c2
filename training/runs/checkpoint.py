"""checkpoint.pt: all that a run needs to go on."""

import io
import pickle
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from config import Config
from utils.errors import DolmetschError
from utils.files import write_atomically

FORMAT_VERSION = 5  # earlier ones have fewer fields, and meant the defaults of the others
CHECKPOINT_FILE = "checkpoint.pt"
LEAST_BLEU = 2.0  # below it, BLEU comes of chance matches and smoothing


@dataclass
class Progress:
    """How far a run has come."""

    total_steps: int
    step: int = 0
    target_tokens: int = 0
    step_seconds: float = 0.0  # in the updates alone
    train_seconds: float = 0.0  # with each epoch's validation
    history: list[dict[str, float]] = field(default_factory=list)  # a row for each epoch
    epoch_step: int = 0  # this and the next two count from the last row
    epoch_tokens: int = 0
    epoch_loss: float = 0.0
    update_size: int = 0  # the tokens or pairs of an update, in however many batches
    warm_from: int = 0  # the step at which the warm-up began
    before: dict[str, Any] | None = None  # the scores of the model that is being fine-tuned

    def extend(self, total_steps: int) -> None:
        """A rate that has decayed to nothing must warm up again."""
        if self.step == self.total_steps:
            self.warm_from = self.step
        self.total_steps = total_steps

    def end_epoch(self, **figures: float) -> dict[str, float]:
        """Add an epoch's row to the history, and give it."""
        when = {"epoch": len(self.history) + 1, "step": self.step, "seconds": self.train_seconds}
        self.history.append(when | figures)
        self.epoch_step, self.epoch_tokens, self.epoch_loss = 0, 0, 0.0
        return self.history[-1]

    @property
    def best(self) -> dict[str, float]:
        """The epoch with the highest validation BLEU or, if that tells none, the lowest loss."""
        return max(
            self.history, key=lambda row: (max(row["val_bleu"], LEAST_BLEU), -row["val_loss"])
        )


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    data_digest: str
    progress: Progress
    trainer: dict[str, Any]  # Trainer.state_dict()

    def save(self, folder: Path) -> None:
        content = io.BytesIO()
        about = {
            "format_version": FORMAT_VERSION,
            "settings": self.config.settings(),
            "data_digest": self.data_digest,
            "progress": asdict(self.progress),
        }
        torch.save(about | self.trainer, content)
        write_atomically(folder / CHECKPOINT_FILE, content.getbuffer())


def load_checkpoint(folder: Path) -> Checkpoint:
    path = folder / CHECKPOINT_FILE
    if not path.is_file():
        raise DolmetschError(f"There is no {path}. --resume takes a run's folder.")
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        if state.pop("format_version") > FORMAT_VERSION:
            raise DolmetschError(f"{path} was written by a later dolmetsch; upgrade this one.")
        config = Config().updated(**state.pop("settings"))
        return Checkpoint(
            config, state.pop("data_digest"), Progress(**state.pop("progress")), state
        )
    except (
        pickle.UnpicklingError,
        EOFError,
        OSError,
        RuntimeError,
        LookupError,
        ValueError,
    ) as error:
        raise DolmetschError(f"{path} is damaged; copy it again, or start a new run.") from error
