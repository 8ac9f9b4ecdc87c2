"""An epoch's running loss and speed, shown on a progress bar."""

import time

from torch import Tensor
from tqdm import tqdm

from training.checkpoint import Progress

READ_EVERY = 10  # steps; reading the loss makes the host wait for the device


class Meter:
    """Adds up the losses on their device, and counts tokens and seconds into `progress`."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.unread: list[Tensor] = []
        self.total_loss, self.tokens, self.seconds = 0.0, 0, 0.0
        self.loss = 0.0  # the mean per token, as of the last reading
        self.started = time.perf_counter()
        self.bar = tqdm(
            desc=f"epoch {len(progress.history) + 1}",
            total=progress.total_steps,  # the bar and the time left are the whole run's
            initial=progress.step,
            bar_format="{l_bar}{bar}| step {n_fmt}/{total_fmt}{postfix}, {remaining} left",
            smoothing=0.02,
            mininterval=1,
            leave=False,
        )

    def add(self, loss: Tensor, tokens: int) -> None:
        self.unread.append(loss)
        self.tokens += tokens
        self.bar.update()
        if len(self.unread) == READ_EVERY or self.tokens == tokens:
            self.read()

    def read(self) -> None:
        self.total_loss += float(sum(self.unread))
        self.unread.clear()
        self.loss = self.total_loss / self.tokens
        self.seconds = time.perf_counter() - self.started
        self.bar.set_postfix_str(
            f"loss {self.loss:.3f}, {self.tokens / self.seconds:,.0f} tokens/s"
        )

    def close(self) -> None:
        if self.unread:
            self.read()
        self.bar.close()
        self.progress.target_tokens += self.tokens
        self.progress.step_seconds += self.seconds
