"""--effort N: a recipe that takes about N times the computation of another.

The network grows a little, the regularization grows with it, and the rest goes into epochs. A large
corpus lacks capacity, so its network grows faster. A small one lacks data, so it gets more extra
pairs, then R-Drop, and at last subword dropout, which make each further epoch a different one.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from config import SUBWORDS, Config, ModelConfig, TrainingConfig, overlaid
from data.corpora.corpus import CorpusSize
from data.tokenizers import tokenizer_class
from training.settings.auto import rounded

# A run that would have this many epochs gets a further regularizer.
R_DROP_EPOCHS = 16
SUBWORD_DROPOUT_EPOCHS = 32
MOST_EXTRA_PAIRS = 2.0  # for each real one
MOST_DROPOUT = 0.35
WIDTH_STEP = 16


def effort_settings(
    recipe: Config,
    work: float,
    size: CorpusSize,
    keeps_network: bool,
    requested: Mapping[str, Any],
) -> dict[str, Any]:
    """Return the settings with which a recipe does this much work. The `requested` ones win."""
    factor = work / total_work(recipe)
    settings = dropout_settings(recipe, factor, size)
    settings["augment"] = extra_pairs(recipe.data.augment, factor, size)
    if not keeps_network:
        settings |= network_settings(recipe.model, factor, size)

    def epochs() -> float:
        return work / work_per_epoch(recipe.updated(**overlaid(settings, requested)))

    if factor >= 2 and epochs() >= R_DROP_EPOCHS:
        settings["consistency"] = recipe.training.consistency or 2.0
        has_own_subwords = SUBWORDS.holds(recipe) and not recipe.transfer.init_from
        if has_own_subwords and epochs() >= SUBWORD_DROPOUT_EPOCHS:
            settings["subword_dropout"] = 0.1
    elif "token_dropout" in settings and not recipe.training.consistency:
        # Until R-Drop does so, smoother labels keep a Transformer from becoming too confident.
        smoothing = recipe.training.label_smoothing + 2 * settings["token_dropout"]
        settings["label_smoothing"] = rounded(smoothing)
    return settings | schedule_settings(recipe.training, max(round(epochs()), 1), size)


def equivalent_size(size: CorpusSize, effort: float) -> CorpusSize:
    """Return the size by which the kind of network is chosen.

    With more effort, a Transformer overtakes an LSTM on less text, down to a third as much.
    """
    factor = min(effort**1.5, 3)
    source_bytes = int(size.source_bytes * factor)
    return size._replace(source_bytes=source_bytes, target_bytes=int(size.target_bytes * factor))


def dropout_settings(recipe: Config, factor: float, size: CorpusSize) -> dict[str, Any]:
    """A longer run gets more dropout. In a Transformer, a part of it hides whole tokens."""
    per_doubling = min(0.046 * size.megabytes**-0.2, 0.035)  # a large corpus overfits less
    rise = per_doubling * math.log2(factor)
    dropout = recipe.model.dropout
    if rise <= 0:
        return {"dropout": rounded(max(dropout + rise, dropout / 4))}
    settings = {}
    if recipe.model.is_transformer:
        settings["token_dropout"] = rounded(min(rise, 0.06))
        rise *= 0.74
    rise *= max(1 - dropout / MOST_DROPOUT, 0)  # a recipe that has much gains little from more
    return settings | {"dropout": rounded(dropout + rise)}


def extra_pairs(augment: float, factor: float, size: CorpusSize) -> float:
    """A short run has no time for extra pairs. A long one needs more if it has few real ones."""
    power = 1 if factor < 1 else min(2000 / size.pairs, 1)
    return rounded(min(augment * factor**power, max(augment, MOST_EXTRA_PAIRS)))


def schedule_settings(training: TrainingConfig, epochs: int, size: CorpusSize) -> dict[str, Any]:
    """The rate and the decays shrink in a longer run, since they act in more steps.

    On a small corpus they hardly shrink, because they keep the network from overfitting.
    """
    power = min(size.megabytes / 3, 1)
    lengthening = (epochs / (training.epochs or 1)) ** power
    return {
        "epochs": epochs,
        "learning_rate": rounded(training.learning_rate * lengthening**-0.1),
        "weight_decay": rounded(training.weight_decay * lengthening**-0.15),
        "embedding_decay": rounded(training.embedding_decay * lengthening**-0.3),
    }


def network_settings(model: ModelConfig, factor: float, size: CorpusSize) -> dict[str, Any]:
    """The weights grow by a power of the work: a quarter on Multi30k, and at most a half.

    On a third of a megabyte they do not grow at all, since more epochs gain more there.
    A short run lacks computation rather than data, so its weights and its steps shrink alike.
    A deeper encoder gains most, so its layers are rounded up. The width takes what is left.
    """
    power = 0.5 if factor < 1 else min(max(0.1 * math.log(size.megabytes / 0.35), 0), 0.5)
    growth = factor**power
    fewest_encoder_layers = 1 if factor < 1 else 2
    fewest_decoder_layers = min(model.decoder_layers, 2)
    encoder_layers = math.ceil(model.encoder_layers * growth**0.5 - 0.05)
    depth = {
        "encoder_layers": max(encoder_layers, fewest_encoder_layers),
        "decoder_layers": max(round(model.decoder_layers * growth**0.5), fewest_decoder_layers),
    }
    deeper = replace(model, **depth)
    widening = math.sqrt(growth * layers_work(model) / layers_work(deeper))
    width = in_steps(model.hidden_size * widening)
    settings = depth | {"hidden_size": width}
    if model.has_transformer:
        settings["feed_forward_size"] = in_steps(
            model.feed_forward_size * width / model.hidden_size
        )
    return settings


def in_steps(width: float) -> int:
    return WIDTH_STEP * max(round(width / WIDTH_STEP), 1)


def total_work(config: Config) -> float:
    return work_per_epoch(config) * (config.training.epochs or 1)


def work_per_epoch(config: Config) -> float:
    """Estimate the weights that training multiplies by, for each word of the corpus.

    The constants are fitted to times on a CPU, but nothing here depends on the device.
    """
    data = config.data
    model = config.model
    is_word_level = tokenizer_class(data.tokens).is_word_level
    vocab_size = 6000 if is_word_level else data.vocab_size
    scored_words = min(900 + config.training.softmax_share * vocab_size, vocab_size)
    softmax = scored_words * (model.hidden_size + 170)  # the loss costs as much as that width

    tokens = 1.0 if is_word_level else 1.15
    tokens *= 1 + 0.6 * data.augment  # the extra pairs are short
    tokens *= 1 + 1.5 * data.subword_dropout
    second_pass = 1.0 if model.is_transformer else 0.6  # an RNN is more efficient with more rows
    passes = 1 + second_pass if config.training.consistency else 1
    return passes * tokens * (layers_work(model) + softmax)


def layers_work(model: ModelConfig) -> float:
    return encoder_work(model) + decoder_work(model)


def encoder_work(model: ModelConfig) -> float:
    square = model.hidden_size**2
    if model.encoder == "transformer":
        return model.encoder_layers * transformer_layer_work(model, attentions=1)
    return (24 * model.encoder_layers - 4) * square  # two directions, and the projections


def decoder_work(model: ModelConfig) -> float:
    square = model.hidden_size**2
    if model.decoder == "transformer":
        return model.decoder_layers * transformer_layer_work(model, attentions=2)
    return (8 * model.decoder_layers + 20) * square  # with the context RNN and the readout


def transformer_layer_work(model: ModelConfig, attentions: int) -> float:
    width = model.hidden_size
    return 4 * attentions * width**2 + 2 * width * model.feed_forward_size
