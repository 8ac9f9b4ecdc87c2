"""What evaluate.py scores: which systems, in which directions, and on which test sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from config import CorpusConfig, require
from data.corpora.sources import NAMED_CORPORA, language_pairs
from data.corpora.user_files import corpus_files
from evaluation.seeds import RunRecord, run_folder
from evaluation.test_sets import TestSet, corpus_config, load_test_set, read_test_set
from inference.folder import PRETRAINED, find_model, read_description
from utils.console import log

Direction = tuple[str, str]


@dataclass(frozen=True)
class System:
    """A model, or a file of translations."""

    name: str
    is_model: bool

    @cached_property
    def path(self) -> Path:
        return find_model(self.name) if self.is_model else Path(self.name)

    @cached_property
    def run(self) -> RunRecord | None:
        return RunRecord.of(self.path)

    def files(self) -> list[Path]:
        """List the files of the system and of its run, except earlier reports."""
        found = list(self.path.iterdir()) if self.is_model else []
        if run := run_folder(self.path):
            found += [*run.glob("*"), *run.glob("model/*")]
        return [self.path, *(path for path in found if path.suffix != ".html")]


@dataclass(frozen=True)
class Selection:
    """The flags of evaluate.py that choose what is scored. None is a flag that was not given."""

    systems: Sequence[System]
    ref: Sequence[Path] | None
    src: Path | None
    data: str | None
    split: str | None
    src_lang: str | None
    tgt_lang: str | None
    columns: str | None
    encoding: str | None

    def __post_init__(self) -> None:
        require(self.ref or not self.src, "--src needs its references; give --ref too.")
        require(
            not (self.ref and (self.data or self.split)),
            "--ref replaces --data and --split; leave those out, and name the sources by --src.",
        )
        require(
            self.src or not (self.ref and self.models),
            "A model needs the sentences to translate; name their file by --src.",
        )

    @property
    def models(self) -> list[System]:
        return [system for system in self.systems if system.is_model]

    def directions(self) -> list[Direction]:
        """Choose the directions that fit the flags: the models', else a run's or the corpus's."""
        pairs = language_pairs(self.data) if self.data and self.data in NAMED_CORPORA else []
        both_ways = [*pairs, *((tgt, src) for src, tgt in pairs)]
        recorded = next((system.run.directions for system in self.systems if system.run), [])
        if self.models:
            shared = self.shared_directions()
            chosen = [direction for direction in shared if direction in both_ways] or shared
            if not any(model.run for model in self.models):  # such as pretrained
                chosen = [own for own in chosen if own in (recorded or pairs)] or chosen[:1]
        else:
            chosen = self.fitting(recorded) or self.fitting(pairs) or self.fitting(both_ways)
        require(
            len(chosen) < 2 or (not self.ref and len(self.models) == len(self.systems)),
            f"A file holds one direction; choose from {describe(chosen)} "
            "by --src-lang and --tgt-lang.",
        )
        return chosen or [(self.src_lang or "de", self.tgt_lang or "en")]

    def fitting(self, directions: Sequence[Direction]) -> list[Direction]:
        return [
            (src, tgt)
            for src, tgt in directions
            if self.src_lang in (None, src) and self.tgt_lang in (None, tgt)
        ]

    def shared_directions(self) -> list[Direction]:
        """Return the directions that fit the flags and that every model translates."""
        shared: list[Direction] = []
        for model in self.models:
            text = read_description(model.path).text
            offered = text.offered(self.src_lang, self.tgt_lang) or text.directions
            if not offered:
                text.for_direction(self.src_lang, self.tgt_lang)  # which says what is missing
            wanted = shared or [(self.src_lang or offered[0][0], self.tgt_lang or offered[0][1])]
            shared = [own for own in self.fitting(offered) if not shared or own in shared]
            require(
                shared,
                f"{model.name} translates {describe(offered)}, not {describe(wanted)}; "
                "score each pair of languages by itself.",
            )
        return shared

    def corpora(self, direction: Direction) -> dict[System | None, tuple[CorpusConfig, ...]]:
        """Return each run's own corpora or, under None, the one that --data names."""
        flags = {"columns": self.columns, "encoding": self.encoding}
        given = {name: value for name, value in flags.items() if value}
        recorded = {
            system: corpora
            for system in self.systems
            if system.run and (corpora := system.run.corpora_for(direction))
        }
        if recorded and not self.data:
            return {
                system: tuple(corpus_config({**own, **given}) for own in corpora)
                for system, corpora in recorded.items()
            }
        data = self.data or "multi30k"
        given |= {"data": data, "src_lang": direction[0], "tgt_lang": direction[1]}
        # A run's own file is read as it was in training, so that the same pairs are set aside.
        same = (own for each in recorded.values() for own in each if is_same(own["data"], data))
        return {None: (corpus_config({**next(same, {}), **given}),)}

    def test_set(self, direction: Direction) -> TestSet:
        """Load the test set that the flags name, or else the one that all the runs share."""
        if self.ref:
            return read_test_set(self.ref, self.src, self.encoding or "utf-8")
        corpora = self.corpora(direction)
        if None in corpora and not self.data and any(m.path != PRETRAINED for m in self.models):
            log.warning("No results.json names a corpus, so multi30k is taken; --data chooses one.")
        tests: dict[tuple[CorpusConfig, ...], tuple[str, TestSet]] = {}
        for system, configs in corpora.items():
            name = system.name if system else ""
            for config in configs:
                require(
                    not system or config.data in NAMED_CORPORA or corpus_files(config),
                    f"{name} was trained on {config.data}, which is no longer there. "
                    "Name a corpus by --data, or references by --ref and --src.",
                )
            if configs not in tests:
                tests[configs] = name, load_test_set(configs, self.split)
        (first_name, first), *others = tests.values()
        for name, test in others:
            require(
                (test.sources, test.references) == (first.sources, first.references),
                f"The runs have different test sets: {first_name} has {first.name}, and {name} "
                f"has {test.name}. Choose one for all by --data and --split.",
            )
        return first

    def input_files(self, directions: Sequence[Direction]) -> list[Path | None]:
        """List the files that are read, and the others of the same corpora and runs."""
        runs = [system.run for system in self.systems if system.run]
        configs = [corpus_config(settings) for run in runs for settings in run.corpora]
        for direction in () if self.ref else directions:
            configs += [config for each in self.corpora(direction).values() for config in each]
        files = [path for config in configs for path in corpus_files(config)]
        files += [path for system in self.systems for path in system.files()]
        return [*files, *(self.ref or ()), self.src]


def describe(directions: Sequence[Direction]) -> str:
    return ", ".join(map(" to ".join, directions))


def is_same(first: str, second: str) -> bool:
    """Whether two values of --data are paths of the same file or folder."""
    if first in NAMED_CORPORA or second in NAMED_CORPORA:
        return False
    return Path(first).expanduser().resolve() == Path(second).expanduser().resolve()
