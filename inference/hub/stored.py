"""A Hugging Face folder as our TrainedModel. Torch is imported only to load or convert it."""

import copy
import logging
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from config import EOS, SPECIALS, UNK, ModelConfig, SearchConfig
from inference.hub.families import RUN_FILE, family_of, read_settings, require_extra, weight_files
from inference.hub.text import HubText
from inference.hub.tokenizer import HubVocabulary
from inference.trained import StoredNetwork, TrainedModel
from utils.console import log
from utils.files import hash_json, read_json, sha256, write_json

if TYPE_CHECKING:
    from model import TranslationModel

BEAM_SIZE = 4  # unless the model names one


def read_hub_model(folder: Path) -> TrainedModel[StoredNetwork]:
    config, own = read_settings(folder / "config.json"), read_settings(folder / RUN_FILE)
    family = family_of(config, folder)
    require_extra()
    if not weight_files(folder):
        raise FileNotFoundError(
            "it has no model.safetensors or pytorch_model.bin, or lacks a shard"
        )
    vocabulary = HubVocabulary(folder, config)
    text = HubText.of(vocabulary, config)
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
    beam_size = (config | read_settings(folder / "generation_config.json")).get("num_beams") or 1
    search = own.get("search", {"beam_size": beam_size if beam_size > 1 else BEAM_SIZE})
    network = StoredHubNetwork(folder, shape, vocabulary, family.learning_rate)
    text = text.reopen(folder, own) if own else text
    return TrainedModel(network, text, SearchConfig(**search), about=own.get("about", {}))


@dataclass(frozen=True)
class StoredHubNetwork(StoredNetwork):
    vocabulary: HubVocabulary
    learning_rate: float

    def revision(self) -> str:
        """Return the commit of a downloaded model, and otherwise a hash of the weights."""
        if self.folder.parent.name == "snapshots":
            return self.folder.name
        return hash_json([sha256(path) for path in weight_files(self.folder)])

    def fine_tuning_settings(self) -> dict[str, Any]:
        rate = self.learning_rate
        return {"optimizer": "adamw", "learning_rate": rate, "epochs": 3, "batch_tokens": 1000}

    def load(self) -> "TranslationModel":
        from inference.hub.network import HubModel

        return HubModel(self.folder, self.config, self.vocabulary)

    def convert(self, out: Path, number_format: str) -> None:
        """Run CTranslate2's own converter, and give the result our names for the tokens."""
        from ctranslate2.converters import TransformersConverter

        from inference.hub.network import load_pretrained

        folder, vocabulary = self.folder, self.vocabulary

        class Converter(TransformersConverter):  # type: ignore[misc]
            def load_model(self, *_: Any, **__: Any) -> Any:
                return load_pretrained(folder, dropout=0.0)

            def load_tokenizer(self, *_: Any, **__: Any) -> Any:
                tokenizer = copy.copy(vocabulary.tokenizer)
                tokenizer.get_vocab = vocabulary.pieces.copy  # M2M100's own may lack its languages
                return tokenizer

        logging.getLogger("transformers").setLevel(logging.ERROR)  # the converter uses old names
        log.info(f"Converting {folder} for CTranslate2, once.")
        Converter(str(folder)).convert(str(out), quantization=number_format, force=True)
        theirs, config = read_json(out / "shared_vocabulary.json"), read_json(out / "config.json")
        ours = [vocabulary.token_of[n] for n in range(len(theirs))]
        config["decoder_start_token"] = ours[theirs.index(config["decoder_start_token"])]
        config |= {"unk_token": SPECIALS[UNK], "eos_token": SPECIALS[EOS], "add_source_eos": True}
        write_json(out / "shared_vocabulary.json", ours)
        write_json(out / "config.json", config)
