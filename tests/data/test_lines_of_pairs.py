"""Each pair of a batch knows its line in the user's file, whatever is dropped before it."""

import json

import pytest
from helpers import write_lines, write_pairs

from config import EOS, CorpusConfig, DataConfig
from data import CorpusLoader, load_sample
from data.corpora.mixing import Part, load_parts
from data.corpora.sources import load_corpus

PAIRS = list(dict(load_sample().train.pairs()).items())[:600]


def rows_of(loader, split):
    """Yield each row's corpus, line and target."""
    for batch in loader.batches(split):
        rows = zip(batch.corpora.tolist(), batch.lines.tolist(), batch.tgt.tolist(), strict=True)
        for corpus, line, tgt in rows:
            tokens = [loader.tgt_vocab.itos[index] for index in tgt[1 : tgt.index(EOS)]]
            yield corpus, line, loader.tokenizer["tgt"].detokenize(tokens)


@pytest.mark.parametrize("batches", [{}, {"batch_size": 16}])
def test_lines_survive_cleaning_the_validation_split_and_augmentation(tmp_path, batches):
    pairs = PAIRS.copy()
    pairs[3] = ("Ein Hund.", "")
    pairs[50] = ("Ja", "Yes " * 30)
    pairs[70] = ("Zu", "viele\tZellen")
    path = write_pairs(tmp_path / "a.tsv", [("de", "en"), *pairs])
    loader = CorpusLoader(DataConfig(data=str(path), tokens="subwords", augment=0.2, **batches))
    rows = [*rows_of(loader, "train"), *rows_of(loader, "val")]
    real = {line: target for _, line, target in rows if line != -1}
    assert real == {line: en for line, (_, en) in enumerate(pairs) if line not in (3, 50, 70)}
    assert 50 < len(rows) - len(real) == sum(line == -1 for _, line, _ in rows)


def test_a_realigned_pair_has_the_line_of_its_source(tmp_path):
    targets = [en for _, en in PAIRS]
    write_lines(tmp_path / "train.de", [de for de, _ in PAIRS])
    write_lines(tmp_path / "train.en", [*targets[:100], *targets[101:200], "II", *targets[200:]])
    loader = CorpusLoader(DataConfig(data=str(tmp_path), tokens="subwords"))
    rows = [*rows_of(loader, "train"), *rows_of(loader, "val")]
    assert {line: en for _, line, en in rows} == {
        line: en for line, en in enumerate(targets) if line != 100
    }


def test_several_corpora_in_both_directions_keep_their_lines(tmp_path):
    files = [PAIRS[:300], PAIRS[200:]]  # each validates on some of the other's training pairs
    records = [json.dumps({"de": de, "en": en}) for de, en in files[1]]
    records[5] = json.dumps({"de": "Allein."})
    paths = write_pairs(tmp_path / "a.tsv", files[0]), write_lines(tmp_path / "b.jsonl", records)
    corpora = tuple(CorpusConfig(str(path), both_directions=True) for path in paths)
    config = DataConfig(corpora=corpora, tokens="subwords")
    loader = CorpusLoader(config)
    for split in ("train", "val"):
        rows = list(rows_of(loader, split))
        assert {corpus for corpus, _, _ in rows} == {0, 1}
        assert all(target in files[corpus][line] for corpus, line, target in rows)


def test_a_test_set_has_its_lines_and_a_synthetic_pair_has_none():
    config = DataConfig(data="sample", tokens="subwords")
    (real,) = load_parts(config)
    loader = CorpusLoader(config, parts=[real, Part(real.config, real.corpus, is_synthetic=True)])
    size = len(real.corpus.test)
    assert loader.pairs("test").lines.tolist() == [*range(size), *[-1] * size]


def test_the_digest_depends_on_the_content_alone(tmp_path):
    sample = load_sample()
    for name, split in sample.splits().items():
        write_pairs(tmp_path / f"{name}.tsv", split.pairs())
    folder = load_corpus(CorpusConfig(str(tmp_path)))
    paths = [str(tmp_path / f"{name}.tsv") for name in ("train", "val", "test")]
    assert load_corpus(CorpusConfig(*paths)).digest() == folder.digest() == sample.digest()
    assert folder.reversed().digest() == load_sample("en", "de").digest() != sample.digest()
