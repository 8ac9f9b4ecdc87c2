"""Stored models and checkpoints of earlier versions, brought up to date as they are loaded.

No other file knows what an earlier version lacked. A new setting needs no new version: stored data
without it takes the value in ABSENT_SETTINGS, or else its default. So before you change a
setting's default, enter the old one there.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from config import ModelConfig, SearchConfig
from data.pipeline import STORED_SETTINGS

MODEL_VERSION = 5
CHECKPOINT_VERSION = 6

# What stored data means by not having a setting, under the checkpoint version that added it.
ABSENT_SETTINGS: dict[int, dict[str, Any]] = {
    2: {
        **dict.fromkeys(("join_marks", "src_eos", "context_rnn"), True),
        **dict.fromkeys(("src_inverse", "input_feeding", "post_norm", "xavier_init"), False),
        "batch_size": None,
        "schedule": "linear",
        "loss_per": "token",
        "length_formula": "power",
        "coverage_penalty": 0.0,
    },
    3: {"src_fold_case": False, "augment": 0.0, "accumulate": 1, "patience": None},
    4: {"token_dropout": 0.0, "consistency": 0.0, "embedding_decay": 0.0},
    5: {"rotary": False},
    6: {
        "select_by": "bleu",
        "tune_search": False,
        "both_directions": False,
        "mix_temperature": 1.0,
        "softmax_share": 1.0,
    },
}
ABSENT = {name: value for added in ABSENT_SETTINGS.values() for name, value in added.items()}


def upgrade_model(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The content of a config.json, as the current version has it."""
    model, version = dict(stored), stored["format_version"]
    for section, names in (
        ("tokenizer", STORED_SETTINGS),
        ("model", [each.name for each in fields(ModelConfig)]),
        ("search", [each.name for each in fields(SearchConfig)]),
    ):
        model[section] = {name: ABSENT[name] for name in names if name in ABSENT} | model[section]
    if version < 5:  # one direction, and no checksums
        direction = {name: model.pop(name) for name in ("src_lang", "tgt_lang")}
        direction |= {"tags": [], "capitalizes": model["tokenizer"]["src_fold_case"]}
        direction["lexicon"] = "lexicon.json" if version >= 3 else None
        model |= {"directions": [direction], "added_tokens": [], "checksums": {}, "about": {}}
    return model


def upgrade_checkpoint(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The content of a checkpoint.pt, as the current version has it."""
    state, version = dict(stored), stored["format_version"]
    settings = state["settings"] = ABSENT | state["settings"]
    if version < 3:  # an update was one batch
        batch = settings["batch_size"] or settings["batch_tokens"]
        state["progress"] = state["progress"] | {"update_size": batch}
    if version < 6:
        states = {device: state.pop(f"{device}_rng") for device in ("cpu", "cuda")}
        state["generators"] = {device: rng for device, rng in states.items() if rng is not None}
    return state
