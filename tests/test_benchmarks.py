"""The benchmarks' arithmetic and plumbing. Nothing here is timed."""

import json
import sys

import pytest

from benchmarks import challenge, gpu, results_table
from benchmarks.timing import logged, summary
from config import PRESETS
from utils import DolmetschError
from utils.files import write_json


def test_a_ratio_is_taken_within_each_round():
    lines = summary({"ours": [10, 40, 30], "theirs": [5, 10, 30]}, "lines/s")
    assert lines == [
        "ours: 30.00 (10.00 to 40.00) lines/s",
        "theirs: 10.00 (5.00 to 30.00) lines/s",
        "ours / theirs: 2.00 (1.00 to 4.00)",
    ]


def test_a_peer_that_fails_ends_the_race_with_its_own_words():
    log = logged([sys.executable, "-c", "print('1,200 tok/s'); exit('no model')"], r"(\S+) tok/s")
    assert next(log)[1] == 1200
    with pytest.raises(SystemExit, match="no model"):
        next(log)


@pytest.mark.slow
def test_the_gpu_benchmark_goes_on_after_a_failing_part(tmp_path):
    write_json(tmp_path / "lstm", "a file is in the way of the run's folder")
    assert not gpu.run_parts(tmp_path, ["lstm", "best"], "cpu", True, 5)
    failed, best = json.loads((tmp_path / "summary.json").read_bytes()).values()
    assert "FileExistsError" in (tmp_path / "lstm.log").read_text(encoding="utf-8")
    assert (failed["status"], best["status"]) == ("failed with status 1", "ok")
    assert best["train_seconds"] > 0 and 0 <= best["test_bleu"] < 100
    assert "aten::mm" in (tmp_path / "best" / "profile.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("change", [{"epochs": 99}, {"mbr_samples": 8}])  # the second is newer
def test_a_result_of_other_settings_than_its_presets_is_refused(change, monkeypatch):
    monkeypatch.setitem(PRESETS, "gru", PRESETS["gru"].updated(**change))
    with pytest.raises(DolmetschError, match=f"today's preset gru: it has {min(change)}"):
        results_table.read_runs()


@pytest.mark.parametrize("other", [{"name": "Xeon"}, {"precision": "fp16"}, {"threads": 64}])
def test_results_of_two_machines_are_refused(other, monkeypatch, tmp_path):
    runs = results_table.read_runs()
    runs["gru"]["hardware"] |= other
    for name, run in runs.items():
        write_json(tmp_path / f"{name}.json", run)
    monkeypatch.setattr(results_table, "RESULTS", tmp_path)
    with pytest.raises(DolmetschError, match=f"gru ran on [^,]*{max(other.values())}"):
        results_table.read_runs()


@pytest.mark.slow
def test_a_presets_rerun_is_not_trained_twice_and_has_raw_scores(tmp_path):
    flags = ["--data", "sample", "--max-steps", "40"]
    first, again = (results_table.rerun("lstm", tmp_path, flags) for _ in range(2))
    assert first == again and first["steps"] == 40 and first["raw_test"]["chrf"] > 10


def test_the_challenge_sets_own_sentences_pass_and_wrong_ones_do_not():
    for row in challenge.read_rows():
        for lang in ("de", "en"):
            assert not [*challenge.faults(challenge.plain(row[lang]), row[lang], lang)]
    assert [*challenge.faults("Tom saw Heather", "[He] didn't see [her].", "en")] == [
        challenge.LOST,
        "lacks He",
        "lacks her",
        "invents Tom",
    ]
    assert [*challenge.faults("Er schläft nie.", "Er [schläft].", "de")] == [challenge.GAINED]
