"""--effort: what it chooses, and what it leaves to the user."""

from itertools import pairwise

import pytest
from helpers import parse

import train
from config import PRESETS
from data.corpora.corpus import CorpusSize
from training.runs import reporting
from training.runs.checkpoint import Progress
from training.settings.effort import layers_work, total_work
from training.settings.resolving import resolve

EFFORTS = (0.5, 1, 1.5, 2, 4, 8, 16, 64)
TINY = "--data", "sample", "--hidden-size", 8, "--beam-size", 1


def at_effort(pairs, megabytes, effort, data="a.tsv"):
    size = CorpusSize(pairs, int(5e5 * megabytes), int(5e5 * megabytes))
    return resolve(None, flags={"data": data, "effort": effort}, size=size)


def test_an_effort_of_1_is_the_default():
    assert parse("--effort", 1) == PRESETS["lstm"]


@pytest.mark.parametrize(
    ("data", "megabytes"), [("multi30k", 3.9), ("a.tsv", 0.05), ("a.tsv", 4), ("a.tsv", 1200)]
)
def test_the_estimated_work_is_about_the_effort(data, megabytes):
    configs = [at_effort(int(7500 * megabytes), megabytes, effort, data) for effort in EFFORTS]
    works = list(map(total_work, configs))
    assert [work / works[1] for work in works] == pytest.approx(EFFORTS, rel=0.2)
    for less, more in pairwise(configs):
        is_same_kind = less.model.encoder == more.model.encoder
        assert not is_same_kind or less.model.encoder_layers <= more.model.encoder_layers


def test_few_pairs_get_more_extra_pairs_and_a_short_run_fewer():
    def rise(pairs, megabytes, effort):
        usual = at_effort(pairs, megabytes, 1)
        return at_effort(pairs, megabytes, effort).data.augment / usual.data.augment

    assert rise(1500, 0.4, 4) > 3 > rise(4000, 0.4, 4) > 1.5
    assert rise(300_000, 40, 4) < 1.1
    assert rise(300_000, 40, 0.1) < 1 / 5


def test_a_small_corpus_keeps_its_weights_and_decays_and_a_large_one_does_not():
    def ratios(pairs, megabytes):
        usual, more = (at_effort(pairs, megabytes, effort) for effort in (1, 16))
        weights = layers_work(more.model) / layers_work(usual.model)
        return weights, more.training.embedding_decay / usual.training.embedding_decay

    assert ratios(2500, 0.3) == pytest.approx((1, 1), abs=0.15)  # the width is rounded
    weights, decay = ratios(300_000, 40)
    assert weights > 3 and decay < 0.9


def test_multi30k_gets_a_transformer_and_then_r_drop():
    four, sixteen = (parse("--effort", effort) for effort in (4, 16))
    assert four.model.is_transformer and not four.training.consistency
    assert sixteen.training.consistency and sixteen.model.dropout > four.model.dropout
    assert four.training.label_smoothing > sixteen.training.label_smoothing


@pytest.mark.parametrize(
    "flags", [("--preset", "gru"), ("--cell-type", "GRU"), ("--tokens", "words"), ("--min-freq", 3)]
)
def test_a_preset_or_a_flag_keeps_its_kind_of_network(flags):
    config = parse("--effort", 8, *flags)
    assert config.model.encoder == "rnn" and config.training.epochs > 4


def test_each_preset_keeps_its_network(preset):
    config = parse("--effort", 4, "--preset", preset, "--dropout", PRESETS[preset].model.dropout)
    assert preset == "auto" or config.model == PRESETS[preset].model


@pytest.mark.parametrize(
    "settings",
    [{"epochs": 3}, {"max_steps": 9}, {"consistency": 0.0}, {"hidden_size": 64}, {"heads": 8}],
)
def test_a_flag_wins(settings):
    chosen = resolve(None, flags={"effort": 16} | settings).settings()
    assert chosen.items() >= settings.items()
    assert (chosen["epochs"] is None) == ("max_steps" in settings)


def test_a_run_says_what_was_chosen_and_can_be_run_again(command, tmp_path, few_pairs, no_curves):
    flags = *TINY, "--effort", 0.5, "--out", tmp_path, "--resume", tmp_path
    first = command(train, *flags)
    (chosen,) = (line for line in first.err.splitlines() if "Chosen for --effort 0.5" in line)
    assert "--epochs 2" in chosen and "--hidden-size" not in chosen
    assert command(train, *flags).out == first.out


@pytest.mark.parametrize(("epochs", "is_many"), [(8, False), (12, True)])
def test_many_epochs_point_to_effort(epochs, is_many, command, tmp_path, few_pairs, no_curves):
    log = command(train, *TINY, "--epochs", epochs, "--max-steps", 1, "--out", tmp_path).err
    assert ("use --effort 3" in log) == is_many


def test_the_forecast_is_of_the_whole_run(caplog):
    with caplog.at_level("INFO"):
        reporting.log_forecast(Progress(6000, 1, step=50, step_seconds=10.0))
    assert "about 20 minutes" in caplog.text
