"""Tokens to indices and back."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

from config import SPECIALS, UNK
from data.text import normalize, read_lines


class Vocab:
    """The specials, then a file's tokens by falling frequency.

    `tokenizer` is any callable from a line to its tokens. `top_k` keeps that many entries,
    specials included; without it, tokens seen `min_freq` times are kept.
    """

    def __init__(
        self,
        tokenizer: Callable[[str], Iterable[str]],
        file_path: str | Path,
        min_freq: int = 5,
        top_k: int | None = None,
        specials: Sequence[str] | None = None,
    ) -> None:
        sentences = (tokenizer(normalize(line)) for line in read_lines(Path(file_path)))
        specials = SPECIALS if specials is None else specials
        counts = Counter(chain.from_iterable(sentences))
        self._index(frequent_tokens(counts, min_freq, top_k, specials))

    @classmethod
    def from_tokens(cls, tokens: Sequence[str]) -> Self:
        """The vocabulary that has exactly these entries, in this order."""
        vocab = cls.__new__(cls)
        vocab._index(tokens)
        return vocab

    def _index(self, tokens: Sequence[str]) -> None:
        self.itos = list(tokens)
        self.stoi = {token: index for index, token in enumerate(self.itos)}

    @cached_property
    def ordinary(self) -> dict[str, int]:
        """The index of each token but the specials."""
        return {token: index for token, index in self.stoi.items() if token not in SPECIALS}

    def __len__(self) -> int:
        return len(self.itos)

    def __contains__(self, token: str) -> bool:
        return token in self.stoi

    def __getitem__(self, token: str) -> int:
        return self.stoi[token if token in self.stoi else SPECIALS[UNK]]


def frequent_tokens(
    counts: Counter[str], min_freq: int, top_k: int | None, specials: Sequence[str]
) -> list[str]:
    """A vocabulary's entries. Tokens that are equally frequent keep the text's order."""
    if top_k is not None and top_k < len(specials):
        raise ValueError(f"top_k={top_k} leaves no room for the {len(specials)} specials")
    for special in specials:
        del counts[special]
    if top_k is not None:
        return [*specials, *dict(counts.most_common(top_k - len(specials)))]
    return [*specials, *(token for token, count in counts.most_common() if count >= min_freq)]
