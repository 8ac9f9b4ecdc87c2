"""A run's parts, as the loop uses them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import torch

from config import Config
from data import CorpusLoader
from data.batching import Batch
from inference import TrainedModel, save_model
from training import distributed
from training.fast.static import StaticBatch
from training.runs.checkpoint import Checkpoint, Progress
from training.runs.records import write_history
from training.step import Trainer
from utils.devices import describe_hardware


@dataclass(frozen=True)
class Run:
    """The parts of a run, ready for the loop."""

    folder: Path
    config: Config
    loader: CorpusLoader
    trainer: Trainer
    progress: Progress

    @property
    def model(self) -> TrainedModel:
        return TrainedModel(self.trainer.model, self.loader.text, self.config.search)

    @property
    def is_over(self) -> bool:
        progress, patience = self.progress, self.config.training.patience
        if progress.epoch_step or not progress.history:
            return False
        waited = len(progress.history) - progress.best["epoch"]
        return progress.step >= progress.total_steps or bool(patience and waited >= patience)

    def rest_of_epoch(self) -> tuple[Iterator[Batch | StaticBatch], int]:
        """The batches that are still to come, and how many a whole epoch has."""
        progress, done = self.progress, self.progress.epoch_step
        loader = self.loader.batches("train", len(progress.history), size=progress.update_size)
        # Starting a DataLoader draws from dropout's generator. An unbroken run does it only once.
        with torch.random.fork_rng(devices=[], enabled=done > 0):
            batches = self.trainer.batches(loader, self.config.data, progress.update_size)
        return islice(batches, done, done + progress.total_steps - progress.step), len(loader)

    def describe(self) -> str:
        data, shape, trainer = self.config.data, self.config.model, self.trainer
        hardware = describe_hardware(trainer.device, trainer.dtype)
        return (
            f"Run {self.folder}: {data.src_lang} to {data.tgt_lang} from "
            f"{len(self.loader.corpus.train):,} pairs of {data.data}, with "
            f"{shape.src_vocab_size:,} and {shape.tgt_vocab_size:,} {data.tokens}.\n"
            f"{trainer.model.count_parameters():,} parameters, {self.progress.total_steps:,} steps "
            f"in {hardware['precision']} on {hardware['device']} ({hardware['name']})"
            f"{f', in {distributed.count()} processes' * (distributed.count() > 1)}."
        )

    def save_checkpoint(self) -> None:
        state = self.trainer.state_dict()
        checkpoint = Checkpoint(self.config, self.loader.digest, self.progress, state)
        distributed.on_rank_zero(lambda: checkpoint.save(self.folder))

    def save_epoch(self) -> None:
        """The checkpoint comes last, so that a run killed before it does the rest again."""
        if self.progress.history[-1] is self.progress.best:
            distributed.on_rank_zero(lambda: save_model(self.model, self.folder / "model"))
        distributed.on_rank_zero(lambda: write_history(self.folder, self.progress.history))
        self.save_checkpoint()
