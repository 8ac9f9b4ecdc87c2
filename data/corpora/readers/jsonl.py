"""JSON Lines: {"de": …, "en": …}, or the same under "translation", as Hugging Face has it."""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from config import CorpusConfig
from data.corpora.cleaning import Report
from data.corpora.readers.columns import Columns
from data.text import stream_lines
from utils.errors import DolmetschError


def read_jsonl(path: Path, config: CorpusConfig, report: Report) -> Iterator[tuple[str, str]]:
    columns = Columns(path, config)
    decode = json.JSONDecoder(parse_int=str, parse_float=str, strict=False).decode

    @lru_cache
    def positions_in(keys: tuple[str, ...]) -> list[int]:
        positions = columns.numbers or columns.in_header(keys)
        return positions if all(at < len(keys) for at in positions) else []

    first_keys, found_any = None, False
    for number, line in enumerate(stream_lines(path, config.encoding), 1):
        if not line.strip():
            continue
        try:
            record = decode(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise DolmetschError(
                f"Line {number:,} of {path} is no JSON object. Each line must be one, such as "
                f'{{"{config.src_lang}": "…", "{config.tgt_lang}": "…"}}.'
            )
        if isinstance(record.get("translation"), dict):
            record = record["translation"]
        first_keys, values = first_keys or list(record), list(record.values())
        sides = ["" if values[at] is None else values[at] for at in positions_in(tuple(record))]
        found_any |= bool(sides)
        if not sides:
            report.drop("without both languages", f"line {number:,}")
        elif not all(isinstance(side, str) for side in sides):
            report.drop("not text", f"line {number:,}")
        else:
            yield sides[0], sides[1]
    if first_keys and not found_any:
        raise columns.missing_error(first_keys)
