"""Several corpora and directions in one run, and models that learn from other models."""

import json
import re
from collections import Counter

import numpy as np
import pytest
import torch
from helpers import FIXTURES, finished, history_of, same_weights, tiny_config, write_pairs

import evaluate
import translate
from config import DataConfig
from data import CorpusLoader, load_sample
from data.batching import draw_rows
from data.corpora.mixing import load_parts, sampling_rates
from inference import Request, Translator, load_model
from train import fit, train
from training import resume_run, start_run

pytestmark = pytest.mark.usefixtures("no_curves")

SAMPLE = load_sample()
PAIRS = list(SAMPLE.train.pairs())
TINY = {"hidden_size": 16, "feed_forward_size": 16, "beam_size": 1, "max_steps": 2, "device": "cpu"}


def mixed(tmp_path, *corpora, **settings):
    """Each corpus is its pairs and its table."""
    tables = [
        {"data": str(write_pairs(tmp_path / f"{number}.tsv", pairs)), **table}
        for number, (pairs, table) in enumerate(corpora)
    ]
    return tiny_config("transformer", corpus=tables, augment=0.0, **settings)


@pytest.mark.parametrize("size", [{"batch_tokens": 200}, {"batch_size": 7}])
def test_weights_and_tags_reach_each_epoch_in_equally_many_batches(size, tmp_path):
    corpora = (PAIRS[:100], {"weight": 2.5}), (PAIRS[100:500], {"weight": 0.5, "tag": "noisy"})
    loader = CorpusLoader(mixed(tmp_path, *corpora, **size).data)
    batches, tag = loader.batches("train"), loader.src_vocab["<noisy>"]
    epochs = [
        [tuple(filter(None, row)) for src, _ in batches for row in src.tolist()] for _ in "ab"
    ]
    for sources in epochs:
        assert Counter(tag in source for source in sources) == {False: 225, True: 180}
    assert len(set(epochs[0] + epochs[1])) > len(set(epochs[0]))
    assert len(list(batches)) == len(batches)
    assert loader.text.default.tags == ()


def test_stock_names_are_varied_alike_on_both_sides_and_in_training_alone(tmp_path):
    pairs = [(f"Toms Tomate {n} sieht Maria.", f"Tom's tomato {n} sees Mary.") for n in range(200)]
    pairs += [(f"Tom hat {n}.", f"He has {n}.") for n in range(20)]
    table = {"stock_names": "Tom, Maria/Mary", "both_directions": True}
    forward, backward = load_parts(mixed(tmp_path, (pairs, table)).data)
    assert set(forward.corpus.val.pairs()) <= set(pairs)
    assert [*backward.corpus.train.sources] == [*forward.corpus.train.targets]
    owners = Counter()
    for source, target in set(forward.corpus.train.pairs()) - set(pairs[200:]):
        owner, n, other = re.fullmatch(r"(\w+)s Tomate (\d+) sieht (\w+)\.", source).groups()
        assert target == f"{owner}'s tomato {n} sees {other}." and owner != other
        owners[owner] += 1
    assert len(owners) > 50 and owners["Tom"] < 10


def test_each_pair_is_drawn_as_near_to_its_rate_as_can_be():
    widths = np.random.default_rng(0).integers(1, 9, 300)
    counts = np.bincount(draw_rows(widths, [100, 150, 50], [2.5, 0.4, 0], 1, 0), minlength=300)
    assert [set(part) for part in np.split(counts, [100, 250])] == [{2, 3}, {0, 1}, {0}]


def test_a_temperature_favours_the_small_corpus_and_keeps_the_epochs_size(tmp_path):
    parts = load_parts(mixed(tmp_path, (PAIRS[:100], {}), (PAIRS[100:1000], {})).data)
    assert sampling_rates(parts, 1) == [1, 1]
    assert sampling_rates(parts, 2) == pytest.approx([2.5, 7.5 / 9], rel=0.05)


def test_no_corpus_trains_on_what_another_validates_on(tmp_path):
    backwards = [(en, f"{de}!") for de, en in PAIRS[:300]], {"src_lang": "en", "tgt_lang": "de"}
    forwards, backwards = load_parts(mixed(tmp_path, (PAIRS[:300], {}), backwards).data)
    assert not set(forwards.corpus.val.targets) & set(backwards.corpus.train.sources)
    assert not set(backwards.corpus.val.sources) & set(forwards.corpus.train.targets)
    assert 230 < len(forwards.corpus.train) == len(list(forwards.corpus.train.pairs())) < 270


@pytest.mark.slow
def test_a_mixture_resumes_exactly(tmp_path, monkeypatch):
    corpora = (PAIRS[:40], {"both_directions": True}), (PAIRS[40:200], {"tag": "large"})
    config = mixed(tmp_path, *corpora, mix_temperature=2.0, epochs=2, checkpoint_minutes=0.0)
    whole, broken = finished(config, tmp_path / "whole"), start_run(config, tmp_path / "broken")
    step, last = broken.trainer.step, whole.progress.step - 2
    broken.trainer.step = lambda *given: step(*given) if broken.progress.step < last else 1 / 0
    with pytest.raises(ZeroDivisionError):
        fit(broken)
    fit(resumed := resume_run(tmp_path / "broken"))
    assert same_weights(resumed.trainer.model, whole.trainer.model)


@pytest.fixture(scope="module")
def multilingual(tmp_path_factory):
    """German to English and to a language without capitals, and English to German."""
    folder = tmp_path_factory.mktemp("multilingual")
    other = [
        (de, en.lower().replace("the ", "le ").replace(".", " ja")) for de, en in PAIRS[800:1600]
    ]
    corpus = [
        {"data": write_pairs(folder / "en.tsv", PAIRS[:800]), "both_directions": True},
        {"data": write_pairs(folder / "xx.tsv", other), "tgt_lang": "xx"},
    ]
    shape = {"hidden_size": 64, "encoder_layers": 1, "decoder_layers": 1, "batch_tokens": 400}
    settings = {"epochs": 4, "dropout": 0.0, "augment": 0.0, "beam_size": 2, "device": "cpu"}
    return folder / "run", train(
        corpus=corpus, out=folder / "run", encoder="transformer", **shape, **settings
    )


@pytest.mark.parametrize("engine", ["torch", "ctranslate2"])
def test_the_target_language_reaches_every_sentence(engine, multilingual):
    line = "Der Hund sieht die Katze. Die Frau sucht den Ball."
    translator = Translator(multilingual[0], engine=engine)
    english, other = translator.translate([line, Request(line, tgt_lang="xx")])
    assert english.count("The ") == english.count(".") == 2 and " ja" not in english
    assert other.count(" ja") == 2 and other.islower()


def test_results_are_given_for_each_direction_with_their_mean(multilingual, command):
    run, results = multilingual
    scores = {name: own["val"]["chrf"] for name, own in results["directions"].items()}
    assert list(scores) == list(history_of(run)[-1]["directions"]) == ["de-en", "en-de", "de-xx"]
    assert (
        results["val"]["chrf"] == pytest.approx(sum(scores.values()) / 3)
        and min(scores.values()) > 60
    )
    (again,) = json.loads(command(evaluate, "--model", run, "--src-lang", "en", "--json").out)
    assert again["chrf"] == pytest.approx(scores["en-de"])
    assert (
        "Hund"
        in command(translate, "--model", run, "--tgt-lang", "de", "The man sees the dog.").out
    )


def test_a_word_model_learns_two_ways_too(tmp_path, few_pairs):
    finished(tiny_config("gru", both_directions=True, max_steps=2), tmp_path)
    text = load_model(tmp_path).text.for_direction(tgt_lang="de")
    assert text.src_vocab.itos[text.encode_source(["dog"])[1]] == "<2de>"
    assert {"Hund", "dog"} <= set(text.tgt_vocab.itos)


@pytest.mark.parametrize("parent", ["format-3/transformer", "format-3/gru"])
@pytest.mark.slow
def test_transfer_learns_a_vocabulary_whose_shared_tokens_keep_their_rows(parent, tmp_path):
    pairs = [(de, en.replace("dog", "chien")) for de, en in PAIRS[:200]]
    settings = {"src_lang": "de", "tgt_lang": "fr", "max_steps": 1, "learning_rate": 0.0}
    data, old = write_pairs(tmp_path / "a.tsv", pairs), load_model(FIXTURES / parent)
    results = train(data=data, init_from=FIXTURES / parent, out=tmp_path / "run", **settings)
    new = load_model(tmp_path / "run")
    assert results["before"] is None and new.text.directions == [("de", "fr")]
    (new_rows, new_vocab), (old_rows, old_vocab) = (
        (model.network.classifier.weight, model.text.tgt_vocab) for model in (new, old)
    )
    shared = [token for token in new_vocab.itos if token in old_vocab]
    assert any("chien" in token for token in new_vocab.itos)
    assert any(new_vocab[token] != old_vocab[token] for token in shared)
    assert all(torch.equal(new_rows[new_vocab[t]], old_rows[old_vocab[t]]) for t in shared)
    assert resume_run(tmp_path / "run").is_over


def test_back_translation_and_distillation_add_cached_pairs(multilingual, tmp_path, monkeypatch):
    model, data = multilingual[0], write_pairs(tmp_path / "a.tsv", PAIRS[2000:2050])
    held_out = list(CorpusLoader(DataConfig(data=str(data))).corpus.val.targets)
    (tmp_path / "mono.en").write_text("\n".join([*SAMPLE.val.targets[:20], "", *held_out]))
    others = {"teacher": model, "back_model": model, "back_translate": tmp_path / "mono.en"}
    train(data=data, out=tmp_path / "run", **others, **TINY)
    expected = Translator(model).translate(de for de, _ in PAIRS[2000:2050])
    made = Translator(model, tgt_lang="de").translate(SAMPLE.val.targets[:20])
    monkeypatch.delattr("training.runs.synthetic.Translator")
    loader = resume_run(tmp_path / "run").loader
    real, distilled, back = (part.corpus.train for part in loader.parts)
    assert list(distilled.sources) == list(real.sources) and set(distilled.targets) < set(expected)
    assert list(back.pairs()) == list(zip(made, SAMPLE.val.targets, strict=False))
    tag = loader.src_vocab["<back-translated>"]
    assert (loader.pairs("train").src.indices == tag).sum() == 20


def test_fine_tuning_grows_the_vocabulary_by_a_tag(multilingual, tmp_path):
    model, data = multilingual[0], write_pairs(tmp_path / "a.tsv", PAIRS[2000:2050])
    (tmp_path / "mono.txt").write_text("\n".join(SAMPLE.val.targets[:20]))
    back = {"back_model": model, "back_translate": tmp_path / "mono.txt", "back_search": "sample"}
    train(data=data, init_from=model, out=tmp_path / "run", max_steps=2, **back)
    old, new = load_model(model).text, load_model(tmp_path / "run").text
    assert new.src_vocab.itos == [*old.src_vocab.itos, "<back-translated>"]
    assert new.directions == old.directions and resume_run(tmp_path / "run").is_over


def test_a_teacher_of_another_direction_is_refused(tmp_path, few_pairs):
    with pytest.raises(ValueError, match="does not translate en to de"):
        teacher = FIXTURES / "format-1" / "lstm"
        train(data="sample", src_lang="en", tgt_lang="de", teacher=teacher, out=tmp_path)
