"""A comparison as one HTML page, which loads nothing and runs no script."""

import base64
import re
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from evaluation.analysis import Analysis
from evaluation.tables import Table
from utils.languages import UNSPACED_CHARACTER
from utils.plots import Curves, draw_curves

TEMPLATE = Path(__file__).with_name("report.html.jinja")
SENTENCES = 20


class Section(NamedTuple):
    """The results on one test set."""

    test_name: str
    languages: str
    scores: Table
    analysis: Analysis


def marked(text: str, other: str) -> Markup:
    """Return `text` as HTML, with the words marked that `other` does not have."""
    pattern = r"\s*\S" if UNSPACED_CHARACTER.search(text + other) else r"\s*(?:\w+|\S)"
    words, other_words = (re.findall(pattern, side) for side in (text, other))
    first, second = (list(map(str.strip, side)) for side in (words, other_words))
    html = Markup()
    for change, start, end, _, _ in SequenceMatcher(None, first, second, False).get_opcodes():
        part = "".join(words[start:end])
        if change == "equal" or not part:
            html += part
        else:
            blank = " " if part[0].isspace() else ""
            html += Markup("{}<mark>{}</mark>").format(blank, part.lstrip())
    return html


def report(
    names: list[str], sections: list[Section], summaries: list[Table], histories: list[Curves]
) -> str:
    """Render the page. `summaries` are the tables that span directions or runs."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"marked": marked, "thousands": "{:,}".format}
    return environment.from_string(TEMPLATE.read_text(encoding="utf-8")).render(
        names=names,
        sections=sections,
        summaries=summaries,
        curves=base64.b64encode(draw_curves(histories, "svg")).decode() if histories else None,
        most_sentences=SENTENCES,
    )
