"""--tune-search: choosing a model's search on the validation split.

A model of a small corpus tends to stop early, above all on sentences longer than those it knows.
Shorter pieces and a higher length penalty make it say the rest. Where it is very unsure, the most
typical of several samples is better than the likeliest translation.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import gt
from statistics import fmean
from typing import Any

from config import SearchConfig, flag
from data import Split
from data.audit import length_ratio
from data.corpora.mixing import by_direction
from data.text import normalize
from inference import TrainedModel
from training.runs.run import Run
from utils.console import log
from utils.languages import Direction
from utils.metrics import bleu, chrf

FEWEST = 100  # sentences of a direction; on fewer, chance would choose
MOST = 300  # that are translated for each trial
PIECE_SHARES = (0.7, 0.5, 0.35)  # of the longest sentence that the training corpus supports
LENGTH_PENALTIES = (1.1, 1.2, 1.35, 1.5, 2.0)
MBR_SAMPLES = 32
MBR_BETAS = (0.5, 0.65, 0.8, 0.9, 1.0, 1.1, 1.2, 1.35, 1.5, 1.7, 2.0, 2.4, 3.0)
LEAST_GAIN = 0.3  # in BLEU and chrF together
CLEAR_GAIN = 1.0  # for blocking repeats, which also spoils some right translations
LONGEST_OUTPUT = 1.05  # times the references' length; chrF would reward rambling beyond it
LENGTH_NOISE = 0.03  # of a sample; one that is so near the limit is checked on the whole split


def tune_search(run: Run, model: TrainedModel) -> TrainedModel:
    """Choose the blocking of repeats, each direction's longest piece, and the penalty or MBR."""
    splits = by_direction(run.loader.parts, "val")
    splits = {direction: split for direction, split in splits.items() if len(split) >= FEWEST}
    if not splits:
        return model
    trials = Trials(run, splits)
    model = with_search(model, mbr_samples=0)
    blocking = with_search(model, block_repeats=model.text.default.phrase_tokens)
    model = trials.best(model, [blocking], CLEAR_GAIN)
    for direction in splits:
        limits = (int(longest(model, direction) * share) for share in PIECE_SHARES)
        model = trials.best(model, [with_longest(model, direction, limit) for limit in limits])
    higher = (penalty for penalty in LENGTH_PENALTIES if penalty > model.search.length_penalty)
    sampled = [with_search(model, mbr_samples=MBR_SAMPLES, mbr_beta=beta) for beta in MBR_BETAS]
    model = trials.best(model, [with_search(model, length_penalty=penalty) for penalty in higher])
    model = trials.best(model, trials.bisected(sampled))
    search = vars(model.search)
    changes = (f"{flag(name)} {search[name]:g}" for name in search if name != "length_formula")
    pieces = ", ".join(str(longest(model, direction)) for direction in splits)
    log.info(f"Chosen on validation: {' '.join(changes)}, and pieces of up to {pieces} characters.")
    return model


class Trials:
    """Scores a model's variants, each once."""

    def __init__(self, run: Run, splits: Mapping[Direction, Split]) -> None:
        self.run = run
        self.splits = splits
        self.known: dict[tuple[Direction, SearchConfig, int], tuple[float, float]] = {}

    def best(
        self, model: TrainedModel, others: Iterable[TrainedModel], gain: float = LEAST_GAIN
    ) -> TrainedModel:
        """The model, unless another is clearly better. Each writes more than the one before."""
        best = model
        goal = self.score(model) + gain
        limits = [max(ratio, LONGEST_OUTPUT) for ratio in self.ratios(model)]
        for other in others:
            if any(map(gt, self.ratios(other), limits)):
                break
            if self.score(other) > goal:
                best = other
                goal = self.score(other)
        return best

    def bisected(self, models: Sequence[TrainedModel]) -> Iterator[TrainedModel]:
        """The few of many that lie on the way to the longest output that is allowed."""
        while models:
            middle = len(models) // 2
            if max(self.ratios(models[middle])) > LONGEST_OUTPUT:
                models = models[:middle]
            else:
                yield models[middle]
                models = models[middle + 1 :]

    def score(self, model: TrainedModel) -> float:
        return fmean(self.scored(model, direction)[0] for direction in self.splits)

    def ratios(self, model: TrainedModel) -> list[float]:
        return [self.scored(model, direction)[1] for direction in self.splits]

    def scored(self, model: TrainedModel, direction: Direction) -> tuple[float, float]:
        """BLEU plus chrF, and the length beside the references'."""
        key = (direction, model.search, longest(model, direction))
        split = self.splits[direction]
        if key not in self.known:
            texts = self.texts(model, direction, split.sample(MOST))
            score = bleu(*texts) + chrf(*texts)
            ratio = length_ratio(*texts)
            if len(split) > MOST and abs(ratio - LONGEST_OUTPUT) < LENGTH_NOISE:
                ratio = length_ratio(*self.texts(model, direction, split))
            self.known[key] = score, ratio
        return self.known[key]

    def texts(
        self, model: TrainedModel, direction: Direction, split: Split
    ) -> tuple[list[str], list[str]]:
        hypotheses = self.run.translator(model, direction).translate(split.sources)
        return hypotheses, list(map(normalize, split.targets))


def with_search(model: TrainedModel, **settings: Any) -> TrainedModel:
    return replace(model, search=replace(model.search, **settings))


def longest(model: TrainedModel, direction: Direction) -> int:
    return model.text.for_direction(*direction).lexicon.longest


def with_longest(model: TrainedModel, direction: Direction, limit: int) -> TrainedModel:
    chosen = model.text.for_direction(*direction)
    changed = replace(chosen, lexicon=replace(chosen.lexicon, longest=limit))
    return replace(model, text=model.text.with_each(lambda p: changed if p is chosen else p))
