"""The command line of train.py."""

import argparse
import inspect
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from config import PRESETS, CorpusConfig, option, switch
from training.settings.checks import INTERNAL
from training.settings.resolving import resolve
from utils.flags import Parser

EXAMPLES = """Train a translation model.

examples:
  python train.py                    an LSTM on Multi30k, German to English
  python train.py --data sample      offline, in under a minute
  python train.py --effort 4         a better model, in four times the time
  python train.py --preset transformer --src-lang en --tgt-lang fr
  python train.py --data pairs.csv --src-lang qu --tgt-lang es --out mine
  python train.py --resume mine --epochs 20

The defaults in [brackets] are the preset's. Some are fitted to the corpus's size."""
COMMON = {
    *("data", "val_data", "test_data", "src_lang", "tgt_lang", "tokens", "batch_tokens"),
    *("hidden_size", "encoder_layers", "decoder_layers", "dropout", "cell_type"),
    *("effort", "epochs", "minutes", "learning_rate", "seed", "device", "beam_size", "init_from"),
}
# These are taken from the data, or set in a [[corpus]] table.
NO_FLAG = {"src_vocab_size", "tgt_vocab_size", "corpora", "weight", "tag", "reverse", *INTERNAL}


@dataclass(frozen=True)
class Launch:
    """The flags that are no settings."""

    preset: str | None = option(None, metavar="NAME")
    """The recipe: lstm, gru, transformer, hybrid, best, gnmt, classic-lstm, classic-transformer or
    auto. The default is lstm for Multi30k, and auto for other corpora."""
    config: Path | None = None
    """A TOML file of settings, named as these flags are: hidden_size = 256"""
    out: Path | None = None
    """The run's folder; by default a new one in cache/runs."""
    resume: Path | None = None
    """Continue the run in this folder. With the same --out, start it if it has not begun."""
    seeds: tuple[int, ...] = ()
    """Make a run with each of these seeds, and report mean ± standard deviation."""
    dry_run: bool = switch()
    """Print the corpus's kept training pairs as TSV, report what was dropped, and stop."""


def parse_flags(argv: Sequence[str]) -> dict[str, Any]:
    """Return the flags that are given, by the names of train()'s arguments."""
    first = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    first.add_argument("--preset")
    preset = first.parse_known_args(argv)[0].preset
    defaults = resolve(preset if preset in PRESETS else None)
    parser = Parser(EXAMPLES, argv)
    shows_all = "--help-all" in argv
    parser.add_argument("--help-all", action="help", help="Show all settings, and exit.")
    parser.add_fields(parser, Launch())
    for title, section in ({"corpus": CorpusConfig()} | vars(defaults)).items():
        names = {setting.name for setting in fields(section)} - NO_FLAG
        group = parser.add_argument_group(title, inspect.getdoc(section)) if shows_all else parser
        parser.add_fields(group, section, names, shown=names if shows_all else COMMON)
    return parser.given()
