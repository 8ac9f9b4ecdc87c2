"""The loader class, its batches and its cache."""

from dataclasses import replace

import pytest
from helpers import as_lists
from hypothesis import given
from hypothesis import strategies as st

from config import BOS, EOS, PAD, DataConfig
from data import Corpus, CorpusLoader, Split
from data.batching import batch_bounds
from utils.cache import cached_folder

SAMPLE = DataConfig(data="sample", batch_tokens=300)
SPLIT = Split(["Ein Hund.", "Ein Kind."], ["A dog.", "A child."])
SMALL = Corpus(SPLIT, SPLIT, SPLIT)


@pytest.mark.parametrize("tokens", ["words", "subwords"])
def test_an_epoch_holds_every_pair_once_with_little_padding(tokens):
    loader = CorpusLoader(replace(SAMPLE, tokens=tokens))
    train, _ = loader.load_train_val_test_data()

    def decode(row, side, vocab):
        return loader.tokenizer[side].detokenize([vocab.itos[i] for i in row[: row.index(EOS)]])

    pairs, padding, total = [], 0, 0
    for src, tgt in train:
        assert max(src.numel(), tgt[:, 1:].numel()) <= 300
        assert (tgt[:, 0] == BOS).all()
        padding, total = padding + (src == PAD).sum(), total + src.numel()
        for source, target in zip(src.tolist(), tgt[:, 1:].tolist(), strict=True):
            pairs.append(
                (decode(source, "src", loader.src_vocab), decode(target, "tgt", loader.tgt_vocab))
            )
    corpus = loader.corpus.train
    assert sorted(pairs) == sorted(zip(corpus.sources, corpus.targets, strict=True))
    assert padding / total < 0.05


def test_the_order_depends_on_seed_and_epoch_alone():
    loader = CorpusLoader(SAMPLE)
    train, val = loader.load_train_val_test_data()
    first, second = as_lists(train), as_lists(train)
    assert sorted(first) != sorted(second)
    assert len(first) == len(second) == len(train)
    assert as_lists(loader.batches("train", first_epoch=1)) == second
    assert as_lists(CorpusLoader(SAMPLE, seed=2).batches("train")) != first
    assert as_lists(val) == as_lists(val) != as_lists(loader.load_train_val_test_data(False))


@given(st.lists(st.integers(1, 30)), st.integers(1, 60), st.integers(1, 8))
def test_cutting_keeps_the_order_and_the_limits(lengths, max_tokens, max_rows):
    batches = [range(*bounds) for bounds in batch_bounds(lengths, max_tokens, max_rows)]
    assert [row for batch in batches for row in batch] == list(range(len(lengths)))
    for batch in batches:
        assert len(batch) <= max_rows
        assert len(batch) == 1 or len(batch) * max(lengths[row] for row in batch) <= max_tokens


def test_the_cache_is_keyed_on_the_text_and_the_settings_that_shape_it(empty_cache):
    def folder(corpus=SMALL, **settings):
        return CorpusLoader(DataConfig(**settings), corpus=corpus).folder

    first = folder()
    written = (first / "manifest.json").stat().st_mtime_ns
    assert folder(batch_tokens=7, batch_size=3) == first
    assert (first / "manifest.json").stat().st_mtime_ns == written
    others = [
        folder(replace(SMALL, val=Split(["Ein Hund!"], ["A dog."]))),
        folder(min_freq=1),
        folder(tgt_top_k=5),
        folder(tgt_lang="cs"),
        folder(tokens="subwords"),
        folder(tokens="subwords", vocab_size=290),
    ]
    assert len({first, *others}) == 7


@pytest.mark.parametrize("name", ["train.src.indices", "sentencepiece.model", "manifest.json"])
@pytest.mark.parametrize("damage", ["flip", "delete"])
def test_a_damaged_entry_is_rebuilt(empty_cache, name, damage):
    config = DataConfig(tokens="subwords")
    path = CorpusLoader(config, corpus=SMALL).folder / name
    whole = path.read_bytes()
    if damage == "flip":
        path.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    else:
        path.unlink()
    CorpusLoader(config, corpus=SMALL)
    assert path.read_bytes() == whole


def test_an_interrupted_build_leaves_nothing(empty_cache):
    def build(folder):
        (folder / "half").write_text("done")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached_folder(empty_cache, "key", build)
    assert not list(empty_cache.iterdir())


def test_of_two_builds_at_once_the_first_to_finish_is_used(empty_cache):
    def slow(folder):
        cached_folder(empty_cache, "key", lambda other: (other / "by").write_text("quick"))
        (folder / "by").write_text("slow")

    assert (cached_folder(empty_cache, "key", slow) / "by").read_text() == "quick"
