"""What a run is asked for, gathered for `resolve`: flags, a file, languages and the parent."""

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from config import (
    CORPUS_PATHS,
    CORPUS_SETTINGS,
    LENGTHS,
    Config,
    CorpusConfig,
    SettingError,
    overlaid,
)
from data.corpora.corpus import CorpusSize
from data.corpora.file_names import STEMS, split_named
from data.corpora.hub import named_directions
from data.corpora.named import NAMED_CORPORA, absolute
from data.text import read_lines
from inference.folder import read_model
from inference.upgrade import upgrade_settings
from training.settings.checks import INTERNAL, refuse_internal
from training.settings.inherited import Inherited, is_fine_tuning
from training.settings.resolving import default_preset, is_record, resolve
from utils.languages import EQUAL, Direction, closeness, fitting_directions

MODEL_SETTINGS = ("init_from", "teacher", "back_model")


@dataclass(frozen=True)
class Settings:
    """What a run was asked for, before its corpora are read."""

    preset: str | None
    given: dict[str, Any]  # by the file and the flags, with a table in `corpus` for each corpus
    parent: Inherited | None = None
    file: Path | None = None

    @property
    def name(self) -> str:
        if self.parent:
            return "fine-tuned"
        if not self.preset and self.given.get("effort", 1) != 1:
            return f"effort-{self.given['effort']}"
        return self.preset or default_preset(self.given)

    @property
    def is_record(self) -> bool:
        return is_record(self.given)

    def without_length(self) -> "Settings":
        given = {name: value for name, value in self.given.items() if name not in LENGTHS}
        return replace(self, given=given)

    def resolve(self, size: CorpusSize | None = None) -> Config:
        with naming(self.file):
            return resolve(self.preset, flags=self.given, size=size, parent=self.parent)


@contextmanager
def naming(file: Path | None) -> Iterator[None]:
    """Mention the --config file in the message about a wrong setting."""
    try:
        yield
    except SettingError as error:
        raise SettingError(f"With {file}: {error}" if file else str(error)) from None


def gather_settings(preset: str | None, file: Path | None, flags: Mapping[str, Any]) -> Settings:
    requested = read_given(file, flags)
    parent_name = requested.get("init_from")
    parent = read_model(parent_name) if isinstance(parent_name, str) else None
    with naming(file):
        requested = with_corpora(requested, parent.text.directions if parent else [])
        corpora = Config().updated(corpus=requested["corpus"]).data.corpora
    inherited = Inherited(parent, is_fine_tuning(corpora, parent.text)) if parent else None
    return Settings(preset, requested, inherited, file)


def read_given(file: Path | None, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the file's settings under the flags, with absolute paths for --resume to find."""
    if is_record(flags):
        flags = upgrade_settings(flags)
    else:
        refuse_internal(flags)
    requested = overlaid(read_settings(file) if file else {}, flags)
    for name, value in requested.items():
        if name in ("data", "back_translate") and value is not None:
            names = value if isinstance(value, list | tuple) else [value]
            requested[name] = tuple(map(absolute, names))
        elif name in MODEL_SETTINGS and value != "pretrained" and Path(str(value)).exists():
            requested[name] = str(Path(value).absolute())
        elif name == "tokenizer" and isinstance(value, str | os.PathLike):
            requested[name] = str(Path(value).expanduser().absolute())
        elif name in CORPUS_PATHS:
            requested[name] = absolute(value)
        elif isinstance(value, os.PathLike):
            requested[name] = os.fspath(value)
    return requested


def with_corpora(requested: Mapping[str, Any], parent: list[Direction]) -> dict[str, Any]:
    """Replace the corpora's settings by a whole table for each corpus and direction."""
    shared = {name: requested[name] for name in requested.keys() & CORPUS_SETTINGS - {"data"}}
    names = (CorpusConfig.data,) if requested.get("data") is None else requested["data"]
    tables = requested.get("corpus") or [{"data": name} for name in without_held_out(names)]
    if not tables:
        raise SettingError("--data is empty; name a corpus.")
    corpora = []
    spellings = [lang for direction in parent for lang in direction]
    for table in tables:
        if not (isinstance(table, Mapping) and isinstance(table.get("data"), str | os.PathLike)):
            example = 'in a file, write [[corpus]] and data = "…"'
            raise SettingError(f"Each corpus needs a name or a path; {example}.")
        merged = shared | {key.replace("-", "_"): value for key, value in table.items()}
        if unknown := merged.keys() - CORPUS_SETTINGS:
            known = ", ".join(sorted(CORPUS_SETTINGS - INTERNAL))
            raise SettingError(f"A [[corpus]] has no setting {min(unknown)!r}, only {known}.")
        merged |= {key: absolute(merged[key]) for key in merged.keys() & CORPUS_PATHS}
        for direction in directions_of(merged, parent):
            src_lang, tgt_lang = (as_spelled_before(lang, spellings) for lang in direction)
            corpora.append(merged | {"src_lang": src_lang, "tgt_lang": tgt_lang})
            spellings += src_lang, tgt_lang
    others = {name: value for name, value in requested.items() if name not in CORPUS_SETTINGS}
    return others | {"corpus": corpora}


def without_held_out(names: Sequence[Any]) -> Sequence[Any]:
    """Return the names of --data, unless one of several is plainly a validation or test set."""
    for path in (Path(str(name)) for name in names if names[1:]):
        split = split_named(path)
        if split in ("val", "test") and (not path.is_dir() or path.name.lower() in STEMS[split]):
            raise SettingError(
                f"--data trains on all that it names, but {path.name} looks like a {split} set. "
                f"Give it to --{split}-data, or give --data the folder. To train on it, rename it."
            )
    return names


def as_spelled_before(lang: Any, spellings: Sequence[str]) -> Any:
    """One run has one code for a language, even if it is given as both yo and yor."""
    if lang in spellings or not isinstance(lang, str):
        return lang
    return next((code for code in spellings if closeness(str(code), lang) >= EQUAL), lang)


def directions_of(corpus: Mapping[str, Any], parent: list[Direction]) -> list[Direction]:
    """A language that is not given is the named corpus's own, else the parent's, else de or en."""
    src_lang, tgt_lang = (corpus.get(n) and str(corpus[n]) for n in ("src_lang", "tgt_lang"))
    named = NAMED_CORPORA.get(corpus["data"])
    if named and named.is_cleaned and (directions := named.directions_for(src_lang, tgt_lang)):
        return directions
    known = [*parent, *named_directions(corpus["data"])]
    usual = fitting_directions(known, src_lang, tgt_lang) or known or [CorpusConfig().direction]
    usual_src, usual_tgt = usual[0]
    return [(src_lang or usual_src, tgt_lang or usual_tgt)]


def read_settings(path: Path) -> dict[str, Any]:
    """A TOML file's settings. Its [tables] only group them for the reader."""
    try:
        content = tomllib.loads("\n".join(read_lines(path)))
    except tomllib.TOMLDecodeError as error:
        raise SettingError(f"{path} is not valid TOML: {error}.") from None
    settings = {}
    for heading, entry in content.items():
        table = entry if isinstance(entry, dict) else {heading: entry}
        for key, value in table.items():
            name = key.replace("-", "_")
            if name in settings:
                raise SettingError(f"{path} sets {name} twice; keep one.")
            settings[name] = value
    refuse_internal(settings)
    if "data" in settings and "corpus" in settings:
        raise SettingError(f"{path} has both data and [[corpus]] tables; make data a table too.")
    return settings
