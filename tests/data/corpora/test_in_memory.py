"""train(data=…) with pairs that a program holds."""

import shutil

import pytest
from helpers import checkpoint_of

from config import CorpusConfig, SettingError
from data import load_sample
from data.corpora.in_memory import with_stored_pairs
from data.corpora.sources import load_corpus
from train import train
from utils import DolmetschError

PAIRS = list(dict(load_sample().train.pairs()).items())[:60]
TRAIN, VAL, TEST = PAIRS[:40], PAIRS[40:50], PAIRS[50:]
TINY = {"preset": "gru", "tokens": "subwords", "hidden_size": 16, "beam_size": 1, "max_steps": 2}


def splits_of(**settings):
    corpus = load_corpus(CorpusConfig(**with_stored_pairs(settings)))
    return [list(split.pairs()) for split in corpus.splits().values()]


def as_records(pairs):
    return [{"translation": {"en": en, "de": de}} for de, en in pairs]


def test_pairs_records_and_dicts_of_splits():
    expected = [TRAIN, VAL, TEST]
    assert splits_of(data=TRAIN, val_data=iter(VAL), test_data=as_records(TEST)) == expected
    assert splits_of(data={"train": list(map(list, TRAIN)), "dev": VAL, "test": TEST}) == expected
    faulty = [("Zwei\nZeilen", "Two\tlines"), ("Ja", None), ("\ud83d", "a"), (float("nan"), "a")]
    assert splits_of(data=TRAIN + faulty, val_data=VAL)[0] == [*TRAIN, ("Zwei Zeilen", "Two lines")]
    assert with_stored_pairs({"data": ["a.tsv", "b.tsv"]}) == {"data": ["a.tsv", "b.tsv"]}


@pytest.mark.slow
def test_the_objects_of_the_library_datasets():
    datasets = pytest.importorskip("datasets")
    whole = datasets.Dataset.from_list(as_records(PAIRS))
    rows = {"train": range(40), "validation": range(40, 50), "test": range(59, 49, -1)}
    splits = datasets.DatasetDict({name: whole.select(chosen) for name, chosen in rows.items()})
    assert splits_of(data=splits) == [TRAIN, VAL, TEST[::-1]]
    stream = splits["validation"].to_iterable_dataset().map(lambda row: row | {"more": 1})
    frame = splits["test"].flatten().to_pandas()
    given = splits_of(data=splits["train"].with_format("torch"), val_data=stream, test_data=frame)
    assert given == [TRAIN, VAL, TEST[::-1]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([*TRAIN, ("a", "b", "c")], r"data\[40\] is \('a', 'b', 'c'\)"),
        ([*TRAIN, "ab"], r"data\[40\]"),
        ([(b"a", b"b")], r"data\[0\]"),
        ({"de": ["a"], "en": ["b"]}, "must be splits"),
        (5, "give a path, or pairs"),
        ([], "is empty"),
    ],
)
def test_anything_else_is_refused(data, message, tmp_path):
    with pytest.raises(SettingError, match=message):
        train(data=data, out=tmp_path / "run")


def test_a_run_resumes_with_the_same_pairs_or_without_any(tmp_path, empty_cache, no_curves):
    run = tmp_path / "run"
    command = {"data": TRAIN, "val_data": VAL, "out": run, "resume": run, **TINY}
    results = train(**command)
    stored = (run / "checkpoint.pt").read_bytes()
    assert train(**command) == results and (run / "checkpoint.pt").read_bytes() == stored
    with pytest.raises(DolmetschError, match="has changed since"):
        train(**command | {"data": TRAIN[1:]})
    shutil.rmtree(empty_cache)
    assert train(resume=run, max_steps=3)["data_digest"] == results["data_digest"]
    assert checkpoint_of(run).progress.step == 3
    assert str(tmp_path) not in (run / "model" / "README.md").read_text("utf-8")
