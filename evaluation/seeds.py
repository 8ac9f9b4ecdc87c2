"""Groups of runs that differ only in their seed."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import numpy as np

from evaluation.comparison import Estimate, Scored
from evaluation.systems import System
from utils.console import log
from utils.identity import differing, identify
from utils.run_folder import RunFolder

DIGESTS = ("data", "code")
SHOWN_DIGITS = 8


@dataclass(frozen=True)
class SeedGroup:
    """The runs of one experiment. Any other system is a group by itself."""

    name: str
    rows: list[int]  # its systems' places among all
    seeds: list[int]
    settings: Mapping[str, Any]  # those in which the groups of runs differ, with data and code

    def scores(self, scored: Sequence[Scored]) -> Scored:
        """Return each metric's mean, with the standard deviation if there are several runs."""
        members = [scored[row] for row in self.rows]
        estimates = {
            metric: mean_estimate([member.estimates[metric] for member in members])
            for metric in members[0].estimates
        }
        return Scored(self.name, estimates, audit={"lines": members[0].audit["lines"]})

    def as_json(self, scored: Sequence[Scored], means: Scored) -> dict[str, Any]:
        return {
            "name": self.name,
            "runs": [scored[row].name for row in self.rows],
            "seeds": self.seeds,
            "mean": {metric: estimate.score for metric, estimate in means.estimates.items()},
            "sd": {metric: estimate.margin for metric, estimate in means.estimates.items()},
            "settings": self.settings,
        }


Groups = Sequence[SeedGroup]


def mean_estimate(runs: Sequence[Estimate]) -> Estimate:
    scores = [run.score for run in runs]
    resamples = [run.resamples for run in runs if run.resamples is not None]
    return Estimate(
        score=mean(scores),
        signature=runs[0].signature,
        margin=stdev(scores) if len(runs) > 1 else None,
        resamples=np.mean(resamples, axis=0) if resamples else None,
        runs=len(runs),
    )


def group_seeds(systems: Sequence[System]) -> list[SeedGroup]:
    """Group the systems, if several are runs. A run that is named twice counts once."""
    folders = [system.run and system.run.path for system in systems]
    if len(set(filter(None, folders))) < 2:
        return []
    traits = {system: identify(system.results).traits() for system in systems if system.run}
    rows_by_group: dict[object, list[int]] = defaultdict(list)
    occurrences = Counter[object]()
    for row, system in enumerate(systems):
        if not system.run:
            rows_by_group[row].append(row)
        elif folders.index(system.run.path) == row:
            experiment = system.label, json.dumps(traits[system], sort_keys=True)
            # A copy of a run, or its seed trained again, is no further repetition.
            if copies := occurrences[experiment, system.seed]:
                log.info(f"{system.name} repeats another run's seed, so it has its own row.")
            occurrences[experiment, system.seed] += 1
            rows_by_group[experiment, copies].append(row)

    names = differing(*traits.values())
    groups = []
    for rows in rows_by_group.values():
        members = [systems[row] for row in rows]
        seeds = [member.seed for member in members if member.run]
        settings = {name: shown(name, traits[members[0]]) for name in names} if seeds else {}
        groups.append(SeedGroup(group_name(members), rows, seeds, settings))
    return groups


def shown(name: str, traits: Mapping[str, Any]) -> Any:
    """Return a trait for a table, which has only the start of a digest."""
    value = traits.get(name)
    if name not in DIGESTS:
        return value
    return re.sub(rf"([0-9a-f]{{{SHOWN_DIGITS}}})[0-9a-f]+", r"\1", str(value))


def has_seeds(groups: Groups) -> bool:
    return any(group.rows[1:] for group in groups)


def is_ranking(groups: Groups) -> bool:
    """Whether there are enough runs to show them as a ranking."""
    return has_seeds(groups) or sum(len(group.seeds) for group in groups) > 2


def group_name(members: Sequence[System]) -> str:
    """Its label, or the folder of its seeds, or else the start that its runs' names share."""
    if members[0].label or not members[1:]:
        return members[0].title
    start = os.path.commonprefix([member.name for member in members])  # noqa: RUF071
    folder = Path(f"{start}*").parent
    return str(folder) if RunFolder(folder).seeds.exists() else f"{start}*"
