"""Refusing settings that have no effect, or that contradict each other."""

from collections.abc import Iterable, Iterator
from dataclasses import Field, fields
from typing import Any

from config import PRESETS, Config, Scope, VectorsConfig, flag, require
from data.text import check_encoding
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
    return {
        setting.name
        for setting, scope, _ in scoped_settings(PRESETS[preset])
        if scope.holds(PRESETS[preset]) and not scope.holds(PRESETS[other])
    }


def refuse_without_effect(config: Config, preset: Config) -> None:
    """Refuse a setting that differs from the preset's, but does not apply to this run.

    A default is let through, so that the settings of any results.json can be given again.
    """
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
    require(
        config.data.tokens != "words" or not config.model.share_embeddings,
        "--tokens words gives each side its own vocabulary; add --no-share-embeddings.",
    )
    require(
        config.transfer.back_model or not config.transfer.back_translate,
        "--back-translate FILE and --back-model MODEL need each other; give both.",
    )
    for name in ("src_vectors", "tgt_vectors"):
        require(
            getattr(config.vectors, name) or not getattr(config.vectors, f"freeze_{name}"),
            f"{flag(f'freeze_{name}')} has nothing to freeze; give {flag(name)} too.",
        )
    has_vectors = config.vectors != VectorsConfig()
    require(
        not (has_vectors and config.transfer.init_from),
        "The model of --init-from has its embeddings; leave the vectors out.",
    )
    require(
        not (has_vectors and config.model.share_embeddings),
        "--src-vectors and --tgt-vectors each fill one side; add --no-share-embeddings.",
    )
