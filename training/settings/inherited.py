"""What the model of --init-from, the parent, fixes in the settings of a run."""

from dataclasses import asdict
from typing import Any, NamedTuple

from config import PRESETS, Config, ModelConfig, SearchConfig, flag, require

# Fine-tuning takes these over the preset's, and the shape from its model.
FINE_TUNING_SETTINGS = {
    "softmax_share": 1.0,
    "select_by": "bleu",
    "schedule": "linear",
    "learning_rate": 1e-3,
    "warmup_steps": 20,
    "decay_share": 0.7,
    "weight_decay": 0.0,
    "embedding_decay": 0.0,
    "epochs": 5,
}


class Inherited(NamedTuple):
    """What the model of --init-from brings to a run's settings."""

    shape: ModelConfig
    text: dict[str, Any]  # its TEXT_SETTINGS
    search: SearchConfig
    has_placeholders: bool
    is_fine_tuned: bool  # else it is transferred to other languages
    fine_tuning: dict[str, Any]  # where its kind needs others than FINE_TUNING_SETTINGS

    def fixed(self) -> dict[str, Any]:
        """The settings that its weights depend on."""
        free = "dropout", "src_vocab_size", "tgt_vocab_size"
        return {n: value for n, value in asdict(self.shape).items() if n not in free} | self.text

    def settings(self) -> dict[str, Any]:
        """For fine-tuning, also its search, a gentle schedule, and practice for placeholders."""
        if not self.is_fine_tuned:
            return self.fixed()
        augment = PRESETS["transformer"].data.augment if self.has_placeholders else 0.0
        kept = self.fixed() | asdict(self.search) | {"dropout": self.shape.dropout}
        return kept | FINE_TUNING_SETTINGS | self.fine_tuning | {"augment": augment}


def check_inherited(config: Config, parent: Inherited) -> None:
    name, settings = f"--init-from {config.transfer.init_from}", config.settings()
    for setting, value in parent.fixed().items():
        require(
            settings[setting] == value,
            f"{name} has {flag(setting)} {value}, not {settings[setting]}; leave that out, "
            "or train a new model.",
        )
    require(
        parent.has_placeholders or not (parent.is_fine_tuned and config.data.augment),
        f"{name} has no placeholders for --augment to teach; leave that out.",
    )
