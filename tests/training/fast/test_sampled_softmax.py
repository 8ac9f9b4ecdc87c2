"""The sampled softmax, and that an edit of the model or the loss is what is trained."""

import pytest
import torch
from helpers import random_model, random_sentences
from torch import nn
from torch.distributions import Categorical

from config import EOS, PAD, ModelConfig, TrainingConfig
from data.batch import Batch
from model import TranslationModel
from train import train
from training import FastTrainer
from training.fast.sampled_softmax import Selection, sample_vocabulary
from training.loss import token_losses

BATCH = random_sentences([5, 1, 8]), random_sentences([6, 7, 2], seed=1)
SIZE = 2000


def trainer_for(model, **settings):
    config = TrainingConfig(**{"softmax_share": 0.1, "clip_norm": 0.0} | settings)
    torch.manual_seed(0)
    return FastTrainer(model, config, torch.device("cpu"), torch.float32)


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
    def batch_loss(batch, criterion=token_losses):
        return criterion(model(src, tgt_in), batch.tgt[:, 1:], config).sum()

    model, labels = zipf_model(6000)
    src, tgt_in = labels, labels
    if consistency:
        src, tgt_in = torch.cat([labels, labels.roll(1, 1)]), labels.repeat(2, 1)
    config = TrainingConfig(label_smoothing=smoothing, consistency=consistency)
    batch = Batch.of(labels, torch.cat([labels[:, :1], labels], dim=1))
    whole = batch_loss(batch)
    selection = Selection(0.1, skips_padding=False)
    values = torch.stack([selection.loss(model, batch_loss, batch) for _ in range(40)])
    assert values[0] != values[1] and abs(values.mean() - whole) < 0.005 * whole
    gradients = (torch.autograd.grad(x, [*model.parameters()]) for x in (values.mean(), whole))
    for estimate, exact in zip(*gradients, strict=True):
        assert (estimate - exact).norm() < 0.05 * exact.norm()


def test_samples_have_few_sizes():
    torch.manual_seed(0)
    batches = [torch.randint(6000, (count,)) for count in range(700, 1000)]
    assert len({len(sample_vocabulary(6000, labels, 0.1)[0]) for labels in batches}) < 8


def edit_the_loss(monkeypatch, term):
    def edited(logits, labels, *others):
        return token_losses(logits, labels, *others) + term(logits, labels) * (labels != PAD)

    monkeypatch.setattr("training.loss.token_losses", edited)


def bias_gradient():
    trainer = trainer_for(random_model("transformer", SIZE))
    trainer.step(BATCH, 0.0)
    return trainer.softmax_share, trainer.model.classifier.bias.grad


TERMS = {
    "a tiny z-loss": (0.1, lambda logits, labels: 1e-3 * logits.logsumexp(-1).square()),
    "a special": (0.1, lambda logits, labels: -logits[..., EOS] * (labels == EOS)),
    "a weight for each word": (1, lambda logits, _: logits @ torch.ones(SIZE)),
    "a weight for each label": (1, lambda logits, labels: logits[..., 5] * labels),
    "the entropy": (1, lambda logits, _: 0.1 * Categorical(logits=logits).entropy()),
}


@pytest.mark.parametrize(("share", "term"), TERMS.values(), ids=TERMS)
def test_an_edited_loss_keeps_its_objective_or_names_the_baseline(share, term, monkeypatch, caplog):
    _, before = bias_gradient()
    assert not caplog.text
    edit_the_loss(monkeypatch, term)
    scored, after = bias_gradient()
    assert scored == share and ("baseline with --softmax-share 1" in caplog.text) == (share == 1)
    assert (after - before).norm() > 1e-4 * before.norm()


def test_the_plain_step_scores_every_word(tmp_path, monkeypatch, few_pairs, no_curves):
    monkeypatch.setattr("training.fast.sampled_softmax.ALWAYS", 10)
    tiny = {"data": "sample", "hidden_size": 16, "max_steps": 1, "beam_size": 1}
    for plain_step, share in ((False, 0.1), (True, 1.0)):
        results = train(**tiny, plain_step=plain_step, out=tmp_path / str(share))
        assert results["settings"]["softmax_share"] == share
    with pytest.raises(ValueError, match="--softmax-share has no effect"):
        train(**tiny, plain_step=True, softmax_share=0.5)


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
    assert model.extra.weight.any() and trainer.softmax_share == share
    plain = nn.functional.cross_entropy(
        model(src, tgt[:, :-1]).mT, tgt[:, 1:], ignore_index=PAD, label_smoothing=0.1
    )
    assert trainer.mean_loss([BATCH]) == pytest.approx(plain.item())
