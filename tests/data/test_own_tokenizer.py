"""--tokenizer: any SentencePiece model, whatever its kind and its specials."""

import json

import ctranslate2
import pytest
import sentencepiece
from helpers import sentencepiece_file

from config import SPECIALS, UNK, DataConfig, SettingError
from data import CorpusLoader, load_sample
from data.masking.placeholders import PLACEHOLDERS
from data.model_text import load_text
from inference import Translator, load_model
from inference.engines.export import export_ctranslate2
from train import train

pytestmark = pytest.mark.usefixtures("no_curves")
SOURCES = list(load_sample().val.sources)[:20]
TINY = {"data": "sample", "hidden_size": 16, "beam_size": 1, "max_steps": 3}
KINDS = {
    "unigram": {},
    "bpe": {"model_type": "bpe", "pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1},
    "late-unknown": {"unk_id": 9, "control_symbols": "<c>", "user_defined_symbols": "<EOS>,<u>"},
    "phrases": {"split_by_whitespace": False},
    "no-prefix": {"add_dummy_prefix": False},
    "suffix": {"treat_whitespace_as_suffix": True},
    "bytes": {"byte_fallback": True, "vocab_size": 400},
}


@pytest.mark.parametrize("kind", KINDS)
def test_text_gets_the_models_own_pieces_and_none_is_taken_for_a_special(kind, tmp_path):
    path = sentencepiece_file(tmp_path, **KINDS[kind])
    stock = sentencepiece.SentencePieceProcessor(str(path))
    config = DataConfig(data="sample", tokens="subwords", tokenizer=str(path), augment=0.01)
    learned = CorpusLoader(config).text
    (folder := tmp_path / "model").mkdir()
    text = load_text(folder, learned.save(folder)).default
    assert (folder / "sentencepiece.model").read_bytes() == path.read_bytes()
    for source in SOURCES:
        tokens = text.source_tokens(source)
        assert tokens == stock.encode(source, out_type=str)
        assert min(text.encode_source(tokens)[:-1]) >= len(SPECIALS)
        assert text.tgt_tokenizer.detokenize(tokens) == source
    masked = f"Der {PLACEHOLDERS[0]} sieht {PLACEHOLDERS[1]}."  # which NFKC would make digits
    assert text.has_placeholders and UNK not in text.encode_source(text.source_tokens(masked))
    assert text.tgt_tokenizer.detokenize(text.source_tokens(masked)) == masked


@pytest.mark.parametrize("folds_case", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_run_resumes_without_the_file_and_exports(folds_case, tmp_path, few_pairs):
    path = sentencepiece_file(tmp_path)
    run = tmp_path / "run"
    folding = {"src_fold_case": True} if folds_case else {}
    train(preset="transformer", tokenizer=path, out=run, **folding, **TINY)
    path.unlink()
    assert train(resume=run, max_steps=4)["steps"] == 4
    assert len(Translator(run).translate(SOURCES[:2])) == 2

    export_ctranslate2(run, out := tmp_path / "exported")
    stock = sentencepiece.SentencePieceProcessor(str(out / "sentencepiece.model"))
    text = load_model(run).text.default
    assert text.src_fold_case == folds_case
    for source in [*SOURCES, f"Der Ｈund ﬁndet {PLACEHOLDERS[0]}."]:
        assert stock.encode(source, out_type=str) == text.source_tokens(source)
    assert json.loads((out / "shared_vocabulary.json").read_bytes()) == text.src_vocab.itos
    assert ctranslate2.Translator(str(out)).translate_batch([["▁Der"]], max_decoding_length=3)


def test_the_cache_follows_the_files_content(tmp_path):
    sizes = set()
    for size in (70, 80):
        path = sentencepiece_file(tmp_path, vocab_size=size, model_type="bpe")
        config = DataConfig(data="sample", tokens="subwords", tokenizer=str(path))
        sizes.add(len(CorpusLoader(config).src_vocab))
    assert sizes == {71, 81}  # its three specials have become our four


def test_characters_that_the_tokenizer_lacks_are_reported(tmp_path, caplog):
    path = sentencepiece_file(tmp_path, character_coverage=0.98)
    CorpusLoader(DataConfig(data="sample", tokens="subwords", tokenizer=str(path)))
    assert "tokens are unknown to --tokenizer" in caplog.text


def test_mistakes_are_refused(tmp_path):
    path = sentencepiece_file(tmp_path)
    (empty := tmp_path / "empty.model").touch()
    for settings, message in [
        ({"tokenizer": tmp_path / "missing.model"}, "there is no"),
        ({"tokenizer": path.with_suffix(".vocab")}, "is no SentencePiece model"),
        ({"tokenizer": empty}, "is no SentencePiece model"),
        ({"tokenizer": path, "vocab_size": 500}, "leave --vocab-size out"),
        ({"tokenizer": path, "tokens": "words"}, "needs --tokens subwords"),
        ({"tokenizer": path, "init_from": "pretrained"}, "keeps its tokenizer"),
    ]:
        with pytest.raises(SettingError, match=message):
            train(data="sample", out=tmp_path / "run", **settings)
