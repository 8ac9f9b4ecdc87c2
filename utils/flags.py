"""A check of the command line that argparse and tyro lack."""

from collections.abc import Container, Sequence
from itertools import takewhile, zip_longest

from config import require


def refuse_repeated_flags(argv: Sequence[str], repeatable: Container[str] = ()) -> None:
    """Refuse a flag that is given two values, of which a parser would keep only the last."""
    words = list(takewhile(lambda word: word != "--", argv))
    seen: dict[str, tuple[str, str]] = {}
    for word, following in zip_longest(words, words[1:], fillvalue="--"):
        if not word.startswith("--"):
            continue
        name, has_value, value = word.partition("=")
        name = name.replace("_", "-")
        if not has_value and not following.startswith("--"):
            value = following
        flag = name.replace("--no-", "--", 1)
        first = seen.setdefault(flag, (name, value))
        require(
            flag in repeatable or first == (name, value),
            f"{flag} is given twice, as `{' '.join(first).strip()}` and "
            f"`{f'{name} {value}'.strip()}`; keep one.",
        )
