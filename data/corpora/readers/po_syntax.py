"""PO files as gettext reads them, rewritten into the stricter layout that polib needs.

gettext reads a stream of keywords, strings and comments. polib wants one string to a line and
comments on lines of their own, and it drops a line's last character without looking at it.
"""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

PREFIX = re.compile(r"#~\||#~|#\||")  # of the lines of an obsolete entry, or of a previous msgid
TOKEN = re.compile(
    r"""\s*+ (?: (?P<keyword> msgctxt | msgid_plural | msgid | msgstr (?:\s*+\[\s*+\d++\s*+\])? )
    | (?P<string> " (?:[^"\\]|\\.)*+ " )
    | (?P<mark> \#[.:,=] | \#++ ) [ ]? (?P<comment> .* ) )""",
    re.VERBOSE,
)


class Line(NamedTuple):
    number: int  # in the user's file
    text: str
    is_comment: bool = False


def tidy_lines(lines: Iterable[str], rewrite: Callable[[str], str]) -> list[Line]:
    """Return a line for each string and each comment, or raise a ValueError that names the line.

    A remark after a string moves to the top of its entry. Flags and references stay where they
    are, since gettext gives them to the next entry.
    """
    tidy = list[Line]()
    entry_start = 0
    keyword = ""  # that of the next string
    field = "msgstr"  # the last keyword of an entry, apart from those of its previous text
    for number, line in enumerate(lines, 1):
        prefix, tokens = tokenize(line.replace("\r", " ").strip(), number)
        is_previous = prefix.endswith("|")
        for token in tokens:
            if token["string"]:
                parts = prefix, keyword, rewrite(token["string"])
                tidy.append(Line(number, " ".join(filter(None, parts))))
                keyword = ""
            elif token["mark"]:
                mark = token["mark"].replace("=", ",")  # #= is gettext's newer #,
                is_remark = token is not tokens[0] and mark.endswith("#") and not is_previous
                comment = Line(number, f"{mark} {token['comment']}".rstrip(), is_comment=True)
                tidy.insert(entry_start if is_remark else len(tidy), comment)
                entry_start += is_remark
            elif keyword:
                raise ValueError(f"line {number:,} has a keyword where a string must follow")
            else:
                keyword = "".join(token["keyword"].split())
                if is_previous:
                    continue
                if keyword in ("msgctxt", "msgid") and field != "msgctxt":
                    if not field.startswith("msgstr"):
                        raise ValueError(f"the entry before line {number:,} has no msgstr")
                    entry_start = len(tidy)
                field = keyword
    if keyword or not field.startswith("msgstr"):
        raise ValueError("its last entry is incomplete")
    return tidy


def tokenize(line: str, number: int) -> tuple[str, list[re.Match[str]]]:
    """Return a line's prefix and its tokens."""
    match = PREFIX.match(line)
    prefix = match[0] if match else ""
    tokens, at = [], len(prefix)
    while at < len(line):
        token = TOKEN.match(line, at)
        if not token and line[at:].lstrip().startswith('"'):
            raise ValueError(f"line {number:,} must end with a quotation mark")
        if not token:
            raise ValueError(f"line {number:,} has text that is no keyword, string or comment")
        tokens.append(token)
        at = token.end()
    return prefix, tokens
