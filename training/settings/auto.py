"""Settings that follow from the size of the corpus, above all those of the preset auto."""

from collections.abc import Mapping
from typing import Any

from config import Config, ModelConfig
from data.corpora.corpus import CorpusSize
from data.text import BYTES_PER_TOKEN
from training.settings.checks import settings_only_of

# Whoever gives one of these without a preset has described that kind of network.
RECURRENT_SETTINGS = settings_only_of("lstm", "transformer") & vars(ModelConfig()).keys()
TRANSFORMER_SETTINGS = settings_only_of("transformer", "lstm") & vars(ModelConfig()).keys()

ONE_MEGABYTE = CorpusSize(10_000, 500_000, 500_000)  # stands for a corpus that is not yet read
FULL_DECAY_MEGABYTES = 4.5  # a little more than Multi30k, on which the presets were tuned
TRANSFORMER_MEGABYTES = 10  # below 2 an LSTM is clearly better, and near 16 the two are level
MILD_WEIGHT_DECAY = 0.15  # suits a corpus of any size
FEWEST_STEPS = 20  # in an epoch


def rounded(value: float) -> float:
    """Keep two significant digits, so that a chosen setting is easy to read and to type."""
    return float(f"{value:.2g}")


def auto_settings(size: CorpusSize, requested: Mapping[str, Any]) -> dict[str, Any]:
    """The preset auto's rules: each is a power of the corpus's size, from its value at 1 MB."""

    def scaled(at_one_megabyte: float, power: float, low: float, high: float) -> float:
        value = min(max(at_one_megabyte * size.megabytes**power, low), high)
        return rounded(value)

    width = 32 * round(scaled(165, 0.13, 64, 512) / 32)
    batch_tokens = scaled(1200, 0.25, 500, 8000) * (3 if requested.get("tokens") == "chars" else 1)
    settings = {
        "vocab_size": 300 + int(scaled(2000, 0.38, 100, 32_000)),  # 300 for the bytes and specials
        "hidden_size": width,
        "batch_tokens": int(batch_tokens),
        "augment": scaled(0.4, -0.3, 0.3, 1),
        "softmax_share": scaled(0.4, -0.3, 0.1, 1),
        "epochs": round(scaled(10, -0.2, 3, 50)),
        "learning_rate": scaled(0.009, -0.15, 0.002, 0.01),
        "warmup_steps": round(scaled(50, 0.4, 20, 1000)),
        "dropout": scaled(0.16, -0.2, 0.05, 0.25),
        "weight_decay": scaled(0.35, -0.3, 0.01, 0.4),
        "embedding_decay": scaled(0.45, -0.3, 0.2, 0.55),
        "mix_temperature": 3.0 if size.directions > 2 else 1.0,
    }
    if not wants_transformer(requested, size):
        return settings
    return settings | {
        "encoder": "transformer",
        "decoder": "transformer",
        "rotary": True,
        "feed_forward_size": 3 * width,
        "encoder_layers": round(scaled(3, 0.1, 2, 6)),
        "decoder_layers": round(scaled(1.8, 0.1, 1, 4)),
        "augment": scaled(1.5, -0.45, 0.3, 2),  # its short pairs teach attention where to look
    }


def wants_transformer(requested: Mapping[str, Any], size: CorpusSize) -> bool:
    """Unless the settings describe one kind: an LSTM learns more from a small corpus."""
    if kinds := {requested.get("encoder"), requested.get("decoder")} - {None}:
        return "transformer" in kinds
    is_large = size.megabytes >= TRANSFORMER_MEGABYTES
    is_described = any(map(requested.get, TRANSFORMER_SETTINGS))
    return (is_large or is_described) and not requested.keys() & RECURRENT_SETTINGS


def fitted_settings(config: Config, size: CorpusSize) -> dict[str, Any]:
    """Adapt a preset to a corpus that is much smaller or larger than Multi30k."""
    # The decay acts in every step, and a rare word must survive until it is seen again.
    share = min(FULL_DECAY_MEGABYTES / size.megabytes, 1)
    weight_decay = config.training.weight_decay
    decays = {
        "embedding_decay": config.training.embedding_decay * share,
        "weight_decay": max(weight_decay * share, min(weight_decay, MILD_WEIGHT_DECAY)),
    }
    fitted: dict[str, Any] = {name: rounded(decay) for name, decay in decays.items()}
    if sentences := config.data.batch_size:
        return fitted | {"batch_size": min(sentences, max(size.pairs // FEWEST_STEPS, 2))}
    tokens = max(size.target_bytes // BYTES_PER_TOKEN // FEWEST_STEPS, 50)
    return fitted | {"batch_tokens": min(config.data.batch_tokens, tokens)}
