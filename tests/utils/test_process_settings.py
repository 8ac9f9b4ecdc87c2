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
    main = Mock(is_alive=Mock(side_effect=[True, True, False]))
    monkeypatch.setattr(process, "threading", Mock(threading, main_thread=lambda: main))
    monkeypatch.setattr(process, "time", Mock(monotonic=count().__next__))
    monkeypatch.setattr(process, "seconds_of_other_programs", count(0, load).__next__)
    monkeypatch.setattr(process, "allowed_cores", lambda: set(range(4)))
    process.share_busy_cores(threads)
    all_threads = threads + process.threading.Thread.call_count * (threads - 1)
    assert (all_threads > 4) == sleeps


@only_linux
@pytest.mark.parametrize(("given", "policy"), [({}, "passive"), ({"GOMP_SPINCOUNT": "5"}, "None")])
def test_a_users_own_way_of_waiting_is_kept(given, policy):
    program = """import os, utils.process
utils.process.choose_threads()
print(os.getenv("OMP_WAIT_POLICY"))"""
    assert run_python("-c", program, cwd=ROOT, **given).stdout.strip() == policy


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
