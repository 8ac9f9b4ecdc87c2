"""All of a model but its weights."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from config import ModelConfig, SearchConfig
from data.pipeline import TextPipeline

if TYPE_CHECKING:
    from model import TranslationModel


class Foreign(NamedTuple):
    """What another library's model does in its own way."""

    load_network: Callable[[], "TranslationModel"]
    convert: Callable[[Path, str], None]  # for CTranslate2: into a folder, as int8 or float32
    revision: Callable[[], str]  # changes with the weights
    fine_tuning_settings: dict[str, Any]


class Description(NamedTuple):
    shape: ModelConfig
    text: TextPipeline
    search: SearchConfig
    about: dict[str, Any] = {}  # noqa: RUF012  # `trained_on`, and `examples` by language
    foreign: Foreign | None = None
