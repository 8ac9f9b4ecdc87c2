"""Merging a preset, the corpus's size, a parent, a file and the flags into one Config."""

from collections.abc import Mapping
from typing import Any

from config import (
    LENGTHS,
    PRESETS,
    VOCAB_SIZES,
    Config,
    CorpusConfig,
    DataConfig,
    overlaid,
    require,
)
from data.corpora.corpus import CorpusSize
from training.settings.auto import (
    ONE_MEGABYTE,
    RECURRENT_SETTINGS,
    auto_settings,
    fitted_settings,
    wants_transformer,
)
from training.settings.checks import check_config, refuse_without_effect, settings_only_of
from training.settings.effort import effort_settings, equivalent_size, total_work
from training.settings.inherited import Inherited

# Whoever gives one of these, or word vectors, without a preset wants a model of words.
WORD_SETTINGS = settings_only_of("lstm", "transformer") & vars(DataConfig()).keys()

MULTI30K_SIZE = CorpusSize(29_000, 2_080_000, 1_770_000)  # for the time before it is read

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


def is_record(requested: Mapping[str, Any]) -> bool:
    """Whether these are all the settings of a run, as its results.json has them.

    They need no preset, and may have values that their run has worked out or has not used.
    """
    return requested.keys() >= {*VOCAB_SIZES, "encoder", "decoder", "optimizer", "seed"}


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


def fitted_preset(name: str, requested: Mapping[str, Any], size: CorpusSize | None) -> Config:
    """Return a preset, adapted to the corpus."""
    config = PRESETS[name]
    if name == "auto":
        config = config.updated(**auto_settings(size or ONE_MEGABYTE, requested))
    if corpus_names(requested) == ["sample"]:
        config = config.updated(**SAMPLE_SETTINGS | SAMPLE_SETTINGS_BY_PRESET.get(name, {}))
    if size:
        config = config.updated(**fitted_settings(config, size))
    return config


def with_effort(
    name: str,
    implied: Mapping[str, Any],
    requested: Mapping[str, Any],
    size: CorpusSize | None,
    keeps_network: bool,
) -> Config:
    """Return the recipe that replaces this preset at the requested --effort."""
    is_multi30k = corpus_names(requested) == ["multi30k"]
    known_size = size or (MULTI30K_SIZE if is_multi30k else ONE_MEGABYTE)
    described = {**implied, **requested}
    without_length = {key: value for key, value in requested.items() if key not in LENGTHS}
    recipe = fitted_preset(name, described, size).updated(**implied)
    effort = requested["effort"]
    work = effort * total_work(recipe.updated(**without_length))

    is_free = not (keeps_network or wants_words(requested) or recipe.model.has_transformer)
    if is_free and wants_transformer(requested, equivalent_size(known_size, effort)):
        if is_multi30k:
            kept = {"augment": recipe.data.augment, "select_by": recipe.training.select_by}
            recipe = fitted_preset("transformer", described, size).updated(**kept)
        else:
            recipe = fitted_preset("auto", described | {"encoder": "transformer"}, size)
        recipe = recipe.updated(**implied)
    changes = effort_settings(
        recipe.updated(**without_length), work, known_size, keeps_network, without_length
    )
    return recipe.updated(**changes)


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
    --init-from implies, --effort, the file, and the flags.
    """
    requested = overlaid(file, flags)
    if is_record(requested):
        config = Config().updated(**requested | dict.fromkeys(VOCAB_SIZES, 0))
        if parent:
            parent.check(config)
        check_config(config)
        return config

    implied = parent.settings() if parent else {}
    if not (preset or parent) and wants_words(requested):
        implied = {"tokens": "words", "share_embeddings": False}
    if requested.get("tokenizer") and not parent:  # it gets the text as it was made for it
        implied = {"tokens": "subwords", "src_fold_case": False}
    name = preset or default_preset(requested, parent)
    require(name in PRESETS, f"There is no preset {name!r}; choose from {', '.join(PRESETS)}.")
    defaults = fitted_preset(name, implied | requested, size).updated(**implied)
    config = defaults.updated(**requested)
    if config.training.effort != 1:
        keeps_network = bool(parent) or preset not in (None, "auto")
        defaults = with_effort(name, implied, requested, size, keeps_network)
        config = defaults.updated(**requested)

    require(
        not (config.model.src_vocab_size or config.model.tgt_vocab_size),
        "The vocabularies' sizes are taken from the data. To limit them, use --src-top-k and "
        "--tgt-top-k for words, or --vocab-size for subwords.",
    )
    require(
        not (config.data.tokenizer and "vocab_size" in requested),
        "--tokenizer has its own vocabulary; leave --vocab-size out.",
    )
    if parent:
        parent.check(config)
    refuse_without_effect(config, defaults)
    check_config(config)
    return config
