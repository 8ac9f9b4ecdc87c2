"""A run's end: the best model's full scores, and results.json."""

import platform
import shutil
import time
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from statistics import fmean, stdev
from typing import Any

from config import VERSION, SearchConfig
from data.audit import SeenLines, audit, mean_audit
from data.corpora.mixing import by_direction
from inference import TrainedModel, Translator, load_model, save_model
from inference.card import write_card
from inference.engines.interface import Beams, Output, Queries, Query, Searcher
from inference.engines.shortlist import learn_shortlist
from inference.folder import SHORTLIST_FILE, model_digest, read_shortlist, translation_key
from inference.plain import within_limit
from training import distributed
from training.runs.run import Run
from training.runs.tuning import tune_search
from training.runs.validation import published_bleu
from utils.console import log
from utils.devices import describe_hardware
from utils.files import read_json, write_atomically, write_json
from utils.languages import Direction
from utils.metrics import bleu, chrf, score_corpus

Results = dict[str, Any]
KnownBeams = dict[tuple[tuple[int, ...], SearchConfig], list[Output]]  # by source and search
SPLITS = ("val", "test")
SCORES = ("bleu", "chrf")
LIBRARIES = ("torch", "numpy", "spacy", "sentencepiece", "sacrebleu")


class SharedSearch:
    """Remembers each beam, since most sentences read the same with and without text handling."""

    def __init__(self, engine: Searcher, beams: KnownBeams) -> None:
        self.engine = engine
        self.beams = beams

    def search(self, queries: Queries, config: SearchConfig, batch_size: int | None) -> Beams:
        beams = {}
        for query in queries:
            known = self.beams.get((query.source, config))
            wants_only_the_best = query == Query(query.source, query.max_length)
            if known and wants_only_the_best:
                beams[query] = known[:1]
        new = [query for query in queries if query not in beams]
        if new:
            beams.update(zip(new, self.engine.search(new, config, batch_size), strict=True))
            self.beams.update(((query.source, config), beams[query]) for query in new)
        return [beams[query] for query in queries]


class FinalScorer:
    """Translates as `translate.py --engine torch` would, and keeps the time and the output."""

    def __init__(self, run: Run, model: TrainedModel) -> None:
        self.run = run
        self.model = model
        self.sentences = 0
        self.seconds = 0.0
        self.beams: KnownBeams = {}
        self.output: dict[str, dict[Direction, list[str]]] = {name: {} for name in SPLITS}
        self.raw_output: dict[str, dict[Direction, list[str]]] = {name: {} for name in SPLITS}

    def translate(self, direction: Direction, sources: Collection[str]) -> list[str]:
        translator = self.translator(direction)
        started = time.perf_counter()
        hypotheses = translator.translate(sources)
        self.sentences += len(hypotheses)
        self.seconds += time.perf_counter() - started
        return hypotheses

    def translator(self, direction: Direction, raw: bool = False) -> Translator:
        translator = self.run.translator(self.model, direction, raw=raw)
        shared = SharedSearch(translator.plain.engine, self.beams)
        translator.plain = replace(translator.plain, engine=shared)
        return translator

    def scores(self, seen: SeenLines) -> Results:
        """Return `val` and `test`. Of several directions, they are the means over `directions`."""
        directions: dict[str, Results] = {}
        for name in SPLITS:
            for direction, split in by_direction(self.run.loader.parts, name).items():
                hypotheses = self.translate(direction, split.sources)
                self.output[name][direction] = hypotheses
                raw = self.translator(direction, raw=True)
                references = [list(split.targets)]
                raw_output = raw.translate(within_limit(line, raw.text) for line in split.sources)
                self.raw_output[name][direction] = raw_output
                by_split = directions.setdefault("-".join(direction), dict.fromkeys(SPLITS))
                by_split[name] = {
                    **score_corpus(hypotheses, references[0]),
                    **audit(plain_scores, hypotheses, references, split.sources, seen),
                    "raw": plain_scores(raw_output, references),
                }
        means = {name: mean_scores([d[name] for d in directions.values()]) for name in SPLITS}
        return means | {"directions": directions} if len(directions) > 1 else means

    def write_test_output(self) -> None:
        """test.hyp for the default direction, and test.<src>-<tgt>.hyp for each other one."""
        for direction in dict.fromkeys(part.direction for part in self.run.loader.parts):
            parts = (part for part in self.run.loader.parts if part.direction == direction)
            blind = [line for part in parts for line in part.corpus.blind_test]
            lines = self.output["test"].get(direction, []) + self.translate(direction, blind)
            is_default = direction == self.model.text.directions[0]
            path = self.run.folder.test_output(None if is_default else direction)
            if lines:
                write_atomically(path, "".join(f"{line}\n" for line in lines).encode())
            if blind:
                log.info(f"The test set has no references, so {path} is not scored.")

    def store_translations(self) -> None:
        """Keep the translations of both splits, by which evaluate.py scores the run as it was."""
        model = model_digest(self.run.folder.model)
        stored = {}
        for raw, outputs in ((False, self.output), (True, self.raw_output)):
            for name, output in outputs.items():
                for direction, split in by_direction(self.run.loader.parts, name).items():
                    key = translation_key(model, direction, split.sources, raw)
                    stored[key] = output[direction]
        write_json(self.run.folder.translations, stored, compact=True)


def plain_scores(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> Results:
    return {"bleu": bleu(hypotheses, references[0]), "chrf": chrf(hypotheses, references[0])}


def mean_scores(scores: Sequence[Results | None], *, spread: bool = False) -> Results | None:
    """The mean over directions or, with `spread`, over seeds, with their standard deviation."""
    present = [part for part in scores if part]
    if not present:
        return None
    result = dict(present[0])
    if all("seen" in part for part in present):
        result |= mean_audit(present, SCORES)
        if spread:  # each seed has the same lines
            counts = [part["seen"] for part in present if part["seen"] is not None]
            result |= {"lines": present[0]["lines"], "seen": max(counts, default=None)}
    for name in SCORES:
        values = [part[name] for part in present]
        result[name] = fmean(values)
        if spread:
            result[f"{name}_sd"] = stdev(values) if len(values) > 1 else 0.0
    raw = [part["raw"] for part in present if "raw" in part]  # a run of an earlier version has none
    result.pop("raw", None)
    if len(raw) == len(present):
        result["raw"] = mean_scores(raw, spread=spread)
    return result


def finish(run: Run) -> Results:
    """Score the best model and write results.json, unless this run has done so already."""
    folder = run.folder
    if not run.is_scored:
        write_json(folder.results, final_results(run))
        shutil.rmtree(folder.next_model, ignore_errors=True)
    which = "the parent, since no epoch was better on validation,"
    if run.best.get("averaged"):
        which = "the mean of {averaged} validations up to step {step},".format_map(run.best)
    elif run.best["epoch"]:
        which = "that of epoch {epoch}, step {step},".format_map(run.best)
    log.info(f"The model is {which} in {folder.model}.")
    return dict(read_json(folder.results))


def final_results(run: Run) -> Results:
    trainer = run.trainer
    progress = run.progress
    folder = run.folder
    is_replaced = (folder.next_model / "config.json").exists()
    model = load_model(folder.next_model if is_replaced else folder.model, with_edits=True)
    is_tuned = run.config.training.tune_search and run.best["epoch"]  # a parent stays as it is
    if is_tuned:
        # From the run's own search, since an extended run has been tuned before.
        model = tune_search(run, replace(model, text=run.loader.text, search=run.config.search))
    scorer = FinalScorer(run, model)
    if run.best["epoch"]:
        run.seen_lines.save(folder.seen_lines)
    results = scorer.scores(SeenLines.load(folder.seen_lines))
    if run.config.training.compute_bleu:
        results["val"]["compute_bleu"] = published_bleu(model.network, run.loader)
    if is_replaced or is_tuned:
        save_model(model, folder.model)
    if run.config.model.is_transformer:
        write_shortlist(run)
    write_card(model, folder.model, results)
    scorer.write_test_output()
    scorer.store_translations()
    return results | {
        "before": run.parent and run.parent.scores,
        "parent_revision": run.parent and run.parent.revision,
        "train_pairs": run.train_pairs,
        "corpora": [asdict(part.config) for part in run.loader.parts if not part.is_synthetic],
        "parameters": trainer.model.count_parameters(),
        "steps": progress.step,
        "best_epoch": run.best["epoch"],
        "best_step": run.best.get("step", 0),
        "averaged": run.best.get("averaged", 1),
        "train_seconds": progress.train_seconds,
        "target_tokens_per_second": progress.target_tokens / progress.step_seconds,
        "decoded_sentences_per_second": scorer.sentences / scorer.seconds,
        **run.record(),
        "versions": {"dolmetsch": VERSION, "python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
        "hardware": describe_hardware(trainer.device, trainer.dtype),
        "processes": distributed.world_size(),
    }


def write_shortlist(run: Run) -> None:
    """Learn the shortlist. A fine-tuned model adds to its parent's, and without that has none."""
    folder = run.folder.model
    is_fine_tuned = run.parent and run.parent.is_fine_tuned
    shortlist = read_shortlist(folder) if is_fine_tuned else {}
    if is_fine_tuned and not shortlist:
        return
    for source, targets in learn_shortlist(run.loader.token_pairs()).items():
        shortlist[source] = list(dict.fromkeys([*shortlist.get(source, ()), *targets]))
    write_json(folder / SHORTLIST_FILE, shortlist, compact=True)
