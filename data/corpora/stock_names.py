"""Replacing the few names that a corpus uses for everyone, as Tatoeba does with Tom and Mary.

A model that reads Tom in a quarter of its pairs writes Tom whenever it is unsure.
"""

import random
import re
from collections.abc import Iterable, Iterator

from data.corpora.corpus import Pair
from data.masking.names import FIRST_NAMES

SEED = 1
# After a hissing sound, a genitive is spelled otherwise: Toms, but Hans'.
REPLACEMENTS = sorted(name for name in FIRST_NAMES if not name.endswith(("s", "x", "z", "ce")))


def with_other_names(pairs: Iterable[Pair], stock_names: str, side: int) -> Iterator[str]:
    """Give each person of `stock_names` a random first name, if both sides have it; yield one.

    `stock_names` is as in "Tom,Maria/Mary", where a slash joins the spellings of one person's name.
    """
    rng = random.Random(SEED)
    people = [
        re.compile(rf"\b(?:{spellings.replace('/', '|')})(?=s?\b)")
        for spellings in stock_names.replace(" ", "").split(",")
    ]
    for pair in pairs:
        present = [person for person in people if all(map(person.search, pair))]
        yield renamed(pair[side], present, rng.sample(REPLACEMENTS, len(present)))


def renamed(text: str, people: list[re.Pattern[str]], names: list[str]) -> str:
    """Replace all people in one pass, since one may be given the name of another."""
    if not people:
        return text
    anyone = "|".join(f"({person.pattern})" for person in people)
    return re.sub(anyone, lambda match: names[(match.lastindex or 1) - 1], text)
