"""TSV and CSV files, as programs write them and as spreadsheets save them."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from data.corpora.corpus import Pair
from data.corpora.readers.columns import text_columns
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


class Layout(NamedTuple):
    """Where a table has its pairs."""

    source: int
    target: int
    width: int
    header: Sequence[str] = ()
    basis: str = ""  # by which the columns were chosen


def pairs_in_rows(rows: Rows, file: PairFile, place: str, separator: str = "") -> Iterator[Pair]:
    """Find a table's header and its two columns, and yield their cells.

    `place` precedes a row's number in the report. `separator` names the delimiter, if there is one.
    """
    head = list(islice(rows, HEAD))
    if not head:
        return
    report = file.report
    layout = layout_by_header(head, file, place) or layout_by_content(head, file, place)
    source, target, width, header, basis = layout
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
    report.notes.append(f"{chosen}{basis}; --columns chooses others.")
    for number, cells in chain(head, rows):
        report.place = f"{place} {number:,}"
        # An extra cell shows a delimiter inside a text, which has shifted the columns.
        if separator and not file.given and len(cells) > width and "".join(cells[width:]).strip():
            report.drop(TOO_WIDE, report.place)
        elif cells != header:
            cells += [""] * (width - len(cells))
            yield cells[source], cells[target]


def layout_by_header(head: list[Row], file: PairFile, place: str) -> Layout | None:
    """Look for a header, and remove it and the rows above it from `head`."""
    top = next((at for at, row in enumerate(head[:TITLE_ROWS]) if file.in_header(row[1])), None)
    if top is None or is_like_the_others(head[top][1], head, file):
        return None
    header = head[top][1]
    source, target = file.in_header(header)
    for number, _ in head[:top]:
        file.report.discard("above the header", f"{place} {number}")
    del head[: top + 1]
    return Layout(source, target, len(header), header, "" if file.given else ", by the header")


def is_like_the_others(row: list[str], head: list[Row], file: PairFile) -> bool:
    """Whether most other rows name a language as this one does, as if each began with deu, eng."""
    first = [cell.strip().casefold() for cell in row]
    named = {(at, cell) for at, cell in enumerate(first) if file.language_named(cell)}
    others = [[cell.strip().casefold() for cell in cells] for _, cells in head if cells != row]
    alike = sum(not named.isdisjoint(enumerate(cells)) for cells in others)
    return file.judges_content and 2 * alike > len(others)


def layout_by_content(head: list[Row], file: PairFile, place: str) -> Layout:
    """Take the columns of --columns, or else the first two that hold text."""
    width = usual_width(cells for _, cells in head)[0]
    number, first = next((row for row in head if any(row[1][1:2])), head[0])
    is_header = file.is_other_header(first) and not is_like_the_others(first, head, file)
    if not file.numbers and (file.given or is_header):
        raise file.missing_error(first, " If that row is a pair, add --no-header.")
    if is_header and head[1:]:
        file.report.discard("taken for a header (--no-header keeps it)", f"{place} {number}")
        head.remove((number, first))
    if file.numbers:
        return Layout(file.numbers[0], file.numbers[1], width)

    margin = min(next(at for at, cell in enumerate(row) if cell.strip()) for _, row in head)
    margin = min(margin, max(width - 2, 0))  # the empty columns to the left of the table
    first_two = Layout(margin, margin + 1, width)
    if not file.judges_content:
        return first_two
    texts = text_columns([cells for _, cells in head], width)[:2]
    if len(texts) == 1 and width > 1:
        file.report.notes.append(f"warning: Only column {texts[0] + 1} seems to hold sentences.")
    if len(texts) < 2 or texts == [margin, margin + 1]:
        return first_two
    named = file.in_header(first)  # the codes in each row say which sentence comes first
    source, target = sorted(texts, reverse=named != sorted(named))
    return Layout(source, target, width, basis=", as they hold sentences")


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
    reader = parse(file.lines(), delimiter, quoted, strict=True)
    done = 0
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
