"""A comparison as tables: for a terminal, in Markdown, or in LaTeX."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from data.audit import describe_form, describe_seen, title
from evaluation.comparison import FEWEST_SENTENCES, LEVEL, Comparison, Scored, baseline_of, verdicts
from evaluation.seeds import DIGESTS, Groups, has_seeds, is_ranking
from evaluation.systems import short_names

LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "[": "{[}",
    "*": "{*}",
    **{char: f"\\{char}" for char in "#$%&_{}"},
}
MOST_SETTINGS = 6  # as columns of the ranking; more get a table of their own
PATHS = ("init_from", "tokenizer", "src_vectors", "tgt_vectors")  # the settings that name files


class Table(NamedTuple):
    title: str  # may be empty
    rows: list[list[str]]  # the header first
    verdicts: Sequence[str] = ()
    legend: str = ""  # how the outputs were decoded, and what ± and * mean
    notes: Sequence[str] = ()
    best: Collection[tuple[int, int]] = ()  # the row and column of each metric's best score


def cells(scored: Scored) -> Iterator[str]:
    for metric, estimate in scored.estimates.items():
        margin = "" if estimate.margin is None else f" ± {estimate.margin:.2f}"
        yield f"{estimate.score:.2f}{margin}{'*' if scored.differs(metric) else ''}"


def audit_notes(system: Scored) -> list[str]:
    seen = f"length {system.audit['length_ratio']:.0%}; {describe_seen(system.audit)}."
    notes = filter(None, (seen, *describe_form(system.audit), system.note))
    return [f"{system.name}: {note}" for note in notes]


def shared_notes(system: Scored) -> list[str]:
    """Return notes that read the same for all runs of one corpus. --json has each run's figures."""
    seen = f"The training text of {system.name} is not fully known, and may contain these lines."
    if system.audit["seen"]:
        seen = f"{system.audit['seen']:,} of these lines were in a system's training data."
    is_clean = system.audit["seen"] == 0 and not system.audit.get("unknown_training")
    form = "Some lines are not in Unicode's form NFC; --json has the scores after normalization."
    notes = ["" if is_clean else seen, form if "normalized" in system.audit else "", system.note]
    return list(filter(None, notes))


def signatures(system: Scored) -> list[str]:
    return [f"{title(metric)}: {score.signature}" for metric, score in system.estimates.items()]


def comparison_table(scores: Comparison, groups: Groups) -> Table:
    """Return a ranking of many runs, or else a row for each system."""
    if is_ranking(groups):
        return ranking_table(groups, scores)
    systems = scores.systems
    if metric := scores.metric:
        systems = sorted(systems, key=lambda system: -system.merit(metric))
    metrics = list(systems[0].estimates)
    rows = [["System", *map(title, metrics)]]
    rows += ([system.name, *cells(system)] for system in systems)
    legend = [scores.decoding]
    notes = [note for system in systems for note in audit_notes(system)]
    if systems[0].estimates["bleu"].margin is not None:
        legend.append("± spans a 95% interval over the choice of sentences. A lower TER is better.")
        notes += signatures(systems[0])
    if baseline := baseline_of(systems):
        legend.append(f"* marks p < {LEVEL} against {baseline.name}, by a paired bootstrap.")
    best = best_cells(systems, first_column=1)
    return Table(scores.title, rows, verdicts(systems, metrics), joined(legend), notes, best)


def ranking_table(groups: Groups, scores: Comparison) -> Table:
    """Return a row for each group of seeds, the best first."""
    metric = scores.metric or "bleu"
    ranked = sorted(zip(groups, scores.groups, strict=True), key=lambda row: -row[1].merit(metric))
    means = [mean for _, mean in ranked]
    with_seeds = has_seeds(groups)
    names = setting_columns(groups)
    if len(names) > MOST_SETTINGS:
        names = []
    headings = ["System", *names, *["Seeds"] * with_seeds]
    rows = [[*headings, *map(title, means[0].estimates)]]
    for group, mean in ranked:
        settings = [as_cell(group.settings[name]) if group.settings else "" for name in names]
        rows.append([mean.name, *settings, *[str(len(group.rows))] * with_seeds, *cells(mean)])

    legend = [scores.decoding]
    if with_seeds:
        legend.append("± is the standard deviation over the seeds.")
    if baseline := baseline_of(means):
        over = "seeds and sentences" if with_seeds else "sentences"
        legend.append(f"* marks p < {LEVEL} against {baseline.name}, by a paired test over {over}.")
        if any(len(group.seeds) == 1 for group in groups):
            legend.append("A single run cannot show the variance between seeds.")
    notes = dict.fromkeys(note for system in scores.systems for note in shared_notes(system))
    return Table(
        scores.title,
        rows,
        ranking_verdicts(means, metric),
        joined(legend),
        [*notes, *signatures(means[0])],
        best_cells(means, first_column=len(headings)),
    )


def ranking_verdicts(means: Sequence[Scored], metric: str) -> list[str]:
    """Say which system leads, and whether the differences from the baseline are significant."""
    best, *others = means
    if not others:
        return []
    extreme = "lowest" if metric == "ter" else "highest"
    score = best.estimates[metric].score
    sentences = [f"{best.name} has the {extreme} {title(metric)}, {score:.2f}."]
    baseline = baseline_of(means)
    if not baseline:
        return sentences
    if best.audit["lines"] < FEWEST_SENTENCES:
        return sentences + verdicts(means, [metric])
    if baseline is not best:
        sentences += verdicts(means, [metric])
    elif close := [mean.name for mean in others if not mean.differs(metric)]:
        sentences.append(f"It is not significantly better than {', '.join(close)}.")
    else:
        sentences.append("It is significantly better than every other system.")
    if undecided := [mean.name for mean in means if mean.estimates[metric].needs_seeds]:
        sentences.append(
            f"There are too few seeds to tell {', '.join(undecided)} from {baseline.name}: over "
            "the sentences alone the difference would be significant, so train more seeds."
        )
    return sentences


def best_cells(rows: Sequence[Scored], first_column: int) -> set[tuple[int, int]]:
    """Find each metric's best score, and those that are printed the same."""
    found = set()
    for column, metric in enumerate(rows[0].estimates if rows[1:] else (), first_column):
        merits = [round(system.merit(metric), 2) for system in rows]
        found |= {(row, column) for row, merit in enumerate(merits, 1) if merit == max(merits)}
    return found


def for_paper(scores: Comparison, groups: Groups) -> tuple[Comparison, Groups]:
    """Return a comparison without the folders and hashes, which mean nothing to its readers."""

    def renamed(rows: Sequence[Scored]) -> list[Scored]:
        names = short_names([row.name for row in rows])
        return [replace(row, name=name) for row, name in zip(rows, names, strict=True)]

    plain_groups = []
    for group in groups:
        settings = {name: value for name, value in group.settings.items() if name not in DIGESTS}
        settings |= {name: Path(settings[name]).name for name in PATHS if settings.get(name)}
        plain_groups.append(replace(group, settings=settings))
    scores = scores._replace(systems=renamed(scores.systems), groups=renamed(scores.groups))
    return scores, plain_groups


def joined(sentences: Sequence[str]) -> str:
    return " ".join(filter(None, sentences))


def setting_columns(groups: Groups) -> list[str]:
    return list(dict.fromkeys(name for group in groups for name in group.settings))


def as_cell(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).strip('"')


def settings_tables(groups: Groups) -> list[Table]:
    """Return a table of the runs' differing settings, unless the ranking already shows them."""
    runs = [group for group in groups if group.seeds]
    count = len(setting_columns(groups))
    if not count or (is_ranking(groups) and count <= MOST_SETTINGS):
        return []
    rows = [[name, *(as_cell(run.settings[name]) for run in runs)] for name in runs[0].settings]
    return [Table("Settings that differ", [["Setting", *(run.name for run in runs)], *rows])]


def escaped(table: Table, escape: Callable[[str], str]) -> list[list[str]]:
    return [[escape(" ".join(cell.split())) for cell in row] for row in table.rows]


def layout(rows: list[list[str]], style: str, figures: str = "left") -> str:
    """Lay out the rows in one of tabulate's styles. `figures` aligns all columns but the first."""
    from tabulate import tabulate

    header, *body = rows
    alignment = ["left", *(figures for _ in header[1:])]
    text = tabulate(body, header, style, disable_numparse=True, colalign=alignment)
    return "\n".join(line.strip() for line in text.splitlines())


def sentences(table: Table) -> list[str]:
    return list(filter(None, [*table.verdicts, table.legend, *table.notes]))


def as_text(table: Table) -> str:
    parts = [table.title, layout(escaped(table, str), "plain"), "\n".join(sentences(table))]
    return "\n\n".join(filter(None, parts))


def as_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", " ".join(text.split()))

    title = f"**{escape(table.title)}**" if table.title else ""
    notes = "\n".join(f"- {escape(note)}" for note in sentences(table))
    return "\n\n".join(filter(None, [title, layout(escaped(table, escape), "github"), notes]))


def as_latex(table: Table) -> str:
    """Return a table environment that needs no package. The notes become comments."""

    def escape(text: str) -> str:
        return " ".join(text.split()).translate(str.maketrans(LATEX))

    rows = escaped(table, escape)
    for row, column in table.best:
        score, rest = re.split(r"(?<=\.\d\d)", rows[row][column], maxsplit=1)
        rows[row][column] = rf"\textbf{{{score}}}{rest}"
    caption = escape(f"{table.title}. {table.legend}")
    label = "-".join(re.findall(r"[a-z0-9]+", table.title.lower()))
    lines = [
        r"\begin{table}",
        r"\centering",
        layout(rows, "latex_raw", "right"),
        rf"\caption{{{caption}}}",
        rf"\label{{tab:{label}}}",
        r"\end{table}",
    ]
    notes = (f"% {' '.join(note.split())}" for note in (*table.verdicts, *table.notes))
    return "\n".join([*lines, *notes])


FORMATS = {"text": as_text, "markdown": as_markdown, "latex": as_latex}
