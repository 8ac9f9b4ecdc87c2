"""--tune-search: fitting a finished model's search to the validation split.

A model of a small corpus tends to stop early, above all on sentences longer than those it knows.
Cutting them into shorter pieces, and a higher length penalty, make it say the rest.
"""

from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

from data import Split
from data.corpora.mixing import by_direction
from data.text import normalize
from inference import TrainedModel
from training.runs.run import Run
from training.runs.validation import METRICS
from utils.console import log
from utils.languages import Direction

FEWEST_SENTENCES, MOST_SENTENCES = 100, 300  # of each direction; on fewer, chance would choose
PIECE_SHARES = (0.7, 0.5, 0.35)  # of the longest sentence that the training corpus supports
LENGTH_PENALTIES = (1.25, 1.5, 2.0)
LEAST_GAIN = 0.2
LONGEST_OUTPUT = 1.05  # times the references' length; chrF would reward rambling beyond it


def tune_search(run: Run, model: TrainedModel) -> TrainedModel:
    """Choose each direction's longest piece of a sentence, and then the length penalty."""
    splits = {
        direction: split.sample(MOST_SENTENCES)
        for direction, split in by_direction(run.loader.parts, "val").items()
        if len(split) >= FEWEST_SENTENCES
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
