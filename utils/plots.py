"""Pictures of a run, and of a model's attention. matplotlib is loaded only to draw one."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

from config import require
from utils.console import log
from utils.errors import DolmetschError
from utils.files import write_atomically

PICTURES = (".png", ".svg", ".pdf")
LINE_STYLES = ("o-", "s--", "^-.", "D:", "v-", "X--", "P-.")
MOST_MAPS = 8
CELL = 0.26  # inches
LONGEST_SIDE = 25  # inches; the cells of a longer sentence shrink

History = Sequence[Mapping[str, float]]  # the rows of metrics.jsonl
AttentionMap = tuple[Sequence[str], Sequence[str], Sequence[Sequence[float]]]


class Curves(NamedTuple):
    name: str
    runs: Sequence[History]  # one for each seed
    is_fine_tuned: bool = False  # such a run validates as its final scores are decoded


@contextmanager
def drawing(picture: io.BytesIO, kind: str, width: float, height: float) -> Iterator[Any]:
    """Yield a figure, and then save it. Labels are plain text, never formulas."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure  # not pyplot, which would look for a screen

    plain = {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
    plain["pdf.fonttype"] = 42  # TrueType; publishers refuse the default, Type 3
    with rc_context(plain), warnings.catch_warnings(record=True) as caught:  # type: ignore[arg-type]
        warnings.simplefilter("always")
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        figure.savefig(picture, format=kind, dpi=120)
    if kind != "svg" and any("missing from" in str(warning.message) for warning in caught):
        log.warning("The font lacks some characters. An .svg file leaves them to its viewer.")


def picture_format(flag: str, path: Path) -> str:
    """Return png, svg or pdf, by the name of the file that a flag gives."""
    is_known = path.suffix.lower() in PICTURES
    require(is_known, f"{flag} takes a file name that ends in one of {', '.join(PICTURES)}.")
    return path.suffix[1:].lower()


def label(text: str, longest: int = 24) -> str:
    text = "".join(char if char.isprintable() else "�" for char in text)
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def draw_curves(groups: Sequence[Curves], kind: str) -> bytes:
    """Draw the validation loss and BLEU of named groups of runs, as mean ± standard deviation."""
    import numpy as np
    from matplotlib import colormaps

    legend_rows = (len(groups) + 1) // 2
    with drawing(picture := io.BytesIO(), kind, 7, 2.8 + 0.22 * legend_rows) as figure:
        panels = dict(zip(("val_loss", "val_bleu"), figure.subplots(1, 2), strict=True))
        # This map's lightness rises steadily, so its colours stay apart when printed in grey.
        colours = colormaps["viridis"](np.linspace(0, 0.8, len(groups)))
        for (_, runs, _), colour, style in zip(groups, colours, cycle(LINE_STYLES)):
            # Seeds may validate at slightly different steps, or stop at different ones.
            steps = [row["step"] for row in max(runs, key=len)]
            for name, axes in panels.items():
                curves = ([(row["step"], row[name]) for row in rows] for rows in runs)
                values = np.array([np.interp(steps, *np.transpose(curve)) for curve in curves])
                mean, every = values.mean(0), max(len(steps) // 12, 1)
                axes.plot(steps, mean, style, color=colour, markersize=4, markevery=every)
                if runs[1:]:
                    spread = values.std(0, ddof=1)
                    axes.fill_between(steps, mean - spread, mean + spread, fc=colour, alpha=0.25)
        names = [label(name[::-1], 40)[::-1] for name, *_ in groups]  # an end tells a path apart
        lines = list(panels["val_loss"].lines)
        if len(groups) == len(runs) == 1:
            losses = [row["train_loss"] for row in runs[0]]
            lines += panels["val_loss"].plot(steps, losses, ":", color="grey")
            names.append("training loss")
        panels["val_loss"].set(xlabel="step", ylabel="validation loss")
        panels["val_bleu"].set(xlabel="step", ylabel="validation BLEU")
        panels["val_bleu"].set_title(describe_validation(groups), fontsize="small")
        place = {"loc": "outside upper center", "ncols": 2, "frameon": False}
        legend = figure.legend(lines, ["-"] * len(names), **place)  # it would omit a name like _a
        for entry, name in zip(legend.texts, names, strict=True):
            entry.set_text(name)
    return picture.getvalue()


def describe_validation(groups: Sequence[Curves]) -> str:
    """Say how the outputs behind the curves of BLEU were decoded."""
    plain = "raw output of a greedy search (beam 1)"
    fine_tuned = "with text handling and the model's beam"
    if all(group.is_fine_tuned for group in groups):
        return fine_tuned
    if any(group.is_fine_tuned for group in groups):
        return f"{plain}; if fine-tuned,\n{fine_tuned}"
    return plain


def plot_attention(maps: Sequence[AttentionMap], path: Path) -> None:
    """A heat map for each of the first few (source tokens, target tokens, weights)."""
    if not maps:
        raise DolmetschError(f"The input has no words, so there is nothing to draw in {path}.")
    if len(maps) > MOST_MAPS:
        log.warning(f"{path} shows only the first {MOST_MAPS} sentences.")
    maps = maps[:MOST_MAPS]
    cell = min(CELL, LONGEST_SIDE / max(len(side) for sides in maps for side in sides))
    width = 3.5 + cell * max(len(source) for source, _, _ in maps)
    heights = [1.5 + cell * len(target) for _, target, _ in maps]
    with drawing(picture := io.BytesIO(), path.suffix[1:].lower(), width, sum(heights)) as figure:
        panels = figure.subplots(len(maps), squeeze=False, height_ratios=heights)[:, 0]
        for axes, (source, target, weights) in zip(panels, maps, strict=True):
            image = axes.imshow(weights, cmap="Blues", vmin=0, vmax=1)
            axes.xaxis.tick_top()
            slanted = {"rotation": 50, "ha": "left", "rotation_mode": "anchor"}
            axes.set_xticks(range(len(source)), list(map(label, source)), **slanted)
            axes.set_yticks(range(len(target)), list(map(label, target)))
            axes.tick_params(length=0, labelsize=10 * cell / CELL)
        figure.colorbar(image, ax=panels[0], label="attention", shrink=0.8)
    write_atomically(path, picture.getvalue())
