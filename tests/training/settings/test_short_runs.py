"""--minutes that are too few for the preset auto."""

import pytest
import torch

from data.corpora.corpus import CorpusSize
from train import train
from training.settings.gathering import Settings
from training.settings.short_runs import fitted_to_minutes

LARGE = CorpusSize(170_000, 6_500_000, 5_500_000)


def fitted(preset=None, device="cpu", **flags):
    settings = Settings(preset, {"data": "a.tsv"} | flags)
    return fitted_to_minutes(settings, LARGE, torch.device(device)).resolve(LARGE)


def test_fewer_minutes_get_a_smaller_network():
    widths = [fitted(minutes=minutes).model.hidden_size for minutes in (0.01, 10, 60)]
    assert widths[0] < widths[1] < widths[2] == fitted().model.hidden_size


def test_the_budget_stays_the_only_limit():
    training = fitted(minutes=10).training
    assert (training.minutes, training.epochs) == (10, None)


@pytest.mark.parametrize("choice", [{"effort": 1}, {"preset": "transformer"}, {"device": "cuda"}])
def test_an_effort_a_preset_or_a_gpu_keeps_the_recipe(choice):
    config = fitted(minutes=1, **choice)
    assert config.training.effort == 1
    assert config.model == fitted(**choice).model


@pytest.mark.slow
def test_a_run_keeps_its_network_when_it_gets_more_minutes(tmp_path, few_pairs, no_curves):
    settings = {"preset": "auto", "data": "sample", "tune_search": False, "beam_size": 1}
    settings |= {"device": "cpu", "out": tmp_path, "resume": tmp_path}
    first = train(minutes=0.001, **settings)["settings"]
    assert first["effort"] < 0.5
    second = train(minutes=5, max_steps=first["max_steps"] + 1, **settings)["settings"]
    assert second["max_steps"] == first["max_steps"] + 1
    assert (second["effort"], second["hidden_size"]) == (first["effort"], first["hidden_size"])
