"""What a run is: which runs are repetitions, and that the same command changes nothing."""

import json
import shutil

import pytest
import torch
from helpers import FIXTURES, checkpoint_of, results_of, sharper_attention, write_lines, write_pairs

import evaluate
import train as script
from data import load_sample
from train import train
from utils.identity import identify
from utils.source_code import Code

pytestmark = pytest.mark.usefixtures("few_pairs", "no_curves")

TINY = {"preset": "gru", "data": "sample", "hidden_size": 16, "beam_size": 1, "device": "cpu"}


def again(folder, **settings):
    return train(out=folder, resume=folder, **TINY | settings)


def files_of(folder):
    names = "checkpoint.pt", "results.json", "model/model.safetensors"
    return [(folder / name).read_bytes() for name in names]


def interrupting(when):
    def on_validation(row):
        if when():
            raise KeyboardInterrupt

    return on_validation


def test_the_digest_of_code_ignores_comments_and_docstrings_and_nothing_else():
    def digest(text):
        return Code({"a.py": text}).digest()

    plain = digest("def f(x):\n    return x + 1\n")
    assert digest('"""A."""\ndef f(x):  # b\n    """C."""\n\n    return (x + 1)\n') == plain
    assert digest("def f(x):\n    return x + 2\n") != plain


def test_only_repetitions_share_a_row(tmp_path, command, monkeypatch):
    pairs = list(load_sample().train.pairs())
    held_out = write_pairs(tmp_path / "val.tsv", load_sample().val.pairs())

    def run(name, seed, rows=pairs[:60], file="pairs.tsv"):
        data = write_pairs(tmp_path / file, rows)
        settings = TINY | {"data": data, "val_data": held_out, "max_steps": 1}
        train(out=tmp_path / name, seed=seed, batch_tokens=50, **settings)
        return tmp_path / name

    runs = [run("first", 1), run("moved", 2, file="moved.tsv"), run("grown", 3, pairs)]
    runs.append(shutil.copytree(runs[0], tmp_path / "copy"))
    with monkeypatch.context() as patch:
        patch.setattr("model.attention.attend", sharper_attention)
        runs.append(run("idea", 4))
    systems = json.loads(command(evaluate, "--model", *runs, "--json").out)
    assert [system["group"]["seeds"] for system in systems] == [[1, 2], [1, 2], [3], [1], [4]]
    assert systems[0]["group"]["settings"].keys() == {"data", "code"}


@pytest.mark.parametrize(
    "settings",
    [{"epochs": 1}, {"minutes": 0.002}, {"epochs": 3, "on_validation": lambda row: True}],
    ids=["epochs", "minutes", "stopped"],
)
def test_the_same_command_changes_nothing(settings, tmp_path):
    results = again(tmp_path, **settings)
    files = files_of(tmp_path)
    assert again(tmp_path, **settings) == results
    assert files_of(tmp_path) == files


def test_another_command_is_refused_and_other_code_is_named(tmp_path, monkeypatch, caplog):
    settings = {"max_steps": 1, "dropout": 0.1, "batch_tokens": 60}
    results = again(tmp_path, **settings)
    for changed, name in (
        (settings | {"preset": "lstm"}, "--cell-type GRU"),
        (settings | {"batch_tokens": 50}, "--batch-tokens 60"),
        ({"max_steps": 1, "batch_tokens": 60}, "--dropout 0.1"),
        ({"dropout": 0.1, "batch_tokens": 60}, "--max-steps 1"),
    ):
        with pytest.raises(ValueError, match=name):
            again(tmp_path, **changed)
    monkeypatch.setattr("model.attention.attend", sharper_attention)
    assert again(tmp_path, **settings) == results
    assert "The code has changed" in caplog.text


@pytest.mark.slow
def test_a_seed_can_be_added(tmp_path):
    (first,) = again(tmp_path, max_steps=1, seeds=[1])["runs"]
    results = again(tmp_path, max_steps=1, seeds=[1, 2])
    assert results["runs"][0] == first and results["averaged_seeds"] == [1, 2]


@pytest.mark.slow
def test_an_interrupted_extension_ends_with_equal_runs(tmp_path):
    train(out=tmp_path, seeds=[1, 2], max_steps=2, **TINY)
    with pytest.raises(KeyboardInterrupt):
        train(resume=tmp_path, max_steps=4, on_validation=interrupting(lambda: True))
    first, second = train(resume=tmp_path)["runs"]
    assert first["steps"] == second["steps"] == 4
    assert identify(first) == identify(second)


@pytest.mark.slow
def test_fine_tuning_that_is_stopped_while_it_scores_its_parent_starts_again(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    parent = str(FIXTURES / "format-3" / "gru")
    settings = {"init_from": parent, "data": "sample", "max_steps": 1, "beam_size": 1}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("training.runs.parent.save_model", interrupt)
        train(out=tmp_path, resume=tmp_path, **settings)
    assert train(out=tmp_path, resume=tmp_path, **settings)["before"]


@pytest.mark.parametrize(
    "settings",
    [{"epochs": 1}, {"minutes": 0.002}, {"preset": "auto", "max_steps": 2, "tune_search": False}],
    ids=["epochs", "minutes", "auto"],
)
@pytest.mark.slow
def test_the_settings_of_results_repeat_the_run(settings, tmp_path):
    results = train(out=tmp_path / "first", **TINY | settings)
    train(out=tmp_path / "second", **results_of(tmp_path / "first")["settings"])
    assert identify(results_of(tmp_path / "second")) == identify(results)
    first, second = (checkpoint_of(tmp_path / n).trainer["model"] for n in ("first", "second"))
    torch.testing.assert_close(first, second, atol=0, rtol=0)


def test_test_set_chooses_among_those_of_test_data(tmp_path, monkeypatch, command):
    """The folder stands for Multi30k, and has lines of the sample."""
    sample = load_sample()
    for stem, split in (
        ("train", sample.train),
        ("val", sample.val),
        ("test_2017_flickr", sample.test),
    ):
        write_lines(tmp_path / f"{stem}.de", list(split.sources)[:7])
        write_lines(tmp_path / f"{stem}.en", list(split.targets)[:7])
    monkeypatch.setenv("DOLMETSCH_MULTI30K", str(tmp_path))
    flags = "--data", "sample", "--test-data", "multi30k", "--test-set", "test2017"
    command(script, *flags, "--max-steps", 1, "--beam-size", 1, "--out", tmp_path / "run")
    assert results_of(tmp_path / "run")["test"]["lines"] == 7


def test_the_best_model_can_be_chosen_by_chrf_plus_plus(tmp_path):
    train(out=tmp_path, select_by="chrf++", max_steps=1, **TINY)
    assert "val_chrf++" in checkpoint_of(tmp_path).progress.history[0]
