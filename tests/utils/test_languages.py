"""When two codes or names are one language, and what follows for files and models."""

import gzip

import pytest
from helpers import FIXTURES, parse, with_text, write_lines, write_pairs

import translate
from config import CorpusConfig
from data.corpora.sources import load_held_out
from inference import Translator, load_model, save_model
from utils import DolmetschError
from utils.languages import fitting_directions, same_language

PAIRS = [("Ẹ káàárọ̀.", "Good morning."), ("Ilé náà tóbi.", "The house is big.")]
SWAPPED = [pair[::-1] for pair in PAIRS]
TINY = FIXTURES / "format-3" / "transformer"


def read(path, src_lang="yor", **settings):
    return list(
        load_held_out(CorpusConfig(str(path), src_lang=src_lang, **settings), "test").pairs()
    )


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ("yo=yor yor=Yoruba yo=Yorùbá de=ger de=deu_Latn DE-at=de_AT pt=pt-BR he=iw no=nob", True),
        ("zh-TW=zho_Hant zh=zh-Hant sr=sr-Latn hch=hch_Latn pt-BR=Portuguese", True),
        ("nor=nb tw=twi tw=ak qu=quy_Latn ps=pbt_Arab pt-BR=pob en-GB=en_XX", True),
        ("pt-PT=pob no=nno", False),
        ("de=en pt-BR=pt-PT zh-CN=zh-Hant sr-Latn=srp_Cyrl hch=tar yo=Igbo de=", False),
    ],
)
def test_which_codes_name_one_language(pairs, expected):
    for first, second in (pair.split("=") for pair in pairs.split()):
        assert same_language(first, second) == same_language(second, first) == expected, first


def test_the_closest_direction_wins():
    directions = [("en", "pt-BR"), ("en", "pt"), ("en", "tw"), ("en", "ak")]
    for asked, expected in {"por": "pt", "pt-br": "pt-BR", "pt-PT": "pt", "TW": "tw"}.items():
        assert fitting_directions(directions, "eng", asked) == [("en", expected)]


@pytest.mark.parametrize("name", ["Yoruba", "yo", "YOR", "yor_Latn", "text_yo", "Yorùbá"])
@pytest.mark.parametrize("code", ["yo", "yor", "yor_Latn", "yo-NG"])
def test_a_header_is_found_under_any_name_of_its_languages(name, code, tmp_path):
    assert read(write_pairs(tmp_path / "a.tsv", [("English", name), *SWAPPED]), code) == PAIRS


@pytest.mark.parametrize("header", [("English", "Igbo"), ("fra", "ibo"), ("English", "Wixarika")])
def test_a_header_of_other_languages_is_an_error_and_no_pair(header, tmp_path):
    path = write_pairs(tmp_path / "a.tsv", [header, *PAIRS])
    with pytest.raises(DolmetschError, match=f"both yor and en among .*{header[1]}.*--no-header"):
        read(path)
    assert read(path, header=False) == [header, *PAIRS]
    assert read(path, columns="1,2") == PAIRS


def test_a_word_list_may_begin_with_a_languages_name(tmp_path):
    pairs = [("Deutsch", "German"), ("Hund", "dog")]
    assert read(write_pairs(tmp_path / "a.tsv", pairs), "de") == pairs


def test_a_folders_files_may_have_other_codes(tmp_path):
    for code, lines in zip(("yor_Latn", "eng"), zip(*PAIRS, strict=True), strict=True):
        write_lines(tmp_path / f"test.{code}", lines)
    assert read(tmp_path, "yo") == PAIRS


def test_a_model_answers_to_any_code_of_its_languages(tmp_path):
    save_model(with_text(load_model(TINY), src_lang="yor"), tmp_path)
    assert (
        Translator(tmp_path, src_lang="yo", tgt_lang="eng", engine="torch").text.src_lang == "yor"
    )
    config = parse("--init-from", tmp_path, "--data", "a.tsv", "--src-lang", "yo")
    assert config.data.corpora[0].src_lang == "yor" and config.training.epochs == 5  # fine-tuned


@pytest.mark.parametrize(("lang", "suffix"), [("mk", "mkd"), ("tar", "tar"), ("ar", "arb.gz")])
def test_a_suffix_that_is_the_models_language_means_text(lang, suffix, command, tmp_path):
    save_model(with_text(load_model(TINY), src_lang=lang), tmp_path)
    path, content = tmp_path / f"dev.{suffix}", b"Der Hund\nsieht die Katze.\n"
    path.write_bytes(gzip.compress(content) if suffix.endswith("gz") else content)
    out = command(
        translate, "--model", tmp_path, "--input", path, "--engine", "torch", "--json"
    ).out
    assert len(out.splitlines()) == 2
