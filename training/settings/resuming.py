"""Which settings a resumed run may change."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from config import CORPUS_PATHS, LENGTHS, Config, SettingError, flag, require
from training.settings.resolving import resolve
from utils.identity import INCIDENTAL, LOCATIONS, as_requested, differing, flattened, recipe_of

BATCHES = ("batch_tokens", "batch_size", "accumulate")
# None of these is part of the model, and corpora are checked by their content, not their paths.
CHANGEABLE = {
    *LENGTHS,
    *BATCHES,
    *INCIDENTAL,
    *LOCATIONS,
    "patience",
    "precision",
    "validate_every",
}
ARCHITECTURE = ("encoder", "decoder", "cell_type", "attention_type", "tokens")  # tell presets apart
MOST_NAMED = 6  # differences in a message


def resolve_resumed(stored: Config, update_size: int, requested: Mapping[str, Any]) -> Config:
    """Return a stored run's settings with the `requested` ones, if those may change.

    The `corpus` tables, if there are any, stand for the run's own, in their order.
    """
    requested = dict(requested)
    preset = requested.pop("preset", None)
    if preset and not stored.transfer.init_from:  # a parent fixes the network, whatever the preset
        names = ["tokens"] if preset == "auto" else ARCHITECTURE  # its network is the corpus's
        of_preset = resolve(preset).settings()
        requested = {name: of_preset[name] for name in names} | requested

    old_tables = list(map(asdict, stored.data.corpora))
    new_tables = requested.pop("corpus", None) or [{}] * len(old_tables)
    count = len(old_tables)
    require(len(new_tables) == count, f"The run has {count} corpora; name them all.")
    tables = list(zip(old_tables, new_tables, strict=True))
    old_settings = old_tables[0] | stored.settings()
    for old, new in [(old_settings, requested), *tables]:
        refuse_fixed(old, new)

    changes = {name: value for name, value in requested.items() if value != old_settings.get(name)}
    changes = {name: value for name, value in changes.items() if name not in LENGTHS}
    changes |= new_length(old_settings, requested)
    changes["with_edits"] = requested.get("with_edits", False)  # it is meant for one edit
    config = stored.updated(corpus=[old | new for old, new in tables]).updated(**changes)

    unit = "--batch-size" if stored.data.batch_size else "--batch-tokens"
    is_same_unit = bool(config.data.batch_size) == bool(stored.data.batch_size)
    require(is_same_unit, f"The run counts its batches by {unit}; change that one.")
    if changes.keys() & BATCHES:  # an update keeps its pairs, in more or fewer micro-batches
        micro_batches = math.ceil(update_size / config.data.batch)
        config = config.updated(accumulate=max(micro_batches, changes.get("accumulate", 1)))
    return config


def refuse_fixed(old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    for name in sorted(new.keys() & old.keys() - CHANGEABLE):
        if new[name] != old[name]:
            raise SettingError(
                f"The run has {flag(name)} {old[name]}, and cannot be resumed with {new[name]}. "
                "Leave that out, or start a new run; --init-from starts one from this model."
            )


def new_length(stored: Mapping[str, Any], requested: Mapping[str, Any]) -> dict[str, Any]:
    """Return the requested length, or nothing if the run has it already."""
    length = {name: requested.get(name) for name in LENGTHS}
    if not any(length.values()):
        return {}
    # The same minutes have been turned into steps before, and are not timed again.
    has_fewer_steps = (length["max_steps"] or math.inf) < (stored["max_steps"] or 0)
    if as_requested(length) == as_requested(stored) and not has_fewer_steps:
        return {}
    return length


def changeable_settings(config: Config) -> dict[str, Any]:
    """Return the settings that a resumed run takes over from another, apart from the length."""
    settings = config.settings()
    names = CHANGEABLE - {*LENGTHS, *CORPUS_PATHS}
    tables = [
        {name: getattr(corpus, name) for name in ("src_lang", "tgt_lang", *CORPUS_PATHS)}
        for corpus in config.data.corpora
    ]
    return {name: settings[name] for name in names} | {"corpus": tables}


def changes_of_command(stored: Config, wanted: Config, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return what a run takes from the command that continues it: its machine, paths and length.

    A length is taken only if it is `given`, so that a dropped --epochs extends nothing.
    """

    def moved(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
        return {name: new[name] for name in LOCATIONS if old.get(name) and new.get(name)}

    settings = wanted.settings()
    changes = {name: settings[name] for name in INCIDENTAL}
    changes |= {name: given[name] for name in LENGTHS if name in given}
    changes |= moved(asdict(stored.transfer), asdict(wanted.transfer))
    changes |= moved(asdict(stored.data), asdict(wanted.data))
    count = len(stored.data.corpora)
    require(len(wanted.data.corpora) == count, f"The run has {count} corpora; name them all.")
    corpora = zip(stored.data.corpora, wanted.data.corpora, strict=True)
    return changes | {"corpus": [moved(asdict(old), asdict(new)) for old, new in corpora]}


def refuse_other_run(stored: Config, wanted: Config, folder: object) -> None:
    """Refuse a command that describes another run than the one in its folder."""
    old = command_traits(stored)
    new = command_traits(wanted)
    names = differing(old, new)
    if not names:
        return
    differences = [f"{flag(name)} {old[name]}, not {new[name]}" for name in names[:MOST_NAMED]]
    if len(names) > MOST_NAMED:
        differences.append(f"and it differs in {len(names) - MOST_NAMED} more settings")
    raise SettingError(
        f"The run in {folder} is not the one that this command describes. It has "
        f"{'; '.join(differences)}. Give the flags and the --preset that started it, or choose "
        "another --out. To continue it as it is, give --resume without --out."
    )


def command_traits(config: Config) -> dict[str, Any]:
    settings = config.settings()
    flat = flattened(settings)
    locations = {name: "given" if flat[name] else "left out" for name in LOCATIONS}
    return recipe_of(settings) | locations | {"seed": config.training.seed}
