"""What a run shows: its log, the progress bar, live curves, and its figures in words."""

import json
import logging
import textwrap
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from config import PAD, UNK
from data.audit import BLEU_AND_CHRF, TITLES, describe_form, describe_seen, title
from data.batch import Batch
from training import distributed
from training.runs.checkpoint import Progress, Row
from training.runs.run import Run
from training.step import Trainer
from utils.console import log
from utils.devices import retry_on_out_of_memory
from utils.errors import DolmetschError
from utils.metrics import compute_bleu
from utils.run_folder import RunFolder

READ_EVERY = 10  # steps; reading the loss makes the host wait for the device
FORECAST_AFTER = 10  # seconds of steps


@contextmanager
def logging_to(folder: RunFolder) -> Iterator[None]:
    """Copy the log into the run's train.log, with the error that ends it if there is one."""
    if distributed.rank():
        yield
        return
    handler = logging.FileHandler(folder.log, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    try:
        yield
    except DolmetschError as error:
        handler.handle(logging.makeLogRecord({"msg": f"error: {error}"}))
        raise
    finally:
        log.removeHandler(handler)
        handler.close()


class LiveCurves:
    """Writes figures for TensorBoard into a run's folder, if --tensorboard asks for it."""

    def __init__(self, run: Run) -> None:
        self.writer: Any = None
        self.trainer = run.trainer
        if run.config.training.tensorboard and distributed.rank() == 0:
            from torch.utils.tensorboard import SummaryWriter

            # purge_step hides what a killed run wrote after its last checkpoint.
            folder = str(run.folder.path / "tensorboard")
            step = run.progress.step
            self.writer = SummaryWriter(folder, purge_step=step + 1, flush_secs=10)
            settings = json.dumps(run.config.settings(), indent=1, ensure_ascii=False)
            self.writer.add_text("settings", textwrap.indent(settings, "    "), step + 1)

    def add_step(self, step: int, figures: Mapping[str, float]) -> None:
        rate = self.trainer.optimizer.param_groups[0]["lr"]
        norm = self.trainer.gradient_norm
        self.add(step, {**figures, "learning_rate": rate, "gradient_norm": norm})

    def add(self, step: int, figures: Mapping[str, Any], prefix: str = "") -> None:
        if not self.writer:
            return
        for name, value in figures.items():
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
        self.progress = progress
        self.live = live
        self.unread: list[Tensor] = []
        self.loss = 0.0  # the mean per token since the last validation
        self.last_read = time.perf_counter()
        self.bar = tqdm(
            desc=f"epoch {progress.epoch + 1}",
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
        progress.recent_tokens += tokens
        progress.target_tokens += tokens
        self.unread.append(loss)
        self.bar.update()
        if len(self.unread) == READ_EVERY or progress.recent_tokens == tokens:
            self.read()

    def read(self) -> float:
        """Bring `progress` and the bar up to date, and return the loss."""
        if self.unread:
            progress = self.progress
            for loss in torch.stack(self.unread).tolist():  # in order, so sums are reproducible
                progress.recent_loss += loss
            self.unread.clear()
            self.loss = progress.recent_loss / progress.recent_tokens
            now = time.perf_counter()
            seconds = now - self.last_read
            self.last_read = now
            is_forecast_due = (
                progress.step_seconds < FORECAST_AFTER <= progress.step_seconds + seconds
            )
            progress.step_seconds += seconds
            progress.train_seconds += seconds
            if is_forecast_due:
                log_forecast(progress)
            speed = progress.target_tokens / progress.step_seconds
            figures = {"running_loss": self.loss, "tokens_per_second": speed}
            self.live.add_step(progress.step, figures)
            self.bar.set_postfix_str(f"loss {self.loss:.3f}, {speed:,.0f} tokens/s")
        return self.loss

    def close(self) -> None:
        self.read()
        self.bar.close()


def log_forecast(progress: Progress) -> None:
    minutes = progress.step_seconds / progress.step * progress.total_steps / 60
    if minutes >= 1.5:
        duration = f"{minutes:.0f} minutes" if minutes < 120 else f"{minutes / 60:.1f} hours"
        log.info(f"At this rate, the steps will take about {duration} in all.")


def describe_batch(trainer: Trainer, batch: Batch, loss: Tensor) -> str:
    """A step's loss, and how well the model now predicts that batch when teacher-forced."""
    predictions = retry_on_out_of_memory(lambda: trainer.predict(batch), trainer.free_memory)
    labels = batch.tgt[:, 1:]
    accuracy = float((predictions == labels)[labels != PAD].float().mean())
    words = predictions.masked_fill(predictions == UNK, -1)  # so that <UNK> earns no BLEU
    return (
        f"loss {float(loss) / int(trainer.divisor(batch)):.3f} a {trainer.config.loss_per}, "
        f"token accuracy {accuracy:.4f}, "
        f"teacher-forced BLEU {compute_bleu(words.tolist(), labels.tolist()):.4f}"
    )


def describe_metrics(row: Row) -> str:
    parts = []
    for key, value in row.items():
        if key.startswith("val_") and key != "val_loss":
            name = key.removeprefix("val_")
            decimals = 2 if name in TITLES else 4
            parts.append(f"{title(name)} {value:.{decimals}f}")
    return ", ".join(parts)


def describe_validation(run: Run) -> str:
    row = run.progress.history[-1]
    line = "epoch {epoch}, step {step}, {seconds:.0f} s: loss {train_loss:.3f}, ".format_map(row)
    line += f"validation loss {row['val_loss']:.3f}, {describe_metrics(row)}"
    if row is run.best:
        line += f" (best {title(run.config.training.select_by)})"
    for name, scores in row.get("directions", {}).items():
        line += f"\n  {name}: {describe_metrics(scores)}"
    return line


def describe_scores(results: Mapping[str, Any]) -> str:
    """A line for each split that results.json has scores of, and one for each direction."""
    lines = []
    for split in filter(results.get, ("val", "test")):
        scores = results[split]
        summary = describe_split(scores)
        if before := (results.get("before") or {}).get(split):
            summary += "; before fine-tuning {bleu:.2f} and {chrf:.2f}".format_map(before)
        lines.append(f"{split}: {summary} ({scores['signature']})")
        if scores.get("raw"):
            lines.append(f"  the model alone (--raw): {describe_split(scores['raw'])}")
        for name, by_split in results.get("directions", {}).items():
            if by_split[split]:
                lines.append(f"  {name}: {describe_split(by_split[split])}")
        notes = [*describe_form(scores), scores.get("note")]
        lines += (f"  {note}" for note in notes if note)
    if "seeds" in results:
        lines.append(f"± is the standard deviation over {len(results['averaged_seeds'])} seeds.")
    return "\n".join(lines)


def describe_split(scores: Mapping[str, Any]) -> str:
    line = BLEU_AND_CHRF
    if "bleu_sd" in scores:
        line = "BLEU {bleu:.2f} ± {bleu_sd:.2f}, chrF {chrf:.2f} ± {chrf_sd:.2f}"
    if "length_ratio" in scores:
        line += ", length {length_ratio:.0%}"
    line = line.format_map(scores)
    if "seen" in scores:
        line += f"; {describe_seen(scores)}"
    return line
