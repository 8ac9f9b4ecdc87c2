"""The update: its loss, optimizers, schedule and number formats."""

import copy
from itertools import pairwise

import pytest
import torch
from helpers import ATTENDING, Operators, memory_for, random_model, random_sentences, same_weights
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from config import EOS, PAD, TrainingConfig
from model import TranslationModel
from training import Trainer, loss
from training.fast.chunked_loss import CHUNK_ROWS, chunk_sizes, chunked_loss, sample_vocabulary
from training.optimizers import NEWTON_SCHULZ, Muon, orthogonalize
from training.schedule import linear_rate

CPU = torch.device("cpu")
BATCH = random_sentences([5, 1, 8]), random_sentences([6, 7, 2], seed=1)


def trainer_for(architecture, dtype=torch.float32, **settings):
    return Trainer(random_model(architecture), TrainingConfig(**settings), CPU, dtype)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_chunked_loss_equals_cross_entropy(smoothing):
    torch.manual_seed(0)
    rows = 2 * CHUNK_ROWS + 5
    outputs, labels = torch.randn(rows, 8, requires_grad=True), torch.randint(30, (rows,))
    classifier = torch.nn.Linear(8, 30)
    ours = (
        chunked_loss(
            outputs[None],
            *classifier.parameters(),
            labels,
            TrainingConfig(label_smoothing=smoothing),
        )
        / rows
    )
    plain = cross_entropy(classifier(outputs), labels, label_smoothing=smoothing)
    inputs = [outputs, *classifier.parameters()]
    assert_close(ours, plain)
    assert_close(torch.autograd.grad(ours, inputs), torch.autograd.grad(plain, inputs))


@pytest.mark.parametrize("sharpness", [1, 30])
def test_the_chunked_loss_in_bf16_is_near_cross_entropy_in_fp32(sharpness):
    torch.manual_seed(0)
    outputs = (sharpness * torch.randn(CHUNK_ROWS + 5, 8)).requires_grad_()
    labels, classifier = torch.randint(30, (len(outputs),)), torch.nn.Linear(8, 30)
    with torch.autocast("cpu", torch.bfloat16):
        ours = chunked_loss(outputs[None], *classifier.parameters(), labels, TrainingConfig())
    plain = cross_entropy(classifier(outputs), labels, reduction="sum", label_smoothing=0.1)
    assert ours.item() == pytest.approx(plain.item(), rel=0.002)
    gradients = (torch.autograd.grad(x, [outputs, *classifier.parameters()]) for x in (ours, plain))
    for left, right in zip(*gradients, strict=True):
        assert (left - right).norm() < 0.03 * right.norm()


def test_a_residual_stream_in_bf16_gives_nearly_the_gradient_of_one_in_fp32(monkeypatch):
    def stream_and_gradient():
        trainer = trainer_for("transformer", torch.bfloat16)
        trainer.model.eval()
        with trainer.autocast():
            stream = trainer.model.seq2seq(BATCH[0], BATCH[1][:, :-1])
            total = trainer.loss(stream, BATCH[1][:, 1:])
        total.backward()
        return stream.dtype, torch.cat([w.grad.flatten() for w in trainer.model.parameters()])

    dtype, ours = stream_and_gradient()
    monkeypatch.setattr("model.transformer.in_autocast_format", lambda inputs: inputs)
    plain_dtype, plain = stream_and_gradient()
    assert (dtype, plain_dtype) == (torch.bfloat16, torch.float32)
    assert (ours - plain).norm() < 0.1 * plain.norm()


def test_the_loss_is_teacher_forced_and_ignores_padding(architecture):
    trainer, (src, tgt) = trainer_for(architecture), BATCH
    logits = trainer.model(src, tgt[:, :-1])
    plain = cross_entropy(logits.mT, tgt[:, 1:], ignore_index=PAD, label_smoothing=0.1)
    trainer.model.train()
    assert trainer.mean_loss([BATCH]) == pytest.approx(plain.item())


def zipf_classifier(size):
    """A classifier as training leaves it: frequent words first, and the label far in the lead."""
    torch.manual_seed(0)
    classifier = torch.nn.Linear(32, size)
    torch.nn.init.normal_(classifier.weight, std=32**-0.5)
    frequencies = 1 / torch.arange(1, size + 1)
    classifier.bias.data = frequencies.log()
    labels = 4 + torch.multinomial(frequencies[4:], 240, replacement=True).view(12, 20)
    return classifier, 7 * classifier.weight.detach()[labels], labels


@pytest.mark.parametrize(("smoothing", "consistency"), [(0.0, 0.0), (0.1, 0.0), (0.1, 2.0)])
def test_a_sampled_softmax_estimates_logits_loss_and_its_gradient(smoothing, consistency):
    classifier, outputs, labels = zipf_classifier(6000)
    if consistency:
        outputs = torch.cat([outputs, outputs + 0.3 * torch.randn_like(outputs)])
    config = TrainingConfig(softmax_share=0.1, label_smoothing=smoothing, consistency=consistency)
    inputs = [outputs.requires_grad_(), *classifier.parameters()]
    logits = classifier(outputs).view(-1, labels.numel(), 6000)
    whole, sampled = (
        loss.logits_loss(logits, labels.flatten(), config),
        loss.ClassifierLoss(classifier, config),
    )
    values = torch.stack([sampled(outputs, labels) for _ in range(40)])
    assert values[0] != values[1] and abs(values.mean() - whole) < 0.005 * whole
    for estimate, exact in zip(
        *(torch.autograd.grad(total, inputs) for total in (values.mean(), whole)), strict=True
    ):
        assert (estimate - exact).norm() < 0.05 * exact.norm()
    with torch.no_grad():  # validation scores every word
        assert_close(sampled(outputs, labels), whole.detach())


def test_gradients_are_clipped():
    trainer = trainer_for("lstm", clip_norm=0.01)
    trainer.step(BATCH, 1e-3)
    norm = torch.nn.utils.get_total_norm([weight.grad for weight in trainer.model.parameters()])
    assert float(norm) == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(3, 8, 20), (3, 20, 8)])
def test_orthogonalizing_keeps_directions_and_evens_out_their_sizes(shape, dtype):
    noise = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    u, _, vt = torch.linalg.svd(noise, full_matrices=False)
    for matrices in noise, u * torch.logspace(-1.8, 0, 8) @ vt:
        sizes = u.mT @ orthogonalize(matrices, dtype).float() @ vt.mT
        assert_close(sizes, torch.eye(8).expand(3, 8, 8), atol=0.35, rtol=0)
    assert not orthogonalize(torch.zeros(shape), dtype).any()


def test_orthogonalizing_applies_its_polynomials_to_the_singular_values_alone():
    noise = torch.randn(3, 8, 20, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    u, sizes, vt = torch.linalg.svd(noise, full_matrices=False)
    sizes = sizes / sizes.norm(4, dim=1, keepdim=True)
    for a, b, c in NEWTON_SCHULZ:
        sizes = a * sizes + b * sizes**3 + c * sizes**5
    assert_close(orthogonalize(noise, torch.float64), u * sizes[:, None] @ vt)
    assert_close(orthogonalize(noise.mT, torch.float64), (u * sizes[:, None] @ vt).mT)


def test_muon_equals_torchs(monkeypatch):
    """Both get a polynomial that converges, since the fast ones each stop somewhere near 1."""
    polynomial, steps = (15 / 8, -10 / 8, 3 / 8), 10
    monkeypatch.setattr("training.optimizers.NEWTON_SCHULZ", [polynomial] * steps)
    torch.manual_seed(0)
    start = [torch.randn(shape) for shape in [(16, 40), (40, 16), (16, 40)]]
    ours, theirs = copy.deepcopy(start), copy.deepcopy(start)
    optimizers = (
        Muon(ours, 0.01, 0.1),
        torch.optim.Muon(
            theirs,
            0.01,
            0.1,
            ns_coefficients=polynomial,
            ns_steps=steps,
            adjust_lr_fn="match_rms_adamw",
        ),
    )
    for _ in range(3):
        for left, right in zip(ours, theirs, strict=True):
            left.grad = torch.randn_like(left)
            right.grad = left.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for before, left, right in zip(start, ours, theirs, strict=True):
        assert (left - right).norm() < 0.05 * (right - before).norm()  # torch's works in bf16


def test_the_rate_warms_up_stays_and_decays():
    config = TrainingConfig(learning_rate=1.0, warmup_steps=10, decay_share=0.5)
    rates = [linear_rate(config, step, 100) for step in range(100)]
    assert [rates[step] for step in (0, 4, 9, 50, 75, 99)] == [0.1, 0.5, 1, 1, 0.5, 0.02]
    assert all(later < earlier for earlier, later in pairwise(rates[50:]))
    assert max(linear_rate(config, step, 6) for step in range(6)) == 1  # a short run too


@pytest.mark.parametrize(
    ("optimizer", "dtype"), [("adamw", torch.float32), ("muon", torch.bfloat16)]
)
def test_steps_lower_the_loss_and_leave_the_weights_in_fp32(architecture, dtype, optimizer):
    if dtype == torch.bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        pytest.skip("this CPU cannot even emulate bf16")
    trainer = trainer_for(architecture, dtype, optimizer=optimizer)
    before = trainer.mean_loss([BATCH])
    assert before == pytest.approx(trainer_for(architecture).mean_loss([BATCH]), rel=0.03)
    for _ in range(10):
        trainer.step(BATCH, 0.03)
    assert trainer.mean_loss([BATCH]) < 0.85 * before
    assert {weight.dtype for weight in trainer.model.parameters()} == {torch.float32}


def test_in_fp16_an_overflow_in_one_gradient_skips_the_whole_step():
    trainer = trainer_for("transformer", torch.float16)
    trainer.scaler = torch.amp.GradScaler(
        "cpu", init_scale=64.0, enabled=trainer.scaler.is_enabled()
    )
    before = copy.deepcopy(trainer.model)
    hook = trainer.model.classifier.bias.register_hook(lambda gradient: gradient * torch.inf)
    trainer.step(BATCH, 0.01)
    assert same_weights(trainer.model, before)
    assert trainer.scaler.get_scale() == 32
    hook.remove()
    trainer.step(BATCH, 0.01)
    assert not same_weights(trainer.model, before)


@pytest.mark.parametrize("architecture", ATTENDING)
def test_the_step_reads_nothing_back_from_the_device(architecture):
    """The one `nonzero` skips the padding, and only on a CPU."""
    trainer = trainer_for(architecture)
    with Operators() as operators:
        trainer.step(BATCH, 0.01)
    assert operators.waiting == ["nonzero"]
    labels = torch.ones(2, 3, dtype=torch.long, device="meta")  # a device that cannot be read
    elsewhere = loss.ClassifierLoss(torch.nn.Linear(4, 9, device="meta"), TrainingConfig())
    assert elsewhere(torch.ones(2, 3, 4, device="meta"), labels).is_meta


CHANGED_LOSSES = {
    "scaled": lambda plain, logits, labels: 100 * plain,
    "a tiny z-loss": lambda plain, logits, labels: (
        plain + 1e-4 * logits.logsumexp(-1).square().sum()
    ),
    "one token": lambda plain, logits, labels: plain - logits[0, labels == EOS, EOS].sum(),
}


@pytest.mark.parametrize("change", CHANGED_LOSSES.values(), ids=CHANGED_LOSSES)
def test_editing_logits_loss_changes_the_gradients(change, monkeypatch, caplog):
    def gradient():
        trainer = trainer_for("transformer", clip_norm=0)
        trainer.step(BATCH, 0.0)
        return trainer.plain_loss.is_chunked, trainer.model.classifier.bias.grad

    (is_chunked, before), plain = gradient(), loss.logits_loss
    assert is_chunked and not caplog.text
    monkeypatch.setattr(loss, "logits_loss", lambda x, y, config: change(plain(x, y, config), x, y))
    is_chunked, after = gradient()
    assert not is_chunked and "logits_loss has been changed" in caplog.text
    assert (after - before).norm() > 1e-4 * before.norm()


@pytest.mark.parametrize("edited", [TranslationModel, torch.nn.Linear])
def test_an_edit_on_the_way_to_the_logits_reaches_the_loss(edited, monkeypatch, caplog):
    stock, (src, tgt) = edited.forward, BATCH
    monkeypatch.setattr(edited, "forward", lambda *given: stock(*given).tanh())
    trainer = Trainer(random_model("lstm", dropout=0.0), TrainingConfig(), CPU, torch.float32)
    logits = trainer.model(src, tgt[:, :-1]).mT
    plain = cross_entropy(logits, tgt[:, 1:], ignore_index=PAD, label_smoothing=0.1)
    total, tokens = trainer.step(BATCH, 0.0)
    assert_close(total / tokens, plain.detach())
    assert trainer.mean_loss([BATCH]) == pytest.approx(plain.item())
    assert "has been changed" in caplog.text


def test_validation_goes_on_in_smaller_batches_when_memory_runs_out():
    trainer = trainer_for("lstm")
    whole = trainer.mean_loss([BATCH])
    trainer.model.seq2seq.encoder.register_forward_pre_hook(memory_for(1))
    assert trainer.mean_loss([BATCH]) == pytest.approx(whole)


def test_the_loss_multiplies_matrices_of_few_shapes_whatever_the_batch():
    torch.manual_seed(0)
    batches = [torch.randint(6000, (count,)) for count in range(700, 1000)]
    assert all(sum(chunk_sizes(len(labels), CHUNK_ROWS)) == len(labels) for labels in batches)
    rows = {size for labels in batches for size in chunk_sizes(len(labels), CHUNK_ROWS)}
    columns = {len(sample_vocabulary(6000, labels, 0.1)[0]) for labels in batches}
    assert len(rows) < 40 and len(columns) < 8
