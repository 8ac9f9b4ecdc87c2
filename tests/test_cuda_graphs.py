"""Replaying steps as CUDA graphs. Without a GPU, test_simulated_gpu.py runs this file."""

import gc
import os
import random
import sys
import warnings
import weakref
from itertools import count
from types import SimpleNamespace

import pytest
import torch
from helpers import history_of, quick_first, random_model, random_sentences, tiny_config
from torch.testing import assert_close

from config import PRESETS, TrainingConfig
from train import fit, train
from training import FastTrainer, resume_run, start_run
from training.fast import replay

pytestmark = pytest.mark.usefixtures("gpu", "no_curves", "few_pairs")
simulator = sys.modules.get("simulated_gpu")

CUDA = torch.device("cuda")
OUT_OF_MEMORY = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


@pytest.fixture
def replays(monkeypatch):
    """Holds a weak reference to the graph of each replayed step."""
    graphs, plain = [], torch.cuda.CUDAGraph.replay

    def noted(graph):
        graphs.append(weakref.ref(graph))
        plain(graph)

    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", noted)
    return graphs


def small_config(preset, **settings):
    shallow = {"encoder_layers": 1, "decoder_layers": 2 if preset == "gnmt" else 1, "augment": 0.0}
    return tiny_config(preset, **shallow | {"device": "cuda", "batch_size": 30} | settings)


def after_steps(architecture, replay, edit=None, steps=9, before_step=None):
    """Return a trainer after steps on batches of two shapes, at a rate that changes."""
    model = random_model(architecture, dropout=0.1)
    if edit:
        model.seq2seq.register_forward_hook(lambda _, inputs, outputs: edit(outputs))
    trainer = FastTrainer(model, TrainingConfig(replay=replay), CUDA, torch.float32)
    torch.manual_seed(0)
    random.seed(0)
    for step in range(steps):
        if before_step:
            before_step(trainer, step)
        lengths = [[5, 1, 8], [3, 4]][step % 2]
        batch = (random_sentences(lengths, seed=seed) for seed in (step, step + 100))
        trainer.step(tuple(batch), 0.002 * step)
        if step == 5:  # as .to() does to a cuDNN RNN
            for weight in model.to(CUDA).classifier.parameters():
                weight.data = weight.data.clone()
    return trainer


def assert_same_training(*trainers):
    weights = (dict(trainer.model.named_parameters()) for trainer in trainers)
    assert_close(*weights, atol=1e-4, rtol=0)


@pytest.mark.parametrize("architecture", quick_first(["lstm", "gnmt", "transformer"], "lstm"))
def test_replayed_steps_are_the_plain_ones(architecture):
    replayed = after_steps(architecture, replay=True)
    assert len(replayed.replay.recordings) == 2
    assert_same_training(replayed, after_steps(architecture, replay=False))


@pytest.mark.parametrize("kind", ["draws", "waits", "synchronizes", "anneals"])
def test_a_step_that_a_graph_would_freeze_is_not_replayed(kind, replays):
    calls = count(1)
    edit = {
        "draws": lambda outputs: outputs * (1 + (random.random() < 0.01)),
        "waits": lambda outputs: outputs * (1 + (outputs.max().item() > 1e9)),
        "synchronizes": lambda outputs: torch.cuda.synchronize(),
        "anneals": lambda outputs: outputs * (1 + 1 / next(calls)),
    }[kind]
    assert not after_steps("lstm", replay=True, edit=edit, steps=4).replay.is_on and not replays


LATE = 7  # the step from which an edit acts, after several have been replayed
late_weight = 1.0


def by_a_counter():
    own = SimpleNamespace(calls=0)

    def edit(outputs):
        own.calls += 1
        return outputs * 2 if own.calls > LATE else outputs

    return {"edit": edit}


def by_a_closure():
    weight = 1.0

    def before_step(trainer, step):
        nonlocal weight
        weight = 1.0 + (step == LATE)  # and back again

    return {"edit": lambda outputs: outputs * weight, "before_step": before_step}


def by_a_global():
    def before_step(trainer, step):
        globals()["late_weight"] = 1.0 + (step >= LATE)

    return {"edit": lambda outputs: outputs * late_weight, "before_step": before_step}


def by_a_generator():
    generator = random.Random(3)  # whose sixth number is the first below 0.1
    return {"edit": lambda outputs: outputs * (1 + (generator.random() < 0.1))}


def by_the_loop(change):
    return lambda: {"before_step": lambda trainer, step: step == LATE and change(trainer)}


LATE_EDITS = {
    "a counter": by_a_counter,
    "a closure": by_a_closure,
    "a global": by_a_global,
    "a generator": by_a_generator,
    "an attribute": by_the_loop(lambda t: setattr(t.model.seq2seq.decoder.dropout, "p", 0.5)),
    "a setting": by_the_loop(lambda t: setattr(t, "config", TrainingConfig(label_smoothing=0.9))),
    "freezing": by_the_loop(lambda t: t.model.seq2seq.encoder.embedding.requires_grad_(False)),
    "the decay": by_the_loop(lambda t: t.optimizer.param_groups[0].update(weight_decay=5.0)),
    "a hook": by_the_loop(
        lambda t: t.model.classifier.register_forward_hook(lambda _, inputs, logits: 3 * logits)
    ),
}


@pytest.mark.parametrize("kind", quick_first(LATE_EDITS, "a counter", "a global"))
def test_an_edit_that_starts_late_trains_as_without_replay(kind, replays):
    replayed, plain = (after_steps("gru", replay, **LATE_EDITS[kind]()) for replay in (True, False))
    assert_same_training(replayed, plain)
    assert bool(replays) == (kind not in ("a counter", "a generator"))
    with pytest.raises(AssertionError):  # so the edit matters
        assert_same_training(plain, after_steps("gru", replay=False))


@pytest.mark.slow
def test_a_change_that_cannot_be_watched_is_reported(monkeypatch, caplog):
    def before_step(trainer, step):
        monkeypatch.setenv("WEIGHT", str(1 + (step >= 5)))

    def edit(outputs):
        return outputs * int(os.environ["WEIGHT"])

    monkeypatch.setattr(replay, "CHECK_EVERY", 8)
    assert not after_steps("gru", True, edit, before_step=before_step).replay.is_on
    assert "again with --no-replay" in caplog.text


@pytest.mark.slow
def test_a_scheduler_and_a_rate_for_each_group_are_replayed(replays):
    def trained(replay):
        model = random_model("gru")
        trainer = FastTrainer(model, TrainingConfig(replay=replay), CUDA, torch.float32)
        trainer.optimizer.param_groups[-1]["lr"] = 0.05
        scheduler = torch.optim.lr_scheduler.StepLR(trainer.optimizer, 1, gamma=0.5)
        for _ in range(5):
            trainer.step((random_sentences([5, 2]),) * 2)
            scheduler.step()
        return trainer

    assert_same_training(trained(True), trained(False))
    assert len(replays) == 3


@pytest.mark.slow
def test_the_periodic_check_passes_on_the_steps_warnings(monkeypatch):
    def edit(outputs):
        warnings.warn("the gate is saturated", RuntimeWarning, stacklevel=1)

    monkeypatch.setattr(replay, "CHECK_EVERY", 8)
    with pytest.warns(RuntimeWarning) as caught:
        trainer = after_steps("lstm", replay=True, edit=edit, steps=8)
    # The first call, each shape's check and recording, a recording after the move, and call 8
    assert [str(warning.message) for warning in caught] == ["the gate is saturated"] * 7
    assert trainer.replay.is_on


@pytest.mark.slow
@pytest.mark.parametrize("call", [1, 2, 4], ids=["first call", "watched call", "capture"])
@pytest.mark.parametrize("error", [OUT_OF_MEMORY, RuntimeError("not permitted when capturing")])
def test_a_step_that_fails_only_with_graphs_is_repeated_without(call, error, caplog, monkeypatch):
    def edit(outputs):
        if next(calls) == call:
            raise error

    calls = count(1)
    monkeypatch.setattr(replay.Replay, "check_state", lambda _: None)  # it would find the counter
    if error is not OUT_OF_MEMORY and call != 4:
        with pytest.raises(RuntimeError, match="not permitted"):
            after_steps("gru", replay=True, edit=edit, steps=5)
        return
    with caplog.at_level("INFO"):
        trainer = after_steps("gru", replay=True, edit=edit, steps=5)
    reason = "too much memory" if error is OUT_OF_MEMORY else "cannot be captured"
    assert reason in caplog.text and not trainer.replay.recordings
    assert next(calls) == 7 and not trainer.replay.is_on
    assert trainer.optimizer.state[trainer.model.classifier.bias]["step"] == 5


@pytest.mark.slow
def test_a_validation_that_runs_out_of_memory_frees_the_graphs(tmp_path, replays, monkeypatch):
    def mean_loss(trainer, batches):
        if trainer.replay.recordings:
            raise OUT_OF_MEMORY
        return 1.0

    monkeypatch.setattr(FastTrainer, "mean_loss", mean_loss)
    fit(start_run(small_config("lstm", epochs=2), tmp_path))
    assert len(history_of(tmp_path)) == 2 and 0 < len(replays) < 5


@pytest.mark.parametrize("preset", quick_first(PRESETS, "lstm"))
def test_a_preset_is_replayed_through_validations_and_a_resume(preset, tmp_path, replays):
    run = start_run(small_config(preset, epochs=2), tmp_path)
    is_replayed = preset != "classic-lstm"
    assert ("--no-replay" in run.describe()) == is_replayed
    shapes = len(run.trainer.replay.shapes)
    fit(run)
    assert len(replays) == (10 - 1 - shapes) * is_replayed  # but the first, and each shape's first
    replays.clear()
    resumed = resume_run(tmp_path, epochs=3)
    shapes = len(resumed.trainer.replay.shapes)
    fit(resumed)
    assert len(replays) == (5 - 1 - shapes) * is_replayed


@pytest.mark.slow
def test_each_seeds_graphs_are_freed_when_its_run_ends(tmp_path, replays):
    settings = {"data": "sample", "hidden_size": 16, "batch_size": 30, "beam_size": 1, "epochs": 1}
    gc.collect()
    threshold = gc.get_threshold()
    gc.set_threshold(0)  # so that no cycle is found
    try:
        train(**settings, seeds=[1, 2], out=tmp_path)
        assert replays and not any(graph() for graph in replays)
    finally:
        gc.set_threshold(*threshold)


@pytest.mark.slow
@pytest.mark.parametrize("devices", [("cuda", "cpu"), ("cpu", "cuda")], ids=" to ".join)
def test_a_checkpoint_resumes_on_the_other_device(devices, tmp_path, replays):
    """A run that changes its device ends near one that stays where it began."""
    config, runs = small_config("lstm", epochs=1, dropout=0.0, precision="fp32"), []
    for device in devices:
        fit(start_run(config.updated(device=devices[0]), tmp_path / device))
        runs.append(resume_run(tmp_path / device, device=device, epochs=2))
        fit(runs[-1])
    assert replays and [run.trainer.device.type for run in runs] == list(devices)
    weights = ([weight.cpu() for weight in run.trainer.model.parameters()] for run in runs)
    assert_close(*weights, atol=1e-4, rtol=0)


@pytest.mark.slow
@pytest.mark.skipif(not simulator, reason="only the simulator counts")
def test_a_step_of_best_calls_few_operators(tmp_path):
    run = start_run(PRESETS["best"].updated(data="sample", batch_size=4, replay=False), tmp_path)
    for _ in range(2):
        simulator.device.launches.clear()
        run.trainer.step(next(run.rest_of_epoch()[0]), 1e-3)
    assert 100 < simulator.device.launches.total() <= 741
