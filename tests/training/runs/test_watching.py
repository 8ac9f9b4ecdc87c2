"""Watching a run: validation by steps, and the caller's on_validation."""

import numpy as np
import pytest
from helpers import finished, history_of, scripted_scores, tiny_config

from train import train

pytestmark = pytest.mark.usefixtures("few_pairs", "no_curves")

TINY = {"data": "sample", "preset": "gru", "hidden_size": 16, "beam_size": 1, "batch_size": 30}


def test_validation_by_steps_sees_each_batch_once_and_ends_with_the_run(tmp_path):
    by_epoch = finished(tiny_config("gru", epochs=2, batch_size=30), tmp_path / "epochs")
    config = tiny_config("gru", epochs=2, batch_size=30, validate_every=3)
    by_steps = finished(config, tmp_path / "steps")
    rows = [(row["step"], row["epoch"]) for row in by_steps.progress.history]
    assert rows == [(3, 1), (6, 2), (9, 2), (10, 2)]  # an epoch has five steps
    assert by_steps.progress.target_tokens == by_epoch.progress.target_tokens


def test_patience_and_the_best_model_count_validations(tmp_path, monkeypatch):
    scripted_scores(monkeypatch, 5.0, 9.0, 7.0, 8.0, 20.0)
    settings = {"epochs": 9, "validate_every": 1, "patience": 2, "select_by": "bleu"}
    run = finished(tiny_config("gru", **settings), tmp_path)
    assert (run.progress.step, run.best["step"]) == (4, 2)


@pytest.mark.parametrize(("answer", "count"), [(True, 1), (np.True_, 1), (None, 2), (17, 2)])
def test_the_callback_gets_each_row_and_only_true_stops_the_run(answer, count, tmp_path):
    rows = []

    def watch(row):
        rows.append(dict(row))
        row.clear()  # which must not reach the run
        return answer

    results = train(out=tmp_path, epochs=2, on_validation=watch, **TINY)
    assert rows == history_of(tmp_path) and len(rows) == count
    assert results["steps"] == 5 * count
    assert train(resume=tmp_path)["steps"] == 10


def test_the_log_names_the_metric_that_chooses_the_model(tmp_path):
    train(out=tmp_path, epochs=1, select_by="chrf", **TINY)
    assert "(best chrF)" in (tmp_path / "train.log").read_text(encoding="utf-8")
