"""Settings of the whole process: how many threads there are, and how they wait."""

import os
import sys
import threading
import time
from itertools import count
from unittest.mock import Mock

import pytest
from helpers import ROOT, run_python

from utils import process

only_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's /proc and /sys")


@pytest.mark.parametrize(("quota", "expected"), [("max", 64), ("250000", 3)])
def test_a_containers_quota_limits_the_cores(quota, expected, tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text(f"{quota} 100000\n")
    monkeypatch.setattr(process, "QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr(process, "allowed_cores", lambda: set(range(64)))
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert process.count_cores() == expected


@only_linux
def test_only_other_programs_on_the_allowed_cores_count_as_load(tmp_path, monkeypatch):
    tick = os.sysconf("SC_CLK_TCK")
    rows = [f"{name} {5 * tick} {tick} {tick} 999 0" for name in ("cpu ", "cpu0", "cpu1", "cpu2")]
    (tmp_path / "stat").write_text("\n".join([*rows, "ctxt 7"]))
    monkeypatch.setattr(process, "CPU_TIMES", tmp_path / "stat")
    monkeypatch.setattr(process, "allowed_cores", lambda: {0, 2})
    monkeypatch.setattr(time, "process_time", lambda: 4.0)
    assert process.seconds_of_other_programs() == 10


@pytest.mark.parametrize(
    ("threads", "load", "sleeps"), [(4, 0.2, False), (4, 1, True), (2, 2, False), (2, 3, True)]
)
def test_threads_sleep_only_if_other_programs_need_their_cores(threads, load, sleeps, monkeypatch):
    monkeypatch.setattr(process, "threading", Mock(threading))
    monkeypatch.setattr(process, "time", Mock(monotonic=count().__next__))
    monkeypatch.setattr(process, "seconds_of_other_programs", count(0, load).__next__)
    monkeypatch.setattr(process, "allowed_cores", lambda: set(range(4)))
    process.share_busy_cores(threads, stop=Mock(wait=Mock(side_effect=[False, True])))
    all_threads = threads + process.threading.Thread.call_count * (threads - 1)
    assert (all_threads > 4) == sleeps


@only_linux
@pytest.mark.parametrize(("given", "policy"), [({}, "passive"), ({"GOMP_SPINCOUNT": "5"}, "None")])
def test_a_users_own_way_of_waiting_is_kept(given, policy):
    program = """import os, utils.process
utils.process.choose_threads()
print(os.getenv("OMP_WAIT_POLICY"))"""
    assert run_python("-c", program, cwd=ROOT, **given).stdout.strip() == policy


AS_A_LIBRARY = """import os, threading, torch
torch.set_num_threads(2)
{setting}
from inference import Translator, load_model
from train import train

def state():
    cudnn = torch.backends.cudnn
    switches = torch.backends.fp32_precision, cudnn.rnn.fp32_precision, cudnn.conv.fp32_precision
    threads = [thread for thread in threading.enumerate() if "tqdm" not in str(type(thread))]
    ours = {{name: value for name, value in os.environ.items() if "TORCHINDUCTOR" not in name}}
    return switches, threads, torch.get_num_threads(), ours

before = state()
train(data="sample", hidden_size=8, max_steps=1, beam_size=1, out="run")
model = load_model("run")
model.network.train().classifier.eval()
translator = Translator(model)
translator.translate("Der Hund sieht die Katze.")
translator.score(["Der Hund."], ["The dog."])
assert model.network.seq2seq.decoder.training and not model.network.classifier.training
assert state() == before
"""


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["", "torch.backends.fp32_precision = 'tf32'"])
def test_the_library_leaves_the_process_and_the_models_mode_alone(setting, tmp_path, monkeypatch):
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        monkeypatch.delenv(name, raising=False)
    program = AS_A_LIBRARY.format(setting=setting)
    done = run_python("-c", program, cwd=tmp_path, PYTHONPATH=str(ROOT))
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_a_default_run_loads_nothing_that_is_for_other_runs(tmp_path):
    program = f"""import sys, train
train.train(data="sample", max_steps=1, beam_size=1, out={str(tmp_path)!r})
print(*sys.modules)"""
    modules = run_python("-c", program, cwd=ROOT).stdout.split()
    unused = "inference.hub", "inference.documents", "inference.service", "training.runs.parent"
    unused += "training.runs.synthetic", "data.vectors", "transformers", "ctranslate2"
    unused += ("data.corpora.user_files", "data.corpora.sentence_alignment")
    assert "training.step" in modules and not [name for name in modules if name.startswith(unused)]
