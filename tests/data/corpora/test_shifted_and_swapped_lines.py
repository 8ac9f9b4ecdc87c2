"""The corpus check: shifted lines, swapped columns, and text in the wrong language."""

import json
import random
import re
from string import ascii_lowercase

import pytest
from helpers import FIXTURES, write_lines, write_pairs
from hypothesis import given
from hypothesis import strategies as st

import train
from benchmarks import shifted_lines
from benchmarks.shifted_lines import damaged, outcome
from config import CorpusConfig
from data import load_multi30k, load_sample
from data.corpora import realigning
from data.corpora.cleaning import Report
from data.corpora.sources import load_corpus
from data.corpora.user_files import training_pairs
from training.runs.checkpoint import load_checkpoint
from utils.run_folder import RunFolder

PAIRS = list(dict(load_sample().train.pairs()).items())[:600]
# The English of pair 101 is lost, and a stray line before that of pair 201 makes up for it.
TARGETS = [en for _, en in PAIRS]
TARGETS = [*TARGETS[:100], *TARGETS[101:200], "Chapter 2", *TARGETS[200:]]
SHIFTED = [(de, en) for (de, _), en in zip(PAIRS, TARGETS, strict=True)]
MENDED = PAIRS[:100] + PAIRS[101:]


def mended(pairs, **settings):
    return shifted_lines.mended(pairs, CorpusConfig(**settings))


def write_folder(folder, **splits):
    for name, pairs in splits.items():
        for lang, lines in zip(("de", "en"), zip(*pairs, strict=True), strict=True):
            write_lines(folder / f"{name}.{lang}", lines)
    return folder


def test_the_dry_run_mends_a_lost_line_and_names_the_lines(command, tmp_path):
    shown = command(train, "--data", write_folder(tmp_path, train=SHIFTED), "--dry-run")
    assert shown.out.splitlines() == list(map("\t".join, MENDED))
    assert "599 pairs kept, 1 dropped" in shown.err
    assert "No partner: de at line 101." in shown.err
    assert "de at line 102 to line 200 goes with en at line 101 to line 199." in shown.err
    assert "No partner: en at line 200." in shown.err
    left = command(train, "--data", tmp_path, "--dry-run", "--no-realign")
    assert "\t".join(SHIFTED[150]) in left.out and "realigned" not in left.err


def test_a_tables_lines_are_counted_with_its_header_and_blank_rows(command, tmp_path):
    cells = [*(en for _, en in PAIRS[:300]), "", *(en for _, en in PAIRS[300:])]
    rows = [("de", "en"), ("", ""), *zip([*(de for de, _ in PAIRS), ""], cells, strict=True)]
    shown = command(train, "--data", write_pairs(tmp_path / "a.tsv", rows), "--dry-run")
    assert shown.out.splitlines() == list(map("\t".join, PAIRS))
    assert "de at line 303 to line 602 goes with en at line 304 to line 603." in shown.err


def test_a_run_learns_from_the_mended_pairs(tmp_path):
    corpus = load_corpus(CorpusConfig(str(write_pairs(tmp_path / "a.tsv", SHIFTED))))
    assert sorted([*corpus.train.pairs(), *corpus.val.pairs()]) == sorted(MENDED)


def test_a_given_validation_set_stays_whole_with_a_warning(tmp_path, caplog):
    corpus = load_corpus(CorpusConfig(str(write_folder(tmp_path, train=PAIRS[:9], dev=SHIFTED))))
    assert list(corpus.val.pairs()) == SHIFTED
    assert "scored as it is" in caplog.text and "line 102 to line 200" in caplog.text


def test_both_directions_and_any_block_size_give_the_same_pairs(monkeypatch):
    pairs = damaged(list(load_sample().train.pairs())[:2000], 150)
    expected = mended(pairs)
    assert expected != pairs
    reverse = mended([pair[::-1] for pair in pairs], src_lang="en", tgt_lang="de")
    assert [pair[::-1] for pair in reverse] == expected
    monkeypatch.setattr(realigning, "BLOCK", 250)
    assert mended(SHIFTED) == MENDED
    assert mended(SHIFTED[:500]) == MENDED[:499]  # it ends with a block


def test_a_list_that_shows_nothing_either_way_is_left_alone():
    rng = random.Random(1)
    words = ["".join(rng.choices(ascii_lowercase, k=rng.randint(2, 14))) for _ in range(6000)]
    pairs = list(zip(sorted(words[:3000]), words[3000:], strict=True))
    assert mended(pairs) == pairs


@given(st.lists(st.tuples(*[st.text("ab1 .字", max_size=12)] * 2), max_size=30))
def test_each_line_is_used_at_most_once_and_in_order(pairs):
    found = mended(pairs)
    for side in (0, 1):
        lines = (" ".join(pair[side].split()) for pair in pairs)
        assert all(pair[side] in lines for pair in found)


def test_multi30k_is_mended_when_damaged_and_otherwise_unchanged(multi30k):
    pairs = list(load_multi30k().train.normalized())[:6000]
    counts = outcome(pairs, 200)
    assert counts["left"] < 0.05 * counts["shifted"] and counts["touched"] < 0.005 * counts["right"]
    assert mended(pairs) == pairs


def test_a_run_that_was_stored_without_the_check_goes_on_without_it():
    corpora = load_checkpoint(RunFolder(FIXTURES / "own-corpora-6")).config.data.corpora
    assert [corpus.realign for corpus in corpora] == [False] * len(corpora)


@pytest.mark.parametrize("src_lang", ["de", "chr"])  # one that the identifier knows, and one not
def test_swapped_columns_are_refused_unless_they_are_named(src_lang, command, refusal, tmp_path):
    path = write_pairs(tmp_path / "a.tsv", [pair[::-1] for pair in PAIRS[:50]])
    flags = "--data", path, "--src-lang", src_lang, "--dry-run"
    assert "swapped" in refusal(train, *flags) and "--columns 2,1" in refusal(train, *flags)
    for columns, first in (("2,1", PAIRS[0]), ("1,2", PAIRS[0][::-1])):
        shown = command(train, *flags, "--columns", columns).out.splitlines()
        assert shown[-50] == "\t".join(first)


def test_a_dialect_is_not_taken_for_a_swap(tmp_path):
    path = write_pairs(tmp_path / "a.tsv", [(de, de) for de, _ in PAIRS[:50]])
    assert len(load_corpus(CorpusConfig(str(path), src_lang="gsw", tgt_lang="de")).train) == 45


def test_text_to_back_translate_must_not_be_in_the_source_language(refusal, tmp_path):
    text = write_lines(tmp_path / "mono.txt", [de for de, _ in PAIRS[300:]])
    flags = "--back-translate", text, "--back-model", "pretrained", "--out", tmp_path / "run"
    message = refusal(train, "--data", write_pairs(tmp_path / "a.tsv", PAIRS[:200]), *flags)
    assert "seems to be in German" in message and "takes text in English" in message


FLOORS = [
    (f"Das Zimmer ist im {n}. Stock.", f"The room is on floor {n + 1}.") for n in range(1, 41)
]


def read_training_pairs(path, **settings):
    config, report = CorpusConfig(str(path), **settings), Report(path.name)
    return list(training_pairs([path], config, report).pairs()), report.describe()


def write_records(path, pairs):
    return write_lines(path, (json.dumps({"de": de, "en": en}) for de, en in pairs))


def test_right_pairs_whose_numbers_differ_stay_as_they_are(tmp_path):
    for path in (
        write_pairs(tmp_path / "a.tsv", FLOORS),
        write_records(tmp_path / "a.jsonl", FLOORS),
    ):
        pairs, report = read_training_pairs(path)
        assert pairs == FLOORS and "warning" not in report
    assert len(read_training_pairs(path, early_rules=("realign_freely",))[0]) == 39


def test_records_are_never_paired_anew_but_a_shift_is_named(tmp_path):
    sources, targets = (list(side)[:300] for side in load_sample().train.sides)
    shifted = list(zip(sources[:100] + sources[101:], targets, strict=False))
    pairs, report = read_training_pairs(
        write_records(tmp_path / "a.jsonl", shifted), max_ratio=99.0
    )
    assert pairs == shifted and "used as it is" in report and "Shifted" in report


@pytest.mark.parametrize("side", [0, 1])
def test_a_shift_of_many_lines_is_mended(tmp_path, side):
    right = list(load_sample().train.pairs())[:1500]
    sides = [list(lines) for lines in zip(*right, strict=True)]
    del sides[side][400:450]
    path = write_pairs(tmp_path / "a.tsv", zip(*sides, strict=False))
    pairs, report = read_training_pairs(path)
    assert len(pairs) == 1400 and len(set(pairs) - set(right)) <= 3
    assert "Shifted" in report and "No partner" in report
    stored, _ = read_training_pairs(path, early_rules=("realign_nearby",), max_ratio=99.0)
    assert len(set(stored) - set(right)) > 900


def test_sides_that_do_not_belong_together_are_named_by_where_they_part(tmp_path):
    sources, targets = (list(side)[:1000] for side in load_sample().train.sides)
    targets[500:] = random.Random(1).sample(targets[500:], 500)
    path = write_pairs(tmp_path / "a.tsv", zip(sources, targets, strict=True))
    _, report = read_training_pairs(path)
    assert 490 < int(re.search(r"unrelated from about line (\d+)", report)[1]) < 520


def test_a_corpus_with_each_pair_in_both_directions_is_left_alone():
    pairs = [turned for pair in PAIRS[:100] for turned in (pair, pair[::-1])]
    assert mended(pairs) == pairs
