"""From a user's corpus to a model: splits, the dry run, any language, and fine-tuning."""

import random

import pytest
from helpers import FIXTURES, results_of, write_pairs

import train
from config import CorpusConfig
from data import load_sample
from data.corpora.sources import load_corpus
from inference import Translator, load_model
from training.runs.checkpoint import Progress
from training.settings.inherited import FINE_TUNING_SETTINGS
from utils import score_corpus

pytestmark = pytest.mark.usefixtures("no_curves")
TINY = "--hidden-size", 64, "--encoder-layers", 1, "--beam-size", 1
NUMBERED = [(f"Satz {n}", f"Sentence {n}") for n in range(200)]


def test_validation_is_set_aside_by_source_whatever_the_order(tmp_path):
    pairs = NUMBERED + [(de.upper(), f"{en}!") for de, en in NUMBERED[:190]]
    first, second = (
        load_corpus(CorpusConfig(data=str(write_pairs(tmp_path / name, rows))))
        for name, rows in (("a.tsv", pairs), ("b.tsv", pairs[::-1]))
    )
    assert sorted([*first.train.pairs(), *first.val.pairs()]) == sorted(pairs)
    assert (len(first.val), len(first.test)) == (38, 0)
    assert not {*map(str.lower, first.val.sources)} & {*map(str.lower, first.train.sources)}
    assert set(first.val.pairs()) == set(second.val.pairs())


def test_the_dry_run_shows_pairs_drops_and_overlap_from_the_cache_too(command, tmp_path):
    splits = {"train": [*NUMBERED[:3], ("", "Nothing")], "dev": NUMBERED[2:4]}
    for name, pairs in splits.items():
        for side, lang in enumerate(("de", "en")):
            (tmp_path / f"{name}.{lang}").write_text("".join(f"{p[side]}\n" for p in pairs))
    first, second = (command(train, "--data", tmp_path, "--dry-run") for _ in range(2))
    assert first.out.splitlines() == ["\t".join(NUMBERED[n]) for n in (0, 1, 2)]
    assert "Only the training pairs are printed" in first.err
    assert "1 with an empty side" in first.err
    assert "val and train overlap in 1 of val's 2" in first.err
    assert first == second


def test_a_changed_file_is_read_anew(tmp_path):
    config = CorpusConfig(data=str(write_pairs(tmp_path / "a.tsv", NUMBERED)))
    before = load_corpus(config).digest()
    write_pairs(tmp_path / "a.tsv", [("Satz 0", "Sentence O"), *NUMBERED[1:]])
    assert load_corpus(config).digest() != before


@pytest.mark.parametrize("preset", ["gru", "transformer"])
@pytest.mark.slow
def test_200_pairs_from_an_unknown_language_into_chinese(preset, command, tmp_path):
    rng, words = random.Random(0), {"wasi": "家", "allqu": "狗", "misi": "猫", "inti": "日"}
    words |= {"yaku": "水", "nina": "火"}
    rows = [rng.sample(list(words), 4) for _ in range(200)]
    pairs = [(" ".join(row), "".join(map(words.get, row)) + "。") for row in rows]
    data, run = write_pairs(tmp_path / "a.tsv", pairs), tmp_path / "run"
    flags = "--preset", preset, "--src-lang", "qu", "--tgt-lang", "zh", "--epochs", 12
    command(train, "--data", data, *flags, *TINY, "--out", run)
    results = results_of(run)
    assert "tok:zh" in results["val"]["signature"]
    assert results["val"]["bleu"] > 50
    assert results["test"] is None
    assert " " not in Translator(run).translate("wasi misi nina inti")


def test_an_alphabet_larger_than_the_vocabulary(command, tmp_path):
    characters = [chr(0x4E00 + n) for n in range(5000)]
    pairs = [(f"Satz {n}", "".join(characters[n::250])) for n in range(250)]
    flags = "--preset", "transformer", "--tgt-lang", "ja", "--max-steps", 1, "--out", tmp_path / "r"
    command(train, "--data", write_pairs(tmp_path / "a.tsv", pairs), *flags, *TINY)
    assert len(set(characters) & set(load_model(tmp_path / "r").text.tgt_vocab.itos)) == 4500


@pytest.mark.parametrize(
    ("text", "tokenizer"),
    [
        ("A dog runs.", "13a"),
        ("一只狗在跑。", "zh"),
        ("犬が走っている。", "char"),
        ("หมาวิ่ง", "char"),
    ],
)
def test_the_scorer_fits_the_script(text, tokenizer):
    scores = score_corpus([text], [text])
    assert f"tok:{tokenizer}|" in scores["signature"]
    assert scores["bleu"] == pytest.approx(100)


def test_where_bleu_is_next_to_nothing_the_loss_chooses():
    progress = Progress(3, 1)
    for bleu, loss in ((0.9, 5.0), (0.0, 3.0), (0.0, 4.0)):
        progress.epoch += 1
        progress.add_row(val_bleu=bleu, val_loss=loss)
    assert progress.best("bleu")["epoch"] == 2


@pytest.mark.parametrize("preset", ["lstm", "transformer"])
@pytest.mark.slow
def test_fine_tuning_learns_the_new_corpus_and_reports(preset, sample_runs, command, tmp_path):
    pairs = [(de, en.replace(".", " today.")) for de, en in load_sample().val.pairs()]
    data = write_pairs(
        tmp_path / "a.tsv", [*pairs, *[("Der Hund sieht ø.", "The dog sees it.")] * 2]
    )
    parent, run = sample_runs(preset), tmp_path / "run"
    output = command(train, "--data", data, "--init-from", parent, "--out", run)
    results = results_of(run)
    assert 50 < results["before"]["val"]["bleu"] < results["val"]["bleu"] - 5
    assert results["settings"]["learning_rate"] == FINE_TUNING_SETTINGS["learning_rate"]
    assert "before fine-tuning" in output.out
    assert "never seen 1 of the source's characters: ø" in output.err
    assert load_model(run).text.tgt_vocab.itos == load_model(parent).text.tgt_vocab.itos


@pytest.mark.parametrize("flags", [("--hidden-size", 32), ("--tokens", "chars"), ("--augment", 1)])
def test_fine_tuning_cannot_change_the_model(flags, refusal):
    parent = FIXTURES / "format-1" / "transformer"
    assert flags[0] in refusal(train, "--data", "sample", "--init-from", parent, *flags)
