"""What a resumed run may change, and what that means for the rest of it."""

import math
from collections.abc import Mapping
from typing import Any

from config import Config, SettingError, flag, require
from training.runs.settings import LENGTHS, apply

BATCHES = ("batch_tokens", "batch_size", "accumulate")
# None of these is part of the model, and the corpus is checked by its content, not its path.
CHANGEABLE = (
    *LENGTHS,
    *BATCHES,
    *("patience", "checkpoint_minutes", "log_every", "device", "precision", "compile", "data"),
)


def changed_config(stored: Config, update_size: int, given: Mapping[str, Any]) -> Config:
    """A smaller batch leaves each update its pairs, which then go through in more parts."""
    was = stored.settings()
    changes = {name: value for name, value in given.items() if value != was.get(name)}
    for name in sorted(changes.keys() - set(CHANGEABLE)):
        raise SettingError(
            f"The run has {flag(name)} {was.get(name)}, and cannot go on with {changes[name]}. "
            "Leave that out, or start a new run; --init-from starts one from this model."
        )
    if changes.keys() & LENGTHS:
        changes |= {name: given[name] for name in given.keys() & LENGTHS}
    config = apply(stored, changes)
    unit = "--batch-size" if stored.data.batch_size else "--batch-tokens"
    require(
        bool(config.data.batch_size) == bool(stored.data.batch_size),
        f"The run counts its batches by {unit}; change that one.",
    )
    if changes.keys() & BATCHES:
        parts = max(math.ceil(update_size / config.data.batch), changes.get("accumulate", 1))
        config = config.updated(accumulate=parts)
    return config
