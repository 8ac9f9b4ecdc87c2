"""Which columns of a table without a header hold sentences."""

import re
from collections.abc import Sequence
from statistics import median

# An id, a hash, a path or an address has no blank, and has a digit or one of these signs inside.
CODE = re.compile(r"(?=\S*(\d|\w[_/:@]+\w))[!-~]+|https?://\S+")
LETTER = re.compile(r"[^\W\d_]")
NUMBER = re.compile(r"\d+")
# Short texts that each recur so often are labels, such as a genre, or the codes of languages.
LABEL_WORDS = 4
LABEL_REPEATS = 10
LANGUAGE_LETTERS = 3
LANGUAGE_REPEATS = 3


def text_columns(rows: Sequence[Sequence[str]], width: int) -> list[int]:
    """Return the columns that hold text, and not scores, ids, addresses, codes or labels."""
    columns = ([row[at].strip() for row in rows if at < len(row)] for at in range(width))
    return [at for at, cells in enumerate(columns) if is_text(list(filter(None, cells)))]


def is_text(cells: Sequence[str]) -> bool:
    distinct = set(map(str.casefold, cells))
    words = [cell for cell in distinct if LETTER.search(cell) and not CODE.fullmatch(cell)]
    if 2 * len(words) <= len(distinct) or len(distinct) == 1 < len(cells):
        return False
    if median(map(len, cells)) <= LANGUAGE_LETTERS:
        return len(cells) < LANGUAGE_REPEATS * len(distinct)
    patterns = {NUMBER.sub("0", cell) for cell in distinct}  # so that all verses of a book are one
    is_short = median(len(cell.split()) for cell in cells) <= LABEL_WORDS
    return not (is_short and len(cells) >= LABEL_REPEATS * len(patterns))
