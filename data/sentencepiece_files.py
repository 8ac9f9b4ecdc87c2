"""Changes to a SentencePiece model's file, which is a protocol buffer.

Protocol buffers merge when they are concatenated, so each change is appended to the model.
"""

import sys
from contextlib import suppress

import sentencepiece

USER_DEFINED = b"\x18\x04"  # a piece's type, with which it is never normalized, split or merged


def with_symbols(proto: bytes, symbols: str) -> bytes:
    """Add a piece for each of these characters."""
    pieces = (first_field(symbol.encode()) + USER_DEFINED for symbol in symbols)
    return proto + b"".join(map(first_field, pieces))


def first_field(content: bytes) -> bytes:
    """Encode up to 127 bytes as field 1, which is a piece in a model, and the text in a piece."""
    return bytes([0x0A, len(content)]) + content


def with_case_folding(proto: bytes) -> bytes:
    """Make a model fold case before it applies its own rules of normalization, such as NFKC."""
    sentencepiece.set_min_log_level(2)
    normalizer = sentencepiece.SentencePieceNormalizer(
        model_proto=proto,
        add_dummy_prefix=False,
        escape_whitespaces=False,
        remove_extra_whitespaces=False,
    )
    characters = map(chr, range(sys.maxunicode + 1))
    changed = {char for char in characters if char != char.casefold()}
    with suppress(RuntimeError):  # it has no rules
        changed.update(text for text, _ in normalizer.decompile())
    folded = {text: normalizer.normalize(text.casefold()) for text in sorted(changed)}
    rules = [(old, new) for old, new in folded.items() if old != new]
    folding = sentencepiece.SentencePieceNormalizer(norm_map=rules)
    return proto + bytes(folding.serialized_model_proto())
