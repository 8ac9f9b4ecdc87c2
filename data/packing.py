"""A block of pairs as flat arrays of indices. Worker processes load this, so it needs no torch."""

from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from data.pipeline import TextPipeline

Tokens = Iterable[list[str]]  # of each sentence


class Packed(NamedTuple):
    indices: bytes  # of all sentences, end to end, as int32
    lengths: bytes


def pack(sentences: Iterable[Sequence[int]]) -> Packed:
    indices: list[int] = []
    lengths = []
    for sentence in sentences:
        indices += sentence
        lengths.append(len(sentence))
    return Packed(array("i", indices).tobytes(), array("i", lengths).tobytes())


def pack_tokens(pipeline: TextPipeline, sources: Tokens, targets: Tokens) -> tuple[Packed, Packed]:
    return pack(map(pipeline.encode_source, sources)), pack(map(pipeline.encode_target, targets))


def pack_text(
    pipeline: TextPipeline, sources: Iterable[str], targets: Iterable[str]
) -> tuple[Packed, Packed]:
    source_tokens = map(pipeline.source_tokens, sources)
    return pack_tokens(pipeline, source_tokens, map(pipeline.tgt_tokenizer, targets))
