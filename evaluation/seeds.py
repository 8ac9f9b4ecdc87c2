"""Groups of runs that differ only in their seed, and the test between such groups."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import numpy as np

from data.audit import Sentences
from evaluation.comparison import Estimate, Files, Metric, Metrics, Scored
from evaluation.systems import System
from evaluation.test_sets import TestSet
from utils.run_folder import RunFolder

# Runs that differ only in these are repetitions of one experiment.
INCIDENTAL = ("seed", "device", "log_every", "checkpoint_minutes", "tensorboard", "replay")
RESAMPLES, SEED = 2000, 12345


@dataclass(frozen=True)
class SeedGroup:
    """The runs of one experiment. Any other system is a group by itself."""

    name: str
    rows: list[int]  # its systems' places among all
    seeds: list[int]
    settings: Mapping[str, Any]  # those in which the groups of runs differ

    def scores(self, scored: Sequence[Scored], p_values: Mapping[str, float] = {}) -> Scored:
        """Each metric's mean, with the sample standard deviation if there are several runs."""
        estimates = {}
        for name, first in scored[0].estimates.items():
            values = [scored[row].estimates[name].score for row in self.rows]
            spread = stdev(values) if values[1:] else None
            estimates[name] = Estimate(mean(values), first.signature, spread, p_values.get(name))
        return Scored(self.name, estimates, audit={"lines": scored[0].audit["lines"]})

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


def experiment(system: System) -> dict[str, Any]:
    """What makes a run one experiment and not another: its settings and its code."""
    settings = system.results["settings"] | {"commit": system.results["commit"]}
    timed = ["max_steps"] if settings.get("minutes") else []
    return {name: value for name, value in settings.items() if name not in (*INCIDENTAL, *timed)}


def group_seeds(systems: Sequence[System]) -> list[SeedGroup]:
    """Group the systems, if several are runs. A run that is named twice counts once."""
    folders = [system.run and system.run.path for system in systems]
    if len(set(filter(None, folders))) < 2:
        return []
    by_experiment: dict[object, list[int]] = defaultdict(list)
    for row, (system, folder) in enumerate(zip(systems, folders, strict=True)):
        if not folder:
            by_experiment[row].append(row)
        elif folders.index(folder) == row:
            by_experiment[system.label, json.dumps(experiment(system), sort_keys=True)].append(row)
    experiments = [experiment(system) for system in systems if system.run]
    names = dict.fromkeys(name for settings in experiments for name in settings)
    differing = [n for n in names if any(e.get(n) != experiments[0].get(n) for e in experiments)]
    groups = []
    for rows in by_experiment.values():
        runs = [systems[row] for row in rows if systems[row].run]
        seeds = [run.results["settings"]["seed"] for run in runs]
        settings = {name: experiment(run).get(name) for run in runs[:1] for name in differing}
        groups.append(SeedGroup(group_name([systems[row] for row in rows]), rows, seeds, settings))
    return groups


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


def compare_groups(
    groups: Groups, base: int, scored: list[Scored], outputs: Files, test: TestSet, metrics: Metrics
) -> list[Scored]:
    """Test each group's mean against that of the group `base`, over both sentences and seeds.

    There are two sources of variance. The paired bootstrap covers the sentences. The seeds are
    covered by Student's t times each mean's standard error (Behrens, 1929), which suits few seeds.
    """
    rng, size = np.random.default_rng(SEED), len(test.references[0])
    draws = rng.multinomial(size, [1 / size] * size, RESAMPLES)  # how often each sentence is taken
    means = [group.scores(scored).estimates for group in groups]
    p_values: list[dict[str, float]] = [{} for _ in groups]
    for name, metric in metrics.items() if groups[1:] else ():
        errors = []
        for group, group_means in zip(groups, means, strict=True):
            runs = np.array([resampled(metric, outputs[row], test, draws) for row in group.rows])
            by_seeds = (group_means[name].margin or 0) / len(group.rows) ** 0.5
            by_seeds *= rng.standard_t(max(len(group.rows) - 1, 1), RESAMPLES)
            errors.append(runs.mean(0) - runs.mean() + by_seeds)
        for row in set(range(len(groups))) - {base}:
            difference = means[row][name].score - means[base][name].score
            as_far = abs(errors[row] - errors[base]) >= abs(difference)
            p_values[row][name] = float(as_far.sum() + 1) / (RESAMPLES + 1)
    return [group.scores(scored, tests) for group, tests in zip(groups, p_values, strict=True)]


def resampled(metric: Metric, lines: Sentences, test: TestSet, draws: Any) -> list[float]:
    """Return the score on each resample, from the sentences' statistics, as sacreBLEU does."""
    scorer, theirs = metric.scorer, list(map(metric.prepare, test.references))
    counts = np.array(scorer._extract_corpus_statistics(metric.prepare(lines), theirs), float)
    return [scorer._compute_score_from_stats(total).score for total in (draws @ counts).tolist()]
