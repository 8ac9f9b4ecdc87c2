"""What a resumed run may change, and what that means for the rest of it."""

import math
from collections.abc import Mapping
from typing import Any

from config import LENGTHS, Config, SettingError, flag, require

BATCHES = ("batch_tokens", "batch_size", "accumulate")
# None of these is part of the model, and corpora are checked by their content, not their paths.
CHANGEABLE = (
    *LENGTHS,
    *BATCHES,
    *("patience", "checkpoint_minutes", "log_every", "tensorboard"),
    *("device", "precision", "compile"),
    *("data", "corpus", "teacher", "back_translate", "back_model"),
)


def changed_config(stored: Config, update_size: int, given: Mapping[str, Any]) -> Config:
    """The run's settings with the `given` ones, if those may change."""
    was = stored.settings()
    changes = {name: value for name, value in given.items() if value != was.get(name)}
    if fixed := sorted(changes.keys() & was.keys() - set(CHANGEABLE)):
        raise SettingError(
            f"The run has {flag(fixed[0])} {was[fixed[0]]}, and cannot go on with "
            f"{changes[fixed[0]]}. Leave that out, or start a new run; --init-from starts one "
            "from this model."
        )
    if changes.keys() & LENGTHS:
        changes |= {name: given[name] for name in given.keys() & LENGTHS}
    config = stored.updated(**changes)
    unit = "--batch-size" if stored.data.batch_size else "--batch-tokens"
    require(
        bool(config.data.batch_size) == bool(stored.data.batch_size),
        f"The run counts its batches by {unit}; change that one.",
    )
    if changes.keys() & BATCHES:  # an update keeps its pairs, in more or fewer micro-batches
        count = max(math.ceil(update_size / config.data.batch), changes.get("accumulate", 1))
        config = config.updated(accumulate=count)
    return config
