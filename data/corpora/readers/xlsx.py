"""Excel workbooks. Each sheet is a table, as a CSV file is."""

import datetime
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast

from data.compression import on_disk, open_bytes
from data.corpora.corpus import Pair
from data.corpora.readers.pair_file import PairFile
from data.corpora.readers.table import TITLE_ROWS, Row, pairs_in_rows
from utils.errors import DolmetschError

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_COMPRESSION = 100  # real workbooks reach about 10
SMALL_BYTES = 10_000_000  # up to here, any compression is harmless
MAX_ROWS = 1 << 20  # Excel's own limit
MAX_COLUMNS = 256  # formatting can pad a row with 16,000 empty cells
DAMAGE = (zipfile.BadZipFile, zlib.error, OSError, LookupError, SyntaxError, ValueError, TypeError)


def read_xlsx(file: PairFile) -> Iterator[Pair]:
    import openpyxl

    with open_bytes(path := file.path) as stream:
        try:
            check_unpacked_size(path, cast(IO[bytes], stream))
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            for sheet in choose_sheets(workbook.worksheets, file):
                yield from pairs_in_rows(rows_of(sheet), file, f"{sheet.title!r}, row")
        except DAMAGE as error:
            raise DolmetschError(
                f"{path} cannot be read as an Excel workbook ({error}). Save it again as .xlsx, "
                'without a password, or as "CSV UTF-8".'
            ) from None


def check_unpacked_size(path: Path, stream: IO[bytes]) -> None:
    """Refuse a zip bomb. zipfile never unpacks more than a member's declared size."""
    with zipfile.ZipFile(stream) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    limit = min(
        max(MAX_COMPRESSION * on_disk(path).stat().st_size, SMALL_BYTES), MAX_UNPACKED_BYTES
    )
    if unpacked > limit:
        raise DolmetschError(
            f"{path} unpacks to {unpacked / 1e6:,.0f} MB, and the limit for a workbook of its size "
            f'is {limit / 1e6:,.0f} MB. Save its pairs as "CSV UTF-8".'
        )


def choose_sheets(sheets: list[Any], file: PairFile) -> list[Any]:
    """Choose the visible sheets that have a header or, if none has, two columns."""
    heads = {sheet: [cells for _, cells in islice(rows_of(sheet), TITLE_ROWS)] for sheet in sheets}
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible" and heads[sheet]]
    with_header = [sheet for sheet in visible if any(map(file.in_header, heads[sheet]))]
    wide = [sheet for sheet in visible if any(sum(map(bool, row)) > 1 for row in heads[sheet])]
    chosen = with_header or wide or visible
    for sheet in sheets:
        if heads[sheet] and sheet not in chosen:
            reason = "has no header with both languages" if sheet in visible else "is hidden"
            file.report.notes.append(f"The sheet {sheet.title!r} is left out, as it {reason}.")
    return chosen


def rows_of(sheet: Any) -> Iterator[Row]:
    """Yield the rows that are not empty."""
    sheet.reset_dimensions()  # some programs declare too few rows
    for number, row in enumerate(sheet.iter_rows(max_row=MAX_ROWS), 1):
        cells = [text_of(cell) for cell in row[:MAX_COLUMNS]]
        if any(cell.strip() for cell in cells):
            yield number, cells


def text_of(cell: Any) -> str:
    """A cell's text. A formula gives its saved result, and an error such as #N/A nothing."""
    from openpyxl.utils.escape import unescape

    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(unescape(str(value)))  # Excel writes a carriage return as _x000D_
