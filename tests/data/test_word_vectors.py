"""Starting from word vectors."""

import gzip
import logging
import shutil

import numpy as np
import pytest
import spacy
import torch
from helpers import tiny_config
from torch.testing import assert_close

from config import SPECIALS
from data import Vocab, load_vectors
from model import TokenEmbedding
from training import resume_run, start_run
from utils import DolmetschError

VOCAB = Vocab.from_tokens([*SPECIALS, "Hund", "Männer", "￭.", "Zorblix"])
GLOVE = "hund 9 9\nHund 1 2\nKatze 0 0\nmänner 3 -4e-1\n. 5 6\n"
EXPECTED = {4: [1, 2], 5: [3, -0.4], 6: [5, 6]}


def check(found):
    assert_close(found, {index: torch.tensor(row).float() for index, row in EXPECTED.items()})


def written(tmp_path, content, name="de.vec"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        "5 2\n" + GLOVE.replace("\n", " \n"),
        "\ufeff\r\n2000000 2\r\n" + GLOVE.replace("\n", "\r\n\r\n"),
        GLOVE.replace(" ", "\t").strip(),
        GLOVE.replace("ä", "a\u0308") + "Hund 7 7\n",
        GLOVE.replace(". 5", ". . . 7 7\n\xa0 7 7\n<PAD> 7 7\n. 5"),
    ],
    ids=["glove", "word2vec", "cut-short-on-windows", "tabs", "repeated", "odd-words"],
)
def test_files_as_they_are_published_or_saved(content, tmp_path):
    check(load_vectors(written(tmp_path, content), VOCAB, 2))
    check(load_vectors(written(tmp_path, gzip.compress(content.encode()), "de.vec.gz"), VOCAB, 2))


def test_coverage_is_reported(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "dolmetsch"):
        load_vectors(written(tmp_path, GLOVE), VOCAB, 2)
    assert "covers 3 of the vocabulary's 4 tokens (75.0%)" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Hund 1 2 3\n", "width 3, but the embedding has 2"),
        ("9 300\n", "width 300, but"),
        ("Katze 1 2\nHund 1\n", "Line 2 of"),
        ("Katze 1 2\nHund 1 2 3\n", "Line 2 of"),
        ("Katze 1 2\nHund nan 2\n", "Line 2 of"),
        ("Hund 1,5 2,5\n", "decimal points"),
        ("Hund,1,2\n", "separated by spaces"),
        ("dog 1 2\n", "no word of the vocabulary"),
        ("\n", "is empty"),
        (b"1 2\nHund " + np.float32([1, 2]).tobytes(), "binary"),
        (GLOVE.encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(content, message, tmp_path):
    with pytest.raises(DolmetschError, match=message):
        load_vectors(written(tmp_path, content), VOCAB, 2)


def test_a_missing_or_damaged_file_is_named(tmp_path):
    with pytest.raises(DolmetschError, match=r"absent\.vec is neither a file nor"):
        load_vectors(tmp_path / "absent.vec", VOCAB, 2)
    with pytest.raises(DolmetschError, match="damaged"):
        load_vectors(written(tmp_path, gzip.compress(GLOVE.encode())[:-9], "de.gz"), VOCAB, 2)


def test_a_spacy_pipeline_by_its_folder_or_its_name(tmp_path, monkeypatch):
    nlp = spacy.blank("de")
    nlp.to_disk(tmp_path / "small")
    for word, *numbers in map(str.split, GLOVE.splitlines()):
        nlp.vocab.set_vector(word, np.float32(numbers))
    nlp.to_disk(tmp_path / "medium")
    check(load_vectors(tmp_path / "medium", VOCAB, 2))
    shutil.copytree(tmp_path / "medium", tmp_path / "de_mine_md" / "de_mine_md-1.0.0")
    (tmp_path / "de_mine_md" / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    check(load_vectors("de_mine_md", VOCAB, 2))
    check(load_vectors("de-mine-md", VOCAB, 2))
    with pytest.raises(DolmetschError, match="width 2, but"):
        load_vectors(tmp_path / "medium", VOCAB, 3)
    with pytest.raises(DolmetschError, match="has no vectors"):
        load_vectors(tmp_path / "small", VOCAB, 2)


def test_an_embedding_gives_its_vectors_and_the_other_rows_are_as_large():
    torch.manual_seed(0)
    embedding, vectors = TokenEmbedding(200, 50), {7: 0.03 * torch.randn(50)}
    embedding.start_from(vectors)
    rows = embedding(torch.arange(200))
    assert_close(rows[7], vectors[7])
    assert rows.std().item() == pytest.approx(0.03, rel=0.2)


@pytest.mark.parametrize("preset", ["lstm", "hybrid"])
@pytest.mark.parametrize("frozen", ["src", "tgt"])
def test_a_run_starts_from_vectors_and_resumes_without_their_file(preset, frozen, tmp_path):
    path = written(tmp_path, "".join(f"{word}{' 0.5' * 16}\n" for word in ("der", "the")))
    settings = {"src_vectors": str(path), "tgt_vectors": str(path), "share_embeddings": False}
    config = tiny_config(preset, **settings, **{f"freeze_{frozen}_vectors": True})
    start_run(config, tmp_path / "run").save_checkpoint()
    path.unlink()
    run = resume_run(tmp_path / "run")
    seq2seq, loader = run.trainer.model.seq2seq, run.loader

    def unchanged():
        sides = {
            "src": seq2seq.encoder.embedding(
                torch.tensor(loader.text.default.encode_source(der)[0])
            ),
            "tgt": seq2seq.decoder.embedding(
                torch.tensor(loader.text.default.encode_target(the)[1])
            ),
        }
        return [side for side, vector in sides.items() if (vector == 0.5).all()]

    der, the = loader.text.default.source_tokens("Der"), loader.tokenizer["tgt"]("the")
    assert unchanged() == ["src", "tgt"]
    for batch in list(loader.batches("train"))[:3]:
        run.trainer.step(batch, 0.01)
    assert unchanged() == [frozen]


@pytest.mark.parametrize(
    ("preset", "side", "remedy"),
    [
        ("lstm", "src", "--src-embedding-size 2 --no-encoder-residual"),
        ("lstm", "tgt", "--tgt-embedding-size 2 --no-tie-classifier"),
        ("classic-transformer", "src", "--hidden-size 2"),
    ],
)
def test_a_wrong_width_names_the_flags_that_mend_it(preset, side, remedy, tmp_path):
    config = tiny_config(preset, **{f"{side}_vectors": str(written(tmp_path, GLOVE))})
    with pytest.raises(DolmetschError, match=f"--{side}-vectors: .*width 2.* 16. Use {remedy}"):
        start_run(config, tmp_path / "run")
    assert not (tmp_path / "run").exists()
