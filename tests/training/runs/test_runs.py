"""Whole runs of the loop, on tiny models."""

import json
import statistics
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
from helpers import finished, history_of, results_of, same_weights, tiny_config, write_pairs

import train as script
import training
from data import load_sample
from inference import find_model, load_model
from inference.folder import PRETRAINED
from train import fit, train
from training import resume_run, start_run
from training.runs import budget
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

    monkeypatch.setattr(
        training, "validate", lambda run, _: {"val_loss": 1, "val_bleu": scripted_bleu(run)}
    )
    finished(tiny_config("gru", epochs=3, select_by="bleu"), tmp_path)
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
        fit(run)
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


TINY = {"preset": "gru", "hidden_size": 16, "beam_size": 1, "device": "cpu", "epochs": 1}


def test_train_returns_the_results_even_from_another_thread(tmp_path, capsys):
    with ThreadPoolExecutor(1) as pool:
        results = pool.submit(train, data="sample", out=tmp_path, **TINY).result()
    assert results == results_of(tmp_path) and results["settings"]["hidden_size"] == 16
    assert "epoch 1," in (tmp_path / "train.log").read_text(encoding="utf-8")
    assert not capsys.readouterr().out
    assert train(resume=str(tmp_path), epochs=2)["steps"] == 2 * results["steps"]


def test_a_sample_run_is_never_the_default_model(empty_cache, tmp_path):
    train(data="sample", **TINY)
    assert find_model() == PRETRAINED
    train(data=write_pairs(tmp_path / "a.tsv", load_sample().train.pairs()), **TINY)
    train(data="sample", **TINY)
    assert results_of(find_model().parent)["settings"]["data"] == str(tmp_path / "a.tsv")


@pytest.mark.parametrize(("figure", "epoch"), [("bleu", 1), ("chrf", 2), ("loss", 3)])
def test_select_by_chooses_the_best_epoch(figure, epoch, tmp_path, monkeypatch):
    names = "val_bleu", "val_chrf", "val_loss"
    rows = (dict(zip(names, row, strict=True)) for row in [(9, 20, 3), (8, 22, 2), (7, 21, 1)])
    monkeypatch.setattr(training, "validate", lambda *_: next(rows))
    results = train(data="sample", out=tmp_path, select_by=figure, **TINY | {"epochs": 3})
    assert results["best_epoch"] == epoch


def test_seeds_give_a_run_each_and_their_mean_and_go_on_together(command, tmp_path):
    def interrupt(row):
        if (tmp_path / "seed-5").exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(data="sample", out=tmp_path, seeds=[4, 5, 6], on_validation=interrupt, **TINY)
    out = command(script, "--resume", tmp_path).out
    runs = [results_of(tmp_path / f"seed-{seed}") for seed in (4, 5, 6)]
    scores = [run["test"]["chrf"] for run in runs]
    assert [run["settings"]["seed"] for run in runs] == [4, 5, 6]
    assert f"chrF {statistics.mean(scores):.2f} ± {statistics.stdev(scores):.2f}" in out
    assert json.loads((tmp_path / "seeds.json").read_bytes())["test"]["chrf_sd"] > 0


def test_seeds_go_on_with_a_corpus_that_has_moved(tmp_path, monkeypatch):
    def interrupted(run, on_validation):
        raise KeyboardInterrupt

    data, out = write_pairs(tmp_path / "a.tsv", load_sample().train.pairs()), tmp_path / "run"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(script, "fit", interrupted)
        train(data=data, src_lang="en", tgt_lang="de", columns="2,1", out=out, seeds=[1, 2], **TINY)
    first, second = train(resume=out, data=data.rename(tmp_path / "b.tsv"))["runs"]
    assert first["corpora"] == second["corpora"] and second["settings"]["columns"] == "2,1"


def test_tensorboard_gets_the_curves(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    train(data="sample", out=tmp_path, tensorboard=True, **TINY)
    read = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    (row,), (point,) = history_of(tmp_path), read.Scalars("val_chrf")
    assert (point.step, point.value) == (row["step"], pytest.approx(row["val_chrf"]))
    assert read.Scalars("running_loss") and read.Tensors("settings/text_summary")
    rates, norms = ([p.value for p in read.Scalars(n)] for n in ("learning_rate", "gradient_norm"))
    assert 0 < rates[-1] < max(rates) and min(norms) > 0 and len(set(norms)) > 1


@pytest.mark.parametrize(("end_seconds", "slow_steps"), [(0, 0), (3, 0), (30, 0), (3, 5)])
def test_minutes_leave_time_for_each_epochs_end(end_seconds, slow_steps, tmp_path, monkeypatch):
    """By a clock that only steps and epochs' ends move. Slow steps stand for recording graphs."""
    run, clock = start_run(tiny_config("gru"), tmp_path), SimpleNamespace(now=0.0, steps=0)

    def is_slow():
        return 1 < clock.steps <= 1 + slow_steps

    def step(*_):
        clock.steps += 1
        clock.now += 0.5 + 4 * is_slow()
        return torch.zeros(()), 1

    monkeypatch.setattr(budget, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(budget, "time_epoch_end", lambda _: end_seconds)
    monkeypatch.setattr(run.trainer, "step", step)
    monkeypatch.setattr(run.trainer, "has_one_time_work", is_slow)
    steps = budget.steps_within(10, run)
    epochs = -(-steps // len(run.loader.batches("train")))
    assert 0.93 * 600 < 0.5 * steps + 4 * slow_steps + epochs * end_seconds <= 600
