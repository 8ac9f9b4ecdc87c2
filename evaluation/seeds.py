"""Training runs in a comparison: their recorded corpora, and their groups of seeds."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Any, Self

from evaluation.comparison import Scored
from utils.errors import DolmetschError

Settings = Mapping[str, Any]

# Runs that differ only in these are repetitions of one experiment.
INCIDENTAL = ("seed", "seeds", "device", "log_every", "checkpoint_minutes", "tensorboard")


def run_folder(part: Path) -> Path | None:
    """The folder around a run's model/ or test.hyp, or None if this is something else."""
    part = part.resolve()
    return part.parent if part.name in ("model", "test.hyp") else None


@dataclass(frozen=True)
class RunRecord:
    """What a finished run's results.json says about how it was trained."""

    folder: Path
    settings: Settings
    corpora: list[Settings]  # the settings of each corpus and direction

    @classmethod
    def of(cls, part: Path) -> Self | None:
        """The record of the run that this model/ or test.hyp belongs to, if it is finished."""
        folder = run_folder(part)
        if not folder or not (path := folder / "results.json").is_file():
            return None
        try:
            results = json.loads(path.read_bytes())
            settings = dict(results["settings"])
            corpora = [settings | corpus for corpus in results.get("corpora") or [{}]]
        except (ValueError, KeyError, TypeError) as error:
            raise DolmetschError(
                f"{path} is damaged ({type(error).__name__}: {error}); copy it again, or remove it."
            ) from None
        if len(corpora) > 1:
            settings["corpora"] = results["corpora"]
        return cls(folder, settings, list(corpora))

    @property
    def directions(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys((own["src_lang"], own["tgt_lang"]) for own in self.corpora))

    def corpora_for(self, direction: tuple[str, str]) -> list[Settings]:
        return [own for own in self.corpora if (own["src_lang"], own["tgt_lang"]) == direction]

    def experiment(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings.items() if name not in INCIDENTAL}


@dataclass(frozen=True)
class SeedGroup:
    """Runs that differ only in their seed."""

    members: list[Scored]
    seeds: list[int]
    settings: Settings  # those in which the groups differ

    @property
    def name(self) -> str:
        others = len(self.members) - 1
        return f"{self.members[0].name} and {others} more" if others else self.members[0].name

    def mean_and_sd(self, metric: str) -> tuple[float, float | None]:
        """The mean score, and the sample standard deviation if there are several runs."""
        scores = [member.estimates[metric].score for member in self.members]
        return mean(scores), stdev(scores) if len(scores) > 1 else None

    def as_json(self) -> dict[str, Any]:
        figures = {metric: self.mean_and_sd(metric) for metric in self.members[0].estimates}
        return {
            "runs": [member.name for member in self.members],
            "seeds": self.seeds,
            "mean": {metric: average for metric, (average, _) in figures.items()},
            "sd": {metric: sd for metric, (_, sd) in figures.items()},
            "settings": self.settings,
        }


def group_seeds(scored: Sequence[Scored], records: Sequence[RunRecord | None]) -> list[SeedGroup]:
    """Group the systems that are runs, if there are several. A run named twice counts once."""
    runs: dict[Path, tuple[Scored, RunRecord]] = {}
    for system, record in zip(scored, records, strict=True):
        if record:
            runs.setdefault(record.folder, (system, record))
    if len(runs) < 2:
        return []
    by_experiment: dict[str, list[tuple[Scored, RunRecord]]] = {}
    for system, record in runs.values():
        key = json.dumps(record.experiment(), sort_keys=True)
        by_experiment.setdefault(key, []).append((system, record))
    experiments = [members[0][1].experiment() for members in by_experiment.values()]
    names = dict.fromkeys(name for settings in experiments for name in settings)
    differing = [n for n in names if any(e.get(n) != experiments[0].get(n) for e in experiments)]
    return [
        SeedGroup(
            [system for system, _ in members],
            [record.settings["seed"] for _, record in members],
            {name: settings.get(name) for name in differing},
        )
        for members, settings in zip(by_experiment.values(), experiments, strict=True)
    ]
