"""What a run is: its recipe, its data and its code. Two runs that share these are repetitions.

Resuming, the mean over seeds and the rows of evaluate.py all ask `identify`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from config import CORPUS_PATHS, CORPUS_SETTINGS, LENGTHS, VOCAB_SIZES, Config

Record = Mapping[str, Any]  # the content of a results.json, or the part of it that `Run.record` has

# These cannot change what a run learns, apart from rounding and the numbers that it draws.
INCIDENTAL = (
    "device",
    "log_every",
    "checkpoint_minutes",
    "tensorboard",
    "replay",
    "plain_step",
    "with_edits",
)
# These say where text is found. The text itself is identified by its content.
LOCATIONS = (*CORPUS_PATHS, "tokenizer", "teacher", "back_translate", "back_model")
NOT_IN_RECIPE = {"seed", "revision", "early_rules", *INCIDENTAL, *LOCATIONS, *VOCAB_SIZES}


@dataclass(frozen=True)
class Identity:
    recipe: dict[str, Any]
    data: str
    code: str

    def traits(self) -> dict[str, Any]:
        """Return each setting of the recipe, the data and the code, by name."""
        return self.recipe | {"data": self.data, "code": self.code}


def identify(record: Record) -> Identity:
    recipe = recipe_of(record["settings"])
    recipe["extended_from"] = list(map(as_requested, record["extended_from"]))
    recipe["stopped_by_callback"] = record["stopped_by_callback"]
    return Identity(recipe, record["data_digest"], record["code_digest"])


def recipe_of(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that decide what a run learns. One that it lacks has its default."""
    recipe = flattened(settings)
    recipe |= as_requested(recipe)
    # An update is the same in however many micro-batches it is computed.
    unit = "batch_size" if recipe["batch_size"] else "batch_tokens"
    recipe[unit] *= recipe.pop("accumulate")
    if unit == "batch_size":
        recipe["batch_tokens"] = None
    return {name: value for name, value in recipe.items() if name not in NOT_IN_RECIPE}


def flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return one value for each setting, which is a list if the corpora differ in it."""
    flat = Config().settings() | {**settings}
    tables = flat.pop("corpus", None) or [{}]
    for name in sorted(CORPUS_SETTINGS):
        values = [table.get(name, flat[name]) for table in tables]
        is_shared = all(value == values[0] for value in values)
        flat[name] = values[0] if is_shared else values
    return flat


def as_requested(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a run's length, without the number of steps that its minutes were turned into."""
    length = {name: settings.get(name) for name in LENGTHS}
    if length["minutes"]:
        length["max_steps"] = None
    return length


def differing(*traits: Mapping[str, Any]) -> list[str]:
    """Return the names whose values are not the same in all of these."""
    names = dict.fromkeys(name for values in traits for name in values)
    first = traits[0]
    return [name for name in names if any(other.get(name) != first.get(name) for other in traits)]
