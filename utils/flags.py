"""A command's flags, from dataclasses. The string below a field is its --help text."""

import argparse
import ast
import inspect
import sys
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import fields
from functools import partial
from itertools import pairwise
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from config import flag, require

Arguments = TypeVar("Arguments")
Names = Container[str] | None  # None stands for all

HELP_FLAGS = {"-h", "--help", "--help-all"}
ALIASES = {"learning_rate": "--lr"}


class Once(argparse.Action):
    """Refuses a second value, of which argparse would keep only the last."""

    def __call__(self, _: Any, namespace: Any, value: Any, name: str | None = None) -> None:
        if self.nargs == 0:
            value = not str(name).startswith("--no-")
        first = getattr(namespace, self.dest, value)
        cause = f"{flag(self.dest)} is given twice, as {first} and {value}"
        require(first == value, f"{cause}; keep one.")
        setattr(namespace, self.dest, value)


class OnceOnOrOff(Once, argparse.BooleanOptionalAction):
    pass


class Parser(argparse.ArgumentParser):
    """Gives only the flags that are there."""

    def __init__(self, description: str | None, argv: Sequence[str]) -> None:
        super().__init__(
            usage="%(prog)s [FLAGS]",
            description=description,
            formatter_class=partial(
                argparse.RawDescriptionHelpFormatter, max_help_position=26, width=100
            ),
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        self.argv = argv

    def add_fields(self, group: Any, section: Any, only: Names = None, shown: Names = None) -> None:
        """Add a flag for each field, or `only` for some. The help lists those that are `shown`."""
        hints, wants_help = get_type_hints(type(section)), HELP_FLAGS & set(self.argv)
        texts = dict(help_texts(type(section))) if wants_help else {}
        for setting in fields(section):
            name = setting.name
            if only is not None and name not in only:
                continue
            default, text = getattr(section, name), texts.get(name, "")
            text = text if default in (None, ()) else f"{text} [{default}]"
            is_shown = shown is None or name in shown
            options = {"help": text.replace("%", "%%") if is_shown else argparse.SUPPRESS}
            options |= flag_options(hints[name]) | setting.metadata.get("argparse", {})
            aliases = [ALIASES[name]] if name in ALIASES else []
            group.add_argument(options.pop("name", flag(name)), *aliases, **options)

    def given(self) -> dict[str, Any]:
        """Return the values by their fields' names."""
        values = vars(self.parse_args(self.argv))
        return {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}


def parse_arguments(kind: type[Arguments]) -> Arguments:
    """Fill a dataclass from the command line."""
    parser = Parser(inspect.getdoc(kind), sys.argv[1:])
    parser.add_fields(parser, kind())
    return kind(**parser.given())


def flag_options(hint: Any) -> dict[str, Any]:
    if hint in (bool, bool | None):
        return {"action": OnceOnOrOff}
    if get_origin(hint) is Literal:
        return {"action": Once, "metavar": "|".join(get_args(hint))}
    kind, *others = get_args(hint) or (hint,)
    options = {"type": or_none(kind) if type(None) in others else kind}
    many = {"nargs": "+", "action": "extend"} if get_origin(hint) is tuple else {"action": Once}
    return options | many | {"metavar": kind.__name__.upper()}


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
