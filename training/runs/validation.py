"""What is chosen on the validation split: the best epoch and, with --tune-search, the search."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from sacrebleu.metrics import BLEU, CHRF

from data import CorpusLoader, Split
from data.corpora.mixing import by_direction
from data.text import normalize
from inference import TrainedModel, greedy_decode_batch
from model import TranslationModel
from training.runs.checkpoint import Row
from training.runs.run import Run
from utils.console import log
from utils.devices import batch_factor
from utils.languages import Direction
from utils.metrics import compute_bleu, fitting_tokenizer

SHARED_SENTENCES = 2000  # several directions share this many, so that an epoch's end stays short
FEWEST_SENTENCES = 200  # for each direction
FEWEST_TO_TUNE, MOST_TO_TUNE = 100, 300  # sentences of a direction; on fewer, chance would choose
PIECE_SHARES = (0.7, 0.5, 0.35)  # of the longest sentence that the training corpus supports
LENGTH_PENALTIES = (1.25, 1.5, 2.0)
LEAST_GAIN = 0.2
LONGEST_OUTPUT = 1.05  # times the references' length; chrF would reward rambling beyond it


def bleu(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    metric = BLEU(tokenize=fitting_tokenizer(references))
    return float(metric.corpus_score(hypotheses, [references]).score)


def chrf(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    return float(CHRF().corpus_score(hypotheses, [references]).score)


# Each is logged as val_<name>. Higher is better. To choose by one, add it to `select_by` too.
METRICS: dict[str, Callable[[Sequence[str], Sequence[str]], float]] = {"bleu": bleu, "chrf": chrf}


def validate(run: Run, model: TrainedModel, translated: Mapping[Direction, list[str]] = {}) -> Row:
    """The validation loss, and each metric's mean over the directions.

    `translated` spares the search, if the model's translations are known already.
    """
    size = run.config.data.batch * batch_factor(run.trainer.device)
    row: Row = {"val_loss": run.trainer.mean_loss(run.loader.batches("val", size=size))}
    if not math.isfinite(row["val_loss"]):
        return row
    # Greedy search ranks epochs well enough. But a fine-tuned model must not end below its
    # parent, so it is judged by the search of the final scores.
    is_quick = not (run.parent and run.parent.is_fine_tuned)
    splits, directions = by_direction(run.loader.parts, "val"), {}
    for direction, split in splits.items():
        if len(splits) > 1 and is_quick:
            split = split.sample(max(SHARED_SENTENCES // len(splits), FEWEST_SENTENCES))
        if not (hypotheses := translated.get(direction)):
            translator = run.translator(model, direction, 1 if is_quick else None)
            hypotheses = translator.translate(split.sources)
        texts = hypotheses, list(map(normalize, split.targets))  # the form that a model writes
        directions["-".join(direction)] = {f"val_{n}": f(*texts) for n, f in METRICS.items()}
    row |= {f"val_{n}": fmean(own[f"val_{n}"] for own in directions.values()) for n in METRICS}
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


def tune_search(run: Run, model: TrainedModel) -> TrainedModel:
    """Choose each direction's longest piece of a sentence, and then the length penalty.

    A model of a small corpus tends to stop early, above all on sentences longer than those it
    knows. Shorter pieces and a higher penalty make it say the rest.
    """
    splits = {
        direction: split.sample(MOST_TO_TUNE)
        for direction, split in by_direction(run.loader.parts, "val").items()
        if len(split) >= FEWEST_TO_TUNE
    }
    for direction, split in splits.items():
        longest = model.text.for_direction(*direction).lexicon.longest
        shorter = (with_longest(model, direction, int(longest * s)) for s in PIECE_SHARES)
        model = best_of([model, *shorter], run, {direction: split})
    if splits:
        penalties = (p for p in LENGTH_PENALTIES if p > model.search.length_penalty)
        higher = (replace(model, search=replace(model.search, length_penalty=p)) for p in penalties)
        model = best_of([model, *higher], run, splits)
        pieces = (str(model.text.for_direction(*each).lexicon.longest) for each in splits)
        log.info(
            f"Chosen on validation: a length penalty of {model.search.length_penalty:g}, and "
            f"sentences of up to {', '.join(pieces)} characters in one piece."
        )
    return model


def with_longest(model: TrainedModel, direction: Direction, longest: int) -> TrainedModel:
    pipelines = (
        replace(p, lexicon=replace(p.lexicon, longest=longest)) if p.direction == direction else p
        for p in model.text.pipelines
    )
    return replace(model, text=replace(model.text, pipelines=tuple(pipelines)))


def best_of(
    models: list[TrainedModel], run: Run, splits: Mapping[Direction, Split]
) -> TrainedModel:
    """The first, unless another is clearly better. Each writes more than the one before it."""
    metric = METRICS.get(run.config.training.select_by, METRICS["chrf"])
    best, best_score = models[0], None
    for model in models:
        scores, ratios = [], []
        for direction, split in splits.items():
            hypotheses = run.translator(model, direction).translate(split.sources)
            references = list(map(normalize, split.targets))
            scores.append(metric(hypotheses, references))
            ratios.append(sum(map(len, hypotheses)) / max(sum(map(len, references)), 1))
        if fmean(ratios) > LONGEST_OUTPUT:
            break
        if best_score is None or fmean(scores) > best_score + LEAST_GAIN:
            best, best_score = model, fmean(scores)
    return best
