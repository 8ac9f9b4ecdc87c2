"""Scoring a run: quickly after each epoch, and in full at the end."""

import time
from typing import Any

from inference import Translator
from training.records import versions
from training.run import Run
from training.textbook import published_bleu
from utils.console import log
from utils.devices import describe_hardware
from utils.files import write_atomically, write_json
from utils.metrics import score_corpus


def greedy_bleu(run: Run) -> float:
    """Validation BLEU with a beam of 1, which ranks epochs at a fraction of the cost."""
    val = run.loader.corpus.val
    translator = Translator(run.model, device=str(run.trainer.device), beam_size=1, batch_size=256)
    return score_corpus(translator.translate(val.sources), val.targets)["bleu"]


def write_results(run: Run) -> dict[str, Any]:
    """Score the best model as translate.py would run it: from its folder, with its defaults."""
    corpus, trainer, progress = run.loader.corpus, run.trainer, run.progress
    translator = Translator(run.folder, device=str(trainer.device), engine="torch")
    started = time.perf_counter()
    hypotheses = translator.translate(corpus.test.sources)
    decoding_seconds = time.perf_counter() - started
    write_atomically(run.folder / "test.hyp", "".join(f"{line}\n" for line in hypotheses).encode())
    results: dict[str, Any] = {
        "val": score_corpus(translator.translate(corpus.val.sources), corpus.val.targets),
        "test": score_corpus(hypotheses, corpus.test.targets),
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
    }
    if run.config.training.compute_bleu:
        results["val"]["compute_bleu"] = published_bleu(translator.network, run.loader)
    write_json(run.folder / "results.json", results)  # last, since it marks the run as finished
    log.info(
        f"Epoch {results['best_epoch']}'s model scores {results['test']['bleu']:.2f} test BLEU."
    )
    return results
