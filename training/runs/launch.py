"""From what the user asks for to finished runs: a new one, a resumed one, or one for each seed."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from config import CORPUS_SETTINGS, DataConfig, SettingError, flag, overlaid, require
from inference.upgrade import CHECKPOINT_VERSION, upgrade_seeds
from training.distributed import held_by_rank_zero, on_rank_zero, rank, world_size
from training.runs.checkpoint import find_checkpoint, load_checkpoint
from training.runs.reporting import logging_to
from training.runs.results import Results, over_seeds
from training.runs.run import Run
from training.settings.checks import refuse_internal
from training.settings.gathering import Settings, gather_settings, read_given, with_corpora
from utils.console import log
from utils.errors import out_of_memory
from utils.files import read_json, write_json
from utils.run_folder import RunFolder


class Job(NamedTuple):
    """One run to make: a new one with these `settings`, or else the stored one with `changes`."""

    folder: Path | None
    settings: Settings | None = None
    changes: Mapping[str, Any] = {}


Worker = Callable[[Job], Results]


def launch(
    work: Worker,
    preset: str | None,
    file: str | Path | None,
    flags: Mapping[str, Any],
    out: str | Path | None,
    resume: str | Path | None,
    seeds: Sequence[int],
) -> Results:
    """Call `work` for each run that train() was asked for, and return the results."""
    file, out, resume = (Path(path) if path else None for path in (file, out, resume))
    refuse_internal(flags)
    if out and resume and out.resolve() != resume.resolve():
        raise SettingError("A run resumes in its own folder; drop --out, or copy the folder first.")
    # With both --out and --resume, the same command starts a run and continues it.
    if not resume or (out and not on_rank_zero(RunFolder(out).has_begun)):
        settings = gather_settings(preset, file, flags)
        return start_seeds(work, settings, [*seeds], out) if seeds else work(Job(out, settings))
    folder, changes = RunFolder(resume), read_given(file, flags) | {"preset": preset}
    stored_seeds = read_json(folder.seeds)["seeds"] if folder.seeds.exists() else []
    require(list(seeds) in ([], stored_seeds), "A resumed run has its seeds; leave --seeds out.")
    return (each_seed if folder.seeds.exists() else resume_job)(work, folder, changes)


def resume_job(work: Worker, folder: RunFolder, changes: Mapping[str, Any]) -> Results:
    find_checkpoint(folder)  # first, so that no lock is made in another kind of folder
    with held_by_rank_zero(folder.locked()):
        if changes.get("data") or changes.get("corpus"):  # the corpora may have moved
            first, *_ = load_checkpoint(folder).config.data.corpora
            changes = with_corpora(changes, [first.direction])
        return work(Job(folder.path, changes=changes))


@contextmanager
def supervising(run: Run, is_new: bool) -> Iterator[None]:
    """Lock a new run's folder, keep its log, and say how to resume it if it is stopped."""
    with (
        held_by_rank_zero(run.folder.locked()) if is_new else nullcontext(),
        logging_to(run.folder),
        telling_how_to_resume(run.folder),
        out_of_memory(smaller_batch(run.folder, run.config.data)),
    ):
        log.info(run.describe())
        yield


def start_seeds(work: Worker, settings: Settings, seeds: list[int], out: Path | None) -> Results:
    require(len(set(seeds)) == len(seeds), "--seeds has one seed twice; give different ones.")
    require("seed" not in settings.given, "Give --seed or --seeds, not both.")
    for seed in seeds:
        replace(settings, given=settings.given | {"seed": seed}).resolve()
    folder = on_rank_zero(lambda: RunFolder.create(out, settings.name))
    on_rank_zero(folder.refuse_to_overwrite)
    plan = {"seeds": seeds, "preset": settings.preset, "given": settings.given}
    on_rank_zero(lambda: write_json(folder.seeds, {"format_version": CHECKPOINT_VERSION} | plan))
    try:
        return each_seed(work, folder, {})
    except Exception:
        if not (rank() or folder.of_seed(seeds[0]).checkpoint.exists()):  # a mistake leaves nothing
            folder.seeds.unlink()
            with suppress(OSError):
                folder.path.rmdir()
        raise


def each_seed(work: Worker, folder: RunFolder, changes: Mapping[str, Any]) -> Results:
    """Make or resume the run of each seed in seeds.json, and add their summary to that file."""
    plan, runs = upgrade_seeds(read_json(folder.seeds)), {}
    with held_by_rank_zero(folder.locked()), telling_how_to_resume(folder):
        for seed in plan["seeds"]:
            run = folder.of_seed(seed)
            if run.checkpoint.exists():
                runs[seed] = resume_job(work, run, changes)
            else:
                settings = planned_settings(plan, {**changes, "seed": seed})
                runs[seed] = work(Job(run.path, settings))
        results = over_seeds(runs)
        on_rank_zero(lambda: write_json(folder.seeds, plan | results))
    return results


def planned_settings(plan: Mapping[str, Any], changes: Mapping[str, Any]) -> Settings:
    """The settings of seeds.json, with the changes that a resumed run may have."""
    others = {n: v for n, v in changes.items() if n not in (*CORPUS_SETTINGS, "corpus", "preset")}
    settings = gather_settings(plan["preset"], None, overlaid(plan["given"], others))
    tables = settings.given["corpus"]
    moved = [{name: changes[name] for name in changes.keys() & CORPUS_SETTINGS}] * len(tables)
    if changes.get("data") or changes.get("corpus"):
        moved = with_corpora(changes, [(tables[0]["src_lang"], tables[0]["tgt_lang"])])["corpus"]
    tables = [old | new for old, new in zip(tables, moved, strict=False)]
    return replace(settings, given=settings.given | {"corpus": tables})


def dry_run(preset: str | None = None, config: Path | None = None, **flags: Any) -> None:
    """Print each corpus's kept training pairs."""
    from data.corpora.dry_run import print_pairs

    require("resume" not in flags, "--dry-run reads a corpus; give it --data, not --resume.")
    flags = {name: value for name, value in flags.items() if name not in ("out", "seeds")}
    for corpus in gather_settings(preset, config, flags).resolve().data.corpora:
        print_pairs(corpus)


@contextmanager
def telling_how_to_resume(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, OSError):
        log.warning(f"The run has stopped. Resume it with:\n{resume_command(folder)}")
        raise


def smaller_batch(folder: RunFolder, config: DataConfig) -> str:
    """The advice for a run that is out of memory."""
    name = "batch_size" if config.batch_size else "batch_tokens"
    command = resume_command(folder, **{name: max(config.batch // 2, 1)})
    return f"Lower {flag(name)}, which leaves the updates as they are:\n{command}"


def resume_command(folder: RunFolder, **settings: int) -> str:
    """The command that resumes a run or, outside of train.py, the Python call."""
    script = Path(sys.argv[0])
    if script.stem not in ("train", "dolmetsch-train"):
        arguments = {"resume": str(folder)} | settings
        return f"train({', '.join(f'{name}={value!r}' for name, value in arguments.items())})"
    is_file, processes = script.suffix == ".py", world_size()
    words = ["python", sys.argv[0]] if is_file else [script.name]
    if processes > 1 and os.environ.get("LOCAL_WORLD_SIZE") == str(processes):
        program = [sys.argv[0]] if is_file else ["--no-python", script.name]
        words = ["torchrun", f"--nproc-per-node={processes}", *program]
    words += ["--resume", str(folder)]
    for name, value in settings.items():
        words += [flag(name), str(value)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
