"""A run's parts, as the loop uses them."""

import json
import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch

from config import HUB_PREFIX, Config, SearchConfig
from data import CorpusLoader
from data.audit import SeenLines, title
from data.batch import Batch
from data.corpora.named import public_name
from inference import TrainedModel, Translator, save_model
from inference.engines.torch_engine import TorchEngine
from inference.plain import PlainTranslator
from training import distributed
from training.runs.checkpoint import Checkpoint, Parent, Progress, Row
from training.step import Trainer
from utils.console import log
from utils.devices import describe_hardware
from utils.files import copy_atomically, hash_json, read_json, write_atomically
from utils.languages import Direction, describe_directions
from utils.plots import Curves, draw_curves
from utils.run_folder import RunFolder
from utils.source_code import project_code

SECONDS_BETWEEN_PLOTS = 60  # drawing can take longer than a small corpus's epoch

Callback = Callable[[Row], object]  # train()'s `on_validation`
Weights = dict[str, torch.Tensor]


@dataclass
class Run:
    """The parts of a run, ready for the loop."""

    folder: RunFolder
    config: Config
    loader: CorpusLoader
    trainer: Trainer
    progress: Progress
    recent_weights: list[Weights] = field(default_factory=list)  # for --average-last
    last_plot: float | None = None
    epoch_length: int = 0  # the steps of the current epoch
    _epoch_batches: Iterator[Batch] | None = None

    @property
    def parent(self) -> Parent | None:
        return self.progress.parent

    @property
    def is_fine_tuning(self) -> bool:
        return bool(self.parent and self.parent.is_fine_tuned)

    @property
    def model(self) -> TrainedModel:
        names = map(public_name, self.config.data.names)
        corpora = f"{', '.join(dict.fromkeys(names))} ({self.train_pairs:,} pairs)"
        parent = self.config.transfer.init_from or ""
        whose = parent if parent.startswith(HUB_PREFIX) else "another model"
        before = f"{whose}'s data, and then " if self.parent else ""
        about = {"trained_on": before + corpora}
        return TrainedModel(self.trainer.model, self.loader.text, self.config.search, about=about)

    @property
    def train_pairs(self) -> int:
        return sum(len(part.corpus.train) for part in self.loader.parts)

    @property
    def best(self) -> Row:
        return self.progress.best(self.config.training.select_by)

    @cached_property
    def seen_lines(self) -> SeenLines:
        """What its epochs' models have seen: its parents' lines, and its own, made ones too."""
        stored = SeenLines(is_complete=not self.parent)
        if self.folder.seen_lines.exists():
            stored = SeenLines.load(self.folder.seen_lines)
        return stored.with_splits(p.corpus.train for p in self.loader.parts if p.config.weight)

    @property
    def is_over(self) -> bool:
        progress = self.progress
        patience = self.config.training.patience
        if progress.recent_tokens or not progress.history:
            return False
        best_step = self.best.get("step", 0)  # a parent's row has none
        waited = sum(row["step"] > best_step for row in progress.history)
        is_stuck = bool(patience and waited >= patience)
        return progress.is_stopped or is_stuck or progress.step >= progress.total_steps

    @property
    def is_scored(self) -> bool:
        """Whether results.json is that of the present step."""
        results = self.folder.results
        return results.exists() and read_json(results).get("steps") == self.progress.step

    def record(self) -> dict[str, Any]:
        """Return the part of results.json that says which run this is."""
        progress = self.progress
        settings = progress.as_started(self.config).settings()
        settings["softmax_share"] = self.trainer.softmax_share  # as it was really used
        corpora = [part.corpus.digest() for part in self.loader.parts]
        parent_revision = self.parent and self.parent.revision
        return {
            "settings": settings,
            "extended_from": progress.extended_from,
            "stopped_by_callback": progress.is_stopped,
            "data_digest": hash_json([corpora, parent_revision, progress.file_digests]),
            "code_digest": " and ".join(progress.code_digests),
            "commit": " and ".join(progress.commits),
        }

    def translator(self, model: TrainedModel, direction: Direction, **options: Any) -> Translator:
        """Return a Translator as `translate.py --engine torch` would make, on this run's device."""
        src_lang, tgt_lang = direction
        device = str(self.trainer.device)
        return Translator(model, src_lang=src_lang, tgt_lang=tgt_lang, device=device, **options)

    def greedy_translator(self, model: TrainedModel, direction: Direction) -> PlainTranslator:
        engine = TorchEngine([model], str(self.trainer.device))
        return PlainTranslator(model.text.for_direction(*direction), engine, SearchConfig(1))

    def prepare_trainer(self) -> None:
        self.trainer.prepare(self.loader, self.progress.update_size, self.progress.total_steps)

    def rest_of_epoch(self) -> tuple[Iterator[Batch], int]:
        """The batches that are still to come, and how many a whole epoch has."""
        progress = self.progress
        done = self.progress.epoch_step
        loader = self.loader.batches(
            "train", progress.epoch, size=progress.update_size, steps=progress.total_steps
        )
        # Starting a DataLoader draws from dropout's generator. An unbroken run does it only once.
        with torch.random.fork_rng(devices=[], enabled=done > 0):
            batches = iter(loader)
        steps_left = progress.total_steps - progress.step
        return islice(batches, done, done + steps_left), len(loader)

    def batches_until_validation(self) -> Iterator[Batch]:
        """Yield the next batches, up to the end of the epoch or the step of --validate-every."""
        progress = self.progress
        every = self.config.training.validate_every
        while True:
            if self._epoch_batches is None:
                self._epoch_batches, self.epoch_length = self.rest_of_epoch()
            yield next(self._epoch_batches)
            ends_run = progress.step == progress.total_steps
            ends_epoch = ends_run or progress.epoch_step == self.epoch_length
            if ends_epoch:
                progress.epoch += 1
                progress.epoch_step = 0
                self._epoch_batches = None
            is_due = progress.step % every == 0 if every else ends_epoch
            if is_due or ends_run:
                return

    def report_to(self, on_validation: Callback | None) -> None:
        """Give the caller a copy of the newest row, and stop the run if the answer is True."""

        def ask() -> bool:
            answer = on_validation and on_validation(deepcopy(self.progress.history[-1]))
            is_stopped = isinstance(answer, bool | np.bool_) and bool(answer)
            if is_stopped:
                self.draw_history()
            return is_stopped

        if distributed.on_rank_zero(ask):
            self.progress.is_stopped = self.progress.step < self.progress.total_steps
            self.save_checkpoint()

    def describe(self) -> str:
        data = self.config.data
        shape = self.config.model
        trainer = self.trainer
        hardware = describe_hardware(trainer.device, trainer.dtype)
        processes = distributed.world_size()
        lines = [
            f"Run {self.folder}: {describe_directions(self.loader.text.directions)} from "
            f"{self.train_pairs:,} pairs of {', '.join(data.names)}, with "
            f"{shape.src_vocab_size:,} and {shape.tgt_vocab_size:,} {data.tokens}.",
            f"{trainer.model.count_parameters():,} parameters, {self.progress.total_steps:,} steps "
            f"in {hardware['precision']} on {hardware['device']} ({hardware['name']})"
            + (f", in {processes} processes." if processes > 1 else "."),
            f"The model with the best validation {title(self.config.training.select_by)} is kept.",
        ]
        lines += trainer.notes()
        if len(self.loader.parts) > 1:
            lines += [
                f"  {part.config.data}, {' to '.join(part.direction)}: "
                f"{len(part.corpus.train):,} pairs, each {rate:.2g} times an epoch"
                for part, rate in zip(self.loader.parts, self.loader.rates, strict=True)
            ]
        return "\n".join(lines)

    def save_code(self, earlier: str | None = None) -> None:
        """Write code.zip. That of the `earlier` digest is kept under another name."""
        path = self.folder.code
        if earlier and path.exists():
            copy_atomically(path, path.with_suffix(f".{earlier[:8]}.zip"))
        write_atomically(path, project_code().as_zip())

    def save_checkpoint(self) -> None:
        state = self.trainer.state_dict() | {"recent_weights": self.recent_weights}
        checkpoint = Checkpoint(self.config, self.loader.digest, self.progress, state)
        distributed.on_rank_zero(lambda: checkpoint.save(self.folder))

    def save_validated(self) -> None:
        """Write the model if it is the best so far, the history, and the checkpoint."""
        count = self.config.training.average_last
        if count > 1:
            self.recent_weights.append(copy_of_weights(self.trainer.model))
            del self.recent_weights[:-count]
        if self.progress.history[-1] is self.best:
            distributed.on_rank_zero(self.save_best)
        distributed.on_rank_zero(self.save_history)
        self.save_checkpoint()  # last, so that a run killed before it does the rest again

    def save_best(self) -> None:
        """Write the model. A finished run keeps its own until an extension has ended."""
        folder = self.folder
        self.seen_lines.save(folder.seen_lines)
        save_model(self.model, folder.next_model if folder.results.exists() else folder.model)

    def save_history(self) -> None:
        rows = "".join(json.dumps(row) + "\n" for row in self.progress.history)
        write_atomically(self.folder.history, rows.encode())
        now = time.monotonic()
        self.last_plot = self.last_plot or now
        if self.is_over or now - self.last_plot >= SECONDS_BETWEEN_PLOTS:
            self.draw_history()
            self.last_plot = now

    def draw_history(self) -> None:
        try:
            curves = Curves(self.folder.path.name, [self.progress.history], self.is_fine_tuning)
            picture = draw_curves([curves], "png")
            write_atomically(self.folder.curves, picture)
        except Exception as error:  # whatever is wrong with matplotlib, the run must go on
            log.warning(f"warning: {self.folder.curves} could not be drawn: {error!r}")


def copy_of_weights(model: torch.nn.Module) -> Weights:
    return {name: weight.detach().to("cpu", copy=True) for name, weight in model.named_parameters()}
