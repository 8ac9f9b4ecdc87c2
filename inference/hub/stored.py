"""A Hugging Face folder as our TrainedModel. Torch is imported only to load or convert it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from config import ModelConfig, SearchConfig
from inference.hub.files import RUN_FILE, family_of, read_config, read_settings, weight_files
from inference.hub.text import HubText
from inference.hub.vocabulary import HubVocabulary
from inference.trained import StoredModel, StoredNetwork, TrainedModel
from utils.files import hash_json, sha256

if TYPE_CHECKING:
    from model import TranslationModel

BEAM_SIZE = 4  # unless the model names one
BYTES_PER_SUBWORD = 4


def read_hub_model(folder: Path) -> StoredModel:
    config, run_settings = read_config(folder), read_settings(folder / RUN_FILE)
    family = family_of(folder, folder)
    if not weight_files(folder):
        raise FileNotFoundError("it lacks model.safetensors or pytorch_model.bin, or a shard")
    vocabulary = HubVocabulary(folder, family, config["vocab_size"])
    text = HubText.of(vocabulary, config, run_settings)
    depth = config.get("encoder_layers") or config["num_layers"]
    heads = config.get("encoder_attention_heads") or config["num_heads"]
    shape = ModelConfig(
        encoder="transformer",
        decoder="transformer",
        hidden_size=config["d_model"],
        encoder_layers=depth,
        decoder_layers=config.get("decoder_layers") or config.get("num_decoder_layers") or depth,
        heads=math.gcd(heads, config["d_model"]),
        feed_forward_size=config.get("encoder_ffn_dim") or config["d_ff"],
        dropout=config.get(family.dropout, 0.1),
        share_embeddings=True,
        src_vocab_size=len(text.src_vocab),
        tgt_vocab_size=len(text.tgt_vocab),
    )
    beam_size = config.get("num_beams") or 1
    search = run_settings.get("search", {"beam_size": beam_size if beam_size > 1 else BEAM_SIZE})
    network = StoredHubNetwork(folder, shape, vocabulary)
    return TrainedModel(network, text, SearchConfig(**search), about=run_settings.get("about", {}))


@dataclass(frozen=True)
class StoredHubNetwork(StoredNetwork):
    vocabulary: HubVocabulary

    def revision(self) -> str:
        """Return the commit of a downloaded model, and otherwise a hash of the weights."""
        if self.folder.parent.name == "snapshots":
            return self.folder.name
        return hash_json([sha256(path) for path in weight_files(self.folder)])

    def fine_tuning_settings(self) -> dict[str, Any]:
        family = self.vocabulary.family
        settings = {"optimizer": "adamw", "epochs": 3, "batch_tokens": 1000}
        # An update has about as many sentences in bytes as in subwords.
        accumulate = BYTES_PER_SUBWORD if family.reads_bytes else 1
        return settings | {"learning_rate": family.learning_rate, "accumulate": accumulate}

    def load(self) -> "TranslationModel":
        from inference.hub.network import HubModel

        return HubModel(self.folder, self.config, self.vocabulary)

    def convert(self, out: Path, number_format: str) -> None:
        from inference.hub.network import convert

        convert(self.folder, self.vocabulary, out, number_format)
