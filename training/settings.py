"""train.py's command line. Settings come from the preset, then the TOML file, then flags."""

import argparse
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import tyro

from config import PRESETS, Config, SettingError, flag, require, sample_settings
from data.text import read_lines

LENGTHS = ("epochs", "max_steps", "minutes")


@dataclass(frozen=True)
class Arguments:
    """Train a translation model. The defaults shown are those of the chosen preset."""

    settings: Annotated[Config, tyro.conf.arg(name="")]
    preset: str = "lstm"
    """The recipe to start from: lstm, gru, transformer, hybrid, gnmt, classic-lstm or
    classic-transformer."""
    config: Path | None = None
    """A TOML file of settings, named as these flags are, such as: hidden_size = 256"""
    out: Path | None = None
    """The run's folder; by default a new one in cache/runs."""
    resume: Path | None = None
    """An unfinished run's folder, to go on from its last whole epoch. Takes no other flag."""


def parse_arguments(argv: Sequence[str]) -> Arguments:
    # These three decide the other flags' defaults, so they are read first.
    first = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    first.add_argument("--preset", default="lstm")
    first.add_argument("--config", type=Path)
    first.add_argument("--data")
    known, _ = first.parse_known_args(argv)
    require(
        known.preset in PRESETS,
        f"There is no preset {known.preset!r}; choose from {', '.join(PRESETS)}.",
    )
    defaults = PRESETS[known.preset]
    from_file = read_settings(known.config) if known.config else {}
    if (known.data or from_file.get("data")) == "sample":
        defaults = apply(defaults, sample_settings(known.preset))
    try:
        defaults = apply(defaults, from_file)
    except SettingError as error:
        raise SettingError(f"{known.config}: {error}") from None

    markers = (tyro.conf.OmitArgPrefixes,)
    arguments = tyro.cli(Arguments, args=argv, default=Arguments(defaults), config=markers)
    flags = {word.split("=")[0].replace("_", "-") for word in argv if word.startswith("--")}
    require(
        not arguments.resume or flags == {"--resume"},
        "--resume goes on with the run's own settings; give it no other flag.",
    )
    shape = arguments.settings.model
    require(
        not (shape.src_vocab_size or shape.tgt_vocab_size),
        "The vocabularies' sizes are taken from the data. To limit them, use --src-top-k and "
        "--tgt-top-k for words, or --vocab-size for subwords.",
    )
    given = {n: value for n, value in arguments.settings.settings().items() if flag(n) in flags}
    if arguments.settings.training.schedule == "noam":
        for name in sorted((given | from_file).keys() & {"learning_rate", "decay_share"}):
            raise SettingError(
                f"--schedule noam takes its rate from --hidden-size and --warmup-steps, and has no "
                f"{flag(name)}; leave that out, or add --schedule linear."
            )
    return replace(arguments, settings=apply(arguments.settings, given))


def apply(config: Config, settings: dict[str, Any]) -> Config:
    """Change settings. A length or a batch's size replaces earlier ones in other units too."""
    cleared = dict.fromkeys(LENGTHS) if settings.keys() & LENGTHS else {}
    if "batch_tokens" in settings:
        cleared["batch_size"] = None
    return config.updated(**cleared | settings)


def read_settings(path: Path) -> dict[str, Any]:
    try:
        content = tomllib.loads("\n".join(read_lines(path)))
    except tomllib.TOMLDecodeError as error:
        raise SettingError(f"{path} is not valid TOML: {error}.") from None
    settings = {}
    for heading, entry in content.items():  # [tables] only group the keys for the reader
        for key, value in entry.items() if isinstance(entry, dict) else [(heading, entry)]:
            name = key.replace("-", "_")
            require(name not in settings, f"{path} sets {name} twice; keep one.")
            settings[name] = value
    return settings
