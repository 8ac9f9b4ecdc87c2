"""The validation figures, by which the best epoch is chosen."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import fmean

from data import CorpusLoader
from data.corpora.mixing import by_direction
from data.text import normalize
from inference import TrainedModel, greedy_decode_batch
from inference.plain import within_limit
from model import TranslationModel
from training.runs.checkpoint import Row
from training.runs.run import Run
from utils.devices import batch_factor, retry_on_out_of_memory
from utils.languages import Direction
from utils.metrics import bleu, chrf, compute_bleu

SHARED_SENTENCES = 2000  # several directions share this many, so that an epoch's end stays short
FEWEST_SENTENCES = 200  # for each direction

Lines = Sequence[str]
Metric = Callable[[Lines, Lines, Lines], float]  # of the outputs, the references and the sources

# Each is logged as val_<name>. Higher is better. To choose by one, add it to `select_by` too.
METRICS: dict[str, Metric] = {
    "bleu": lambda outputs, references, sources: bleu(outputs, references),
    "chrf": lambda outputs, references, sources: chrf(outputs, references),
}
# These are computed only if --select-by names them.
FURTHER_METRICS: dict[str, Metric] = {
    "chrf++": lambda outputs, references, sources: chrf(outputs, references, word_order=2),
}


def validate(run: Run, model: TrainedModel, translated: Mapping[Direction, list[str]] = {}) -> Row:
    """The validation loss, and each metric's mean over the directions.

    `translated` spares the search, if the model's translations are known already.
    """
    work = partial(validation_row, run, model, translated)
    return retry_on_out_of_memory(work, run.trainer.free_memory)


def validation_row(run: Run, model: TrainedModel, translated: Mapping[Direction, list[str]]) -> Row:
    batch_size = run.config.data.batch * batch_factor(run.trainer.device)
    row: Row = {"val_loss": run.trainer.mean_loss(run.loader.batches("val", size=batch_size))}
    if not math.isfinite(row["val_loss"]):
        return row

    metrics = dict(METRICS)
    if (select_by := run.config.training.select_by) in FURTHER_METRICS:
        metrics[select_by] = FURTHER_METRICS[select_by]
    splits = by_direction(run.loader.parts, "val")
    directions = {}
    for direction, split in splits.items():
        if len(splits) > 1 and not run.is_fine_tuning:
            split = split.sample(max(SHARED_SENTENCES // len(splits), FEWEST_SENTENCES))
        sources = list(split.sources)
        references = list(map(normalize, split.targets))  # the form that a model writes
        outputs = translated.get(direction) or translate(run, model, direction, sources)
        directions["-".join(direction)] = {
            f"val_{name}": metric(outputs, references, sources) for name, metric in metrics.items()
        }
    for name in metrics:
        row[f"val_{name}"] = fmean(scores[f"val_{name}"] for scores in directions.values())
    if run.config.training.compute_bleu:
        row["val_compute_bleu"] = published_bleu(model.network, run.loader)
    if len(directions) > 1:
        row["directions"] = directions
    return row


def translate(run: Run, model: TrainedModel, direction: Direction, sources: Lines) -> list[str]:
    """Translate by the plain greedy search, which ranks epochs well enough.

    A fine-tuned model must not end below its parent, so it gets the translator of the final scores.
    """
    if run.is_fine_tuning:
        return run.translator(model, direction).translate(sources)
    plain = run.greedy_translator(model, direction)
    return plain.translate(within_limit(source, plain.text) for source in sources)


def published_bleu(model: TranslationModel, loader: CorpusLoader) -> float:
    """Greedy validation `compute_bleu`, by the method of the classic LSTM's published 0.1919.

    That method lets <UNK> match <UNK>, and keeps <EOS> in the references but not in the
    predictions. So the figure is good for that one comparison, and never chooses a model.
    """
    predictions = []
    references = []
    for src, tgt in loader.batches("val"):
        predictions += greedy_decode_batch(model, src)
        references += tgt[:, 1:].tolist()
    return compute_bleu(predictions, references, inference=True)
