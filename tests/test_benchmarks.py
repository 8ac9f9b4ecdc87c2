"""The benchmarks' arithmetic and plumbing. Nothing here is timed."""

import sys

import pytest

from benchmarks.timing import logged, summary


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
