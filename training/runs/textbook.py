"""The figures that the classic presets log, which are counted on indices and not on text."""

from torch import Tensor

from config import PAD, UNK
from data import CorpusLoader
from data.batching import Batch
from inference import greedy_decode_batch
from model import TranslationModel
from training.step import Trainer
from utils.metrics import compute_bleu


def describe_batch(trainer: Trainer, batch: Batch, loss: Tensor) -> str:
    """A step's loss, and how well the model now predicts that batch when teacher-forced."""
    predictions, labels = trainer.predict(batch), batch.tgt[:, 1:]
    accuracy = float((predictions == labels)[labels != PAD].float().mean())
    words = predictions.masked_fill(predictions == UNK, -1)  # so that <UNK> earns no BLEU
    return (
        f"loss {float(loss) / trainer.divisor(batch):.3f} a {trainer.config.loss_per}, "
        f"token accuracy {accuracy:.4f}, "
        f"teacher-forced BLEU {compute_bleu(words.tolist(), labels.tolist()):.4f}"
    )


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
