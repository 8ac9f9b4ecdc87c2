"""A comparison as tables: for a terminal, in Markdown, or in LaTeX."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from data.audit import describe_form, describe_seen
from evaluation.comparison import LEVEL, TITLES, Scored, verdicts
from evaluation.seeds import SeedGroup

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
LATEX |= {"[": "{[}", "*": "{*}"} | {char: f"\\{char}" for char in "#$%&_{}"}


class Table(NamedTuple):
    title: str  # may be empty
    rows: list[list[str]]  # the header first
    notes: Sequence[str] = ()


def cells(scored: Scored) -> Iterator[str]:
    for own in scored.estimates.values():
        margin = "" if own.margin is None else f" ± {own.margin:.2f}"
        yield f"{own.score:.2f}{margin}{'*' if own.is_significant else ''}"


def score_table(scored: Sequence[Scored], title: str = "") -> Table:
    """Each system's scores and audit. With intervals, the notes have verdicts and signatures."""
    first = scored[0].estimates
    rows = [["System", *map(TITLES.__getitem__, first)]]
    rows += [[system.name, *cells(system)] for system in scored]
    notes = [
        f"{system.name}: {note}"
        for system in scored
        for note in (
            f"length {system.audit['length_ratio']:.0%}; {describe_seen(system.audit)}.",
            *describe_form(system.audit),
            system.note,
        )
        if note
    ]
    if first["bleu"].margin is None:
        return Table(title, rows, notes)
    legend = "± spans a 95% interval over the choice of sentences. A lower TER is better."
    if tests := verdicts(scored):
        legend += f" * marks p < {LEVEL} against the first system, by paired bootstrap."
    signatures = [f"{TITLES[metric]}: {estimate.signature}" for metric, estimate in first.items()]
    return Table(title, rows, [*notes, *tests, legend, *signatures])


def group_table(groups: Sequence[SeedGroup], scored: Sequence[Scored], title: str) -> Table:
    rows = [["Runs", "Seeds", *map(TITLES.__getitem__, scored[0].estimates)]]
    for group, own in zip(groups, scored, strict=True):
        rows.append([group.name, ", ".join(map(str, group.seeds)), *cells(own)])
    legend = "± is the standard deviation over the seeds."
    if tests := verdicts(scored):
        legend += f" * marks p < {LEVEL} against the first group, over seeds and sentences."
    if tests and any(len(group.seeds) == 1 for group in groups):
        legend += " A lone run's seed is taken as fixed."
    heading = "Mean ± sd of the runs that differ only in their seed"
    return Table(f"{title}: {heading}" if title else heading, rows, [*tests, legend])


def settings_table(groups: Sequence[SeedGroup]) -> Table:
    rows = [["Setting", *(group.name for group in groups)]]
    for name in groups[0].settings:
        values = (group.settings[name] for group in groups)
        rows.append([name, *(json.dumps(v, ensure_ascii=False).strip('"') for v in values)])
    return Table("Settings that differ", rows)


def layout(table: Table, style: str, escape: Callable[[str], str], figures: str = "left") -> str:
    """Lay out the rows in one of tabulate's styles. `figures` aligns all columns but the first."""
    from tabulate import tabulate

    header, *body = ([escape(" ".join(cell.split())) for cell in row] for row in table.rows)
    alignment = ["left", *(figures for _ in header[1:])]
    text = tabulate(body, header, style, disable_numparse=True, colalign=alignment)
    return "\n".join(line.strip() for line in text.splitlines())


def as_text(table: Table) -> str:
    parts = [table.title, layout(table, "plain", str), "\n".join(table.notes)]
    return "\n\n".join(filter(None, parts))


def as_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", " ".join(text.split()))

    title = f"**{escape(table.title)}**" if table.title else ""
    notes = "\n".join(f"- {escape(note)}" for note in table.notes)
    return "\n\n".join(filter(None, [title, layout(table, "github", escape), notes]))


def as_latex(table: Table) -> str:
    title, *notes = (text and f"% {' '.join(text.split())}" for text in (table.title, *table.notes))
    tabular = layout(table, "latex_raw", lambda cell: cell.translate(str.maketrans(LATEX)), "right")
    return "\n".join(filter(None, [title, tabular, *notes]))


FORMATS = {"text": as_text, "markdown": as_markdown, "latex": as_latex}
