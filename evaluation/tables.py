"""A comparison as tables: for a terminal, in Markdown, or in LaTeX."""

import json
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from evaluation.comparison import LEVEL, TITLES, Estimate, Scored, verdicts
from evaluation.seeds import SeedGroup

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
LATEX |= {"[": "{[}", "*": "{*}"} | {char: f"\\{char}" for char in "#$%&_{}"}


class Table(NamedTuple):
    title: str  # may be empty
    rows: list[list[str]]  # the header first
    notes: Sequence[str] = ()


def with_margin(score: float, margin: float | None) -> str:
    return f"{score:.2f}" if margin is None else f"{score:.2f} ± {margin:.2f}"


def score_table(scored: Sequence[Scored], title: str = "") -> Table:
    """Each system's scores. If they have intervals, the notes have the verdicts and signatures."""

    def cell(estimate: Estimate) -> str:
        text = with_margin(estimate.score, estimate.margin)
        return f"{text}*" if estimate.is_significant else text

    first = scored[0].estimates
    rows = [["System", *map(TITLES.__getitem__, first)]]
    rows += [[system.name, *map(cell, system.estimates.values())] for system in scored]
    if first["bleu"].margin is None:
        return Table(title, rows)
    legend = "± spans a 95% interval. A lower TER is better."
    if len(scored) > 1:
        legend += f" * marks p < {LEVEL} against the first system, by paired bootstrap."
    warnings = [f"{system.name}: {system.note}" for system in scored if system.note]
    signatures = [f"{TITLES[metric]}: {estimate.signature}" for metric, estimate in first.items()]
    return Table(title, rows, [*warnings, *verdicts(scored), legend, *signatures])


def group_tables(groups: Sequence[SeedGroup]) -> list[Table]:
    """The groups' mean scores if any has several runs, and the settings in which they differ."""
    tables = []
    if any(len(group.members) > 1 for group in groups):
        metrics = list(groups[0].members[0].estimates)
        rows = [["Runs", "Seeds", *map(TITLES.__getitem__, metrics)]]
        for group in groups:
            cells = (with_margin(*group.mean_and_sd(metric)) for metric in metrics)
            rows.append([group.name, ", ".join(map(str, group.seeds)), *cells])
        tables.append(Table("Mean ± sd of the runs that differ only in their seed", rows))
    if len(groups) > 1:
        rows = [["Setting", *(group.name for group in groups)]]
        for name in groups[0].settings:
            values = (group.settings[name] for group in groups)
            rows.append([name, *(json.dumps(v, ensure_ascii=False).strip('"') for v in values)])
        tables.append(Table("Settings that differ", rows))
    return tables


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
