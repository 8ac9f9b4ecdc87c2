"""Parquet files, as the Hugging Face hub has them."""

from collections.abc import Iterator
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

from data.compression import open_bytes
from data.corpora.corpus import Pair
from data.corpora.readers.jsonl import pairs_in_records
from data.corpora.readers.pair_file import PairFile
from utils.errors import DolmetschError

BATCH_ROWS = 2000


def require_datasets(package: str, reason: str) -> None:
    """Refuse to go on without this package of the extra `datasets`."""
    if not find_spec(package):
        raise DolmetschError(
            f"{reason} needs a further package: run pip install datasets or, in the clone, "
            'pip install ".[datasets]".'
        )


def read_parquet(file: PairFile) -> Iterator[Pair]:
    return pairs_in_records(rows(file.path), file)


def write_parquet(dataset: Any, path: Path) -> None:
    """Write a Dataset or an IterableDataset, a few rows at a time."""
    from pyarrow.parquet import ParquetWriter

    tables = dataset.with_format("arrow").iter(BATCH_ROWS)
    first = next(tables, None)
    if first is not None:
        with ParquetWriter(path, first.schema, compression="zstd") as writer:
            for table in chain([first], tables):
                writer.write_table(table.cast(first.schema))


def rows(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield each row with its place."""
    require_datasets("pyarrow", "A Parquet file")
    import pyarrow
    from pyarrow.parquet import ParquetFile

    number = 0
    with open_bytes(path) as stream:
        try:
            for batch in ParquetFile(stream).iter_batches(BATCH_ROWS, use_threads=False):
                for row in batch.to_pylist():
                    number += 1
                    yield f"row {number:,}", row
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            cause = f"{path} cannot be read as Parquet ({str(error).strip()})"
            raise DolmetschError(f"{cause}; download or copy it again.") from None
