"""train.py's command line: a flag for each setting of config.py."""

import argparse
import ast
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from config import PRESETS, Config, flag
from utils.flags import refuse_repeated_flags

EXAMPLES = """Train a translation model.

examples:
  python train.py                              an LSTM on Multi30k, German to English
  python train.py --data sample                offline, in under a minute
  python train.py --preset transformer --src-lang en --tgt-lang fr
  python train.py --data pairs.csv --src-lang qu --tgt-lang es --out mine
  python train.py --data pairs.csv --init-from pretrained --out mine
  python train.py --resume mine --epochs 20

The defaults shown are the preset's. Some are then fitted to the corpus's size."""
COMMON = ("data", "src_lang", "tgt_lang", "epochs", "minutes", "init_from", "device")
# Taken from the data, or set in a [[corpus]] table.
NO_FLAG = ("src_vocab_size", "tgt_vocab_size", "corpus", "weight", "tag", "reverse")
LISTS = ("data", "back_translate")


def parse_flags(argv: Sequence[str]) -> dict[str, Any]:
    """The flags that are given, by the names of train()'s arguments."""
    refuse_repeated_flags(argv, [*map(flag, LISTS), "--seeds"])
    first = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    first.add_argument("--preset")
    defaults = PRESETS.get(first.parse_known_args(argv)[0].preset, PRESETS["lstm"])
    return vars(build_parser(defaults).parse_args(argv))


def build_parser(defaults: Config) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        usage="%(prog)s [FLAGS]",
        description=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    common = parser.add_argument_group("what most runs need")
    common.add_argument(
        "--preset",
        help=f"The recipe: {', '.join(PRESETS)}. By default lstm for Multi30k, and otherwise auto.",
    )
    for name, text in (
        ("--config", "A TOML file of settings, named as these flags are: hidden_size = 256"),
        ("--out", "The run's folder; by default a new one in cache/runs."),
        ("--resume", "A run's folder, to go on with. A greater length extends a finished run."),
    ):
        common.add_argument(name, type=Path, metavar="PATH", help=text)
    common.add_argument(
        "--seeds", type=int, nargs="+", action="extend", metavar="N",
        help="Make a run with each of these seeds, and report mean ± standard deviation.",
    )  # fmt: skip
    common.add_argument(
        "--dry-run", action="store_true",
        help="Print the corpus's kept pairs as TSV, report what was dropped, and stop.",
    )  # fmt: skip
    for title, section in vars(defaults).items():
        group = parser.add_argument_group(title, inspect.getdoc(section))
        hints, texts = get_type_hints(type(section)), dict(help_texts(type(section)))
        for name in (each.name for each in fields(section) if each.name not in NO_FLAG):
            default = getattr(section, name)
            text = texts.get(name, "").replace("%", "%%")
            (common if name in COMMON else group).add_argument(
                flag(name),
                help=text if default in (None, ()) else f"{text} [{default}]",
                **flag_options(name, hints[name]),
            )
    return parser


def flag_options(name: str, hint: Any) -> dict[str, Any]:
    if name in LISTS:
        return {"nargs": "+", "action": "extend", "metavar": "NAME"}
    if hint is bool:
        return {"action": argparse.BooleanOptionalAction}
    if get_origin(hint) is Literal:
        return {"choices": get_args(hint)}
    kind, *optional = get_args(hint) or (hint,)
    return {"type": or_none(kind) if optional else kind, "metavar": kind.__name__.upper()}


def or_none(kind: type) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        return None if text == "None" else kind(text)

    parse.__name__ = kind.__name__  # for argparse's message
    return parse


def help_texts(section: type) -> Iterator[tuple[str, str]]:
    """Each field of a dataclass and of its bases, with the string below it in the source."""
    for base in section.__mro__[:-1]:
        (definition,) = ast.parse(inspect.getsource(base)).body
        for above, below in pairwise(getattr(definition, "body", ())):
            if isinstance(above, ast.AnnAssign) and isinstance(below, ast.Expr):
                yield ast.unparse(above.target), ast.literal_eval(below.value)
