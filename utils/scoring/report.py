"""A comparison as one HTML page, which loads nothing and runs no script."""

import base64
import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from html import escape

from utils.languages import UNSPACED_CHARACTER
from utils.plots import History, overlaid_curves
from utils.scoring.analysis import Analysis, Bucket
from utils.scoring.comparison import Lines, Scored
from utils.scoring.tables import notes, score_rows

SENTENCES = 20
HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>dolmetsch: comparison</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: auto; padding: 1rem; }
h2 { margin: 2rem 0 0.3rem; }
p, li { color: #444; overflow-wrap: anywhere; }
div { overflow-x: auto; }
table { border-collapse: collapse; margin: 0.6rem 0 1.2rem; width: 100%; }
th, td { padding: 0.25rem 0.6rem; text-align: left; border-bottom: 1px solid #ddd; }
.sentences td:first-child, .sentences th:first-child { width: 20%; overflow-wrap: anywhere; }
.sentences td:last-child, .sentences th:last-child { width: 3rem; }
meter { width: 6rem; }
mark { background: #ffe08a; }
img { max-width: 100%; }
</style>
<h1>Comparison</h1>"""


def table(header: Iterable[str], rows: Iterable[Iterable[str]], kind: str = "scores") -> str:
    """The header is text, and the rows' cells are HTML."""
    titles = "".join(f"<th>{escape(title)}</th>" for title in header)
    body = "\n".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f'<div><table class="{kind}"><tr>{titles}</tr>\n{body}</table></div>'


def section(title: str, remark: str, *content: str) -> str:
    return "\n".join([f"<h2>{title}</h2>", f"<p>{escape(remark)}</p>", *content])


def bucket_table(header: Sequence[str], buckets: Iterable[Bucket]) -> str:
    bar = '<meter max="100" value="{0:.1f}"></meter> {0:.1f}'.format
    return table(header, ([name, f"{size:,}", *map(bar, own)] for name, size, own in buckets))


def marked(text: str, other: str) -> str:
    """`text` as HTML, with what `other` does not have marked."""
    pattern = r"\s*\S" if UNSPACED_CHARACTER.search(text + other) else r"\s*(?:\w+|\S)"
    own, others = (re.findall(pattern, each) for each in (text, other))
    first, second = (list(map(str.strip, words)) for words in (own, others))
    matcher = SequenceMatcher(None, first, second, autojunk=False)
    html = ""
    for change, start, end, _, _ in matcher.get_opcodes():
        part = escape("".join(own[start:end]))
        blank = " " * part[:1].isspace()
        html += part if change == "equal" or not part else f"{blank}<mark>{part.lstrip()}</mark>"
    return html


def sentence_tables(analysis: Analysis, names: Sequence[str], sources: Lines | None) -> list[str]:
    tables = []
    for row, scores in analysis.telling_sentences(SENTENCES):
        texts = [lines[row] for lines in analysis.outputs]
        rows = [["source", escape(sources[row]), ""]] if sources else []
        rows += [["reference", escape(lines[row]), ""] for lines in analysis.references]
        for name, text, score in zip(names, texts, scores, strict=True):
            other = next((each for each in texts if each != text), analysis.references[0][row])
            rows.append([escape(name), marked(text, other), f"{score:.0f}"])
        tables.append(table([f"Line {row + 1:,}", "Text", "chrF"], rows, "sentences"))
    return tables or ["<p>There are none.</p>"]


def report(
    scored: Sequence[Scored],
    analysis: Analysis,
    sources: Lines | None,
    training_targets: Iterable[str] | None,
    histories: Sequence[tuple[str, History]],
) -> str:
    names, (header, *rows) = [system.name for system in scored], score_rows(scored)
    counted = "the references" if training_targets is None else "the training targets"
    frequencies = analysis.by_frequency(training_targets or analysis.references[0])
    parts = [
        HEAD,
        section(
            "Scores",
            f"On {len(analysis.references[0]):,} sentences.",
            table(header, (map(escape, row) for row in rows)),
            "<ul>" + "".join(f"<li>{escape(note)}</li>" for note in notes(scored)) + "</ul>",
        ),
        section(
            "BLEU by sentence length",
            "A length is the reference's, in words and punctuation marks.",
            bucket_table(["Length", "Sentences", *names], analysis.by_length()),
        ),
        section(
            "Accuracy by word frequency",
            f"The F-measure of the words that occur so many times in {counted}.",
            bucket_table(["Frequency", "Words", *names], frequencies),
        ),
    ]
    if histories:
        picture = base64.b64encode(overlaid_curves(histories)).decode()
        image = f'<img alt="Validation loss and BLEU" src="data:image/svg+xml;base64,{picture}">'
        parts.append(section("Training curves", "Losses compare within one vocabulary.", image))
    title = "Where the systems differ most" if names[1:] else "The worst sentences"
    other = "another system" if names[1:] else "the reference"
    remark = f"By chrF. Words are marked where they differ from {other}."
    return "\n".join([*parts, section(title, remark, *sentence_tables(analysis, names, sources))])
