"""A run's end: the best model's full scores, and results.json."""

import json
import shutil
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from statistics import fmean, stdev
from typing import Any

from data.corpora.mixing import Direction, by_direction
from inference import TrainedModel, load_model, save_model
from inference.engines.shortlist import learn_shortlist
from inference.folder import SHORTLIST_FILE, read_shortlist
from training import distributed
from training.runs.folder import NEXT_MODEL, RESULTS_FILE
from training.runs.records import versions
from training.runs.run import Run
from training.runs.textbook import published_bleu
from training.runs.tuning import tune_search
from utils.console import log
from utils.devices import describe_hardware
from utils.files import write_atomically, write_json
from utils.metrics import score_corpus

Results = dict[str, Any]
SPLITS = ("val", "test")
SCORES = ("bleu", "chrf")


class FinalScorer:
    """Translates as `translate.py --engine torch` would, and keeps the time and the output."""

    def __init__(self, run: Run, model: TrainedModel) -> None:
        self.run, self.model = run, model
        self.sentences, self.seconds = 0, 0.0
        self.output: dict[str, dict[Direction, list[str]]] = {name: {} for name in SPLITS}

    def translate(self, direction: Direction, sources: Collection[str]) -> list[str]:
        translator = self.run.translator(self.model, direction)
        started = time.perf_counter()
        hypotheses = translator.translate(sources)
        self.sentences += len(hypotheses)
        self.seconds += time.perf_counter() - started
        return hypotheses

    def scores(self) -> Results:
        """`val` and `test`; for several directions their means, and each under `directions`."""
        found: dict[str, Results] = {}
        for name in SPLITS:
            for direction, split in by_direction(self.run.loader.parts, name).items():
                hypotheses = self.output[name][direction] = self.translate(direction, split.sources)
                own = found.setdefault("-".join(direction), dict.fromkeys(SPLITS))
                own[name] = score_corpus(hypotheses, list(split.targets))
        means = {name: mean_scores([own[name] for own in found.values()]) for name in SPLITS}
        return means | {"directions": found} if len(found) > 1 else means

    def write_test_output(self) -> None:
        """test.hyp for the default direction, and test.<src>-<tgt>.hyp for each other one."""
        for direction in dict.fromkeys(part.direction for part in self.run.loader.parts):
            parts = (part for part in self.run.loader.parts if part.direction == direction)
            blind = [line for part in parts for line in part.corpus.blind_test]
            lines = self.output["test"].get(direction, []) + (
                self.translate(direction, blind) if blind else []
            )
            is_default = direction == self.model.text.directions[0]
            path = self.run.folder / (
                "test.hyp" if is_default else f"test.{'-'.join(direction)}.hyp"
            )
            if lines:
                write_atomically(path, "".join(f"{line}\n" for line in lines).encode())
            if blind:
                log.info(f"The test set has no references, so {path} is not scored.")


def mean_scores(
    scores: Sequence[Mapping[str, Any] | None], *, spread: bool = False
) -> Results | None:
    """The mean of those that are there, with `spread` their standard deviation too."""
    present = [each for each in scores if each]
    if not present:
        return None
    result = dict(present[0])
    for name in SCORES:
        values = [each[name] for each in present]
        result[name] = fmean(values)
        if spread:
            result[f"{name}_sd"] = stdev(values) if len(values) > 1 else 0.0
    return result


def finish(run: Run) -> Results:
    """Score the best model and write results.json, unless this run has done so already."""
    path = run.folder / RESULTS_FILE
    stored = json.loads(path.read_bytes()) if path.exists() else {}
    if stored.get("steps") != run.progress.step:
        write_json(path, final_results(run))  # last, since it marks the run as finished
        if stored:  # an extension
            shutil.rmtree(run.folder / NEXT_MODEL, ignore_errors=True)
    best = run.best["epoch"]
    which = f"epoch {best}'s" if best else "the parent, since no epoch was better on validation,"
    log.info(f"The model is {which} in {run.folder / 'model'}.")
    return dict(json.loads(path.read_bytes()))


def final_results(run: Run) -> Results:
    trainer, progress, folder = run.trainer, run.progress, run.folder / "model"
    is_replaced = run.best_folder != folder and (run.best_folder / "config.json").exists()
    model = load_model(run.best_folder if is_replaced else folder)
    is_tuned = run.config.training.tune_search and run.best["epoch"]  # a parent stays as it is
    if is_tuned:
        # From the run's own search, since an extended run has been tuned before.
        model = tune_search(run, replace(model, text=run.loader.text, search=run.config.search))
    scorer = FinalScorer(run, model)
    results = scorer.scores()
    if run.config.training.compute_bleu:
        results["val"]["compute_bleu"] = published_bleu(model.network, run.loader)
    if is_replaced or is_tuned:
        save_model(model, folder)
    if run.config.model.is_transformer:
        write_shortlist(run)
    scorer.write_test_output()
    return results | {
        "before": progress.before,
        "parent_revision": progress.revision,
        "train_pairs": run.train_pairs,
        "corpora": [asdict(part.config) for part in run.loader.parts if not part.is_synthetic],
        "parameters": trainer.model.count_parameters(),
        "steps": progress.step,
        "best_epoch": run.best["epoch"],
        "train_seconds": progress.train_seconds,
        "target_tokens_per_second": progress.target_tokens / progress.step_seconds,
        "decoded_sentences_per_second": scorer.sentences / scorer.seconds,
        "settings": run.config.settings() | {"softmax_share": trainer.plain_loss.softmax_share},
        "versions": versions(),
        "hardware": describe_hardware(trainer.device, trainer.dtype),
        "processes": distributed.world_size(),
    }


def write_shortlist(run: Run) -> None:
    """Learn the shortlist. A fine-tuned model adds to its parent's, and without that has none."""
    folder = run.folder / "model"
    shortlist = read_shortlist(folder) if run.progress.before else {}
    if run.progress.before and not shortlist:
        return
    for source, targets in learn_shortlist(run.loader.token_pairs()).items():
        shortlist[source] = list(dict.fromkeys([*shortlist.get(source, ()), *targets]))
    write_json(folder / SHORTLIST_FILE, shortlist, compact=True)


def over_seeds(runs: Mapping[int, Results]) -> Results:
    """The mean and the standard deviation of runs that differ in their seed."""

    def summary(each: Collection[Results]) -> Results:
        return {name: mean_scores([own[name] for own in each], spread=True) for name in SPLITS}

    results = summary(runs.values())
    for name in next(iter(runs.values())).get("directions", ()):
        own = [run["directions"][name] for run in runs.values()]
        results.setdefault("directions", {})[name] = summary(own)
    return results | {"seeds": list(runs), "runs": list(runs.values())}
