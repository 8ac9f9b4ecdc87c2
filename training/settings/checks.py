"""Refusing settings that have no effect, or that contradict each other."""

from collections.abc import Iterable, Iterator
from dataclasses import Field, fields
from typing import Any

from config import PRESETS, Config, Scope, SettingError, VectorsConfig, flag, require
from data.text import check_encoding
from data.tokenizers import tokenizer_class
from model.checks import check_model, check_search

INTERNAL = {"early_rules"}


def scoped_settings(config: Config) -> Iterator[tuple[Field[Any], Scope, Any]]:
    """Yield each setting that applies only to some runs, with its scope and its value."""
    for section in (*config.data.corpora, *vars(config).values()):
        for setting in fields(section):
            if scope := setting.metadata.get("scope"):
                yield setting, scope, getattr(section, setting.name)


def settings_only_of(preset: str, other: str) -> set[str]:
    """Name the settings that apply to one preset, but not to the other."""
    scopes = ((setting.name, scope.holds) for setting, scope, _ in scoped_settings(PRESETS[preset]))
    return {name for name, holds in scopes if holds(PRESETS[preset]) and not holds(PRESETS[other])}


def refuse_without_effect(config: Config, preset: Config) -> None:
    """Refuse a setting that differs from the preset's, but does not apply to this run."""
    presets = {setting.name: value for setting, _, value in scoped_settings(preset)}
    for setting, scope, value in scoped_settings(config):
        name = flag(f"no_{setting.name}" if value is False else setting.name)
        require(
            scope.holds(config) or value in (presets[setting.name], setting.default),
            f"{name} has no effect on this run, since it needs {scope.needs}. "
            "Leave it out, or choose a --preset that it applies to.",
        )


def refuse_internal(names: Iterable[str]) -> None:
    for name in names:
        require(name not in INTERNAL, f"There is no setting {name!r}; --help-all lists them all.")


def check_config(config: Config) -> None:
    """Refuse settings that contradict each other."""
    check_model(config.model)
    check_search(config.search, config.model)
    for corpus in config.data.corpora:
        check_encoding(corpus.encoding)
    transfer = config.transfer
    vectors = config.vectors
    shares = config.model.share_embeddings
    if shares and tokenizer_class(config.data.tokens).is_word_level:
        raise SettingError(
            f"--tokens {config.data.tokens} has two vocabularies; add --no-share-embeddings."
        )
    if transfer.back_translate and not transfer.back_model:
        raise SettingError("--back-translate FILE and --back-model MODEL need each other.")
    for name in ("src_vectors", "tgt_vectors"):
        if getattr(vectors, f"freeze_{name}") and not getattr(vectors, name):
            raise SettingError(f"{flag(f'freeze_{name}')} has nothing to freeze; add {flag(name)}.")
    if vectors != VectorsConfig():
        require(not transfer.init_from, "--init-from brings its own embeddings; drop the vectors.")
        require(not shares, "Word vectors fill one side's embedding; add --no-share-embeddings.")
