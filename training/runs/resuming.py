"""Setting a run up again from its checkpoint."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from config import LENGTHS, Config, require
from data import CorpusLoader, ModelText
from data.corpora.mixing import corpus_size
from inference import load_model
from inference.folder import read_model
from inference.upgrade import possible_configs
from model import TranslationModel
from training import distributed
from training.runs.budget import with_length
from training.runs.checkpoint import Checkpoint, load_checkpoint
from training.runs.kept_files import with_kept_files
from training.runs.run import Run
from training.runs.setup import all_parts, freeze_vectors, prepare_device
from training.settings.gathering import Settings
from training.settings.inherited import is_fine_tuning
from training.settings.resuming import changes_of_command, refuse_other_run, resolve_resumed
from training.settings.short_runs import as_first_fitted
from training.step import Trainer
from training.trainers import make_trainer
from utils.commit import commit
from utils.console import log
from utils.errors import DolmetschError
from utils.process import keep_kernels
from utils.run_folder import RunFolder
from utils.source_code import training_code


def resume_run(
    path: Path, command: Settings | None = None, *, keeps_stop: bool = False, **changes: Any
) -> Run:
    """Go on from the checkpoint, with `changes` to those settings that a run may change.

    If the whole `command` is given instead, it must describe this run. Then, or with `keeps_stop`,
    a run that `on_validation` has stopped stays stopped.
    """
    folder = RunFolder(path)
    checkpoint = load_checkpoint(folder)
    stored = checkpoint.config
    progress = checkpoint.progress
    if command:
        changes = changes_of_command(stored, command.resolve(), command.given)
    config = resolve_resumed(stored, progress.update_size, changes)
    config = with_kept_files(config, folder)
    device = prepare_device(config)
    config, loader = resumed_loader(folder, config, checkpoint)
    if command:
        wanted = as_first_fitted(command, stored).resolve(corpus_size(loader.parts))
        refuse_other_run(progress.as_started(config), wanted, folder)
    keep_kernels(loader.count_shapes())

    trainer = resumed_trainer(folder, config, checkpoint, device)
    run = Run(folder, config, loader, trainer, progress, checkpoint.trainer["recent_weights"])
    if any(getattr(config.training, name) != getattr(stored.training, name) for name in LENGTHS):
        change_length(run, stored)
    if not (command or keeps_stop):
        progress.is_stopped = False

    distributed.on_rank_zero(folder.remove_drafts)
    adopt_present_code(run)
    if run.is_over:
        log.info("The run is over. To extend it, raise --epochs, and --patience if it has one.")
    elif run.config != stored:
        run.save_checkpoint()
    run.prepare_trainer()
    return run


def resumed_trainer(
    folder: RunFolder, config: Config, checkpoint: Checkpoint, device: torch.device
) -> Trainer:
    parent = checkpoint.progress.parent
    torch.manual_seed(config.training.seed)
    if parent and parent.is_fine_tuned:  # it may be another library's kind of network
        model = load_model(folder.model, with_edits=True).network.with_config(config.model)
    else:
        model = TranslationModel(config.model)
    weights = checkpoint.trainer["model"]
    shapes = {name: weight.shape for name, weight in model.state_dict().items()}
    if shapes != {name: weight.shape for name, weight in weights.items()}:
        raise DolmetschError(
            f"The code has been edited, so that the weights in {folder.checkpoint} no longer fit "
            f"the network. Undo the edit, or resume the run with the code in {folder.code}."
        )
    freeze_vectors(model, config)
    trainer = make_trainer(model, config, device)
    trainer.load_state_dict(checkpoint.trainer)
    return trainer


def change_length(run: Run, stored: Config) -> None:
    """Give a run the length that its settings now have."""
    progress = run.progress
    has_ended = run.is_over
    run.config, steps = with_length(run.config, run.loader, run.trainer, progress)
    if steps == progress.total_steps:
        return
    require(
        steps > progress.step,
        f"The run has done {progress.epoch} epochs and {progress.step:,} steps already. "
        "--epochs, --max-steps and --minutes count from its start, so give a larger number.",
    )
    if has_ended:
        progress.extended_from.append({name: getattr(stored.training, name) for name in LENGTHS})
    progress.extend(steps)


def adopt_present_code(run: Run) -> None:
    """Say if the code has changed. If the run has work left, record the code that will do it."""
    progress = run.progress
    folder = run.folder
    digest = training_code().digest()
    if digest == progress.code_digests[-1]:
        return
    if run.is_over and run.is_scored:
        log.warning(
            f"warning: The code has changed since {folder} was trained, and these are the results "
            "of the earlier code. To train with the present code, choose another --out."
        )
        return
    if (folder.model / "config.json").exists():  # this refuses an edit that changes its output
        with torch.random.fork_rng(devices=[]):  # loading an open model draws random numbers
            load_model(folder.model, with_edits=run.config.transfer.with_edits)
    log.warning(
        f"warning: The code has changed since {folder} was begun. The run goes on with the present "
        "code, so it will not be averaged with runs of either version."
    )
    distributed.on_rank_zero(lambda: run.save_code(earlier=progress.code_digests[-1]))
    progress.code_digests.append(digest)
    if commit() not in progress.commits:
        progress.commits.append(commit())
    run.save_checkpoint()


def resumed_loader(
    folder: RunFolder, requested: Config, checkpoint: Checkpoint
) -> tuple[Config, CorpusLoader]:
    """Return the loader as it was, and the settings by which it has read the corpora."""
    errors = []
    for config in possible_configs(requested):
        try:
            parts = all_parts(config)
        except DolmetschError as error:
            errors.append(error)
            continue
        for text in possible_texts(folder, checkpoint):
            with distributed.local_rank_zero_first():
                loader = CorpusLoader(
                    config.data, parts=parts, seed=config.training.seed, text=text
                )
            if loader.digest == checkpoint.data_digest:
                return config, loader
    if errors:
        raise errors[0]
    raise DolmetschError(
        f"The corpus {', '.join(requested.data.names)}, or its tokenizer, has changed since "
        f"{folder} was trained on it. Put the old one back, or start a new run with --init-from."
    )


def possible_texts(folder: RunFolder, checkpoint: Checkpoint) -> Iterator[ModelText | None]:
    """Yield None, to learn the vocabularies again, and then those of the stored model."""
    parent = checkpoint.progress.parent
    if not (parent and parent.is_fine_tuned):
        yield None
    if (folder.model / "config.json").exists():
        text = read_model(folder.model).text
        if is_fine_tuning(checkpoint.config.data.corpora, text):
            yield text
