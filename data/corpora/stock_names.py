"""Replacing the few names that a corpus uses for everyone, as Tatoeba does with Tom and Mary.

A model that reads Tom in a quarter of its pairs writes Tom whenever it is unsure.
"""

import random
import re
from collections.abc import Iterator

from data.corpora.corpus import Split
from data.masking.names import FIRST_NAMES

SEED = 1
# After a hissing sound, a genitive is spelled otherwise: Toms, but Hans'.
REPLACEMENTS = sorted(name for name in FIRST_NAMES if not name.endswith(("s", "x", "z", "ce")))


def with_other_names(pairs: Split, stock_names: str, side: int) -> Iterator[str]:
    """Yield one side of each pair, with a random first name for each person that both sides have.

    `stock_names` is as in "Tom,Maria/Mary", where a slash joins the spellings of one person's name.
    """
    rng = random.Random(SEED)
    spellings = stock_names.replace(" ", "").replace("/", "|").split(",")
    people = [re.compile(rf"\b(?:{person})(?=s?\b)") for person in spellings]
    for pair in pairs.pairs():
        present = [f"({person.pattern})" for person in people if all(map(person.search, pair))]
        yield renamed(pair[side], present, rng.sample(REPLACEMENTS, len(present)))


def renamed(text: str, people: list[str], names: list[str]) -> str:
    """Replace all people in one pass, since one may be given the name of another."""
    anyone = "|".join(people)
    return re.sub(anyone, lambda match: names[(match.lastindex or 1) - 1], text) if people else text
