"""JSON Lines or a JSON array of {"de": …, "en": …}, or of the same under "translation"."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from data.compression import open_bytes
from data.corpora.corpus import Pair
from data.corpora.readers.pair_file import PairFile
from data.text import decode_blocks, stream_lines
from utils.errors import DolmetschError

decode = json.JSONDecoder(parse_int=str, parse_float=str, strict=False).decode


def records(path: Path, encoding: str) -> Iterator[tuple[str, Any]]:
    """Yield each record with its place. A line that is not JSON gives None."""
    with open_bytes(path) as stream:
        blocks = decode_blocks(stream, str(path), encoding)
        if (start := next(blocks).lstrip("\ufeff \t\r\n")).startswith("["):
            try:
                items = decode(start + "".join(blocks))
            except (ValueError, RecursionError) as error:
                raise DolmetschError(f"{path} is not a valid JSON array ({error}).") from None
            yield from ((f"item {number:,}", item) for number, item in enumerate(items, 1))
            return
    for number, line in enumerate(stream_lines(path, encoding), 1):
        try:
            if line.strip():
                yield f"line {number:,}", decode(line)
        except (ValueError, RecursionError):
            yield f"line {number:,}", None


def read_json_pairs(file: PairFile) -> Iterator[Pair]:
    return pairs_in_records(records(file.path, file.encoding), file)


def pairs_in_records(placed: Iterable[tuple[str, Any]], file: PairFile) -> Iterator[Pair]:
    """Find the two sides in each record, which comes with its place."""

    @lru_cache
    def positions_in(keys: tuple[str, ...]) -> list[int]:
        positions = file.numbers or file.in_header(keys)
        return positions if all(at < len(keys) for at in positions) else []

    first_keys = None
    found_any = False
    for place, record in placed:
        if not isinstance(record, dict):
            raise DolmetschError(
                f"{place.capitalize()} of {file.path} is not a JSON object. Each record must be "
                f'one, such as {{"{file.langs[0]}": "…", "{file.langs[1]}": "…"}}.'
            )
        texts = by_language(record)
        first_keys = first_keys or list(texts)
        positions = positions_in(tuple(texts))
        if not positions:
            file.report.drop("without both languages", place)
            continue
        found_any = True
        values = list(texts.values())
        source, target = ("" if values[at] is None else values[at] for at in positions)
        if isinstance(source, str) and isinstance(target, str):
            file.report.place = place
            yield source, target
        else:
            file.report.drop("not text", place)
    if first_keys and not found_any:
        raise file.missing_error(first_keys)


def by_language(record: dict[str, Any]) -> dict[str, Any]:
    """Unwrap the hub's two shapes: texts by language, or a list of languages and one of texts."""
    texts = record.get("translation") or record.get("translations")
    if not isinstance(texts, dict):
        return record
    langs = texts.get("language")
    translations = texts.get("translation")
    if isinstance(langs, list) and isinstance(translations, list):
        return dict(zip(map(str, langs), translations, strict=False))
    return texts
