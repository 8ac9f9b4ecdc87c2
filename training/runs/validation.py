"""The validation figures, by which the best epoch is chosen."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from data import CorpusLoader
from data.corpora.mixing import by_direction
from data.text import normalize
from inference import TrainedModel, greedy_decode_batch
from inference.plain import within_limit
from model import TranslationModel
from training.runs.checkpoint import Row
from training.runs.run import Run
from utils.devices import batch_factor
from utils.languages import Direction
from utils.metrics import bleu, chrf, compute_bleu

SHARED_SENTENCES = 2000  # several directions share this many, so that an epoch's end stays short
FEWEST_SENTENCES = 200  # for each direction

# Each is logged as val_<name>. Higher is better. To choose by one, add it to `select_by` too.
METRICS: dict[str, Callable[[Sequence[str], Sequence[str]], float]] = {"bleu": bleu, "chrf": chrf}


def validate(run: Run, model: TrainedModel, translated: Mapping[Direction, list[str]] = {}) -> Row:
    """The validation loss, and each metric's mean over the directions.

    `translated` spares the search, if the model's translations are known already.
    """
    return run.trainer.replay.making_room_for(lambda: validation_row(run, model, translated))


def validation_row(run: Run, model: TrainedModel, translated: Mapping[Direction, list[str]]) -> Row:
    size = run.config.data.batch * batch_factor(run.trainer.device)
    row: Row = {"val_loss": run.trainer.mean_loss(run.loader.batches("val", size=size))}
    if not math.isfinite(row["val_loss"]):
        return row
    # The plain greedy search ranks epochs well enough. But a fine-tuned model must not end below
    # its parent, so it is judged by the translator of the final scores.
    is_quick = not (run.parent and run.parent.is_fine_tuned)
    splits, directions = by_direction(run.loader.parts, "val"), {}
    for direction, split in splits.items():
        if len(splits) > 1 and is_quick:
            split = split.sample(max(SHARED_SENTENCES // len(splits), FEWEST_SENTENCES))
        if not (hypotheses := translated.get(direction)):
            if is_quick:
                plain = run.greedy_translator(model, direction)
                hypotheses = plain.translate(within_limit(s, plain.text) for s in split.sources)
            else:
                hypotheses = run.translator(model, direction).translate(split.sources)
        texts = hypotheses, list(map(normalize, split.targets))  # the form that a model writes
        directions["-".join(direction)] = {f"val_{n}": f(*texts) for n, f in METRICS.items()}
    row |= {f"val_{n}": fmean(d[f"val_{n}"] for d in directions.values()) for n in METRICS}
    if run.config.training.compute_bleu:
        row["val_compute_bleu"] = published_bleu(model.network, run.loader)
    return row | {"directions": directions} if len(directions) > 1 else row


def published_bleu(model: TranslationModel, loader: CorpusLoader) -> float:
    """Greedy validation `compute_bleu`, by the method of the classic LSTM's published 0.1919.

    That method lets <UNK> match <UNK>, and keeps <EOS> in the references but not in the
    predictions. So the figure is good for that one comparison, and never chooses a model.
    """
    predictions, references = [], []
    for src, tgt in loader.batches("val"):
        predictions += greedy_decode_batch(model, src)
        references += tgt[:, 1:].tolist()
    return compute_bleu(predictions, references, inference=True)
