"""train.py's command line. Settings come from the preset, then the TOML file, then flags."""

import argparse
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import tyro

import training  # loads torch only for --init-from
from config import PRESETS, Config, SettingError, flag, require, sample_settings
from data.text import read_lines

LENGTHS = ("epochs", "max_steps", "minutes")
ARCHITECTURE = ("encoder", "decoder", "cell_type", "attention_type", "tokens")  # tell presets apart


@dataclass(frozen=True)
class Arguments:
    """Train a translation model. The defaults shown are those of the chosen preset."""

    settings: Annotated[Config, tyro.conf.arg(name="")]
    preset: str = "lstm"
    """The recipe to start from: lstm, gru, transformer, hybrid, best, gnmt, classic-lstm or
    classic-transformer."""
    config: Path | None = None
    """A TOML file of settings, named as these flags are, such as: hidden_size = 256"""
    out: Path | None = None
    """The run's folder; by default a new one in cache/runs."""
    resume: Path | None = None
    """A run's folder, to go on from its checkpoint. A greater length extends a finished run."""
    dry_run: tyro.conf.FlagCreatePairsOff[bool] = False
    """Print the corpus's kept pairs as TSV, report what was dropped, and stop."""
    given: tyro.conf.Suppress[dict[str, Any]] = field(default_factory=dict)  # by a file or flag


def parse_arguments(argv: Sequence[str]) -> Arguments:
    defaults, from_file = read_defaults(argv)
    markers = (tyro.conf.OmitArgPrefixes,)
    arguments = tyro.cli(Arguments, args=argv, default=Arguments(defaults), config=markers)
    flags = {word.split("=")[0].replace("_", "-") for word in argv if word.startswith("--")}
    settings = arguments.settings.settings()
    given = {n: value for n, value in settings.items() if {flag(n), flag(f"no_{n}")} & flags}
    if arguments.settings.data.is_own:  # so that --resume finds it from any folder
        given["data"] = str(Path(settings["data"]).expanduser().absolute())
    config = apply(arguments.settings, given)
    given = from_file | given
    require(
        not (config.model.src_vocab_size or config.model.tgt_vocab_size),
        "The vocabularies' sizes are taken from the data. To limit them, use --src-top-k and "
        "--tgt-top-k for words, or --vocab-size for subwords.",
    )
    if config.training.schedule == "noam":
        for name in sorted(given.keys() & {"learning_rate", "decay_share"}):
            raise SettingError(
                f"--schedule noam takes its rate from --hidden-size and --warmup-steps, and has no "
                f"{flag(name)}; leave that out, or add --schedule linear."
            )
    if arguments.resume:
        require(not arguments.dry_run, "--dry-run reads a corpus; give it --data, not --resume.")
        require(
            (arguments.out or arguments.resume).resolve() == arguments.resume.resolve(),
            "A run goes on in its own folder; leave --out out, or copy the folder first.",
        )
        if "--preset" in flags:
            given = {name: settings[name] for name in ARCHITECTURE} | given
    return replace(arguments, settings=config, given=given)


def read_defaults(argv: Sequence[str]) -> tuple[Config, dict[str, Any]]:
    """The other flags' defaults, and those of them that the --config file gives."""
    first = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    first.add_argument("--preset", default="lstm")
    first.add_argument("--config", type=Path)
    first.add_argument("--data")
    first.add_argument("--init-from", "--init_from")
    known, _ = first.parse_known_args(argv)
    require(
        known.preset in PRESETS,
        f"There is no preset {known.preset!r}; choose from {', '.join(PRESETS)}.",
    )
    defaults = PRESETS[known.preset]
    from_file = read_settings(known.config) if known.config else {}
    if (known.data or from_file.get("data")) == "sample":
        defaults = apply(defaults, sample_settings(known.preset))
    if parent := known.init_from or from_file.get("init_from"):
        defaults = apply(defaults, training.fine_tuning_settings(str(parent)))
    try:
        return apply(defaults, from_file), from_file
    except SettingError as error:
        raise SettingError(f"{known.config}: {error}") from None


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
