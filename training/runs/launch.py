"""From what the user asks for to finished runs: a new one, a resumed one, or one for each seed."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from config import Config, overlaid, require, resolve
from data.corpora.sources import print_pairs
from training.distributed import on_rank_zero
from training.runs.checkpoint import CHECKPOINT_FILE, find_checkpoint, load_checkpoint
from training.runs.folder import SEEDS_FILE, locked, new_run_folder, refuse_to_overwrite
from training.runs.interruptions import smaller_batch, telling_how_to_resume
from training.runs.records import logging_to
from training.runs.results import Results, finish, over_seeds
from training.runs.run import Run
from training.runs.settings import Settings, corpus_settings, gather_settings, read_given
from training.runs.setup import resume_run, start_run
from utils.console import log
from utils.errors import out_of_memory
from utils.files import write_json

Loop = Callable[[Run], None]

TOO_LARGE = "Lower --hidden-size, the layers, or the vocabularies' sizes."
ARCHITECTURE = ("encoder", "decoder", "cell_type", "attention_type", "tokens")  # tell presets apart


def launch(
    fit: Loop,
    preset: str | None,
    file: str | Path | None,
    flags: Mapping[str, Any],
    out: str | Path | None,
    resume: str | Path | None,
    seeds: Sequence[int],
) -> Results:
    """Set up what train() was asked for, call `fit` on each run, and return the results."""
    file, out, resume = (Path(path) if path else None for path in (file, out, resume))
    if not resume:
        settings = gather_settings(preset, file, flags)
        return start_seeds(fit, settings, seeds, out) if seeds else start(fit, settings, out)
    require(
        (out or resume).resolve() == resume.resolve(),
        "A run goes on in its own folder; leave --out out, or copy the folder first.",
    )
    require(not seeds, "A resumed run has its seeds; leave --seeds out.")
    changes = read_given(file, flags)
    if preset:
        changes = {name: resolve(preset).settings()[name] for name in ARCHITECTURE} | changes
    if (resume / SEEDS_FILE).exists():
        return each_seed(fit, resume, changes)
    return go_on(fit, resume, changes)


def start(fit: Loop, settings: Settings, out: Path | None) -> Results:
    config = settings.resolve()
    name = "fine-tuned" if config.transfer.init_from else settings.preset
    with out_of_memory(TOO_LARGE):
        run = start_run(config, out, name, settings.resolve)
    with locked(run.folder):
        return fit_and_score(fit, run)


def go_on(fit: Loop, folder: Path, changes: Mapping[str, Any]) -> Results:
    find_checkpoint(folder)  # first, so that no lock is made in another kind of folder
    with locked(folder):
        if changes.keys() & {"data", "corpus"}:  # the corpora may have moved
            stored = load_checkpoint(folder).config.data
            moved = corpus_settings(changes, [(stored.src_lang, stored.tgt_lang)])
            tables = Config().updated(**moved).settings()["corpus"]
            changes = {**changes, **moved, "corpus": tables}
        with out_of_memory(TOO_LARGE):
            run = resume_run(folder, **changes)
        return fit_and_score(fit, run)


def fit_and_score(fit: Loop, run: Run) -> Results:
    with (
        logging_to(run.folder),
        telling_how_to_resume(run.folder),
        out_of_memory(smaller_batch(run.folder, run.config.data)),
    ):
        log.info(run.describe())
        fit(run)
        return on_rank_zero(lambda: finish(run))


def start_seeds(fit: Loop, settings: Settings, seeds: Sequence[int], out: Path | None) -> Results:
    require(len(set(seeds)) == len(seeds), "--seeds has one seed twice; give different ones.")
    require("seed" not in settings.given, "Give --seed or --seeds, not both.")
    for seed in seeds:
        replace(settings, given=settings.given | {"seed": seed}).resolve()
    if out:
        on_rank_zero(lambda: refuse_to_overwrite(out))
    folder = on_rank_zero(lambda: new_run_folder(out, settings.preset))
    plan = {"seeds": list(seeds), "preset": settings.preset, "given": settings.given}
    on_rank_zero(lambda: write_json(folder / SEEDS_FILE, plan))
    return each_seed(fit, folder, {})


def each_seed(fit: Loop, folder: Path, changes: Mapping[str, Any]) -> Results:
    """Make or resume the run of each seed in seeds.json, and add their summary to that file."""
    plan, runs = json.loads((folder / SEEDS_FILE).read_bytes()), {}
    with locked(folder), telling_how_to_resume(folder):
        for seed in plan["seeds"]:
            own = folder / f"seed-{seed}"
            if (own / CHECKPOINT_FILE).exists():
                runs[seed] = go_on(fit, own, changes)
            else:
                flags = overlaid(plan["given"], changes, {"seed": seed})
                runs[seed] = start(fit, gather_settings(plan["preset"], None, flags), own)
        results = over_seeds(runs)
        on_rank_zero(lambda: write_json(folder / SEEDS_FILE, plan | results))
    return results


def dry_run(preset: str | None = None, config: Path | None = None, **flags: Any) -> None:
    """Print each corpus's kept pairs."""
    require("resume" not in flags, "--dry-run reads a corpus; give it --data, not --resume.")
    flags = {name: value for name, value in flags.items() if name not in ("out", "seeds")}
    for corpus in gather_settings(preset, config, flags).resolve().data.corpora:
        print_pairs(corpus)
