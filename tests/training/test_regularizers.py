"""Token dropout, the consistency loss, and the embeddings' decay."""

import pytest
import torch
from helpers import Operators, random_model, random_sentences
from torch.distributions import Categorical, kl_divergence
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from config import BOS, EOS, PAD, UNK, TrainingConfig
from training import Trainer
from training.loss import augment_batch, drop_tokens, token_losses

BATCH = random_sentences([5, 1, 8]), random_sentences([6, 7, 2], seed=1)


def trainer_for(architecture, **settings):
    model = random_model(architecture)
    return Trainer(model, TrainingConfig(**settings), torch.device("cpu"), torch.float32)


def two_passes(sharpness=1):
    torch.manual_seed(0)
    outputs = sharpness * (torch.randn(400, 8) + 0.3 * torch.randn(2, 400, 8))
    labels = torch.randint(PAD + 1, 30, (400,))
    return outputs.requires_grad_(), torch.nn.Linear(8, 30), labels


def test_token_dropout_hides_its_share_of_the_words_and_no_special():
    torch.manual_seed(0)
    tokens = torch.tensor([BOS, 4, 5, EOS, PAD]).repeat(2000, 1)
    noisy = drop_tokens(tokens, 0.2)
    changed = noisy != tokens
    assert changed.float().mean(0).tolist() == pytest.approx([0, 0.2, 0.2, 0, 0], rel=0.15)
    assert (noisy[changed] == UNK).all()


def test_each_pass_has_noise_of_its_own():
    torch.manual_seed(0)
    first, second = augment_batch(
        BATCH[0], TrainingConfig(token_dropout=0.5, consistency=1.0)
    ).chunk(2)
    assert not torch.equal(first, second)
    assert all(((copy == BATCH[0]) | (copy == UNK)).all() for copy in (first, second))


def test_the_consistency_loss_is_half_of_r_drops():
    outputs, classifier, labels = two_passes()
    logits = classifier(outputs)
    p, q = (Categorical(logits=own) for own in logits)
    paper = sum(cross_entropy(own, labels, reduction="sum") for own in logits)
    paper += 5 / 2 * (kl_divergence(p, q) + kl_divergence(q, p)).sum()
    assert_close(
        token_losses(
            logits, labels[None], TrainingConfig(label_smoothing=0.0, consistency=5.0)
        ).sum(),
        paper / 2,
    )


@pytest.mark.parametrize(("sharpness", "error"), [(1, 0.03), (10, 0.05)])
def test_in_bf16_its_gradients_are_near_those_in_fp32(sharpness, error):
    outputs, classifier, labels = two_passes(sharpness)
    config = TrainingConfig(consistency=5.0)
    with torch.autocast("cpu", torch.bfloat16):
        logits = classifier(outputs)
    ours = token_losses(logits, labels[None], config).sum()
    plain = token_losses(classifier(outputs), labels[None], config).sum()
    assert ours.item() == pytest.approx(plain.item(), rel=error / 5)
    gradients = (torch.autograd.grad(x, [outputs, *classifier.parameters()]) for x in (ours, plain))
    for left, right in zip(*gradients, strict=True):
        assert (left - right).norm() < error * right.norm()


def test_without_noise_two_passes_are_one(architecture):
    once, twice = (
        Trainer(random_model(architecture, dropout=0), config, torch.device("cpu"), torch.float32)
        for config in (TrainingConfig(), TrainingConfig(consistency=5.0))
    )
    assert_close(twice.step(BATCH, 0.0), once.step(BATCH, 0.0))


def test_they_act_on_a_step_and_not_on_validation(architecture):
    def losses(**settings):
        trainer = trainer_for(architecture, **settings)
        return trainer.mean_loss([BATCH]), float(trainer.step(BATCH, 0.01)[0])

    plain, dropped = losses(), losses(token_dropout=0.3)
    weak, strong = losses(consistency=1.0), losses(consistency=5.0)
    assert plain[0] == dropped[0] == strong[0]
    assert plain[1] != dropped[1] and weak[1] < strong[1]


def test_they_read_nothing_back_from_the_device():
    trainer = trainer_for("transformer", token_dropout=0.1, consistency=5.0)
    with Operators() as operators:
        trainer.step(BATCH, 0.01)
    assert operators.waiting == []


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
def test_embedding_decay_shrinks_the_tables_and_nothing_else(architecture, optimizer):
    models = []
    for decay in (0.0, 2.0):
        trainer = trainer_for(architecture, embedding_decay=decay, optimizer=optimizer)
        trainer.step(BATCH, 0.05)
        models.append(trainer.model)
    start = random_model(architecture).named_parameters()
    for (name, first), plain, decayed in zip(start, *(m.parameters() for m in models), strict=True):
        is_table = name.endswith(("embedding.weight", "classifier.weight"))
        assert_close(plain - decayed, 0.05 * 2.0 * first * is_table)
