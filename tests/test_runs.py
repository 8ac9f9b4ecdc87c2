"""Whole runs of the loop, on tiny models."""

import pytest
import torch
from helpers import finished, same_weights, tiny_config

import train as script
import training
from inference import load_model
from train import train
from training import resume_run, start_run
from utils import DolmetschError

pytestmark = pytest.mark.usefixtures("few_pairs", "no_curves")


def test_another_seed_gives_other_weights(tmp_path):
    first, second = (start_run(tiny_config("gru", seed=n), tmp_path / str(n)) for n in (1, 2))
    assert not same_weights(first.trainer.model, second.trainer.model)


def test_the_best_model_is_kept_and_the_latest_is_in_the_checkpoint(tmp_path, monkeypatch):
    scores, biases = iter([5.0, 9.0, 7.0]), []

    def scripted_bleu(run):
        biases.append(run.trainer.model.classifier.bias.detach().clone())
        return next(scores)

    monkeypatch.setattr(training, "greedy_scores", lambda run: {"val_bleu": scripted_bleu(run)})
    finished(tiny_config("gru", epochs=3), tmp_path)
    latest = torch.load(tmp_path / "checkpoint.pt", weights_only=True)["model"]
    assert torch.equal(load_model(tmp_path).network.classifier.bias, biases[1])
    assert torch.equal(latest["classifier.bias"], biases[2])
    assert not torch.equal(biases[1], biases[2])


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_model(
    tmp_path, monkeypatch
):
    run = start_run(tiny_config("lstm", epochs=2), tmp_path)
    monkeypatch.setattr(script, "learning_rate", lambda *_: 1e30 if run.progress.history else 1e-3)
    with pytest.raises(DolmetschError, match=r"not finite.*last good model is in"):
        train(run)
    assert len(run.progress.history) == 1
    assert same_weights(load_model(tmp_path).network, resume_run(tmp_path).trainer.model)


def test_minutes_become_stored_steps_that_repeat_the_run(tmp_path):
    timed = finished(tiny_config("gru", epochs=None, minutes=0.005), tmp_path / "timed")
    steps = timed.config.training.max_steps
    counted = finished(tiny_config("gru", epochs=None, max_steps=steps), tmp_path / "counted")
    assert timed.progress.step == steps
    assert same_weights(timed.trainer.model, counted.trainer.model)


@pytest.mark.parametrize("name", ["test.hyp", "curves.png"])
def test_a_users_file_of_a_name_that_a_run_writes_is_not_overwritten(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(DolmetschError, match=f"it has {name}"):
        start_run(tiny_config("gru"), tmp_path)


def test_each_run_gets_a_new_folder(empty_cache):
    config = tiny_config("transformer")
    assert len({start_run(config, name="same").folder for _ in range(3)}) == 3
