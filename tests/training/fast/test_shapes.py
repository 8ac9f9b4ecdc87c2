"""Padding batches to the few shapes that a GPU replays."""

import pytest
import torch
from helpers import random_model, random_sentences, tiny_config
from torch.testing import assert_close

from config import PAD, TrainingConfig
from data import CorpusLoader
from data.batch import Batch
from training import Trainer
from training.fast.shapes import LARGEST, pad_to_shape, plan_shapes


@pytest.mark.parametrize("size", [{"batch_tokens": 100}, {"batch_size": 7}])
def test_padded_batches_hold_the_plain_ones_in_few_shapes(size, few_pairs):
    loader = CorpusLoader(tiny_config("transformer", **size).data)
    shapes = plan_shapes(loader.batch_shapes(loader.config.batch), steps=200)
    batches = [(batch, pad_to_shape(batch, shapes)) for batch in loader.batches("train")]
    for batch, padded in batches:
        assert padded.tokens == batch.tokens and padded.src.shape in shapes
        for plain, static in zip(batch, padded, strict=True):
            assert torch.equal(static[: len(plain), : plain.size(1)], plain)
            assert (static[: len(plain), plain.size(1) :] == PAD).all()
    assert 2 * len(shapes) <= len({batch.src.shape for batch, _ in batches})


def test_only_a_long_run_records_a_shape_for_a_rare_width():
    batches = [(100, 10)] + [(91, 11)] * 5 + [(20, 49), (20, 50)] * 50
    assert plan_shapes(batches, steps=1000) == [(100, 11), (20, 50)]
    assert plan_shapes(batches, steps=10**6) == [(100, 10), (91, 11), (20, 49), (20, 50)]


def test_no_shape_is_much_larger_than_a_batch():
    shapes = plan_shapes([(1000 // width, width) for width in range(5, 100)], steps=1)
    assert max(rows * width for rows, width in shapes) <= LARGEST * 1000


def test_padding_changes_neither_the_loss_nor_the_gradients(architecture):
    batch, results = Batch.of(random_sentences([5, 1, 8]), random_sentences([6, 7, 2], seed=1)), []
    for given in (batch, pad_to_shape(batch, [(5, 12)])):
        model = random_model(architecture, dropout=0.0)
        trainer = Trainer(model, TrainingConfig(), torch.device("cpu"), torch.float32)
        results.append([trainer.step(given, 0.0), [weight.grad for weight in model.parameters()]])
    assert_close(*results)
