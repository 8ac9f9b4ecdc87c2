"""JSON Lines or a JSON array of {"de": …, "en": …}, or of the same under "translation"."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from config import CorpusConfig
from data.corpora.cleaning import Report
from data.corpora.corpus import Pair
from data.corpora.readers.columns import Columns
from data.text import decode_blocks, open_bytes, stream_lines
from utils.errors import DolmetschError

decode = json.JSONDecoder(parse_int=str, parse_float=str, strict=False).decode


def records(path: Path, encoding: str) -> Iterator[tuple[str, Any]]:
    """Yield each record with its place. One that is no JSON is None."""
    with open_bytes(path) as stream:
        blocks = decode_blocks(stream, str(path), encoding)
        if (start := next(blocks).lstrip("\ufeff \t\r\n")).startswith("["):
            try:
                items = decode(start + "".join(blocks))
            except (ValueError, RecursionError) as error:
                raise DolmetschError(f"{path} is no valid JSON array ({error}); mend it.") from None
            yield from ((f"item {number:,}", item) for number, item in enumerate(items, 1))
            return
    for number, line in enumerate(stream_lines(path, encoding), 1):
        try:
            if line.strip():
                yield f"line {number:,}", decode(line)
        except (ValueError, RecursionError):
            yield f"line {number:,}", None


def read_json_pairs(path: Path, config: CorpusConfig, report: Report) -> Iterator[Pair]:
    columns = Columns(path, replace(config, header=True))  # the keys

    @lru_cache
    def positions_in(keys: tuple[str, ...]) -> list[int]:
        positions = columns.numbers or columns.in_header(keys)
        return positions if all(at < len(keys) for at in positions) else []

    first_keys, found_any = None, False
    for place, record in records(path, config.encoding):
        if not isinstance(record, dict):
            raise DolmetschError(
                f"{place.capitalize()} of {path} is no JSON object. Each must be one, such as "
                f'{{"{config.src_lang}": "…", "{config.tgt_lang}": "…"}}.'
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
        raise columns.missing_error(first_keys)
