"""Splits never mix, and every score says what its model has seen."""

import json
import re
import shutil
import subprocess
import unicodedata

import pytest
from helpers import FIXTURES, results_of, write_lines, write_pairs
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF

import evaluate
import train as script
from config import CorpusConfig, DataConfig
from data import Split, load_sample
from data.audit import SeenLines
from data.corpora.mixing import by_direction, load_parts
from data.corpora.sources import load_corpus
from data.corpora.splitting import choose_validation
from train import train
from utils import DolmetschError
from utils.commit import commit

pytestmark = pytest.mark.usefixtures("no_curves")
PAIRS = list(load_sample().train.pairs())[:140]
TRAIN, VAL, TEST = PAIRS[:100], PAIRS[100:120], PAIRS[120:]
TINY = {"preset": "gru", "tokens": "subwords", "hidden_size": 16, "beam_size": 1, "max_steps": 2}


@pytest.fixture
def scores(command):
    return lambda *flags: json.loads(command(evaluate, *flags, "--json").out)


def write_json_lines(path, pairs):
    return write_lines(path, (json.dumps({"translation": {"en": e, "de": d}}) for d, e in pairs))


@given(st.lists(st.tuples(st.integers(0, 150), st.integers(0, 150)), min_size=1, max_size=90))
def test_validation_shares_no_side_and_is_the_same_in_either_direction_and_order(numbers):
    def aside(pairs):
        return {
            p for p, is_in in zip(pairs, choose_validation(Split.of(pairs)), strict=True) if is_in
        }

    pairs = [(f"Satz {de}", f"sentence {en}") for de, en in numbers]
    val = aside(pairs)
    assert val == {pair[::-1] for pair in aside([pair[::-1] for pair in pairs[::-1]])}
    rest = {line for pair in set(pairs) - val for line in pair}
    assert rest and rest.isdisjoint(line for pair in val for line in pair)


def test_untranslated_pairs_are_counted_and_never_validate(tmp_path, caplog):
    copies = [(de, de) for de, _ in PAIRS[100:]]
    config = CorpusConfig(str(write_pairs(tmp_path / "a.tsv", TRAIN + copies)))
    with caplog.at_level("INFO"):
        corpus = load_corpus(config)
    assert "40 kept pairs are untranslated" in caplog.text
    assert len(corpus.val) == 14 and set(corpus.val.pairs()).isdisjoint(copies)


def test_a_line_is_seen_whatever_its_case_and_blanks():
    seen = SeenLines().with_splits([Split.of([("Ein Hund.", "A dog.")])])
    assert seen.rows(["ein hund .", "A  DOG.", "Ein Hund!"]) == [True, True, False]


def test_a_reverse_run_on_the_same_file_has_seen_none_of_its_validation(tmp_path, scores):
    data = write_pairs(tmp_path / "a.tsv", [("de", "en"), *PAIRS, *((f"{d}!", e) for d, e in VAL)])
    first, second = tmp_path / "first", tmp_path / "second"
    train(data=data, both_directions=True, out=first, **TINY)
    langs = {"src_lang": "en", "tgt_lang": "de"}
    results = train(data=data, init_from=first, out=second, max_steps=1, **langs)
    assert (results["val"]["seen"], results["val"]["lines"]) == (0, 16)
    flags = "--data", data, "--tgt-lang", "de"
    one, other = (scores("--model", *runs, *flags) for runs in ((first, second), (second, first)))
    assert [own["chrf"] for own in one] == [own["chrf"] for own in other[::-1]]


def test_a_folder_has_its_splits_in_any_format(tmp_path):
    write_json_lines(tmp_path / "train.json", TRAIN)
    write_pairs(tmp_path / "corpus_validation.tsv", VAL)
    for lang, lines in zip(("de", "en"), zip(*TEST, strict=True), strict=True):
        write_lines(tmp_path / f"test.{lang}.txt", lines)
    splits = load_corpus(CorpusConfig(str(tmp_path))).splits().values()
    assert [list(split.pairs()) for split in splits] == [TRAIN, VAL, TEST]
    write_pairs(tmp_path / "dev.csv", VAL)
    with pytest.raises(DolmetschError, match=r"several files.*dev\.csv.*--val-data"):
        load_corpus(CorpusConfig(str(tmp_path)))


def test_given_sets_stay_whole_count_once_and_are_not_in_a_dry_run(tmp_path, command):
    val = [*VAL, ("", "Nothing."), ("Ja.", "Yes. " * 50)]
    sets = {"val_data": write_json_lines(tmp_path / "v.jsonl", val)}
    sets |= {"test_data": write_pairs(tmp_path / "t.tsv", TEST)}
    halves = (
        write_pairs(tmp_path / "a.tsv", TRAIN[:50]),
        write_pairs(tmp_path / "b.tsv", TRAIN[50:]),
    )
    corpora = tuple(CorpusConfig(str(path)) for path in halves)
    parts = load_parts(DataConfig(corpora=corpora, **{key: str(sets[key]) for key in sets}))
    sizes = [len(by_direction(parts, split)["de", "en"]) for split in ("train", "val", "test")]
    assert sizes == [100, 22, 20]
    flags = "--data", *halves, "--val-data", sets["val_data"], "--test-data", sets["test_data"]
    assert command(script, *flags, "--dry-run").out.splitlines() == list(map("\t".join, TRAIN))


def test_a_named_corpus_takes_a_test_set_of_ones_own(tmp_path):
    corpus = load_corpus(
        CorpusConfig("sample", test_data=str(write_pairs(tmp_path / "t.tsv", TEST)))
    )
    assert list(corpus.test.pairs()) == TEST and corpus.val == load_sample().val


def test_a_dry_runs_output_has_the_same_split(tmp_path, command):
    data = write_pairs(tmp_path / "a.tsv", [*PAIRS, ("", "Nothing.")])
    (tmp_path / "kept.tsv").write_text(command(script, "--data", data, "--dry-run").out, "utf-8")
    first, second = (load_corpus(CorpusConfig(str(p))) for p in (data, tmp_path / "kept.tsv"))
    assert first.digest() == second.digest()


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    """A two-way run whose test set has a source, and in capitals a target, of its training."""
    folder = tmp_path_factory.mktemp("leaky")
    test = [(TRAIN[0][0], "Other."), ("Anders.", TRAIN[1][1].upper()), *TEST]
    for name, pairs in (("train", TRAIN), ("dev", VAL), ("test", test)):
        write_pairs(folder / f"{name}.tsv", pairs)
    train(data=folder, both_directions=True, out=folder / "run", **TINY | {"max_steps": 30})
    return folder / "run"


def test_a_score_counts_its_seen_lines_and_is_given_without_them(leaky, scores, command):
    results = results_of(leaky)
    own, rest = results["directions"]["de-en"]["test"], [[target for _, target in TEST]]
    lines = (leaky / "test.hyp").read_text(encoding="utf-8").splitlines()
    assert (own["seen"], own["lines"], results["test"]["seen"]) == (2, 22, 4)
    assert own["unseen"]["chrf"] == CHRF().corpus_score(lines[2:], rest).score != own["chrf"]
    assert results["val"]["seen"] == 0 and "unseen" not in results["val"]
    (found,) = scores("--hyp", leaky / "test.hyp")
    assert (found["seen"], found["unseen"]["chrf"]) == (2, own["unseen"]["chrf"])
    assert "4 of 44 lines seen in training; without" in command(script, "--resume", leaky).out
    assert "2 of 22 lines seen in training" in command(evaluate, "--hyp", leaky / "test.hyp").out


def test_a_runs_other_output_is_scored_in_its_own_direction(leaky, scores, refusal):
    (found,) = scores("--hyp", leaky / "test.en-de.hyp")
    assert found["chrf"] == pytest.approx(results_of(leaky)["directions"]["en-de"]["test"]["chrf"])
    both = leaky / "test.hyp", leaky / "test.en-de.hyp"
    assert "translates en to de, not de to en" in refusal(evaluate, "--hyp", *both)


def test_a_lone_file_is_scored_whole_and_a_published_model_tells_nothing(leaky, scores, tmp_path):
    published = shutil.copytree(leaky / "model", tmp_path / "published")
    data = write_pairs(tmp_path / "mine.tsv", TRAIN[:5] + TEST)
    own, other = scores("--model", leaky, published, "--data", data, "--tgt-lang", "en")
    assert (own["lines"], own["seen"], other["seen"]) == (25, 5, None)
    assert other["unknown_training"] and "unknown_training" not in own


def test_seen_lines_come_through_parents_and_made_pairs(leaky, tmp_path):
    parent, new = shutil.copytree(leaky, tmp_path / "parent"), list(load_sample().val.pairs())
    sets = {"data": write_pairs(tmp_path / "a.tsv", new[:30]), "max_ratio": 99.0}
    sets["test_data"] = write_pairs(tmp_path / "t.tsv", [*TRAIN[:3], *new[30:40]])
    made = {"back_translate": write_lines(tmp_path / "mono.en", [new[50][1]]), "back_model": parent}
    options = {"select_by": "loss", "epochs": 3, "learning_rate": 0.01}
    child = train(init_from=parent, out=tmp_path / "child", **sets | made | options)
    assert child["best_epoch"] and child["test"]["seen"] == child["before"]["test"]["seen"] == 3
    shutil.rmtree(parent)
    sets["test_data"] = write_pairs(tmp_path / "t.tsv", [TRAIN[0], new[50], new[51]])
    grandchild = train(init_from=tmp_path / "child", out=tmp_path / "last", max_steps=1, **sets)
    assert grandchild["test"]["seen"] == 2 and "unknown_training" not in grandchild["test"]


def test_a_parent_whose_text_is_unknown_is_named(tmp_path, command):
    flags = "--data", write_pairs(tmp_path / "a.tsv", TRAIN), "--out", tmp_path / "run"
    out = command(script, *flags, "--init-from", FIXTURES / "format-3" / "gru", "--epochs", 1).out
    assert "text is unknown" in out and results_of(tmp_path / "run")["val"]["unknown_training"]


def test_a_score_is_that_of_the_files_as_they_are_and_the_normalised_one_apart(tmp_path, scores):
    lines = ["Ọmọ náà ń ṣeré ní ilé ńlá.", "Ẹ káàárọ̀, ṣé àlàáfíà ni gbogbo ilé wà?"]
    lines = [unicodedata.normalize("NFC", line) for line in lines]
    written = [unicodedata.normalize("NFD", lines[0]), lines[1].replace("gbo", "gbo\u00ad")]
    hyp, ref = write_lines(tmp_path / "hyp", lines), write_lines(tmp_path / "ref", written)
    data = write_pairs(tmp_path / "a.tsv", zip("ab", written, strict=True))
    for flags in ("--ref", ref), ("--data", data):
        (found,) = scores("--hyp", hyp, *flags)
        assert found["bleu"] == pytest.approx(BLEU().corpus_score(lines, [written]).score)
        assert found["chrf"] < 90 and found["normalized"]["chrf"] == 100


def test_a_run_scores_its_references_as_they_are(tmp_path, command):
    test = [(en, unicodedata.normalize("NFD", de)) for de, en in TEST]
    sets = {"data": "sample", "test_data": write_pairs(tmp_path / "t.tsv", test)}
    results = train(**sets | TINY | {"max_steps": 40}, src_lang="en", tgt_lang="de", out=tmp_path)
    lines = (tmp_path / "test.hyp").read_text(encoding="utf-8").splitlines()
    assert results["test"]["chrf"] == CHRF().corpus_score(lines, [[de for _, de in test]]).score
    assert results["test"]["normalized"]["chrf"] != results["test"]["chrf"]
    assert "not in Unicode's form NFC" in command(script, "--resume", tmp_path).out


def test_a_mistake_with_seeds_leaves_no_folder(tmp_path):
    with pytest.raises(DolmetschError, match="no file or folder"):
        train(data=tmp_path / "pairs.tvs", seeds=[1, 2], out=tmp_path / "run", **TINY)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_results_name_the_commit_and_any_edit(leaky, tmp_path):
    def git(*words):
        identity = "-c", "user.name=test", "-c", "user.email=test@example.org"
        subprocess.run(["git", *identity, *words], cwd=tmp_path, check=True, capture_output=True)

    assert results_of(leaky)["commit"] == commit() and commit(tmp_path) == "unknown"
    write_lines(tmp_path / "a.py", ["a = 1"])
    git("init"), git("add", "."), git("commit", "-m", "First")
    names = [commit(tmp_path)]
    for line in ("a = 2", "a = 3"):
        write_lines(tmp_path / "a.py", [line])
        names.append(commit(tmp_path))
    assert re.fullmatch("[0-9a-f]{40}", names[0]) and len(set(names)) == 3
    assert names[1].startswith(f"{names[0]}-dirty")
