"""Pictures of a run."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from utils.files import write_atomically


def plot_curves(history: Sequence[Mapping[str, float]], path: Path) -> None:
    """Draw the losses and validation BLEU from the rows of metrics.jsonl."""
    from matplotlib.figure import Figure  # not pyplot, which would look for a screen

    figure = Figure(figsize=(9, 3.5), layout="constrained")
    loss, bleu = figure.subplots(1, 2)
    steps = [row["step"] for row in history]
    loss.plot(steps, [row["train_loss"] for row in history], "o-", label="training")
    loss.plot(steps, [row["val_loss"] for row in history], "o-", label="validation")
    loss.set(xlabel="step", ylabel="smoothed cross-entropy per token")
    loss.legend()
    bleu.plot(steps, [row["val_bleu"] for row in history], "o-", color="C1")
    bleu.set(xlabel="step", ylabel="validation BLEU (greedy)")
    for axes in (loss, bleu):
        axes.grid(alpha=0.3)
    picture = io.BytesIO()
    figure.savefig(picture, dpi=120)
    write_atomically(path, picture.getvalue())
