"""From what the user asks for to finished runs: a new one, a resumed one, or one for each seed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from config import SettingError, require
from data.corpora.in_memory import with_stored_pairs
from training.distributed import on_rank_zero
from training.runs.jobs import Worker, resume_job, start_job
from training.runs.results import Results
from training.runs.seeds import resume_seeds, start_seeds
from training.settings.gathering import gather_settings, read_given
from utils.run_folder import RunFolder


def launch(
    work: Worker,
    preset: str | None,
    file: str | Path | None,
    flags: Mapping[str, Any],
    out: str | Path | None,
    resume: str | Path | None,
    seeds: Sequence[int],
) -> Results:
    """Call `work` with each run that train() was asked for, and return the results."""
    file = Path(file) if file else None
    out = Path(out) if out else None
    resume = Path(resume) if resume else None
    if out and resume and out.resolve() != resume.resolve():
        raise SettingError("A run resumes in its own folder; drop --out, or copy the folder first.")
    require(len(set(seeds)) == len(seeds), "--seeds has one seed twice; give different ones.")

    flags = with_stored_pairs(flags)
    is_new = not resume or (out and not on_rank_zero(RunFolder(out).has_begun))
    if is_new:
        settings = gather_settings(preset, file, flags)
        if seeds:
            return start_seeds(work, out, settings, seeds)
        return start_job(work, out, settings)

    # With --out, the flags describe the whole run. Without it, they are changes to the run.
    assert resume
    folder = RunFolder(resume)
    command = gather_settings(preset, file, flags) if out else None
    changes = {} if out else read_given(file, flags) | {"preset": preset}
    if folder.seeds.exists():
        return resume_seeds(work, folder, seeds, changes, command)
    require(
        not seeds,
        f"{folder} holds a single run, so leave --seeds out. To add a seed, train it with another "
        "--out; evaluate.py averages runs that differ only in their seed.",
    )
    return resume_job(work, folder, changes, command)


def dry_run(preset: str | None = None, config: Path | None = None, **flags: Any) -> None:
    """Print each corpus's kept training pairs."""
    from data.corpora.dry_run import print_pairs

    require("resume" not in flags, "--dry-run reads a corpus; give it --data, not --resume.")
    flags = {name: value for name, value in flags.items() if name not in ("out", "seeds")}
    settings = gather_settings(preset, config, flags)
    for corpus in settings.resolve().data.corpora:
        print_pairs(corpus)
