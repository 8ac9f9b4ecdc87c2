"""A tokenizer of transformers, with its vocabulary in our order: the specials first."""

import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from threading import Lock

from config import SPECIALS, UNK
from data.text import normalize
from data.tokenizers import Tokenizer
from data.vocab import Vocab
from inference.hub.files import Family, require_extra

# As Moses normalizes punctuation. NLLB and OPUS-MT were trained on such text, and lack these marks.
PLAIN_MARKS = dict.fromkeys("‘’‚´`", "'") | dict.fromkeys("“”„«»《》「」", '"')
PLAIN_MARKS |= {"–": "-", "—": " - ", "…": "..."}


class HubVocabulary:
    """Our indices and tokens for a model's `size` ids. <BOS> has no id, and is never written."""

    def __init__(self, folder: Path, family: Family, size: int) -> None:
        require_extra()
        module = import_module(f"transformers.models.{family.module}.tokenization_{family.module}")
        kind = getattr(module, f"{family.tokenizer}Tokenizer")
        with warnings.catch_warnings(action="ignore"):
            tokenizer = self.tokenizer = kind.from_pretrained(folder, local_files_only=True)
        self.family, self.size = family, size
        self.origins: dict[int, tuple[list[int], list[int]]] = {}  # see `with_new_tokens`
        self.lock = Lock()  # a tokenizer keeps state between the steps of a call

        roles = "pad", "unk", "pad", "eos"  # in the order of SPECIALS
        specials = [getattr(tokenizer, f"{role}_token_id") for role in roles]
        self.ids = [*specials, *(n for n in range(size) if n not in specials)]
        self.pieces = tokenizer.get_vocab() | getattr(tokenizer, "lang_token_to_id", {})  # to ids
        names = {n: piece for piece, n in self.pieces.items()}
        tokens = [*SPECIALS, *(names.get(n, f"<unused {n}>") for n in self.ids[len(SPECIALS) :])]
        self.vocab = Vocab.from_tokens(tokens)
        self.token_of = dict(zip(self.ids[::-1], tokens[::-1], strict=True))


class HubTokenizer(Tokenizer):
    """One side's Tokenizer. Only Marian tokenizes its two sides differently."""

    is_word_level = False

    def __init__(self, vocabulary: HubVocabulary, is_target: bool) -> None:
        self.vocabulary = vocabulary
        self.kind = "chars" if self.is_character_level else "subwords"
        self.replaced: dict[int, str] = {}
        self.side = "text_target" if is_target and not vocabulary.family.tags_both else "text"
        lacking = (m for m, plain in PLAIN_MARKS.items() if self.lacks(m) and not self.lacks(plain))
        self.replaced = {ord(mark): PLAIN_MARKS[mark] for mark in lacking}

    def __call__(self, text: str) -> list[str]:
        vocabulary, options = self.vocabulary, {"add_special_tokens": False, "verbose": False}
        text = normalize(normalize(text).translate(self.replaced))
        with vocabulary.lock:
            ids = vocabulary.tokenizer(**{self.side: text}, **options)["input_ids"]
        return [vocabulary.token_of.get(n, SPECIALS[UNK]) for n in ids]

    @property
    def is_character_level(self) -> bool:
        return self.vocabulary.family.reads_bytes

    def prefix(self, text: str) -> tuple[str, ...]:
        """The tokens of a text that goes before a sentence. In bytes, the last is the blank."""
        return tuple(self(f"{text} a")[: -len(self("a"))])

    def lacks(self, text: str) -> bool:
        return SPECIALS[UNK] in self(text)

    def detokenize(self, tokens: Sequence[str]) -> str:
        vocabulary = self.vocabulary
        ids = [vocabulary.ids[vocabulary.vocab[token]] for token in tokens]
        with vocabulary.lock:
            return normalize(vocabulary.tokenizer.decode(ids, skip_special_tokens=True))
