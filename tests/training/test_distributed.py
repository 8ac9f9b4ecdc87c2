"""Two processes on loopback, as torchrun starts them."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest
import torch
from helpers import ROOT, TORCHRUN, checkpoint_of, write_pairs
from torch.testing import assert_close

import train as script
from data import load_sample

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface"),
]

LAYER_DROP = {"layers": 3, "layerdrop": 0.5}


@pytest.fixture
def flags(tmp_path, few_pairs, empty_cache):
    corpus = write_pairs(tmp_path / "pairs.tsv", load_sample().train.pairs())
    tiny = "--preset", "transformer", "--hidden-size", 16, "--beam-size", 1, "--augment", 0
    return *tiny, "--data", corpus, "--device", "cpu", "--precision", "fp32"


def two_processes(*flags, script=ROOT / "train.py", launcher=()):
    return subprocess.Popen(
        list(map(str, [sys.executable, *TORCHRUN, *launcher, script, *flags])),
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )


def to_the_end(*flags):
    process = two_processes(*flags)
    out, err = process.communicate(timeout=200)
    assert process.returncode == 0, err
    return out, err


def test_two_processes_give_the_updates_of_one(flags, command, tmp_path):
    """The batches split unevenly, and the last leaves the second process no row."""
    flags += "--dropout", 0, "--epochs", 1, "--clip-norm", 0, "--batch-size", 67
    command(script, *flags, "--out", tmp_path / "one")
    out, err = to_the_end(*flags, "--out", tmp_path / "two")
    assert json.loads((tmp_path / "two" / "results.json").read_text())["train_pairs"] % 67 == 1
    assert out.count("val: BLEU") == err.count("in 2 processes") == 1
    one, two = (checkpoint_of(tmp_path / name) for name in ("one", "two"))
    assert_close(two.trainer["model"], one.trainer["model"], atol=1e-4, rtol=0)
    # Muon and AdamW hide a gradient's size, but their averages show it.
    states = (checkpoint.trainer["optimizer"]["state"] for checkpoint in (two, one))
    assert_close(*states, atol=1e-6, rtol=1e-3)
    assert two.progress.history[0]["train_loss"] == pytest.approx(
        one.progress.history[0]["train_loss"]
    )


def test_two_processes_prepare_once_and_resume_exactly(flags, tmp_path):
    flags += "--epochs", 3, "--batch-size", 16, "--accumulate", 2, "--both-directions"
    _, err = to_the_end(*flags, "--out", tmp_path / "whole")
    assert err.count("Tokenizing") == 1
    with two_processes(*flags, "--out", tmp_path / "broken") as process:
        next(line for line in process.stderr if "validation loss" in line)
        process.send_signal(signal.SIGTERM)
        assert "torchrun --nproc-per-node=2" in process.stderr.read()
    progress = checkpoint_of(tmp_path / "broken").progress
    assert 0 < progress.step < progress.total_steps
    to_the_end("--resume", tmp_path / "broken")
    whole, broken = (checkpoint_of(tmp_path / n).trainer["model"] for n in ("whole", "broken"))
    assert all(torch.equal(whole[name], broken[name]) for name in whole)


def test_the_manuals_torchrun_command_saves_on_sigusr1(flags, tmp_path):
    manual = (ROOT / "docs/training.md").read_text(encoding="utf-8")
    (signals,) = re.findall(r"--signals-to-handle[ =](\S+)", manual)
    flags += "--epochs", 50, "--batch-size", 16, "--out", tmp_path / "run"
    with two_processes(*flags, launcher=("--signals-to-handle", signals)) as process:
        next(line for line in process.stderr if "validation loss" in line)
        process.send_signal(signal.SIGUSR1)
        assert "The run has stopped" in process.stderr.read()
    progress = checkpoint_of(tmp_path / "run").progress
    assert 0 < progress.step < progress.total_steps


def test_a_failing_rank_prints_its_error_and_ends_the_job(flags, tmp_path):
    script = tmp_path / "failing.py"
    script.write_text(f"""import os, sys, time, torch.distributed
sys.path.insert(0, {str(ROOT)!r})
import train, training
torch.distributed.destroy_process_group = lambda: time.sleep(1000)  # as NCCL's would
if os.environ["RANK"] == "1":
    training.Trainer.step = lambda *_: 1 / 0
train.main()""")
    process = two_processes(*flags, "--out", tmp_path / "run", script=script)
    _, err = process.communicate(timeout=200)
    assert process.returncode and "ZeroDivisionError" in err


def test_two_processes_may_drop_different_layers(tmp_path, empty_cache):
    from open_models import PAIRS, write_model

    drops = {f"{side}_{n}": v for side in ("encoder", "decoder") for n, v in LAYER_DROP.items()}
    parent, data = (
        write_model("m2m100", tmp_path, drops),
        write_pairs(tmp_path / "a.tsv", PAIRS[:20]),
    )
    flags = "--init-from", parent, "--data", data, "--max-steps", 8, "--beam-size", 1
    to_the_end(*flags, "--device", "cpu", "--out", tmp_path / "run")
    assert checkpoint_of(tmp_path / "run").progress.step == 8
    assert (
        len({path.stat().st_mode for path in (tmp_path / "run").glob("*/*.*")}) == 1
    )  # the umask's
