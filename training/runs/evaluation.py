"""Scoring a run: quickly after each epoch, and in full at the end."""

import time
from typing import Any

import torch

from data import Corpus, Split
from inference import TrainedModel, Translator, load_model
from inference.engines.shortlist import learn_shortlist
from inference.folder import SHORTLIST_FILE
from training import distributed
from training.runs.records import versions
from training.runs.run import Run
from training.runs.textbook import published_bleu
from utils.console import log
from utils.devices import describe_hardware
from utils.files import write_atomically, write_json
from utils.scoring.metrics import Scores, score_corpus


def score(translator: Translator, split: Split) -> Scores:
    return score_corpus(translator.translate(split.sources), list(split.targets))


def greedy_scores(run: Run) -> dict[str, float]:
    """Validation BLEU with a beam of 1, which ranks epochs at a fraction of the cost."""
    translator = Translator(run.model, device=str(run.trainer.device), beam_size=1, batch_size=256)
    scores = {"val_bleu": score(translator, run.loader.corpus.val)["bleu"]}
    if run.config.training.compute_bleu:
        scores["val_compute_bleu"] = published_bleu(run.trainer.model, run.loader)
    return scores


def score_splits(model: TrainedModel, corpus: Corpus, device: torch.device) -> dict[str, Any]:
    translator = Translator(model, device=str(device), engine="torch")
    test = score(translator, corpus.test) if corpus.test else None
    return {"val": score(translator, corpus.val), "test": test}


def write_results(run: Run) -> dict[str, Any]:
    """Score the best model as `translate.py --engine torch` would run it, from its folder."""
    corpus, trainer, progress = run.loader.corpus, run.trainer, run.progress
    model = load_model(run.folder)
    if run.config.model.is_transformer:
        write_json(run.folder / "model" / SHORTLIST_FILE, learn_shortlist(run.loader.token_pairs()))
    translator = Translator(model, device=str(trainer.device), engine="torch")
    last = corpus.test or corpus.val
    started = time.perf_counter()
    hypotheses = translator.translate(last.sources)
    decoding_seconds = time.perf_counter() - started
    scores = score_corpus(hypotheses, list(last.targets))
    if corpus.test:
        text = "".join(f"{line}\n" for line in hypotheses)
        write_atomically(run.folder / "test.hyp", text.encode())
    results: dict[str, Any] = {
        "val": score(translator, corpus.val) if corpus.test else scores,
        "test": scores if corpus.test else None,
        "before": progress.before,
        "train_pairs": len(corpus.train),
        "parameters": trainer.model.count_parameters(),
        "steps": progress.step,
        "best_epoch": progress.best["epoch"],
        "train_seconds": progress.train_seconds,
        "target_tokens_per_second": progress.target_tokens / progress.step_seconds,
        "decoded_sentences_per_second": len(hypotheses) / decoding_seconds,
        "settings": run.config.settings(),
        "versions": versions(),
        "hardware": describe_hardware(trainer.device, trainer.dtype),
        "processes": distributed.count(),
    }
    if run.config.training.compute_bleu:
        results["val"]["compute_bleu"] = published_bleu(model.network, run.loader)
    write_json(run.folder / "results.json", results)  # last, since it marks the run as finished
    log.info(f"The model is epoch {results['best_epoch']}'s, in {run.folder / 'model'}.")
    return results
