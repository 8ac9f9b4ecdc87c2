"""A run's parts, as the loop uses them."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import torch

from config import Config
from data import CorpusLoader
from data.batching import Batch
from data.corpora.mixing import Direction
from data.corpora.sources import NAMED_CORPORA
from inference import TrainedModel, Translator, save_model
from training import distributed
from training.runs.checkpoint import Checkpoint, Progress, Row
from training.runs.folder import NEXT_MODEL, RESULTS_FILE
from training.runs.records import write_history
from training.step import Trainer
from utils.devices import describe_hardware
from utils.plots import plot_curves

SECONDS_BETWEEN_PLOTS = 60  # drawing can take longer than a small corpus's epoch


@dataclass
class Run:
    """The parts of a run, ready for the loop."""

    folder: Path
    config: Config
    loader: CorpusLoader
    trainer: Trainer
    progress: Progress
    last_plot: float | None = None

    @property
    def model(self) -> TrainedModel:
        names = (
            each.data if each.data in NAMED_CORPORA else "a corpus of its own"
            for each in self.config.data.corpora
        )
        corpora = f"{', '.join(dict.fromkeys(names))} ({self.train_pairs:,} pairs)"
        about = {
            "trained_on": f"another model's data, and then {corpora}"
            if self.config.transfer.init_from
            else corpora
        }
        return TrainedModel(self.trainer.model, self.loader.text, self.config.search, about=about)

    @property
    def train_pairs(self) -> int:
        return sum(len(part.corpus.train) for part in self.loader.parts)

    @property
    def best(self) -> Row:
        return self.progress.best(self.config.training.select_by)

    @property
    def best_folder(self) -> Path:
        """Where the best model goes. A finished run keeps its own until an extension ends."""
        return self.folder / (NEXT_MODEL if (self.folder / RESULTS_FILE).exists() else "model")

    @property
    def is_over(self) -> bool:
        progress, patience = self.progress, self.config.training.patience
        if progress.epoch_step or not progress.history:
            return False
        waited = len(progress.history) - self.best["epoch"]
        return progress.step >= progress.total_steps or bool(patience and waited >= patience)

    def translator(
        self, model: TrainedModel, direction: Direction, beam_size: int | None = None
    ) -> Translator:
        """A Translator as `translate.py --engine torch` would make, on this run's device."""
        return Translator(
            model,
            src_lang=direction[0],
            tgt_lang=direction[1],
            device=str(self.trainer.device),
            beam_size=beam_size,
            batch_size=256 if beam_size == 1 else 64,
        )

    def rest_of_epoch(self) -> tuple[Iterator[Batch], int]:
        """The batches that are still to come, and how many a whole epoch has."""
        progress, done = self.progress, self.progress.epoch_step
        loader = self.loader.batches("train", len(progress.history), size=progress.update_size)
        # Starting a DataLoader draws from dropout's generator. An unbroken run does it only once.
        with torch.random.fork_rng(devices=[], enabled=done > 0):
            batches = iter(loader)
        return islice(batches, done, done + progress.total_steps - progress.step), len(loader)

    def describe(self) -> str:
        data, shape, trainer = self.config.data, self.config.model, self.trainer
        hardware = describe_hardware(trainer.device, trainer.dtype)
        processes = distributed.world_size()
        lines = [
            f"Run {self.folder}: {', '.join(map(' to '.join, self.loader.text.directions))} from "
            f"{self.train_pairs:,} pairs of {data.data}, with "
            f"{shape.src_vocab_size:,} and {shape.tgt_vocab_size:,} {data.tokens}.",
            f"{trainer.model.count_parameters():,} parameters, {self.progress.total_steps:,} steps "
            f"in {hardware['precision']} on {hardware['device']} ({hardware['name']})"
            + (f", in {processes} processes." if processes > 1 else "."),
        ]
        if len(self.loader.parts) > 1:
            lines += [
                f"  {part.config.data}, {' to '.join(part.direction)}: "
                f"{len(part.corpus.train):,} pairs, each {rate:.2g} times an epoch"
                for part, rate in zip(self.loader.parts, self.loader.rates, strict=True)
            ]
        return "\n".join(lines)

    def save_checkpoint(self) -> None:
        state = self.trainer.state_dict()
        checkpoint = Checkpoint(self.config, self.loader.digest, self.progress, state)
        distributed.on_rank_zero(lambda: checkpoint.save(self.folder))

    def save_epoch(self) -> None:
        """Write the model if it is the best so far, the history, and the checkpoint."""
        if self.progress.history[-1] is self.best:
            distributed.on_rank_zero(lambda: save_model(self.model, self.best_folder))
        distributed.on_rank_zero(self.save_history)
        self.save_checkpoint()  # last, so that a run killed before it does the rest again

    def save_history(self) -> None:
        write_history(self.folder, self.progress.history)
        now = time.monotonic()
        self.last_plot = self.last_plot or now
        if self.is_over or now - self.last_plot >= SECONDS_BETWEEN_PLOTS:
            plot_curves(self.progress.history, self.folder / "curves.png")
            self.last_plot = now
