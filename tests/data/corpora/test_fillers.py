"""Placeholders for a missing translation are dropped, and real short answers stay."""

import os
from pathlib import Path

import pytest
from helpers import write_pairs

from config import CorpusConfig
from data import Split, load_sample
from data.corpora.cleaning import Report
from data.corpora.fillers import find_fillers
from data.corpora.sources import load_corpus
from data.corpora.user_files import training_pairs
from data.text import normalize, read_lines

PAIRS = list(dict(load_sample().train.pairs()).items())[:200]
CORPORA = os.environ.get("DOLMETSCH_CORPORA")


def read(path, pairs, **settings):
    report = Report(path.name)
    config = CorpusConfig(str(write_pairs(path, pairs)), **settings)
    return list(training_pairs([path], config, report).pairs()), report.describe()


@pytest.mark.parametrize("filler", ["__NULL__", "n/a", "This line has not been translated yet."])
def test_a_text_beside_many_unrelated_sentences_is_dropped(tmp_path, filler):
    spellings = filler, filler.upper(), filler.replace("_", "_ ")
    pairs = [(de, spellings[n % 3] if n % 5 < 3 else en) for n, (de, en) in enumerate(PAIRS)]
    kept, report = read(tmp_path / "a.tsv", pairs)
    assert kept == [pair for n, pair in enumerate(PAIRS) if n % 5 >= 3]
    assert "120 with a placeholder" in report and repr(filler) in report


def test_a_given_test_set_keeps_its_placeholders_with_a_warning(tmp_path, caplog):
    pairs = [(de, "__NULL__" if n % 2 else en) for n, (de, en) in enumerate(PAIRS)]
    config = CorpusConfig("sample", test_data=str(write_pairs(tmp_path / "test.tsv", pairs)))
    assert list(load_corpus(config).test.pairs()) == pairs
    assert "100 pairs of test.tsv have a placeholder such as '__NULL__'" in caplog.text


def test_a_stored_run_keeps_its_placeholders(tmp_path):
    pairs = [(de, "__NULL__" if n % 2 else en) for n, (de, en) in enumerate(PAIRS)]
    rules = {"early_rules": ("keep_placeholders",), "realign": False, "max_ratio": 99.0}
    assert read(tmp_path / "a.tsv", pairs, **rules)[0] == pairs


def test_a_short_answer_with_many_translations_stays(tmp_path):
    ways = "Geh weg!", "Hau ab!", "Verschwinde!", "Zieh Leine!", "Mach dich fort!", "Fort mit dir!"
    pairs = PAIRS + [(way, "Go away!") for way in ways]
    assert read(tmp_path / "a.tsv", pairs)[0] == pairs


def test_verses_that_are_merged_before_a_placeholder_are_named(tmp_path):
    pairs = list(PAIRS)
    for row in range(10, 200, 10):
        (first_de, first_en), (second_de, second_en) = pairs[row : row + 2]
        pairs[row : row + 2] = (f"{first_de} {second_de}", first_en), ("<range>", second_en)
    kept, report = read(tmp_path / "a.tsv", pairs)
    assert len(kept) == 181 and "merged verses" in report


@pytest.mark.slow
@pytest.mark.skipif(not CORPORA, reason="needs DOLMETSCH_CORPORA")
def test_real_corpora_have_no_placeholders():
    folders = {path.parent for path in Path(CORPORA).rglob("train.*")}
    assert folders
    for folder in folders:
        sides = (list(map(normalize, read_lines(path))) for path in folder.glob("train.*"))
        assert not find_fillers(Split(*sides), Report("")), folder
