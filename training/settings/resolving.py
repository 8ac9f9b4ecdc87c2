"""Merging a preset, the corpus's size, a parent, a file and the flags into one Config."""

from collections.abc import Mapping
from typing import Any

from config import PRESETS, Config, CorpusConfig, DataConfig, overlaid, require
from data.corpora.corpus import CorpusSize
from training.settings.auto import ONE_MEGABYTE, RECURRENT_SETTINGS, auto_settings, fitted_settings
from training.settings.checks import check_config, refuse_without_effect, settings_only_of
from training.settings.inherited import Inherited

# Whoever gives one of these, or word vectors, without a preset wants a model of words.
WORD_SETTINGS = settings_only_of("lstm", "transformer") & vars(DataConfig()).keys()

# --data sample shrinks any preset to suit its few words and pairs. A file or flag still wins.
SAMPLE_SETTINGS = {
    "hidden_size": 64,
    "feed_forward_size": 128,
    "dropout": 0.05,
    "batch_tokens": 500,
    "learning_rate": 0.01,
    "warmup_steps": 20,
    "epochs": 4,
}
SAMPLE_SETTINGS_BY_PRESET: dict[str, dict[str, Any]] = {
    "best": {"encoder_layers": 2, "decoder_layers": 1},
    "classic-lstm": {"batch_size": 50, "hidden_size": 96},
    "classic-transformer": {
        "encoder_layers": 2,
        "decoder_layers": 2,
        "warmup_steps": 400,
        "epochs": 5,
    },
}


def corpus_names(requested: Mapping[str, Any]) -> list[str]:
    corpora = requested.get("corpus") or [requested]
    return [corpus.get("data") or CorpusConfig.data for corpus in corpora]


def wants_words(requested: Mapping[str, Any]) -> bool:
    if "tokens" in requested:
        return bool(requested["tokens"] == "words")
    return bool(requested.keys() & {*WORD_SETTINGS, "src_vectors", "tgt_vectors"})


def default_preset(requested: Mapping[str, Any], parent: Inherited | None = None) -> str:
    """The preset that suits the corpus, and the kind of model that the settings describe."""
    if parent and parent.is_fine_tuned:
        return "lstm"  # the parent replaces nearly all of it
    is_tuned_on = corpus_names(requested) in (["multi30k"], ["sample"])
    kinds = {requested.get("encoder"), requested.get("decoder")}
    if kinds == {"transformer"}:
        return "transformer" if is_tuned_on else "auto"
    is_recurrent = kinds - {"transformer", None} or requested.keys() & RECURRENT_SETTINGS
    return "lstm" if is_tuned_on or is_recurrent or wants_words(requested) else "auto"


def resolve(
    preset: str | None,
    file: Mapping[str, Any] = {},
    flags: Mapping[str, Any] = {},
    *,
    size: CorpusSize | None = None,
    parent: Inherited | None = None,
) -> Config:
    """Merge a run's settings, and check the outcome.

    The order is the preset, what the corpus's `size` implies, what the `parent` model of
    --init-from implies, the file, and the flags.
    """
    requested, implied = overlaid(file, flags), parent.settings() if parent else {}
    if not (preset or parent) and wants_words(requested):
        implied = {"tokens": "words", "share_embeddings": False}
    preset = preset or default_preset(requested, parent)
    require(preset in PRESETS, f"There is no preset {preset!r}; choose from {', '.join(PRESETS)}.")
    config = PRESETS[preset]
    if preset == "auto":
        config = config.updated(**auto_settings(size or ONE_MEGABYTE, implied | requested))
    if corpus_names(requested) == ["sample"]:
        config = config.updated(**SAMPLE_SETTINGS | SAMPLE_SETTINGS_BY_PRESET.get(preset, {}))
    if size:
        config = config.updated(**fitted_settings(config, size))
    before, config = config, config.updated(**overlaid(implied, requested))
    require(
        not (config.model.src_vocab_size or config.model.tgt_vocab_size),
        "The vocabularies' sizes are taken from the data. To limit them, use --src-top-k and "
        "--tgt-top-k for words, or --vocab-size for subwords.",
    )
    if parent:
        parent.check(config)
    refuse_without_effect(config, before.updated(**implied))
    check_config(config)
    return config
