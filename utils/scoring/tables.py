"""A comparison as a table: for a terminal, in Markdown, or in LaTeX."""

import re
from collections.abc import Sequence

from utils.scoring.comparison import LEVEL, TITLES, Scored, verdicts

Rows = list[list[str]]

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
LATEX |= {"[": "{[}", "*": "{*}"} | {char: f"\\{char}" for char in "#$%&_{}"}


def score_rows(scored: Sequence[Scored]) -> Rows:
    """The header first."""
    rows = [["System", *(TITLES[metric] for metric in scored[0].estimates)]]
    for system in scored:
        cells = (
            f"{found.score:.2f} ± {found.high - found.score:.2f}{'*' * found.is_significant}"
            for found in system.estimates.values()
        )
        rows.append([system.name, *cells])
    return rows


def notes(scored: Sequence[Scored]) -> list[str]:
    legend = "± spans a 95% interval. A lower TER is better."
    if scored[1:]:
        legend += f" * marks p < {LEVEL} against the first system, by paired bootstrap."
    signatures = (
        f"{TITLES[name]}: {found.signature}" for name, found in scored[0].estimates.items()
    )
    return [*verdicts(scored), legend, *signatures]


def as_text(scored: Sequence[Scored]) -> str:
    rows = score_rows(scored)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([*table, "", *notes(scored)])


def as_markdown(scored: Sequence[Scored]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", " ".join(text.split()))

    header, *body = ([plain(cell) for cell in row] for row in score_rows(scored))
    table = (f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))
    return "\n".join([*table, "", *(f"- {plain(note)}" for note in notes(scored))])


def as_latex(scored: Sequence[Scored]) -> str:
    header, *body = (
        " & ".join(" ".join(cell.split()).translate(str.maketrans(LATEX)) for cell in row) + r" \\"
        for row in score_rows(scored)
    )
    opening = rf"\begin{{tabular}}{{l{'r' * len(scored[0].estimates)}}}"
    table = [opening, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"]
    return "\n".join([*table, *(f"% {' '.join(note.split())}" for note in notes(scored))])


FORMATS = {"text": as_text, "markdown": as_markdown, "latex": as_latex}
