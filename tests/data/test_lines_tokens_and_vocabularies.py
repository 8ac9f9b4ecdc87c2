"""Reading lines, tokenizing, and vocabularies."""

import gzip
import io

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from config import EOS, SPECIALS, UNK, DataConfig
from data import (
    Corpus,
    PlainWordTokenizer,
    Split,
    SubwordTokenizer,
    Vocab,
    WordTokenizer,
    load_multi30k,
    load_sample,
)
from data.loader import CorpusLoader
from data.text import line_blocks, normalize, read_lines
from utils import DolmetschError

TRICKY = st.lists(st.sampled_from([*"a1ß .,-'’“„\"()▁￭\t\n²½…🍎", "n't", "<UNK>", "<0x41>"]))


@pytest.fixture(scope="module", params=["de", "en", "cs", "subwords"])
def tokenizer(request):
    if request.param == "subwords":
        return SubwordTokenizer.learn(load_sample().train.sources, 400)
    return WordTokenizer(request.param)


@given(text=st.text() | TRICKY.map("".join))
@example(text="Er sagt: „20 m² sind ½ Wohnung“, doch l’homme can't “hear” it…")
def test_tokenizing_loses_nothing(tokenizer, text):
    tokens = tokenizer(text)
    assert tokenizer.detokenize(tokens) == normalize(text)
    assert all(token and not set(token) & set(" \t\r\n\xa0") for token in tokens)


def test_tokenizing_loses_nothing_of_multi30k(multi30k, tokenizer):
    val = load_multi30k().val
    for line in val.sources + val.targets:
        assert tokenizer.detokenize(tokenizer(line)) == normalize(line)


def test_normalizing_changes_only_accents_and_white_space():
    assert normalize(" la\u0308uft\xa0\t 3 m²  ½ ’ﬁ’\n") == "läuft 3 m² ½ ’ﬁ’"


def test_join_marks_stay_off_the_words():
    tokens = WordTokenizer("en")('A "red" t-shirt, the man\'s.')
    assert " ".join(tokens) == 'A "￭ red ￭" t ￭-￭ shirt ￭, the man ￭\'s ￭.'


@pytest.mark.parametrize(
    ("lang", "text", "tokens"),
    [
        ("en", 'A "red" t-shirt, the man\'s.', 'A " red " t - shirt , the man \'s .'),
        ("en", "They don't (yet) say A & B!", "They do n't ( yet ) say A & B !"),
        ("en", "“Wait!” she said (“‘no’”).", "“ Wait ! ” she said ( “ ‘ no ’ ” ) ."),
        ("en", "The dogs’ ball isn’t Tom’s.", "The dogs ’ ball is n’t Tom ’s ."),
        ("de", "„Halt“, ruft er »laut«.", "„ Halt “ , ruft er » laut « ."),
        ("de", "Ein T-Shirt - in Rot.", "Ein T-Shirt - in Rot ."),
    ],
)
def test_plain_words_are_spacys_and_are_joined_by_rule(lang, text, tokens):
    tokenizer = PlainWordTokenizer(lang)
    assert tokenizer(text) == tokens.split()
    assert tokenizer.detokenize(tokens.split()) == text


def learned(source, target, **settings):
    config, split = DataConfig(**settings), Split([source], [target])
    return CorpusLoader(config, corpus=Corpus(split, split, split)).text.default


def test_characters_are_tokens_of_their_own():
    text = learned("Ein Hund, ein Hund.", "A dog, a dog.", tokens="chars")
    tokens = text.source_tokens("Ein Hund")
    assert (text.tokens, tokens) == ("chars", list("▁Ein▁Hund"))
    assert text.tgt_tokenizer.detokenize(text.tgt_tokenizer("A ½ dog")) == "A ½ dog"


def test_subwords_are_learned_from_lines_of_any_length():
    assert "▁Hund" in learned("Ein Hund. " * 900, "A dog. " * 900, tokens="subwords").src_vocab


def test_subwords_spell_unseen_characters_and_never_a_line_break():
    text = learned("Ein Hund.", "A dog.", tokens="subwords")
    assert UNK not in text.encode_source(text.src_tokenizer("½ 🍎 犬"))
    assert text.tgt_tokenizer.detokenize(["A", "<0x0A>", "d"]) == "A d"


def test_too_few_subwords_are_refused():
    with pytest.raises(DolmetschError, match="--vocab-size"):
        SubwordTokenizer.learn(["Ein Hund."], 100)


def test_a_word_spelled_like_a_special_is_unknown():
    text = learned("Hund Hund", "dog dog")
    assert text.encode_source(["<PAD>", "Hund", "<EOS>"]) == [UNK, 4, UNK, EOS]


def test_vocab_is_built_by_frequency(tmp_path):
    path = tmp_path / "train.de"
    path.write_text("c b a\na b <UNK>\na d\n")
    vocab = Vocab(str.split, path, min_freq=2)
    assert vocab.itos == [*SPECIALS, "a", "b"]
    assert (len(vocab), vocab["b"], vocab.stoi["a"], vocab["c"]) == (6, 5, 4, UNK)
    assert Vocab(str.split, path).itos == list(SPECIALS)
    top = Vocab(str.split, path, min_freq=9, top_k=5, specials=["<PAD>", "<UNK>"])
    assert top.itos == ["<PAD>", "<UNK>", "a", "b", "c"]


@pytest.mark.parametrize(
    "content", [b"a\n\nb\n", b"a\n\nb", b"a\r\n\r\nb\r\n", b"\xef\xbb\xbfa\n\nb\n"]
)
def test_files_as_people_save_them(content, tmp_path):
    (tmp_path / "plain").write_bytes(content)
    (tmp_path / "packed.gz").write_bytes(gzip.compress(content))
    assert read_lines(tmp_path / "plain") == read_lines(tmp_path / "packed.gz") == ["a", "", "b"]


def lines_of(content, name="file"):
    return [line for block in line_blocks(io.BytesIO(content), name) for line in block]


def test_only_a_line_feed_ends_a_line():
    assert len(lines_of("a\rb\u2028c\x85d\x0ce\nf\n".encode())) == 2
    with pytest.raises(DolmetschError, match="CR alone"):
        lines_of(b"a\rb\r")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("text", ["Hund\nMänner\n", "Hund\nMann ß\n"])
def test_other_encodings_are_refused_by_name(text, encoding):
    with pytest.raises(DolmetschError, match=r"in\.txt .*save it as UTF-8"):
        lines_of(text.encode(encoding), "in.txt")
