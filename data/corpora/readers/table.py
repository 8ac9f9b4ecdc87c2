"""TSV and CSV files, as programs write them and as spreadsheets save them."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from data.corpora.corpus import Pair
from data.corpora.readers.pair_file import PairFile, WrongColumns
from data.formats import format_of
from data.text import MAX_LINE_CHARACTERS
from utils.errors import DolmetschError

HEAD = 100  # the rows that show a file's delimiter, header and width
TITLE_ROWS = 10
TOO_WIDE = "more cells than the other rows (--columns keeps them)"
Row = tuple[int, list[str]]  # the number of the line on which it ends, and its cells
Rows = Iterator[Row]


def read_table(file: PairFile) -> Iterator[Pair]:
    is_csv = format_of(file.path) == "csv"
    rows, _ = table_rows(file, is_csv)
    yield from pairs_in_rows(rows, file, "line", "a comma or semicolon" if is_csv else "a tab")


def table_rows(file: PairFile, is_csv: bool) -> tuple[Rows, str]:
    """Return a text file's rows, and its delimiter."""
    head = list(islice(file.lines(), HEAD))

    def fit(delimiter: str) -> tuple[bool, int]:
        """The best delimiter reveals a header, or else gives the most rows the same width."""
        rows = [row for row in parse(head, delimiter, delimiter != "\t", strict=False) if any(row)]
        has_header = any(map(file.in_header, rows[:TITLE_ROWS]))
        return has_header, usual_width(rows)[1] if is_csv or delimiter == "\t" else 0

    delimiter = max("\t;,|", key=fit)
    return read_rows(file, delimiter, delimiter != "\t" or has_quoted_cells(file)), delimiter


def pairs_in_rows(rows: Rows, file: PairFile, place: str, separator: str = "") -> Iterator[Pair]:
    """Find a table's header and its two columns, and yield their cells.

    `place` precedes a row's number in the report. `separator` names the delimiter, if there is one.
    """
    head, report = list(islice(rows, HEAD)), file.report
    if not head:
        return
    top = next((at for at, row in enumerate(head[:TITLE_ROWS]) if file.in_header(row[1])), None)
    if top is None:
        header, width = [], usual_width(cells for _, cells in head)[0]
        number, first = next((row for row in head if any(row[1][1:2])), head[0])
        is_header = file.is_other_header(first)
        if not file.numbers and (file.given or is_header):
            raise file.missing_error(first, " If that row is a pair, add --no-header.")
        if is_header and head[1:]:
            report.discard("taken for a header (--no-header keeps it)", f"{place} {number}")
            head.remove((number, first))
        margin = min(next(at for at, cell in enumerate(row) if cell.strip()) for _, row in head)
        margin = min(margin, max(width - 2, 0))  # the empty columns to the left of the table
        source, target = file.numbers or (margin, margin + 1)
    else:
        header, width = head[top][1], len(head[top][1])
        source, target = file.in_header(header)
        for number, _ in head[:top]:
            report.discard("above the header", f"{place} {number}")
        del head[: top + 1]
    if not separator:  # a sheet's rows end at their last filled cell
        width = max([width, *(len(cells) for _, cells in head)])
    if max(source, target) >= width:
        raise WrongColumns(
            f"{file.path} has no column {max(source, target) + 1}.",
            "Each row must have a sentence and its translation, "
            f"{f'separated by {separator}' if separator else 'in two cells'}. "
            "If each language has its own file, give --data their folder.",
        )
    chosen = f"The source is column {source + 1} and the target column {target + 1}"
    basis = ", by the header" if header and not file.given else ""
    report.notes.append(f"{chosen}{basis}; --columns chooses others.")
    for number, cells in chain(head, rows):
        report.place = f"{place} {number:,}"
        # An extra cell shows a delimiter inside a text, which has shifted the columns.
        if separator and not file.given and len(cells) > width and "".join(cells[width:]).strip():
            report.drop(TOO_WIDE, report.place)
        elif cells != header:
            cells += [""] * (width - len(cells))
            yield cells[source], cells[target]


def usual_width(rows: Iterable[list[str]]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it."""
    counts = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(counts.items(), key=lambda item: (item[1], -item[0]), default=(1, 0))


def parse(lines: Iterable[str], delimiter: str, quoted: bool, strict: bool) -> Any:
    """Return a csv.reader of these lines."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    ended = (line.replace("\r", " ").rstrip(" ") + "\n" for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return csv.reader(
        ended, delimiter=delimiter, quoting=quoting, strict=strict, skipinitialspace=True
    )


def read_rows(file: PairFile, delimiter: str, quoted: bool) -> Rows:
    """Yield the rows that are not empty."""
    reader, done = parse(file.lines(), delimiter, quoted, strict=True), 0
    try:
        for cells in reader:
            done = reader.line_num
            if "".join(cells).strip():
                yield done, cells
    except csv.Error as error:
        raise DolmetschError(
            f"Line {done + 1:,} of {file.path} has a stray quotation mark ({error}). A cell that "
            "begins with one must end with one, and double those inside; or save the file as TSV."
        ) from None


def has_quoted_cells(file: PairFile) -> bool:
    """Whether quotation marks around the cells of a TSV file are a spreadsheet's, and not text.

    A spreadsheet quotes all cells, or those with a mark or a line break, and often with a comma.
    """
    kinds: set[tuple[bool, bool]] = set()  # whether a cell is in quotes, and has a comma
    is_escaped = False
    for line in file.lines():
        if '"' not in line:  # as nearly every line is
            if line.strip():
                kinds.add((False, "," in line))
            continue
        cells = [cell for cell in map(str.strip, line.split("\t")) if cell]
        kinds.update((cell[0] == '"', "," in cell) for cell in cells)
        is_escaped |= any(c[0] == '"' and ('""' in c[1:-1] or c.count('"') % 2) for c in cells)
    in_quotes = {comma for quotes, comma in kinds if quotes}
    bare = {comma for quotes, comma in kinds if not quotes}
    if not (is_escaped or not bare or (in_quotes == {True} and True not in bare)):
        return False
    # Marks that are text fail to parse, or pair up across lines and so join two rows into one.
    try:
        rows = read_rows(file, "\t", quoted=True)
        width = usual_width(cells for _, cells in islice(rows, HEAD))[0]
        return not any(
            len(cells) > width or any("\t" in cell for cell in cells)
            for _, cells in read_rows(file, "\t", quoted=True)
            if any("\n" in cell for cell in cells)
        )
    except DolmetschError:
        return False
