"""Gathering what config.resolve needs: the --config file, the corpora's languages, the parent."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from config import (
    Config,
    CorpusConfig,
    CorpusSize,
    SettingError,
    overlaid,
    require,
    resolve,
)
from data.corpora.mixing import Direction
from data.corpora.sources import NAMED_CORPORA, is_named_file, language_pairs
from data.text import read_lines
from inference.folder import find_model, read_description
from training.runs.finetuning import fine_tuning_settings, fixed_settings, is_fine_tuning

CORPUS_SETTINGS = {each.name for each in fields(CorpusConfig)}
MODEL_SETTINGS = ("init_from", "teacher", "back_model")
# Whoever gives one of these without a preset wants a model like lstm, and not auto's Transformer.
LSTM_SETTINGS = {
    *("encoder", "decoder", "cell_type", "attention_type", "input_feeding", "context_rnn"),
    *("bidirectional", "encoder_residual", "src_embedding_size", "tgt_embedding_size"),
    *("src_vectors", "tgt_vectors", "min_freq", "src_top_k", "tgt_top_k", "join_marks"),
}


@dataclass(frozen=True)
class Settings:
    """What a run was asked for, before its corpora are read."""

    preset: str
    given: dict[str, Any]  # by the file and the flags
    parent: dict[str, Any] = field(default_factory=dict)  # implied by --init-from
    file: Path | None = None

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
    given = read_given(file, flags)
    name = given.get("init_from")
    parent = read_description(find_model(name)) if isinstance(name, str) else None
    with naming(file):
        corpus = corpus_settings(given, parent.text.directions if parent else [])
        corpora = Config().updated(**corpus).data.corpora
    given |= corpus
    if parent and is_fine_tuning(corpora, parent.text):
        return Settings(preset or "lstm", given, fine_tuning_settings(parent), file)
    is_lstm = given["data"] in ("multi30k", "sample") or given.get("tokens") == "words"
    default = "lstm" if is_lstm or given.keys() & LSTM_SETTINGS else "auto"
    return Settings(preset or default, given, fixed_settings(parent) if parent else {}, file)


def read_given(file: Path | None, flags: Mapping[str, Any]) -> dict[str, Any]:
    """The file's settings under the flags, with absolute paths, which --resume finds anywhere."""
    given = overlaid(read_settings(file) if file else {}, flags)
    for name, value in given.items():
        if name in ("data", "back_translate"):
            given[name] = tuple(
                map(absolute, value if isinstance(value, list | tuple) else [value])
            )
        elif name in MODEL_SETTINGS and value != "pretrained" and Path(str(value)).exists():
            given[name] = str(Path(value).absolute())
        elif isinstance(value, os.PathLike):
            given[name] = os.fspath(value)
    return given


def absolute(name: Any) -> Any:
    """A path made absolute. The name of a corpus stays as it is."""
    if isinstance(name, str) and (name in NAMED_CORPORA or is_named_file(name)):
        return name
    return str(Path(name).expanduser().absolute()) if isinstance(name, str | os.PathLike) else name


def corpus_settings(given: Mapping[str, Any], parent: list[Direction]) -> dict[str, Any]:
    """Give each corpus its languages, and the run's settings where its table has none."""
    shared = {name: given[name] for name in given.keys() & CORPUS_SETTINGS - {"data"}}
    tables = given.get("corpus") or [{"data": name} for name in given.get("data", ["multi30k"])]
    require(tables, "--data is empty; name a corpus.")
    corpora = []
    for table in tables:
        require(
            isinstance(table, Mapping) and isinstance(table.get("data"), str | os.PathLike),
            'Each corpus needs a name or a path; in a file, write [[corpus]] and data = "…".',
        )
        own = shared | {key.replace("-", "_"): value for key, value in table.items()}
        if unknown := own.keys() - CORPUS_SETTINGS:
            raise SettingError(
                f"A [[corpus]] has no setting {min(unknown)!r}; it can have "
                f"{', '.join(sorted(CORPUS_SETTINGS))}."
            )
        own["data"] = absolute(own["data"])
        corpora += [
            own | {"src_lang": src_lang, "tgt_lang": tgt_lang}
            for src_lang, tgt_lang in directions_of(own, parent)
        ]
    if len(corpora) == 1:
        return corpora[0] | {"corpus": ()}
    label = ", ".join(dict.fromkeys(corpus["data"] for corpus in corpora))
    langs = {name: corpora[0][name] for name in ("src_lang", "tgt_lang")}
    return langs | {"data": label, "corpus": tuple(corpora)}


def directions_of(corpus: Mapping[str, Any], parent: list[Direction]) -> list[Direction]:
    """A language that is not given is the named corpus's own, else the parent's, else de or en."""
    wanted = corpus.get("src_lang"), corpus.get("tgt_lang")

    def matching(directions: list[Direction]) -> list[Direction]:
        return [
            d for d in directions if all(w in (None, own) for w, own in zip(wanted, d, strict=True))
        ]

    if corpus["data"] in NAMED_CORPORA and corpus["data"] not in ("multi30k", "sample"):
        own = language_pairs(corpus["data"])
        if found := matching(own) or matching([pair[::-1] for pair in own]):
            return found
    src_lang, tgt_lang = [
        *matching(parent),
        *parent,
        (CorpusConfig.src_lang, CorpusConfig.tgt_lang),
    ][0]
    return [(wanted[0] or src_lang, wanted[1] or tgt_lang)]


def read_settings(path: Path) -> dict[str, Any]:
    """A TOML file's settings. Its [tables] only group them for the reader."""
    try:
        content = tomllib.loads("\n".join(read_lines(path)))
    except tomllib.TOMLDecodeError as error:
        raise SettingError(f"{path} is not valid TOML: {error}.") from None
    settings = {}
    for heading, entry in content.items():
        for key, value in entry.items() if isinstance(entry, dict) else [(heading, entry)]:
            name = key.replace("-", "_")
            require(name not in settings, f"{path} sets {name} twice; keep one.")
            settings[name] = value
    require(
        not ("data" in settings and "corpus" in settings),
        f"{path} has both data and [[corpus]] tables; make the first a table too.",
    )
    return settings
