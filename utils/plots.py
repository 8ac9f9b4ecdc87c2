"""Pictures of a run, and of a model's attention. matplotlib is loaded only to draw one."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from utils.console import log
from utils.errors import DolmetschError
from utils.files import write_atomically

MOST_MAPS = 8
CELL = 0.26  # inches
LONGEST_SIDE = 25  # inches; the cells of a longer sentence shrink

History = Sequence[Mapping[str, float]]  # the rows of metrics.jsonl
AttentionMap = tuple[Sequence[str], Sequence[str], Sequence[Sequence[float]]]


@contextmanager
def drawing(picture: io.BytesIO, kind: str, width: float, height: float) -> Iterator[Any]:
    """Yield a figure, and then save it. Labels are plain text, never formulas."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure  # not pyplot, which would look for a screen

    plain = {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
    with rc_context(plain), warnings.catch_warnings(record=True) as caught:  # type: ignore[arg-type]
        warnings.simplefilter("always")
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        figure.savefig(picture, format=kind, dpi=120)
    if kind != "svg" and any("missing from" in str(warning.message) for warning in caught):
        log.warning("The font lacks some characters. An .svg file leaves them to its viewer.")


def label(text: str, longest: int = 24) -> str:
    text = "".join(char if char.isprintable() else "�" for char in text)
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def draw_curves(histories: Sequence[tuple[str, History]], kind: str) -> bytes:
    """A picture of named runs' losses and validation BLEU."""
    with drawing(picture := io.BytesIO(), kind, 9, 3.5) as figure:
        loss, bleu = figure.subplots(1, 2)
        for number, (_, rows) in enumerate(histories):
            steps, colour = [row["step"] for row in rows], f"C{number % 10}"
            loss.plot(steps, [row["train_loss"] for row in rows], f"{colour}:")
            loss.plot(steps, [row["val_loss"] for row in rows], f"{colour}o-")
            bleu.plot(steps, [row["val_bleu"] for row in rows], f"{colour}o-")
        loss.set(xlabel="step", ylabel="loss per token")
        loss.legend(["training", "validation"])
        bleu.set(xlabel="step", ylabel="validation BLEU")
        legend = bleu.legend(["-"] * len(histories))  # it would leave out a name such as _a
        for entry, (name, _) in zip(legend.texts, histories, strict=True):
            entry.set_text(label(name[::-1], 40)[::-1])  # a path's end tells it apart
    return picture.getvalue()


def plot_attention(maps: Sequence[AttentionMap], path: Path) -> None:
    """A heat map for each of the first few (source tokens, target tokens, weights)."""
    if not maps:
        raise DolmetschError(f"The input has no words, so there is nothing to draw in {path}.")
    if len(maps) > MOST_MAPS:
        log.warning(f"{path} shows only the first {MOST_MAPS} sentences.")
    maps = maps[:MOST_MAPS]
    cell = min(CELL, LONGEST_SIDE / max(len(side) for each in maps for side in each))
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
