"""A tokenizer of transformers, with its vocabulary in our order: the specials first."""

import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any

from config import SPECIALS
from data.text import normalize
from data.vocab import Vocab
from inference.hub.families import read_settings

# Each by its module. AutoTokenizer would import torch, and could be asked to run a model's code.
CLASSES = {
    "MarianTokenizer": "marian",
    "T5Tokenizer": "t5",
    "M2M100Tokenizer": "m2m_100",
    "NllbTokenizer": "nllb",
}


class HubVocabulary:
    """Our indices and tokens for a model's ids. <BOS> has no id, and is never written."""

    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        self.kind, self.settings = (
            config["model_type"],
            read_settings(folder / "tokenizer_config.json"),
        )
        usual = next(name for name, module in CLASSES.items() if module == self.kind)
        name = self.settings.get("tokenizer_class", usual).removesuffix("Fast")
        module = import_module("transformers.models.{0}.tokenization_{0}".format(CLASSES[name]))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.tokenizer = getattr(module, name).from_pretrained(folder, local_files_only=True)
        self.lock = Lock()  # a tokenizer keeps state between the steps of a call

        own = self.tokenizer
        specials = [own.pad_token_id, own.unk_token_id, own.pad_token_id, own.eos_token_id]
        self.ids = [*specials, *(n for n in range(config["vocab_size"]) if n not in specials)]
        self.pieces = own.get_vocab() | getattr(own, "lang_token_to_id", {})  # with their ids
        names = {n: piece for piece, n in self.pieces.items()}
        tokens = [*SPECIALS, *(names.get(n, f"<unused {n}>") for n in self.ids[len(SPECIALS) :])]
        self.vocab = Vocab.from_tokens(tokens)
        self.token_of = dict(zip(self.ids[::-1], tokens[::-1], strict=True))


class HubTokenizer:
    """One side's Tokenizer. Only Marian tokenizes its two sides differently."""

    def __init__(self, vocabulary: HubVocabulary, is_target: bool) -> None:
        self.vocabulary = vocabulary
        self.side = "text_target" if is_target and vocabulary.kind == "marian" else "text"

    def __call__(self, text: str) -> list[str]:
        own, options = self.vocabulary, {"add_special_tokens": False, "verbose": False}
        with own.lock:
            ids = own.tokenizer(**{self.side: normalize(text)}, **options)["input_ids"]
        return [own.token_of[n] for n in ids]

    def detokenize(self, tokens: Sequence[str]) -> str:
        own = self.vocabulary
        ids = [own.ids[own.vocab[token]] for token in tokens]
        with own.lock:
            return normalize(own.tokenizer.decode(ids, skip_special_tokens=True))
