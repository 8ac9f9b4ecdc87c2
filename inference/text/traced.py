"""Text that remembers where each of its characters stood in the request."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import regex

from data.masking.placeholders import OBJECT

WRITTEN = -1  # the origin of a character that is no copy of the request's


@dataclass(frozen=True, slots=True)
class Traced:
    text: str
    origins: Sequence[int]  # for each character, its offset in the request

    @classmethod
    def given(cls, text: str) -> Self:
        return cls(text, range(len(text)))

    @classmethod
    def written(cls, text: str) -> Self:
        return cls(text, [WRITTEN] * len(text))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        origins = list(chain.from_iterable(part.origins for part in parts))
        return cls("".join(part.text for part in parts), origins)

    def cut(self, start: int, end: int | None = None) -> Self:
        return type(self)(self.text[start:end], self.origins[start:end])

    def replaced(self, edits: Iterable[tuple[int, int, str | Self]]) -> Self:
        """Replace each (start, end), in order. A string takes over the origins of its place."""
        parts, done = [], 0
        for start, end, new in edits:
            if isinstance(new, str):
                origins = [self.origins[min(start + n, end - 1)] for n in range(len(new))]
                new = type(self)(new, origins)
            parts += [self.cut(done, start), new]
            done = end
        return self.join([*parts, self.cut(done)]) if parts else self

    def sub(self, pattern: regex.Pattern[str], new: str) -> Self:
        return self.replaced((*match.span(), new) for match in pattern.finditer(self.text))

    def expanded(self, objects: Mapping[int, str]) -> Sequence[str]:
        """Return the text of each character. That of an OBJECT is in `objects`, by its origin."""
        if OBJECT not in self.text:
            return self.text
        characters = zip(self.text, self.origins, strict=True)
        return [objects.get(at, char) if char == OBJECT else char for char, at in characters]

    def full_text(self, objects: Mapping[int, str]) -> str:
        return "".join(self.expanded(objects)) if OBJECT in self.text else self.text
