"""Which columns of a table without a header hold sentences."""

import re
from collections.abc import Sequence
from statistics import median

# An id, a hash, a path or an address has no blank, and has a digit or one of these signs inside.
CODE = re.compile(r"(?=\S*(\d|\w[_/:@]+\w))[!-~]+|https?://\S+")
LETTER = re.compile(r"[^\W\d_]")
NUMBER = re.compile(r"\d+")
REPEATS = 10  # on average, from which short texts are labels, such as a language or a genre
LABEL_WORDS = 4


def text_columns(rows: Sequence[Sequence[str]], width: int) -> list[int]:
    """Return the columns that hold text, and not scores, ids, addresses, codes or labels."""
    columns = ([row[at].strip() for row in rows if at < len(row)] for at in range(width))
    return [at for at, cells in enumerate(columns) if is_text(list(filter(None, cells)))]


def is_text(cells: Sequence[str]) -> bool:
    words = [cell for cell in cells if LETTER.search(cell) and not CODE.fullmatch(cell)]
    if 2 * len(words) <= len(cells):
        return False
    patterns = {NUMBER.sub("0", cell) for cell in cells}  # so that all verses of a book are one
    is_short = median(len(cell.split()) for cell in cells) <= LABEL_WORDS
    is_constant = len(set(cells)) == 1 < len(cells)
    is_label = is_short and len(cells) >= REPEATS * len(patterns)
    return not (is_constant or is_label)
