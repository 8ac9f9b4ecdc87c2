"""Setting a run up, anew or from its checkpoint."""

import time
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path

import torch

from config import Config
from data import CorpusLoader
from inference import TrainedModel
from model import TranslationModel
from training.checkpoint import Checkpoint, Progress, load_checkpoint
from training.embeddings import freeze_vectors, start_from_vectors
from training.records import new_run_folder, refuse_to_overwrite
from training.schedule import count_steps
from training.step import Trainer
from utils.devices import choose_device, choose_dtype, describe_hardware, keep_freed_memory
from utils.errors import DolmetschError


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

    def describe(self) -> str:
        data, shape, trainer = self.config.data, self.config.model, self.trainer
        hardware = describe_hardware(trainer.device, trainer.dtype)
        return (
            f"Run {self.folder}: {data.src_lang} to {data.tgt_lang} from "
            f"{len(self.loader.corpus.train):,} pairs of {data.data}, with "
            f"{shape.src_vocab_size:,} and {shape.tgt_vocab_size:,} {data.tokens}.\n"
            f"{trainer.model.count_parameters():,} parameters, {self.progress.total_steps:,} steps "
            f"in {hardware['precision']} on {hardware['device']} ({hardware['name']})."
        )

    def save_checkpoint(self) -> None:
        state = self.trainer.state_dict()
        Checkpoint(self.config, self.loader.digest, self.progress, state).save(self.folder)


def start_run(config: Config, out: Path | None = None, name: str = "run") -> Run:
    """The folder is made last, so that a mistake leaves none behind."""
    if out is not None:
        refuse_to_overwrite(out)
    choose_dtype(choose_device(config.training.device), config.training.precision)  # fail early
    loader = CorpusLoader(config.data, seed=config.training.seed)
    config = config.updated(
        src_vocab_size=len(loader.src_vocab), tgt_vocab_size=len(loader.tgt_vocab)
    )
    if config.training.minutes:
        steps = steps_within(config.training.minutes, new_trainer(config), loader)
        config = config.updated(max_steps=min(steps, config.training.max_steps or steps))
    progress = Progress(count_steps(config.training, len(loader.batches("train"))))
    trainer = new_trainer(config)
    start_from_vectors(trainer.model.seq2seq, loader, config)
    return Run(new_run_folder(out, name), config, loader, trainer, progress)


def resume_run(folder: Path) -> Run:
    if (folder / "results.json").exists():
        raise DolmetschError(f"{folder} has finished already; there is nothing to resume.")
    checkpoint = load_checkpoint(folder)
    config = checkpoint.config
    loader = CorpusLoader(config.data, seed=config.training.seed)
    if loader.digest != checkpoint.data_digest:
        raise DolmetschError(
            f"The corpus {config.data.data}, or its tokenizer, has changed since {folder} was "
            "trained on it. Put the old one back, or start a new run."
        )
    trainer = new_trainer(config)
    trainer.load_state_dict(checkpoint.trainer)
    return Run(folder, config, loader, trainer, checkpoint.progress)


def new_trainer(config: Config) -> Trainer:
    keep_freed_memory()
    device = choose_device(config.training.device)
    torch.manual_seed(config.training.seed)
    model = TranslationModel(config.model)
    freeze_vectors(model.seq2seq, config.vectors)
    return Trainer(model, config.training, device, choose_dtype(device, config.training.precision))


def steps_within(minutes: float, trainer: Trainer, loader: CorpusLoader) -> int:
    """Time a throwaway trainer for a twentieth of the budget, or ten seconds if that is less."""
    batches = chain.from_iterable(repeat(loader.batches("train")))
    float(trainer.step(next(batches), 0.0)[0])  # the first step is slow; reading waits for it
    steps, seconds, started = 0, 0.0, time.perf_counter()
    while seconds < min(60 * minutes / 20, 10):
        float(trainer.step(next(batches), 0.0)[0])
        steps, seconds = steps + 1, time.perf_counter() - started
    return max(1, int(0.95 * 60 * minutes * steps / seconds))  # the rest is for validation
