"""What the model of --init-from, the parent, fixes in the settings of a run."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, NamedTuple

from config import PRESETS, Config, CorpusConfig, flag, require
from data.model_text import ModelText
from inference.trained import StoredModel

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

    model: StoredModel
    is_fine_tuned: bool  # else it is transferred to other languages

    def fixed(self) -> dict[str, Any]:
        """Return the settings that its weights depend on."""
        free = ("dropout", "src_vocab_size", "tgt_vocab_size")
        shape = self.model.network.config
        fixed = {name: value for name, value in asdict(shape).items() if name not in free}
        return fixed | self.model.text.default.settings()

    def settings(self) -> dict[str, Any]:
        """For fine-tuning, add its search, a gentle schedule, and practice for placeholders."""
        if not self.is_fine_tuned:
            return self.fixed()
        network = self.model.network
        text = self.model.text.default
        augment = PRESETS["transformer"].data.augment if text.has_placeholders else 0.0
        settings = self.fixed() | asdict(self.model.search)
        settings["dropout"] = network.config.dropout
        settings |= FINE_TUNING_SETTINGS
        settings |= network.fine_tuning_settings()
        settings["augment"] = augment
        return settings

    def check(self, config: Config) -> None:
        name = f"--init-from {config.transfer.init_from}"
        settings = config.settings()
        for setting, value in self.fixed().items():
            cause = f"{name} has {flag(setting)} {value}, not {settings[setting]}"
            require(settings[setting] == value, f"{cause}; leave that out, or train a new model.")
        if self.is_fine_tuned:
            require(
                not config.data.tokenizer, f"{name} keeps its tokenizer; leave --tokenizer out."
            )
        if self.is_fine_tuned and config.data.augment:
            cause = f"{name} has no placeholders for --augment to teach"
            require(self.model.text.default.has_placeholders, f"{cause}; leave that out.")


def is_fine_tuning(corpora: Iterable[CorpusConfig], parent: ModelText) -> bool:
    """Whether the parent's vocabulary serves every direction of these corpora."""
    directions = []
    for corpus in corpora:
        directions.append(corpus.direction)
        if corpus.both_directions:
            directions.append(corpus.reversed().direction)
    return all(map(parent.for_fine_tuning, directions))
