"""Replacing <UNK> by the source word that the model was looking at (Jean et al., 2015)."""

from collections.abc import Sequence

from config import SPECIALS, UNK
from data.pipeline import TextPipeline


def with_unknowns_copied(
    target: Sequence[str],
    source: Sequence[str],
    attention: Sequence[Sequence[float]],
    text: TextPipeline,
) -> list[str]:
    """Give each <UNK> the word that it attends to most, among those not yet copied.

    An unknown target word mostly stands for an unknown source word, so these come first.
    `attention` has a row for each target token, and a column for each index that the encoder read.
    """
    words, columns = range(len(source)), text.source_positions(source)
    indices, copied, result = text.encode_source(source), set[int](), list(target)
    for at, (token, weights) in enumerate(zip(target, attention, strict=False)):
        if token == SPECIALS[UNK]:
            free = [word for word in words if word not in copied] or words
            unknown = [word for word in free if indices[columns[word]] == UNK]
            _, earliest = max((weights[columns[word]], -word) for word in unknown or free)
            copied.add(-earliest)
            result[at] = source[-earliest]
    return result
