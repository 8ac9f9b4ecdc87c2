"""--average-last."""

import pytest
import torch
from helpers import checkpoint_of, results_of
from torch.testing import assert_close

import training
from inference import load_model
from train import train

pytestmark = pytest.mark.usefixtures("few_pairs", "no_curves")

TINY = {"data": "sample", "hidden_size": 16, "beam_size": 1, "epochs": 3, "average_last": 2}


@pytest.mark.parametrize("is_better", [True, False])
def test_the_mean_is_kept_only_if_it_validates_best(is_better, tmp_path, monkeypatch):
    def scripted(run, model):
        biases.append(model.network.classifier.bias.detach().clone())
        return {"val_loss": 1.0, "val_chrf": next(scores)}

    biases, scores = [], iter([1, 2, 3, 4 if is_better else 2])
    monkeypatch.setattr(training, "validate", scripted)
    monkeypatch.setattr("training.runs.averaging.validate", scripted)
    results = train(out=tmp_path, **TINY)
    _, second, third, mean = biases
    assert_close(mean, (second + third) / 2)
    assert torch.equal(load_model(tmp_path).network.classifier.bias, mean if is_better else third)
    assert torch.equal(checkpoint_of(tmp_path).trainer["model"]["classifier.bias"], third)
    assert results["averaged"] == (2 if is_better else 1)
    assert train(resume=tmp_path) == results  # and validates nothing again


@pytest.mark.slow
def test_a_resumed_run_has_the_same_mean(tmp_path):
    def interrupt(row):
        if row["epoch"] == 2:
            raise KeyboardInterrupt

    whole = train(out=tmp_path / "whole", **TINY)
    with pytest.raises(KeyboardInterrupt):
        train(out=tmp_path / "broken", on_validation=interrupt, **TINY)
    train(resume=tmp_path / "broken")
    first, second = (checkpoint_of(tmp_path / n).progress.averages for n in ("whole", "broken"))
    assert first == second and first[0]["averaged"] == 2
    assert results_of(tmp_path / "broken")["val"] == whole["val"]
