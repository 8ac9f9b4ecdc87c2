"""A tokenizer owns its kind, its saving and its loading."""

from dataclasses import replace
from typing import get_args, get_type_hints

import pytest

from config import DataConfig, SettingError
from data import Corpus, CorpusLoader, Split, tokenizers
from data.model_text import load_text
from inference import upgrade


def with_tokens(kind):
    config = DataConfig(data="sample")
    vars(config)["tokens"] = kind  # as if config.py listed it
    return config


@pytest.mark.parametrize("kind", get_args(get_type_hints(DataConfig)["tokens"]))
def test_each_kind_is_loaded_as_it_was_saved(kind, tmp_path):
    text = CorpusLoader(with_tokens(kind)).text
    loaded = load_text(tmp_path, text.save(tmp_path))
    assert loaded.default.tokens == kind
    assert loaded.digest() == text.digest()
    assert loaded.default.source_tokens("Ein Hündchen.") == text.default.source_tokens(
        "Ein Hündchen."
    )


def test_a_kind_without_a_tokenizer_is_refused():
    with pytest.raises(SettingError, match="--tokens morphs has no tokenizer"):
        CorpusLoader(with_tokens("morphs"))


def test_a_new_kind_needs_only_its_class(monkeypatch):
    class BlankTokenizer(tokenizers.Tokenizer):
        kind = "blanks"

        def __call__(self, text):
            return text.split()

        def detokenize(self, tokens):
            return " ".join(tokens)

    monkeypatch.setattr(tokenizers, "TOKENIZERS", (BlankTokenizer,))
    text = CorpusLoader(with_tokens("blanks")).text.default
    assert text.tokens == "blanks"
    assert any(token.endswith(".") and len(token) > 1 for token in text.tgt_vocab.itos)


@pytest.mark.parametrize("lang", ["zh", "zho_Hant", "ja"])
def test_without_join_marks_a_latin_word_in_chinese_stays_whole(lang):
    tokenizer = tokenizers.PlainWordTokenizer(lang)
    text = "我在New York买了iPhone 15，花了3.5元。"
    assert "iPhone" in tokenizer(text)
    assert tokenizer.detokenize(tokenizer(text)) == text


def test_a_stored_model_or_run_spells_chinese_as_it_did(tmp_path):
    pairs = Split(["买了iPhone"], ["iPhone bought"])
    config = DataConfig(src_lang="zh", join_marks=False)
    spelled = list("买了iPhone")
    for rules, tokens in (((), ["买", "了", "iPhone"]), (upgrade.RULES_OF_8, spelled)):
        text = CorpusLoader(replace(config, early_rules=rules), corpus=Corpus(*[pairs] * 3)).text
        assert text.default.source_tokens("买了iPhone") == tokens
    stored = text.save(tmp_path) | {"format_version": 5, "model": {}, "search": {}}
    del stored["tokenizer"]["spells"]
    loaded = load_text(tmp_path, upgrade.upgrade_model(stored))
    assert loaded.default.source_tokens("买了iPhone") == spelled
