"""Which settings a resumed run may change."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from config import CORPUS_PATHS, LENGTHS, Config, SettingError, flag, require
from training.settings.resolving import resolve

BATCHES = ("batch_tokens", "batch_size", "accumulate")
# None of these is part of the model, and corpora are checked by their content, not their paths.
CHANGEABLE = {
    *(*LENGTHS, *BATCHES, "patience", "checkpoint_minutes", "log_every", "tensorboard"),
    *("device", "precision", "replay", *CORPUS_PATHS, "teacher", "back_translate", "back_model"),
    "validate_every",
}
ARCHITECTURE = ("encoder", "decoder", "cell_type", "attention_type", "tokens")  # tell presets apart


def resolve_resumed(stored: Config, update_size: int, requested: Mapping[str, Any]) -> Config:
    """A stored run's settings with the `requested` ones, if those may change.

    The `corpus` tables, if there are any, stand for the run's own, in their order.
    """
    requested, corpora = dict(requested), list(map(asdict, stored.data.corpora))
    preset = requested.pop("preset", None)
    if preset and not stored.transfer.init_from:  # a parent fixes the network, whatever the preset
        names = ["tokens"] if preset == "auto" else ARCHITECTURE  # its network is the corpus's
        requested = {name: resolve(preset).settings()[name] for name in names} | requested
    tables = requested.pop("corpus", None) or [{}] * len(corpora)
    require(len(tables) == len(corpora), f"The run has {len(corpora)} corpora; name them all.")
    was, moved = corpora[0] | stored.settings(), list(zip(corpora, tables, strict=True))
    for old, new in (was, requested), *moved:
        if fixed := sorted(n for n in new.keys() & old.keys() - CHANGEABLE if new[n] != old[n]):
            raise SettingError(
                f"The run has {flag(fixed[0])} {old[fixed[0]]}, and cannot be resumed with "
                f"{new[fixed[0]]}. Leave that out, or start a new run; --init-from starts one "
                "from this model."
            )
    changes = {name: value for name, value in requested.items() if value != was.get(name)}
    if changes.keys() & LENGTHS:
        changes |= {name: requested[name] for name in requested.keys() & LENGTHS}
    config = stored.updated(corpus=[old | new for old, new in moved]).updated(**changes)
    unit = "--batch-size" if stored.data.batch_size else "--batch-tokens"
    is_same_unit = bool(config.data.batch_size) == bool(stored.data.batch_size)
    require(is_same_unit, f"The run counts its batches by {unit}; change that one.")
    if changes.keys() & BATCHES:  # an update keeps its pairs, in more or fewer micro-batches
        count = max(math.ceil(update_size / config.data.batch), changes.get("accumulate", 1))
        config = config.updated(accumulate=count)
    return config
