"""Runs that are stopped, killed, starved of memory or disk, and taken further."""

import errno
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from helpers import (
    ROOT,
    checkpoint_of,
    finished,
    results_of,
    run_python,
    same_weights,
    scripted_scores,
    tiny_config,
    write_pairs,
)

import train as script
from config import SettingError
from data import load_sample
from inference import load_model
from train import fit
from training import Trainer, resume_run, start_run
from utils import DolmetschError

pytestmark = pytest.mark.usefixtures("few_pairs", "no_curves")

TINY = "--preset", "gru", "--hidden-size", 16, "--beam-size", 1, "--batch-tokens", 300
TINY += "--device", "cpu", "--select-by", "bleu", "--data", "sample"


def at_step(patch, number, action):
    """Do something in the middle of this update, counted from now."""
    step, calls = Trainer.step, iter(range(1, 10**6))

    def watched(*arguments):
        if next(calls) == number:
            action()
        return step(*arguments)

    patch.setattr(Trainer, "step", watched)


def stopped(config, folder, step):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        at_step(patch, step, lambda: signal.raise_signal(signal.SIGTERM))
        finished(config, folder)


def assert_same_run(first, second):
    runs = [resume_run(folder) for folder in (first, second)]
    assert all(run.is_over for run in runs)
    assert same_weights(*(run.trainer.model for run in runs))
    assert same_weights(load_model(first).network, load_model(second).network)
    left, right = ([row | {"seconds": 0} for row in run.progress.history] for run in runs)
    assert left == right


def test_resumed_within_an_epoch_equals_unbroken(preset, tmp_path):
    config = tiny_config(preset, epochs=2)
    whole = finished(config, tmp_path / "whole")
    step = whole.progress.history[0]["step"] + 1
    stopped(config, tmp_path / "broken", step)
    resumed = resume_run(tmp_path / "broken")
    assert (resumed.progress.step, resumed.progress.epoch_step) == (step, 1)
    fit(resumed)
    assert_same_run(tmp_path / "whole", tmp_path / "broken")


@pytest.mark.parametrize("step", [3, 5, 6, 7])  # at a validation, an epoch's end, and after each
def test_resumed_equals_unbroken_when_validating_by_steps(step, tmp_path):
    config = tiny_config("gru", epochs=2, batch_size=30, validate_every=3, dropout=0.2)
    finished(config, tmp_path / "whole")
    stopped(config, tmp_path / "broken", step)
    fit(resume_run(tmp_path / "broken"))
    assert_same_run(tmp_path / "whole", tmp_path / "broken")


@pytest.mark.slow
def test_a_death_before_any_of_a_runs_renames_changes_nothing(tmp_path, monkeypatch):
    """Files change only by rename, so these are all the states that a kill can leave."""
    config = tiny_config("gru", epochs=2, batch_tokens=1000, checkpoint_minutes=0.0)
    finished(config, tmp_path / "whole")
    replace, renames, death = os.replace, 0, 0

    def mortal(*paths):
        nonlocal renames
        if (renames := renames + 1) == death:
            raise SystemExit
        replace(*paths)

    monkeypatch.setattr(os, "replace", mortal)
    while renames >= death:
        renames, death = 0, death + 1
        folder = tmp_path / str(death)
        with suppress(SystemExit):
            finished(config, folder)
        has_begun = death > 2  # after code.zip and the first checkpoint; until then it starts anew
        fit(resume_run(folder) if has_begun else start_run(config, folder))
        assert_same_run(tmp_path / "whole", folder)
    assert death > 12


@pytest.mark.slow
def test_after_sigkill_the_resume_flag_alone_is_enough(command, tmp_path, monkeypatch):
    write_pairs(tmp_path / "pairs.tsv", load_sample().train.pairs())
    flags = *TINY[:-2], "--data", "pairs.tsv", "--tokens", "subwords", "--epochs", 3
    program = (
        sys.executable,
        ROOT / "train.py",
        *flags,
        "--checkpoint-minutes",
        0,
        "--out",
        "killed",
    )
    with subprocess.Popen(list(map(str, program)), cwd=tmp_path, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if b"validation loss" in line)
        process.kill()
    assert not (tmp_path / "killed" / "results.json").exists()
    assert "val: BLEU" in command(script, "--resume", tmp_path / "killed").out
    monkeypatch.chdir(tmp_path)
    command(script, *flags, "--out", "whole")
    assert_same_run(tmp_path / "whole", tmp_path / "killed")


@pytest.fixture(params=[signal.SIGINT, signal.SIGTERM])
def number(request):
    """A signal that is heeded, though a shell's background job starts with SIGINT ignored."""
    previous = signal.signal(request.param, lambda *_: None)
    yield request.param
    signal.signal(request.param, previous)


def test_a_signal_saves_and_prints_the_command(number, command, capsys, tmp_path, monkeypatch):
    at_step(monkeypatch, 2, lambda: signal.raise_signal(number))
    with pytest.raises(SystemExit, match=str(128 + number)):
        command(script, *TINY, "--out", tmp_path / "my run")
    assert f"--resume '{tmp_path / 'my run'}'" in capsys.readouterr().err
    assert checkpoint_of(tmp_path / "my run").progress.step == 2


def test_out_of_memory_names_the_setting_and_a_smaller_batch_keeps_the_updates(
    command, refusal, tmp_path, monkeypatch
):
    def no_memory():
        raise RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate")

    flags = *TINY, "--epochs", 1, "--dropout", 0
    command(script, *flags, "--out", tmp_path / "whole")
    at_step(monkeypatch, 2, no_memory)
    advice = refusal(script, *flags, "--out", tmp_path / "small")
    assert advice.endswith("--batch-tokens 150")
    command(script, *advice.splitlines()[-1].split()[1:])
    whole, small = (checkpoint_of(tmp_path / name) for name in ("whole", "small"))
    assert (small.config.training.accumulate, small.progress.step) == (2, whole.progress.step)
    assert small.progress.history[0]["val_loss"] == pytest.approx(
        whole.progress.history[0]["val_loss"], 1e-3
    )


@pytest.mark.parametrize("preset", ["transformer", "classic-lstm"])
def test_accumulated_batches_give_the_gradient_of_one_large_one(preset, tmp_path):
    gradients = []
    for parts in (1, 3):
        size = {"batch_size": 30 // parts, "accumulate": parts, "dropout": 0.0}
        run = start_run(tiny_config(preset, precision="fp32", **size), tmp_path / str(parts))
        run.trainer.step(next(run.rest_of_epoch()[0]), 0.0)
        gradients.append(run.trainer.model.classifier.weight.grad.flatten().tolist())
    assert gradients[0] == pytest.approx(gradients[1], abs=1e-5)


def test_a_full_disk_leaves_the_last_checkpoint_whole(command, refusal, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        at_step(patch, 3, lambda: patch.setattr(os, "fsync", full))
        message = refusal(script, *TINY, "--checkpoint-minutes", 0, "--out", tmp_path)
    assert "checkpoint.pt: No space left" in message
    assert checkpoint_of(tmp_path).progress.step == 2
    assert not list(tmp_path.glob("*.tmp"))


def test_a_finished_run_is_extended(command, refusal, tmp_path):
    command(script, *TINY, "--src-lang", "en", "--tgt-lang", "de", "--epochs", 1, "--out", tmp_path)
    assert "The run is over" in command(script, "--resume", tmp_path).err
    assert "give a larger number" in refusal(script, "--resume", tmp_path, "--max-steps", 2)
    command(script, "--resume", tmp_path, "--epochs", 3)
    rows = [json.loads(row) for row in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    assert rows[0]["val_loss"] > rows[1]["val_loss"] > rows[2]["val_loss"]
    results = json.loads((tmp_path / "results.json").read_bytes())
    assert (results["steps"], results["settings"]["tgt_lang"]) == (3 * rows[0]["step"], "de")


def test_early_stopping_waits_its_patience_and_more_patience_goes_on(tmp_path, monkeypatch):
    scripted_scores(monkeypatch, 5.0, 9.0, 7.0, 8.0, 10.0)
    run = finished(tiny_config("gru", epochs=5, patience=2, select_by="bleu"), tmp_path)
    assert (len(run.progress.history), run.best["epoch"]) == (4, 2)
    fit(run := resume_run(tmp_path, patience=3))
    assert run.best["epoch"] == 5


def test_changed_data_and_a_changed_model_are_refused_by_name(tmp_path):
    pairs = list(load_sample().train.pairs())
    data, folder = write_pairs(tmp_path / "pairs.tsv", pairs), tmp_path / "run"
    start_run(tiny_config("gru", data=str(data)), folder)
    with pytest.raises(SettingError, match="--cell-type GRU, and cannot be resumed with LSTM"):
        resume_run(folder, cell_type="LSTM")
    moved = write_pairs(tmp_path / "moved.tsv", pairs)
    write_pairs(data, pairs[1:])
    with pytest.raises(DolmetschError, match=r"pairs\.tsv.* has changed"):
        resume_run(folder)
    assert resume_run(folder, data=str(moved)).config.data.names == [str(moved)]


def test_resuming_removes_its_own_drafts_and_no_file_of_the_users(tmp_path):
    start_run(tiny_config("gru"), tmp_path)
    users = ["notes/thesis.2024.tmp", "thesis.2024.tmp", "model/a.1.tmp", "checkpoint.pt.old.1.tmp"]
    drafts = ["checkpoint.pt.77.dolmetsch.tmp", "model/model.safetensors.77.dolmetsch.tmp"]
    for name in users + drafts:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("text")
    resume_run(tmp_path)
    assert sorted(tmp_path.rglob("*.tmp")) == sorted(tmp_path / name for name in users)


@pytest.mark.slow
def test_a_second_process_cannot_take_a_running_run(command, tmp_path, monkeypatch):
    refusals = []

    def second():
        refusals.append(run_python(ROOT / "train.py", "--resume", tmp_path, cwd=tmp_path))

    at_step(monkeypatch, 1, second)
    command(script, *TINY, "--epochs", 1, "--out", tmp_path)
    assert refusals[0].returncode and "Another process is training" in refusals[0].stderr
    assert "The run is over" in command(script, "--resume", tmp_path).err


def files_of(folder):
    paths = [folder / "results.json", folder / "test.hyp", *(folder / "model").iterdir()]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def test_neither_a_look_nor_a_failed_extension_changes_a_finished_run(command, tmp_path):
    first = command(script, *TINY, "--epochs", 1, "--out", tmp_path).out
    before, steps = files_of(tmp_path), results_of(tmp_path)["steps"]
    assert command(script, "--resume", tmp_path).out == first
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        at_step(patch, steps + 2, lambda: 1 / 0)
        command(script, "--resume", tmp_path, "--epochs", 3)
    assert checkpoint_of(tmp_path).progress.best("bleu")["epoch"] == 2
    assert files_of(tmp_path) == before
    command(script, "--resume", tmp_path)
    assert results_of(tmp_path)["best_epoch"] == 3 and not (tmp_path / "model.next").exists()
    assert same_weights(load_model(tmp_path).network, resume_run(tmp_path).trainer.model)
