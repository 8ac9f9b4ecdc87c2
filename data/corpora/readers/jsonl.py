"""JSON Lines or a JSON array of {"de": …, "en": …}, or of the same under "translation"."""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from data.corpora.corpus import Pair
from data.corpora.readers.pair_file import PairFile
from data.text import decode_blocks, open_bytes, stream_lines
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
    @lru_cache
    def positions_in(keys: tuple[str, ...]) -> list[int]:
        positions = file.numbers or file.in_header(keys)
        return positions if all(at < len(keys) for at in positions) else []

    first_keys, found_any, report = None, False, file.report
    for place, record in records(file.path, file.encoding):
        if not isinstance(record, dict):
            raise DolmetschError(
                f"{place.capitalize()} of {file.path} is not a JSON object. Each record must be "
                f'one, such as {{"{file.langs[0]}": "…", "{file.langs[1]}": "…"}}.'
            )
        if isinstance(record.get("translation"), dict):
            record = record["translation"]
        first_keys, values = first_keys or list(record), list(record.values())
        sides = ["" if values[at] is None else values[at] for at in positions_in(tuple(record))]
        found_any |= bool(sides)
        if not sides:
            report.drop("without both languages", place)
        elif not all(isinstance(side, str) for side in sides):
            report.drop("not text", place)
        else:
            report.place = place
            yield sides[0], sides[1]
    if first_keys and not found_any:
        raise file.missing_error(first_keys)
