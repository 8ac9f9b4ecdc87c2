"""--seeds: a folder with one run for each seed, and their mean.

Only the first seed is made from the user's flags. Every other one repeats that run as its
checkpoint describes it, so no interruption can leave the seeds with different settings.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from config import LENGTHS, overlaid, require
from inference.upgrade import CHECKPOINT_VERSION, upgrade_results, upgrade_seeds
from training.distributed import held_by_rank_zero, on_rank_zero, rank
from training.runs.checkpoint import Checkpoint, load_checkpoint
from training.runs.jobs import Worker, resume_job, start_job, telling_how_to_resume
from training.runs.results import SPLITS, Results, mean_scores
from training.settings.gathering import Settings, gather_settings
from training.settings.resuming import changeable_settings
from utils.console import log
from utils.files import read_json, write_json
from utils.identity import differing, identify
from utils.run_folder import RunFolder
from utils.source_code import training_code

PLAN = ("format_version", "seeds", "preset", "given")  # of seeds.json; the rest are results


def start_seeds(
    work: Worker, out: Path | None, settings: Settings, seeds: Sequence[int]
) -> Results:
    for seed in seeds:
        with_seed(settings, seed).resolve()  # which refuses a mistake before a folder is made
    folder = on_rank_zero(lambda: RunFolder.create(out, settings.name))
    on_rank_zero(folder.refuse_to_overwrite)
    plan = {
        "format_version": CHECKPOINT_VERSION,
        "seeds": list(seeds),
        "preset": settings.preset,
        "given": settings.given,
    }
    on_rank_zero(lambda: write_json(folder.seeds, plan))
    try:
        return resume_seeds(work, folder, seeds, {}, settings)
    except Exception:
        has_begun = folder.of_seed(seeds[0]).has_begun()
        if rank() == 0 and not has_begun:  # a mistake leaves nothing behind
            folder.seeds.unlink()
            with suppress(OSError):
                folder.path.rmdir()
        raise


def resume_seeds(
    work: Worker,
    folder: RunFolder,
    seeds: Sequence[int],
    changes: Mapping[str, Any],
    command: Settings | None,
) -> Results:
    """Finish the run of each seed, also of new `seeds`, and add their summary to seeds.json."""
    stored = upgrade_seeds(read_json(folder.seeds))
    plan = {name: stored[name] for name in PLAN if name in stored}
    if seeds or command:
        listed = " ".join(map(str, plan["seeds"]))
        require(
            set(seeds) >= set(plan["seeds"]),
            f"{folder} has --seeds {listed}. Give these, and any that you want to add.",
        )
    first_seed, *other_seeds = dict.fromkeys([*plan["seeds"], *seeds])
    first = folder.of_seed(first_seed)

    with held_by_rank_zero(folder.locked()), telling_how_to_resume(folder):
        if first.has_begun():
            first_results = resume_job(
                work, first, changes, command and with_seed(command, first_seed)
            )
        else:
            settings = command or planned_settings(plan, changes)
            first_results = start_job(work, first.path, with_seed(settings, first_seed))
        plan["seeds"] = [first_seed, *other_seeds]
        on_rank_zero(lambda: write_json(folder.seeds, plan))

        runs = {first_seed: first_results}
        template = load_checkpoint(first)
        for seed in other_seeds:
            runs[seed] = repeat(work, template, folder.of_seed(seed), seed, command is not None)
        results = over_seeds(runs)
        on_rank_zero(lambda: write_json(folder.seeds, plan | results))
    return results


def with_seed(settings: Settings, seed: int) -> Settings:
    require("seed" not in settings.given or settings.is_record, "Give --seed or --seeds, not both.")
    return replace(settings, given=settings.given | {"seed": seed})


def planned_settings(plan: Mapping[str, Any], changes: Mapping[str, Any]) -> Settings:
    """Return the settings of seeds.json, for a first seed that was stopped before it began."""
    changes = dict(changes)
    preset = changes.pop("preset", None) or plan["preset"]
    return gather_settings(preset, None, overlaid(plan["given"], changes))


def repeat(
    work: Worker, template: Checkpoint, folder: RunFolder, seed: int, is_same_command: bool
) -> Results:
    """Bring a seed's run to where the `template` is, through the same extensions."""
    settings = template.progress.as_started(template.config).settings()
    lengths = [*template.progress.extended_from, {name: settings[name] for name in LENGTHS}]

    def command(length: Mapping[str, Any]) -> Settings:
        return gather_settings(None, None, settings | {**length, "seed": seed})

    if not folder.has_begun():
        if template.progress.code_digests != [training_code().digest()]:
            log.warning(
                f"warning: The code has changed since the first seed was trained, so seed {seed} "
                "is no repetition of it. To add one, use the code in that run's code.zip."
            )
        results = start_job(work, folder.path, command(lengths[0]))
        remaining = lengths[1:]
    else:
        extensions = len(load_checkpoint(folder).progress.extended_from)
        remaining = lengths[extensions:] or [{}]
    for length in remaining:
        changes = changeable_settings(template.config) | length
        results = resume_job(work, folder, changes | {"keeps_stop": is_same_command})
    return results


def over_seeds(runs: Mapping[int, Results]) -> Results:
    """Return the mean and the standard deviation of the runs that are repetitions."""

    def summary(parts: Collection[Results]) -> Results:
        return {name: mean_scores([part[name] for part in parts], spread=True) for name in SPLITS}

    averaged = repetitions(runs)
    repeated = [runs[seed] for seed in averaged]
    results = summary(repeated)
    for name in repeated[0].get("directions", ()):
        by_seed = [run["directions"][name] for run in repeated]
        results.setdefault("directions", {})[name] = summary(by_seed)
    return results | {"seeds": list(runs), "averaged_seeds": averaged, "runs": list(runs.values())}


def repetitions(runs: Mapping[int, Results]) -> list[int]:
    """Return the largest group of seeds that are the same run, and warn of the others."""
    # All seeds have had the same callback, so it is part of their recipe wherever it stops them.
    traits = {
        seed: identify(upgrade_results(results) | {"stopped_by_callback": False}).traits()
        for seed, results in runs.items()
    }
    groups = ([seed for seed in runs if traits[seed] == wanted] for wanted in traits.values())
    largest = max(groups, key=len)
    for seed in runs:
        if names := differing(traits[largest[0]], traits[seed]):
            log.warning(
                f"warning: Seed {seed} is left out of the mean, since it differs from seed "
                f"{largest[0]} in its {', '.join(names)}."
            )
    return largest
