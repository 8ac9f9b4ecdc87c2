"""The update: its loss, optimizers, schedule and number formats."""

import copy
from itertools import pairwise

import pytest
import torch
from helpers import (
    ATTENDING,
    ROOT,
    Operators,
    memory_for,
    random_model,
    random_sentences,
    same_weights,
)
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from config import PAD, TrainingConfig
from training import FastTrainer, Trainer
from training.loss import token_losses
from training.optimizers import NEWTON_SCHULZ, Muon, orthogonalize
from training.schedule import linear_rate

CPU = torch.device("cpu")
BATCH = random_sentences([5, 1, 8]), random_sentences([6, 7, 2], seed=1)


def trainer_for(architecture, dtype=torch.float32, **settings):
    return Trainer(random_model(architecture), TrainingConfig(**settings), CPU, dtype)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_loss_equals_cross_entropy(smoothing):
    torch.manual_seed(0)
    logits, labels = torch.randn(20, 9, 30, requires_grad=True), torch.randint(30, (20, 9))
    ours = token_losses(logits, labels, TrainingConfig(label_smoothing=smoothing))
    plain = cross_entropy(logits.mT, labels, None, None, PAD, None, "none", smoothing)
    assert_close(ours, plain)
    assert_close(*(torch.autograd.grad(losses.sum(), logits) for losses in (ours, plain)))


@pytest.mark.parametrize("sharpness", [1, 30])
def test_the_loss_in_bf16_is_near_cross_entropy_in_fp32(sharpness):
    torch.manual_seed(0)
    outputs = (sharpness * torch.randn(400, 8)).requires_grad_()
    labels, classifier = torch.randint(PAD + 1, 30, (len(outputs),)), torch.nn.Linear(8, 30)
    with torch.autocast("cpu", torch.bfloat16):
        logits = classifier(outputs)
    ours = token_losses(logits[None], labels[None], TrainingConfig()).sum()
    plain = cross_entropy(classifier(outputs), labels, reduction="sum", label_smoothing=0.1)
    assert ours.item() == pytest.approx(plain.item(), rel=0.002)
    gradients = (torch.autograd.grad(x, [outputs, *classifier.parameters()]) for x in (ours, plain))
    for left, right in zip(*gradients, strict=True):
        assert (left - right).norm() < 0.03 * right.norm()


def test_a_residual_stream_in_bf16_gives_nearly_the_gradient_of_one_in_fp32():
    def stream_and_gradient(kind):
        model, streams = random_model("transformer", dropout=0.0), []
        model.seq2seq.register_forward_hook(lambda _, inputs, outputs: streams.append(outputs))
        kind(model, TrainingConfig(), CPU, torch.bfloat16).step(BATCH, 0.0)
        return streams[-1].dtype, torch.cat([w.grad.flatten() for w in model.parameters()])

    dtype, ours = stream_and_gradient(FastTrainer)
    plain_dtype, plain = stream_and_gradient(Trainer)
    assert (dtype, plain_dtype) == (torch.bfloat16, torch.float32)
    assert (ours - plain).norm() < 0.1 * plain.norm()


def test_the_loss_is_teacher_forced_and_ignores_padding(architecture):
    trainer, (src, tgt) = trainer_for(architecture), BATCH
    logits = trainer.model(src, tgt[:, :-1])
    plain = cross_entropy(logits.mT, tgt[:, 1:], ignore_index=PAD, label_smoothing=0.1)
    trainer.model.train()
    assert trainer.mean_loss([BATCH]) == pytest.approx(plain.item())


def test_the_fast_step_gives_the_plain_loss_and_gradients(architecture):
    def result(kind, **options):
        model = random_model(architecture, dropout=0.0)
        trainer = kind(model, TrainingConfig(consistency=1.0), CPU, torch.float32, **options)
        assert kind is Trainer or trainer.selection.skips_padding
        return trainer.step(BATCH, 0.0), [weight.grad for weight in model.parameters()]

    assert_close(result(FastTrainer, skips_padding=True), result(Trainer))


def test_the_plain_step_imports_no_trick_and_has_torchs_dropout():
    for name in ("step", "loss", "optimizers", "distributed"):
        assert "import" in (source := (ROOT / f"training/{name}.py").read_text(encoding="utf-8"))
        assert "training.fast" not in source
    for kind, draw in ((Trainer, "bernoulli_"), (FastTrainer, "random_")):
        trainer = kind(random_model("lstm"), TrainingConfig(), CPU, torch.float32)
        with Operators() as operators:
            trainer.step(BATCH, 0.01)
        assert {"bernoulli_", "random_"} & set(operators.called) == {draw}


@pytest.mark.parametrize("kind", [Trainer, FastTrainer])
def test_forward_hooks_fire_on_every_module(architecture, kind):
    model = random_model(architecture)
    silent = {
        module: name
        for name, module in model.named_modules()
        if not isinstance(module, torch.nn.ModuleList | torch.nn.Identity)
    }

    def note(module, *_):
        silent.pop(module, None)

    for module in silent:
        module.register_forward_hook(note)
    kind(model, TrainingConfig(), CPU, torch.float32).step(BATCH, 0.0)
    assert list(silent.values()) == []


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
def test_the_optimizer_works_with_torchs_schedulers(optimizer):
    scheduled = trainer_for("lstm", optimizer=optimizer, learning_rate=0.01)
    scheduler = torch.optim.lr_scheduler.StepLR(scheduled.optimizer, step_size=1, gamma=0.5)
    for _ in range(3):
        scheduled.step(BATCH)
        scheduler.step()
    by_hand = trainer_for("lstm", optimizer=optimizer)
    for rate in (0.01, 0.005, 0.0025):
        by_hand.step(BATCH, rate)
    assert same_weights(scheduled.model, by_hand.model)
    scheduled.optimizer.zero_grad()
    assert all(weight.grad is None for weight in scheduled.model.parameters())


def test_the_optimizer_takes_a_further_group_also_as_a_copy():
    optimizer = copy.deepcopy(trainer_for("lstm").optimizer)
    extra = torch.zeros(3, requires_grad=True)
    optimizer.add_param_group({"params": [extra], "lr": 0.5})
    assert optimizer.step(lambda: extra.sum().backward() or 7) == 7
    assert_close(extra.detach(), torch.full((3,), -0.5))
    assert optimizer.state[extra]["step"] == 1


def test_a_new_optimizer_is_not_silently_adamw():
    config = TrainingConfig()
    vars(config)["optimizer"] = "sgd"
    with pytest.raises(ValueError, match="no case for --optimizer sgd"):
        Trainer(random_model("lstm"), config, CPU, torch.float32)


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
    trainer = trainer_for(architecture)
    with Operators() as operators:
        trainer.step(BATCH, 0.01)
    assert operators.waiting == []


def test_a_parameter_without_a_gradient_is_named_once(caplog):
    model = random_model("lstm")
    model.gate = torch.nn.Linear(2, 2, bias=False)
    model.seq2seq.encoder.embedding.requires_grad_(False)
    trainer = Trainer(model, TrainingConfig(), CPU, torch.float32)
    for _ in range(2):
        trainer.step(BATCH, 0.01)
    assert [record.message.split(": ")[-1] for record in caplog.records] == ["gate.weight."]


def test_validation_goes_on_in_smaller_batches_when_memory_runs_out():
    trainer = trainer_for("lstm")
    whole = trainer.mean_loss([BATCH])
    trainer.model.seq2seq.encoder.register_forward_pre_hook(memory_for(1))
    assert trainer.mean_loss([BATCH]) == pytest.approx(whole)
