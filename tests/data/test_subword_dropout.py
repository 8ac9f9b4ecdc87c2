"""--subword-dropout: other segmentations of the same text, in batches that were planned."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from helpers import as_lists, finished, same_weights, sentencepiece_file, tiny_config

from config import PAD, CorpusConfig, DataConfig
from data import CorpusLoader
from data.resegmenting import too_wide
from data.subword_dropout import subword_dropout
from train import fit
from training import resume_run, start_run
from training.fast.shapes import pad_to_shape, plan_shapes

PLAIN = DataConfig(data="sample", tokens="subwords", batch_tokens=500)
DROPPED = replace(PLAIN, subword_dropout=0.1)


def segmentations(loader, word, probability, count):
    vocab = loader.src_vocab
    tokenizer = loader.tokenizer["src"]
    dropout = subword_dropout(probability, vocab, tokenizer.scores())
    plain = [vocab[token] for token in tokenizer(word)]
    rng = np.random.default_rng(1)
    tokens, lengths = dropout(np.tile(plain, count), np.full(count, len(plain)), rng)
    rows = np.split(tokens, lengths.cumsum()[:-1])
    return Counter(tuple(vocab.itos[index] for index in row) for row in rows)


def as_in_the_paper(word, scores, probability, rng):
    symbols = list(word)
    while True:
        merges = [at for at in range(len(symbols) - 1) if "".join(symbols[at : at + 2]) in scores]
        merges = [at for at in merges if rng.random() >= probability]
        if not merges:
            return tuple(symbols)
        best = max(merges, key=lambda at: scores["".join(symbols[at : at + 2])])
        symbols[best : best + 2] = ["".join(symbols[best : best + 2])]


@pytest.mark.parametrize("word", ["Katze", "Hundesieht"])
def test_bpe_dropout_has_the_distribution_of_the_papers_algorithm(word):
    loader = CorpusLoader(PLAIN)
    scores = loader.tokenizer["src"].scores()
    rng = random.Random(1)
    expected = Counter(as_in_the_paper(f"▁{word}", scores, 0.3, rng) for _ in range(4000))
    drawn = segmentations(loader, word, 0.3, 4000)
    assert len(drawn) > 5
    assert all(abs(drawn[split] - expected[split]) < 120 for split in drawn | expected)
    assert segmentations(loader, word, 0, 3) == {tuple(loader.tokenizer["src"](word)): 3}


def texts(loader, batches):
    """Each pair's line and its two sides as they are spelled, with the specials and tags."""
    order = -1 if loader.config.src_inverse else 1

    def spelled(row):
        return "".join(loader.src_vocab.itos[index] for index in row if index != PAD)

    return sorted(
        (line, spelled(src[::order]), spelled(tgt))
        for batch in batches
        for line, src, tgt in zip(*(t.tolist() for t in (batch.lines, *batch)), strict=True)
    )


@pytest.mark.parametrize("case", ["plain", "unigram", "own-symbols", "sentences", "mixture"])
def test_each_epoch_has_the_same_text_in_other_tokens(case, tmp_path):
    config = PLAIN
    if case == "unigram":
        config = replace(PLAIN, tokenizer=str(sentencepiece_file(tmp_path)), augment=0.1)
    elif case == "own-symbols":
        path = sentencepiece_file(tmp_path, model_type="bpe", user_defined_symbols="Katze")
        config = replace(PLAIN, tokenizer=str(path))
    elif case == "sentences":
        config = replace(PLAIN, batch_size=64, src_inverse=True, src_eos=False)
    elif case == "mixture":
        corpus = CorpusConfig("sample", both_directions=True, weight=0.4, tag="news")
        config = replace(PLAIN, corpora=(corpus,), augment=0.1)
    plain = CorpusLoader(config)
    loader = CorpusLoader(replace(config, subword_dropout=0.1))
    assert loader.folder == plain.folder
    batches = loader.batches("train")
    for epoch in range(2):
        drawn = list(batches)
        expected = list(plain.batches("train", epoch))
        assert len(drawn) == len(batches)
        assert texts(loader, drawn) == texts(plain, expected)
        assert sum(b.tokens for b in drawn) > 1.03 * sum(b.tokens for b in expected)
    if case == "own-symbols":
        cat = loader.src_vocab["Katze"]
        cats = [sum((batch.src == cat).sum() for batch in epoch) for epoch in (drawn, expected)]
        assert cats[0] == cats[1] > 0
    assert as_lists(loader.batches("val")) == as_lists(plain.batches("val"))


def test_an_epoch_depends_on_seed_and_number_alone_and_fits_the_planned_shapes():
    loader = CorpusLoader(DROPPED)
    batches = loader.batches("train")
    epochs = [list(batches) for _ in range(3)]
    assert as_lists(CorpusLoader(DROPPED).batches("train", 2)) == as_lists(epochs[2])
    other_seed = CorpusLoader(DROPPED, seed=2).batches("train")
    assert len(other_seed) == len(batches)

    def sources(epoch):
        return sorted(
            [index for index in row if index] for src, _ in as_lists(epoch) for row in src
        )

    assert sources(other_seed) != sources(epochs[0]) != sources(epochs[1])
    shapes = plan_shapes(loader.batch_shapes(500), steps=2000)
    for batch in (batch for epoch in epochs for batch in epoch):
        assert max(batch.src.numel(), batch.tgt[:, 1:].numel()) <= 500
        assert tuple(pad_to_shape(batch, shapes).src.shape) in shapes


def test_the_last_epochs_of_a_run_are_plain():
    loader = CorpusLoader(DROPPED)
    length = len(loader.batches("train"))
    plain = sum(batch.tokens for batch in CorpusLoader(PLAIN).batches("train"))
    batches = loader.batches("train", 8, steps=12 * length)
    epochs = [list(batches) for _ in range(4)]
    assert [sum(b.tokens for b in epoch) == plain for epoch in epochs] == [False, False, True, True]
    assert {len(epoch) for epoch in epochs} == {length}


def test_only_pairs_that_exceed_the_plan_stay_plain():
    plain = np.array([1, 2, 3, 6])
    plan = np.array([2, 3, 4, 6])
    rng = np.random.default_rng(1)
    assert too_wide(np.array([3, 2, 4, 6]), plain, plan, rng).tolist() == []
    assert too_wide(np.array([2, 3, 6, 7]), plain, plan, rng).tolist() == [2, 3]


@pytest.mark.slow
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, few_pairs, no_curves):
    config = tiny_config("transformer", subword_dropout=0.1, epochs=3, validate_every=13)
    whole = finished(config, tmp_path / "whole")

    def interrupt(row):
        raise KeyboardInterrupt

    broken = start_run(config, tmp_path / "broken")
    with pytest.raises(KeyboardInterrupt):
        fit(broken, interrupt)
    resumed = resume_run(tmp_path / "broken")
    assert resumed.progress.epoch_step and resumed.progress.epoch
    fit(resumed)
    assert same_weights(whole.trainer.model, resumed.trainer.model)
