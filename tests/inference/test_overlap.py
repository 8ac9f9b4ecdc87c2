"""Large jobs are worked on in parts, by threads, while CTranslate2 searches."""

import threading
import time

import pytest

from data.corpora.sample import load_sample
from inference import Request, Translator, overlap
from inference.engines.turns import waiting
from utils.errors import DolmetschError

LINES = [
    "Ein <b>Hund</b> rennt.",
    "",
    "Zwei junge Männer…",
    "Das Paket kostet 1.500 Euro. Eine Frau lacht.",
    "Ein <b>Hund</b> rennt.",
    *load_sample().val.sources[:8],
]


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(overlap, "count_cores", lambda: 1)
    monkeypatch.setattr(overlap, "CHARACTERS_PER_CORE", 60)


@pytest.mark.parametrize("raw", [False, True])
def test_in_parts_equals_at_once_and_leaves_no_thread(raw, request):
    translator = Translator("pretrained", device="cpu", precision="fp32", raw=raw)

    def results():
        ranked = translator.translate_n_best(LINES, 2)
        inspected = translator.inspect(LINES)
        return (
            translator.translate(LINES),
            [[(each.text, each.warnings) for each in n_best] for n_best in ranked],
            [best.alignment for (best,) in inspected],
        )

    at_once = results()
    threads = threading.enumerate()
    request.getfixturevalue("small_parts")
    assert len(list(overlap.parts_by_length([Request(line) for line in LINES]))) > 2
    assert results() == at_once
    assert threading.enumerate() == threads


def test_the_parts_take_turns_and_change_only_while_they_wait(small_parts):
    both_wait = threading.Barrier(2, timeout=30)
    running = []

    def run_alone():
        running.append(1)
        time.sleep(0.02)  # which would let any other thread run
        assert running == [1]
        running.clear()

    def work(part):
        run_alone()
        with waiting():
            both_wait.wait()
        run_alone()
        return [request.text for request in part]

    texts = ["a" * 60, "b" * 70]
    assert overlap.overlapped(work, [Request(text) for text in texts]) == texts


def test_repeats_of_a_text_stay_in_one_part(small_parts):
    requests = [Request(letter * 60) for letter in "abab"]
    assert list(overlap.parts_by_length(requests)) == [[0, 2], [1, 3]]


def test_an_error_in_a_part_reaches_the_caller_and_leaves_no_thread(small_parts):
    translator = Translator("pretrained", device="cpu", raw=True)
    threads = threading.enumerate()
    with pytest.raises(DolmetschError, match="over --raw's limit"):
        translator.translate([*LINES, "Hund " * 3000])
    assert threading.enumerate() == threads


def test_torch_gets_the_whole_job_at_once(small_parts, monkeypatch):
    translator = Translator("pretrained", device="cpu", engine="torch", beam_size=1)
    monkeypatch.setattr(overlap, "ThreadPoolExecutor", None)
    assert len(translator.translate(LINES)) == len(LINES)
