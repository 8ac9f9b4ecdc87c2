"""An epoch's running loss and speed, on a progress bar and in TensorBoard."""

import time
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from training import distributed
from training.runs.checkpoint import Progress
from training.runs.run import Run

READ_EVERY = 10  # steps; reading the loss makes the host wait for the device


class LiveCurves:
    """Writes figures for TensorBoard into a run's folder, if --tensorboard asks for it."""

    def __init__(self, run: Run) -> None:
        self.writer: Any = None
        if run.config.training.tensorboard and distributed.rank() == 0:
            from torch.utils.tensorboard import SummaryWriter

            # purge_step hides what a killed run wrote after its last checkpoint.
            folder, step = str(run.folder / "tensorboard"), run.progress.step
            self.writer = SummaryWriter(folder, purge_step=step + 1, flush_secs=10)

    def add(self, step: int, figures: Mapping[str, Any], prefix: str = "") -> None:
        for name, value in figures.items() if self.writer else ():
            if isinstance(value, Mapping):
                self.add(step, value, f"{name}/")
            elif name != "step":
                self.writer.add_scalar(prefix + name, value, step)

    def close(self) -> None:
        if self.writer:
            self.writer.close()


class Meter:
    """Keeps the losses on their device, and counts steps, tokens and seconds into `progress`."""

    def __init__(self, progress: Progress, live: LiveCurves) -> None:
        self.progress, self.live = progress, live
        self.unread: list[Tensor] = []
        self.loss = 0.0  # the epoch's mean per token, as of the last reading
        self.last_read = time.perf_counter()
        self.bar = tqdm(
            desc=f"epoch {len(progress.history) + 1}",
            total=progress.total_steps,  # the bar and the time left are the whole run's
            initial=progress.step,
            bar_format="{l_bar}{bar}| step {n_fmt}/{total_fmt}{postfix}, {remaining} left",
            smoothing=0.02,
            mininterval=1,
            leave=False,
            disable=distributed.rank() > 0,
        )

    def add(self, loss: Tensor, tokens: int) -> None:
        progress = self.progress
        progress.step += 1
        progress.epoch_step += 1
        progress.epoch_tokens += tokens
        progress.target_tokens += tokens
        self.unread.append(loss)
        self.bar.update()
        if len(self.unread) == READ_EVERY or progress.epoch_step == 1:
            self.read()

    def read(self) -> float:
        """Bring `progress` and the bar up to date, and return the loss."""
        if self.unread:
            progress = self.progress
            for loss in torch.stack(self.unread).tolist():  # in order, so sums are reproducible
                progress.epoch_loss += loss
            self.unread.clear()
            self.loss = progress.epoch_loss / progress.epoch_tokens
            seconds, self.last_read = time.perf_counter() - self.last_read, time.perf_counter()
            progress.step_seconds += seconds
            progress.train_seconds += seconds
            speed = progress.target_tokens / progress.step_seconds
            self.live.add(progress.step, {"running_loss": self.loss, "tokens_per_second": speed})
            self.bar.set_postfix_str(f"loss {self.loss:.3f}, {speed:,.0f} tokens/s")
        return self.loss

    def close(self) -> None:
        self.read()
        self.bar.close()
