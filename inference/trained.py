"""A trained model, whose weights may still lie in their folder. That needs no torch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from config import ModelConfig, SearchConfig
from data.model_text import ModelText
from utils.files import sha256

WEIGHTS_FILE = "model.safetensors"
PROBE_FILE = "probe.json"

if TYPE_CHECKING:
    import typing_extensions

    from model import TranslationModel

    Network = typing_extensions.TypeVar("Network", covariant=True, default=TranslationModel)
else:
    Network = TypeVar("Network")


@dataclass(frozen=True)
class TrainedModel(Generic[Network]):
    """All that it takes to turn text into text."""

    network: Network  # a TranslationModel, or a StoredNetwork until it is loaded
    text: ModelText
    search: SearchConfig
    shortlist: dict[str, list[str]] = field(default_factory=dict)  # loaded with the weights
    about: dict[str, Any] = field(default_factory=dict)  # `trained_on`, and `examples` by language


@dataclass(frozen=True)
class StoredNetwork:
    """A network whose weights have not been read."""

    folder: Path
    config: ModelConfig
    with_edits: bool = field(default=False, kw_only=True)  # load it even if its output has changed

    def revision(self) -> str:
        """Return a name that changes with the weights."""
        return sha256(self.folder / WEIGHTS_FILE)

    def fine_tuning_settings(self) -> dict[str, Any]:
        """Return those in which its kind differs from the usual settings for fine-tuning."""
        return {}


StoredModel = TrainedModel[StoredNetwork]
AnyModel = TrainedModel["StoredNetwork | TranslationModel"]
Models = Sequence[AnyModel]
