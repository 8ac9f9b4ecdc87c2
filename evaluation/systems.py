"""What evaluate.py scores: which systems, in which directions, and on which test sets."""

import glob
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from config import CorpusConfig, Section, SettingError, option, require, without_none
from data.corpora.named import NAMED_CORPORA
from data.corpora.user_files import corpus_files
from data.text import check_encoding, normalize
from evaluation.test_sets import TestSet, load_test_set, load_whole, read_test_set, test_sources
from inference import folder as model_folder
from inference.folder import PRETRAINED, find_model, read_model, reading
from inference.trained import PROBE_FILE
from utils.console import log
from utils.files import read_json
from utils.languages import Direction, describe_directions, fitting_directions
from utils.plots import PICTURES
from utils.run_folder import RunFolder, own_names

CURVES = ("step", "train_loss", "val_loss", "val_bleu")


@dataclass(frozen=True)
class System:
    """A model, or a file of translations."""

    name: str
    is_model: bool
    label: str = ""  # from --label; the runs of a --seeds folder share one

    @property
    def title(self) -> str:
        return self.label or self.name

    @cached_property
    def path(self) -> Path:
        return find_model(self.name) if self.is_model else Path(self.name)

    @cached_property
    def run(self) -> RunFolder | None:
        """The finished run that it is a part of."""
        folder = RunFolder.around(self.path)
        return folder if folder and folder.results.is_file() else None

    @cached_property
    def results(self) -> dict[str, Any]:
        return model_folder.read_results(self.run) if self.run else {"corpora": []}

    @cached_property
    def corpora(self) -> list[CorpusConfig]:
        """Its run's corpora. Of a test output, only those in its own direction."""
        corpora = [CorpusConfig(**settings) for settings in self.results["corpora"]]
        if self.is_model or not self.run:
            return corpora
        named = [c for c in corpora if self.run.test_output(c.direction).name == self.path.name]
        is_default = self.run.test_output().name == self.path.name
        return [c for c in corpora if c.direction == corpora[0].direction] if is_default else named

    @property
    def directions(self) -> list[Direction]:
        return list(dict.fromkeys(corpus.direction for corpus in self.corpora))

    def corpora_for(self, direction: Direction) -> tuple[CorpusConfig, ...]:
        """Its run's corpora in this direction, or else those in the other, reversed."""
        for corpora in (self.corpora, [corpus.reversed() for corpus in self.corpora]):
            if fitting := fitting_directions((c.direction for c in corpora), *direction):
                return tuple(corpus for corpus in corpora if corpus.direction == fitting[0])
        return ()

    def history(self) -> list[dict[str, float]]:
        """The rows of its run's metrics.jsonl, if it has any."""
        folder = RunFolder.around(self.path)
        if not (folder and folder.history.is_file()):
            return []
        with reading(folder.path, folder.history.name):
            rows = map(json.loads, folder.history.read_bytes().splitlines())
            return [{name: row[name] for name in CURVES} for row in rows]

    @property
    def seed(self) -> int:
        return int(self.results["settings"]["seed"])

    @property
    def has_probe(self) -> bool:
        """Whether loading its model checks the code. An open model runs none of ours."""
        return (self.path / PROBE_FILE).exists() or "format_version" not in read_json(
            self.path / "config.json"
        )

    @cached_property
    def model_digest(self) -> str:
        return model_folder.model_digest(self.path)

    def stored_output(
        self, direction: Direction, sources: Sequence[str], raw: bool
    ) -> list[str] | None:
        """Return the translation of these sources that its run has made, with its own code."""
        if not (self.run and self.run.translations.is_file()):
            return None
        with reading(self.run.path, self.run.translations.name):
            stored: dict[str, list[str]] = read_json(self.run.translations)
        return stored.get(model_folder.translation_key(self.model_digest, direction, sources, raw))

    def is_called(self, name: str) -> bool:
        """Whether this is its label, its path, its run or its folder of seeds."""
        paths = [Path(self.name)]
        if self.run:
            parent = RunFolder(self.run.path.parent)
            paths += [self.run.path, parent.path] if parent.seeds.exists() else [self.run.path]
        return name == self.title or Path(name).resolve() in map(Path.resolve, paths)

    def matches(self) -> list["System"]:
        """Expand a pattern such as grid/*, which Windows' shells leave to the program."""
        if Path(self.name).exists() or glob.escape(self.name) == self.name:
            return [self]
        paths = sorted(glob.glob(self.name))  # noqa: PTH207
        require(paths, f"No file or folder matches {self.name}; check the pattern.")
        return [replace(self, name=path) for path in paths]

    def files(self) -> list[Path]:
        """List the files of the system and of its run, except earlier reports and plots."""
        paths = list(self.path.iterdir()) if self.is_model else []
        if run := RunFolder.around(self.path):
            paths += [*run.path.glob("*"), *run.model.glob("*")]
        drawn = {p for p in paths if p.suffix in (".html", *PICTURES) and p.name not in own_names()}
        return [self.path, *(path for path in paths if path not in drawn)]

    def members(self) -> Iterator["System"]:
        """Yield itself, or each seed's run of a --seeds folder. --hyp takes a run's test.hyp."""
        folder = RunFolder(Path(self.name))
        runs = [folder]
        if folder.seeds.is_file():
            with reading(folder.path, folder.seeds.name):
                runs = list(map(folder.of_seed, read_json(folder.seeds)["seeds"]))
        elif self.is_model or not folder.path.is_dir():
            yield self
            return
        for run in runs:
            if not run.results.is_file():
                remedy = f"name a file, or use train.py --resume {folder}"
                raise SettingError(f"{run} is not a finished run; {remedy}.")
            if not (self.is_model or run.test_output().is_file()):
                cause = f"{run} has no test.hyp, since its corpus has no test set"
                raise SettingError(f"{cause}; give it to --model.")
            yield replace(self, name=str(run if self.is_model else run.test_output()))


# Both flags fill `named`, so that models and files keep their order.
MODELS: Any = {"dest": "named", "type": partial(System, is_model=True)}
FILES: Any = {"dest": "named", "type": partial(System, is_model=False)}


@dataclass(frozen=True)
class Selection(Section):
    """The flags of evaluate.py that choose what is scored."""

    named: tuple[System, ...] = option((), name="--model", metavar="MODEL", **MODELS)
    """A run's folder, a folder of seeds, a model's folder, pretrained or hf:OWNER/NAME; or a
    pattern such as "grid/*". The default is the newest run."""
    hyp: tuple[System, ...] = option((), metavar="FILE", **FILES)
    """A file of translations from any system, with one line for each reference."""
    label: tuple[str, ...] = ()
    """A name for each of --model and --hyp, in their order."""
    ref: tuple[Path, ...] = ()
    """Files of references, in place of --data."""
    src: Path | None = None
    """The sources of --ref, which a --model needs."""
    data: str | None = None
    """A corpus, as in train.py. The default is the run's own, or else multi30k."""
    split: str | None = None
    """test, val, train or a test set's name. The default is test, or val if there is none."""
    src_lang: str | None = None
    """The source language. The default is that of the models or the corpus."""
    tgt_lang: str | None = None
    """The target language. The default is that of the models or the corpus."""
    columns: str | None = None
    """The source and target columns of a --data file, such as 2,1."""
    header: bool | None = None
    """Look for a header in a --data file."""
    encoding: str | None = None
    """The encoding of the files that are read. The default is utf-8."""

    @cached_property
    def systems(self) -> list[System]:
        named = [match for system in self.named for match in system.matches()]
        named = named or [System(str(find_model()), is_model=True)]
        require(
            len(self.label) in (0, len(named)),
            f"--label has {len(self.label)} names, but there are {len(named)} systems; give one "
            "name for each model, folder of seeds or file.",
        )
        if self.label:
            named = [replace(s, label=label) for s, label in zip(named, self.label, strict=True)]
        return [member for system in named for member in system.members()]

    @property
    def models(self) -> list[System]:
        return [system for system in self.systems if system.is_model]

    def check(self) -> None:
        check_encoding(self.encoding or "utf-8")
        require(self.ref or not self.src, "--src needs its references; give --ref too.")
        has_both = self.ref and (self.data or self.split)
        require(not has_both, "--ref replaces --data and --split; leave those out, and use --src.")
        lacks_sources = self.ref and self.models and not self.src
        require(not lacks_sources, "A model needs sentences to translate; give them with --src.")

    def directions(self) -> list[Direction]:
        """Choose the directions that fit the flags and all systems, and if possible the corpus."""
        langs, named = (self.src_lang, self.tgt_lang), NAMED_CORPORA.get(self.data or "")
        of_corpus = named.directions_for(*langs) if named else []
        of_runs = [direction for system in self.systems for direction in system.directions]
        shared = self.shared_directions()
        if shared is None:
            chosen = of_corpus or [(self.src_lang or "de", self.tgt_lang or "en")]
        else:
            usual = of_runs
            if named:  # its own directions, and those of its reverses that a run has learned
                usual = of_corpus + [pair for pair in of_runs if named.directions_for(*pair)]
            chosen = [pair for pair in shared if fitting_directions(usual, *pair)] or shared[:1]
        require(
            len(chosen) < 2 or (not self.ref and len(self.models) == len(self.systems)),
            f"A file has only one direction; choose from {describe_directions(chosen)} "
            "with --src-lang and --tgt-lang.",
        )
        return chosen

    def shared_directions(self) -> list[Direction] | None:
        """Return those that fit the flags, each model and each run's output, if there are any."""
        langs, shared = (self.src_lang, self.tgt_lang), None
        for system in self.systems:
            offered = system.directions
            if system.is_model:
                text = read_model(system.path).text
                offered = text.offered(*langs) or text.directions
                offered = offered or [text.for_direction(*langs).direction]  # says what is missing
            if not offered:
                continue
            wanted = shared or [(self.src_lang or offered[0][0], self.tgt_lang or offered[0][1])]
            fitting = fitting_directions(offered, *langs)
            shared = [pair for pair in shared or fitting if fitting_directions(fitting, *pair)]
            has, lacks = describe_directions(offered), describe_directions(wanted)
            cause = f"{system.name} translates {has}, not {lacks}"
            require(shared, f"{cause}; score each pair of languages by itself.")
        return shared

    def reading_flags(self) -> dict[str, Any]:
        return without_none(columns=self.columns, encoding=self.encoding, header=self.header)

    def other_corpus(self, direction: Direction) -> CorpusConfig:
        """The corpus that is taken if it is no run's own."""
        data, (src_lang, tgt_lang) = self.data or CorpusConfig.data, direction
        return CorpusConfig(data, src_lang=src_lang, tgt_lang=tgt_lang, **self.reading_flags())

    def own_corpora(self, system: System, direction: Direction) -> tuple[CorpusConfig, ...]:
        """A run's corpora, or the one that --data names, as it read them and with its splits."""
        corpora = system.corpora_for(direction)
        if self.data:
            corpora = tuple(corpus for corpus in corpora if is_same_path(self.data, corpus.data))
        return tuple(replace(corpus, **self.reading_flags()) for corpus in corpora)

    def test_set(self, direction: Direction) -> TestSet:
        """Load the test set that the flags name, or else the one that all the runs share."""
        if self.ref:
            return read_test_set(self.ref, self.src, self.encoding or "utf-8")
        corpora = {s: read for s in self.systems if (read := self.own_corpora(s, direction))}
        if not corpora:
            if not self.data and any(system.path != PRETRAINED for system in self.systems):
                log.warning("No run names a corpus, so multi30k is used; --data chooses another.")
            config = self.other_corpus(direction)
            whole = self.split in (None, "test") and load_whole(config)
            return whole or load_test_set([config], self.split)
        tests: dict[tuple[CorpusConfig, ...], tuple[System, TestSet]] = {}
        for system, configs in corpora.items():
            for config in configs:
                require(
                    is_readable(config),
                    f"{system.name} was trained on {config.data}, which is no longer there. "
                    "Name a corpus with --data, or references with --ref and --src.",
                )
            if configs not in tests:
                tests[configs] = system, load_test_set(configs, self.split)
        (first_system, first), *others = tests.values()
        for system, test in others:
            require(
                (test.sources, test.references) == (first.sources, first.references),
                f"The runs have different test sets: {first_system.name} has {first.name}, and "
                f"{system.name} has {test.name}. Name a test set for all with --data.",
            )
        return first

    def check_run_outputs(self, direction: Direction, test: TestSet) -> None:
        """Refuse to score a run's test output against the references of other sentences."""
        for system in self.systems if test.sources else ():
            configs = () if system.is_model else system.corpora_for(direction)
            if configs and all(map(is_readable, configs)):
                require(
                    list(map(normalize, test.sources or ())) == test_sources(configs),
                    f"{system.name} translates its run's test set, not {test.name}. To score "
                    f"other sentences, use --model {system.run} in place of --hyp.",
                )

    def input_files(self, directions: Sequence[Direction]) -> list[Path | None]:
        """List the files that are read, and the others of the same corpora and runs."""
        configs = [corpus for system in self.systems for corpus in system.corpora]
        configs += [] if self.ref else map(self.other_corpus, directions)
        files = [path for config in configs for path in corpus_files(config)]
        files += [path for system in self.systems for path in system.files()]
        return [*files, *self.ref, self.src]


def short_names(names: Sequence[str]) -> list[str]:
    """Return names without the folders that all of their paths begin with, for a paper or a file.

    A name that is no path stays as it is.
    """
    paths = {name: Path(name).absolute().parts for name in names if is_path(name)}
    shared = len(os.path.commonprefix([parts[:-1] for parts in paths.values()]))  # noqa: RUF071
    return ["/".join(paths[name][shared:]) if name in paths else name for name in names]


def is_path(name: str) -> bool:
    """Whether a system's name is a file, a folder, or a group's pattern such as runs/a*."""
    return Path(name).exists() or (name.endswith("*") and Path(name).parent.is_dir())


def is_readable(corpus: CorpusConfig) -> bool:
    return corpus.data in NAMED_CORPORA or any(corpus_files(corpus))


def is_same_path(first: str, second: str) -> bool:
    """Whether two values of --data are paths of the same file or folder."""
    if first in NAMED_CORPORA or second in NAMED_CORPORA:
        return False
    return Path(first).expanduser().resolve() == Path(second).expanduser().resolve()
