"""An epoch's running loss and speed, shown on a progress bar."""

import time

import torch
from torch import Tensor
from tqdm import tqdm

from training import distributed
from training.runs.checkpoint import Progress

READ_EVERY = 10  # steps; reading the loss makes the host wait for the device


class Meter:
    """Keeps the losses on their device, and counts steps, tokens and seconds into `progress`."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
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
        """Bring `progress` and the bar up to date, and give the loss."""
        if self.unread:
            progress = self.progress
            for loss in torch.stack(self.unread).tolist():  # one by one, so when is no matter
                progress.epoch_loss += loss
            self.unread.clear()
            self.loss = progress.epoch_loss / progress.epoch_tokens
            seconds, self.last_read = time.perf_counter() - self.last_read, time.perf_counter()
            progress.step_seconds += seconds
            progress.train_seconds += seconds
            speed = progress.target_tokens / progress.step_seconds
            self.bar.set_postfix_str(f"loss {self.loss:.3f}, {speed:,.0f} tokens/s")
        return self.loss

    def close(self) -> None:
        self.read()
        self.bar.close()
