"""What the loop in train.py calls: the step, its loss and optimizers, and the run's records."""

from typing import TYPE_CHECKING

from utils.lazy import lazy_exports

if TYPE_CHECKING:
    from training.evaluation import greedy_scores as greedy_scores
    from training.evaluation import write_results as write_results
    from training.finetuning import fine_tuning_settings as fine_tuning_settings
    from training.meter import Meter as Meter
    from training.run import Run as Run
    from training.setup import resume_run as resume_run
    from training.setup import start_run as start_run
    from training.step import Trainer as Trainer
    from training.textbook import describe_batch as describe_batch
    from training.textbook import published_bleu as published_bleu

__getattr__ = lazy_exports(
    __name__,
    {
        "evaluation": ["greedy_scores", "write_results"],
        "finetuning": ["fine_tuning_settings"],
        "meter": ["Meter"],
        "run": ["Run"],
        "setup": ["resume_run", "start_run"],
        "step": ["Trainer"],
        "textbook": ["describe_batch", "published_bleu"],
    },
)
