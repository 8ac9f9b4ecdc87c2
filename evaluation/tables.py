"""A comparison as tables: for a terminal, in Markdown, or in LaTeX."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from data.audit import describe_form, describe_seen, title
from evaluation.comparison import FEWEST_SENTENCES, LEVEL, Comparison, Scored, verdicts
from evaluation.seeds import Groups, has_seeds, is_ranking

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
LATEX |= {"[": "{[}", "*": "{*}"} | {char: f"\\{char}" for char in "#$%&_{}"}
MOST_SETTINGS = 6  # as columns of the ranking; more get a table of their own
DERIVED = ("src_vocab_size", "tgt_vocab_size")  # these follow from other settings


class Table(NamedTuple):
    title: str  # may be empty
    rows: list[list[str]]  # the header first
    verdicts: Sequence[str] = ()
    legend: str = ""  # what ± and * mean
    notes: Sequence[str] = ()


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
    """Return a ranking of many runs, or else a row for each system, tested against the first."""
    if is_ranking(groups):
        return ranking_table(groups, scores)
    scored, first = scores.systems, scores.systems[0].estimates
    rows = [["System", *map(title, first)], *([system.name, *cells(system)] for system in scored)]
    notes = [note for system in scored for note in audit_notes(system)]
    if first["bleu"].margin is None:
        return Table(scores.title, rows, notes=notes)
    legend = "± spans a 95% interval over the choice of sentences. A lower TER is better."
    if tests := verdicts(scored):
        legend += f" * marks p < {LEVEL} against the first system, by paired bootstrap."
    return Table(scores.title, rows, tests, legend, [*notes, *signatures(scored[0])])


def ranking_table(groups: Groups, scores: Comparison) -> Table:
    """Return a row for each group of seeds, sorted by BLEU and tested against the best."""
    (caption, systems, means), with_seeds = scores, has_seeds(groups)
    ranked = sorted(zip(groups, means, strict=True), key=lambda pair: -bleu_of(pair[1]))
    names = differing if len(differing := setting_columns(groups)) <= MOST_SETTINGS else []
    rows = [["System", *names, *["Seeds"] * with_seeds, *map(title, means[0].estimates)]]
    for group, mean in ranked:
        settings = [as_cell(group.settings[name]) if group.settings else "" for name in names]
        rows.append([group.name, *settings, *[str(len(group.rows))] * with_seeds, *cells(mean)])
    (_, best), *others = ranked
    verdict = [f"{best.name} has the highest BLEU, {bleu_of(best):.2f}."] if others else []
    legend = ["± is the standard deviation over the seeds."] if with_seeds else []
    if others and others[0][1].estimates["bleu"].p_value is not None:
        if best.audit["lines"] < FEWEST_SENTENCES:
            verdict += verdicts(means)
        elif close := [mean.name for _, mean in others if not mean.differs("bleu")]:
            verdict.append(f"It is not significantly better than {', '.join(close)}.")
        else:
            verdict.append("It is significantly better than every other system.")
        over = "seeds and sentences" if with_seeds else "sentences"
        legend.append(f"* marks p < {LEVEL} against the first row, by a paired test over {over}.")
        if any(len(group.seeds) == 1 for group in groups):
            legend.append("A single run cannot show the variance between seeds.")
    notes = list(dict.fromkeys(note for system in systems for note in shared_notes(system)))
    return Table(caption, rows, verdict, " ".join(legend), [*notes, *signatures(best)])


def bleu_of(scored: Scored) -> float:
    return scored.estimates["bleu"].score


def setting_columns(groups: Groups) -> list[str]:
    names = (name for group in groups for name in group.settings if name not in DERIVED)
    return list(dict.fromkeys(names))


def as_cell(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).strip('"')


def settings_tables(groups: Groups) -> list[Table]:
    """Return a table of the runs' differing settings, unless the ranking already shows them."""
    runs = [group for group in groups if group.seeds]
    if not runs[1:] or (is_ranking(groups) and len(setting_columns(groups)) <= MOST_SETTINGS):
        return []
    rows = [[name, *(as_cell(run.settings[name]) for run in runs)] for name in runs[0].settings]
    return [Table("Settings that differ", [["Setting", *(run.name for run in runs)], *rows])]


def layout(table: Table, style: str, escape: Callable[[str], str], figures: str = "left") -> str:
    """Lay out the rows in one of tabulate's styles. `figures` aligns all columns but the first."""
    from tabulate import tabulate

    header, *body = ([escape(" ".join(cell.split())) for cell in row] for row in table.rows)
    alignment = ["left", *(figures for _ in header[1:])]
    text = tabulate(body, header, style, disable_numparse=True, colalign=alignment)
    return "\n".join(line.strip() for line in text.splitlines())


def sentences(table: Table) -> list[str]:
    return list(filter(None, [*table.verdicts, table.legend, *table.notes]))


def as_text(table: Table) -> str:
    parts = [table.title, layout(table, "plain", str), "\n".join(sentences(table))]
    return "\n\n".join(filter(None, parts))


def as_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", " ".join(text.split()))

    title = f"**{escape(table.title)}**" if table.title else ""
    notes = "\n".join(f"- {escape(note)}" for note in sentences(table))
    return "\n\n".join(filter(None, [title, layout(table, "github", escape), notes]))


def as_latex(table: Table) -> str:
    """Return a table environment that needs no package. The notes become comments."""

    def escape(text: str) -> str:
        return " ".join(text.split()).translate(str.maketrans(LATEX))

    caption = escape(f"{table.title}. {table.legend}")
    tabular = layout(table, "latex_raw", escape, "right")
    lines = [r"\begin{table}", r"\centering", tabular, rf"\caption{{{caption}}}", r"\end{table}"]
    notes = (f"% {' '.join(note.split())}" for note in (*table.verdicts, *table.notes))
    return "\n".join([*lines, *notes])


FORMATS = {"text": as_text, "markdown": as_markdown, "latex": as_latex}
