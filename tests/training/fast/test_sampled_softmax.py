"""The sampled softmax, and that an edit of the model or the loss is what is trained."""

import pytest
import torch
from helpers import random_model, random_sentences
from torch import nn
from torch.testing import assert_close

from config import EOS, PAD, ModelConfig, TrainingConfig
from model import TranslationModel
from training import Trainer
from training.fast.logits import FastLogits
from training.fast.sampled_softmax import sample_vocabulary
from training.loss import logits_loss

BATCH = random_sentences([5, 1, 8]), random_sentences([6, 7, 2], seed=1)
SIZE = 2000


def trainer_for(model, **settings):
    config = TrainingConfig(**{"softmax_share": 0.1, "clip_norm": 0.0} | settings)
    torch.manual_seed(0)
    return Trainer(model, config, torch.device("cpu"), torch.float32)


class GivenOutputs(nn.Module):
    """A Seq2Seq whose output is a vector for each target token."""

    def __init__(self, vectors):
        super().__init__()
        self.vectors = nn.Parameter(vectors)

    def forward(self, src, tgt_in):
        return self.vectors[tgt_in] + self.vectors[src]


def zipf_model(size):
    """A classifier as training leaves it: frequent words first, and the label far in the lead."""
    torch.manual_seed(0)
    model = TranslationModel(ModelConfig(hidden_size=32, src_vocab_size=size, tgt_vocab_size=size))
    frequencies = 1 / torch.arange(1, size + 1)
    model.classifier.bias.data = frequencies.log()
    model.seq2seq = GivenOutputs(3.5 * model.classifier.weight.detach())
    return model, 4 + torch.multinomial(frequencies[4:], 240, replacement=True).view(12, 20)


@pytest.mark.parametrize(("smoothing", "consistency"), [(0.0, 0.0), (0.1, 0.0), (0.1, 2.0)])
def test_a_sampled_softmax_estimates_the_loss_and_its_gradient(smoothing, consistency):
    def sampled_loss():
        logits, sampled_labels, counts = forward(src, tgt_in, labels)
        return logits_loss(logits, sampled_labels, config, counts)

    model, labels = zipf_model(6000)
    src, tgt_in = labels, labels
    if consistency:
        src, tgt_in = torch.cat([labels, labels.roll(1, 1)]), labels.repeat(2, 1)
    config = TrainingConfig(softmax_share=0.1, label_smoothing=smoothing, consistency=consistency)
    forward = FastLogits(model, config, torch.float32)
    whole = logits_loss(model(src, tgt_in).view(-1, 240, 6000), labels.flatten(), config)
    values = torch.stack([sampled_loss() for _ in range(40)])
    assert values[0] != values[1] and abs(values.mean() - whole) < 0.005 * whole
    gradients = (torch.autograd.grad(x, [*model.parameters()]) for x in (values.mean(), whole))
    for estimate, exact in zip(*gradients, strict=True):
        assert (estimate - exact).norm() < 0.05 * exact.norm()
    with torch.no_grad():  # validation scores every word
        assert_close(sampled_loss(), whole.detach())


def test_samples_have_few_sizes():
    torch.manual_seed(0)
    batches = [torch.randint(6000, (count,)) for count in range(700, 1000)]
    assert len({len(sample_vocabulary(6000, labels, 0.1)[0]) for labels in batches}) < 8


def edit_the_loss(monkeypatch, term):
    def edited(logits, labels, *others):
        return logits_loss(logits, labels, *others) + term(logits, labels)

    for user in ("training.step", "training.fast.sampled_softmax"):
        monkeypatch.setattr(f"{user}.logits_loss", edited)


def bias_gradient():
    trainer = trainer_for(random_model("transformer", SIZE))
    trainer.step(BATCH, 0.0)
    return trainer.forward.softmax_share, trainer.model.classifier.bias.grad


TERMS = {
    "a tiny z-loss": (0.1, lambda logits, labels: 1e-3 * logits.logsumexp(-1).square().sum()),
    "a special": (0.1, lambda logits, labels: -logits[0, labels == EOS, EOS].sum()),
    "a weight for each word": (1, lambda logits, _: (logits @ torch.ones(SIZE)).sum()),
    "a weight for each label": (1, lambda logits, labels: (logits[0, :, 5] * labels).sum()),
}


@pytest.mark.parametrize(("share", "term"), TERMS.values(), ids=TERMS)
def test_an_edited_loss_keeps_its_objective_or_names_the_baseline(share, term, monkeypatch, caplog):
    _, before = bias_gradient()
    assert not caplog.text
    edit_the_loss(monkeypatch, term)
    scored, after = bias_gradient()
    assert scored == share and ("baseline with --softmax-share 1" in caplog.text) == (share == 1)
    assert (after - before).norm() > 1e-4 * before.norm()


class ZeroStart(TranslationModel):
    """Adds a layer that starts at zero, before the classifier or after it."""

    def forward(self, src, tgt_in):
        outputs = self.seq2seq(src, tgt_in)
        if self.extra.out_features == SIZE:
            return self.classifier(outputs) + self.extra(outputs)
        return 30 * (self.classifier(outputs + self.extra(outputs)) / 30).tanh()


@pytest.mark.parametrize(("width", "share"), [(16, 0.1), (SIZE, 1)])
def test_a_layer_that_starts_at_zero_is_trained(width, share):
    model = random_model("lstm", SIZE, dropout=0.0)
    model.__class__, model.extra = ZeroStart, nn.Linear(16, width, bias=False)
    nn.init.zeros_(model.extra.weight)
    trainer, (src, tgt) = trainer_for(model), BATCH
    trainer.step(BATCH, 0.01)
    assert model.extra.weight.any() and trainer.forward.softmax_share == share
    plain = nn.functional.cross_entropy(
        model(src, tgt[:, :-1]).mT, tgt[:, 1:], ignore_index=PAD, label_smoothing=0.1
    )
    assert trainer.mean_loss([BATCH]) == pytest.approx(plain.item())
