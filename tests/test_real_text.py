"""Text that is no image caption, through the bundled model and through others."""

import unicodedata

import pytest
from helpers import FIXTURES
from hypothesis import given, settings
from hypothesis import strategies as st

from data.masking.placeholders import PLACEHOLDER, PLACEHOLDERS
from inference import Translator


@pytest.fixture(scope="module")
def bundled():
    return Translator("pretrained", device="cpu")


@pytest.mark.parametrize(
    "kept",
    [
        "90417",
        "2.75.1",
        "www.example.org/a?b=1",
        "ida@example.org",
        "{name}",
        "%s",
        "🐕",
        "Quorvax",
    ],
)
def test_it_comes_through_once_and_the_rest_is_translated(kept, bundled):
    lines = f"Eine Frau zeigt auf {kept} und lacht.", f"{kept} und eine Frau lachen im Park."
    for text in bundled.translate(lines):
        assert text.count(kept) == 1
        assert "woman" in text
        assert "laugh" in text


def test_more_of_them_than_there_are_placeholders(bundled):
    numbers = [str(1001 + 7 * n) for n in range(20)]
    text = bundled.translate("Ein Mann sieht " + " und ".join(numbers) + ".")
    assert [text.count(number) for number in numbers] == [1] * 20


def test_an_unseen_compound_is_translated(bundled):
    assert "Zirkushund" not in bundled.text.lexicon
    assert "dog" in bundled.translate("Ein Zirkushund springt.")


def test_case_and_composition_change_no_word(bundled):
    line = "Ein großer Mann überquert mit einem Mädchen die Straße."
    forms = [line, line.upper(), line.title(), unicodedata.normalize("NFD", line)]
    assert len(set(bundled.translate(forms))) == 1


def test_a_word_gives_a_word(bundled):
    words = {"Hund": "dog", "Frau": "woman", "rot": "red", "Wasser": "water", "Fahrrad": "bi"}
    for text, expected in zip(bundled.translate(words), words.values(), strict=True):
        assert text.lower().startswith(expected)
        assert " " not in text


def test_a_line_without_words_is_copied(bundled):
    lines = ["???", "12345", "🍏 🍏", "https://example.org", "- - -", "{0}: %s", ""]
    assert bundled.translate(lines) == lines


def test_a_paragraph_is_its_sentences_joined(bundled):
    sentences = ["Ein Hund rennt!", "Der 2. Mann liest am 3. Mai z. B. ein Buch.", "Wer lacht?"]
    assert len(bundled.prepare(" ".join(sentences)).sentences) == 3
    assert bundled.translate(" ".join(sentences)) == " ".join(bundled.translate(sentences))


def test_a_sentence_of_100_000_characters_is_translated_to_its_end(bundled):
    line = "ein Hund rennt im Park, " * 4200 + "und eine Frau singt"
    text = bundled.translate(line)
    assert len(line) > 100_000
    assert text.count("dog") > 4000
    assert "sing" in text[-40:]


SCRAPS = ["Hund", "Der", "Quorvax", "3.", ". ", " ", " ", "\t", "\r", "\u2028", "„", "{a}", "犬"]
LINES = st.lists(st.sampled_from([*SCRAPS, "🍏", "…", PLACEHOLDERS[0]])).map("".join) | st.text()


@pytest.mark.parametrize("name", ["format-3/transformer", "format-3/gru", "format-1/transformer"])
@settings(max_examples=12)
@given(lines=st.lists(LINES.filter(lambda line: "\n" not in line), max_size=4))
def test_one_line_in_gives_one_line_out_whatever_the_model_makes_of_it(name, lines):
    marked = [f"{line} ({7700 + number})" for number, line in enumerate(lines)]
    found = Translator(FIXTURES / name, beam_size=1).translate([*marked, " "])
    assert [len(text.splitlines()) for text in found] == [1] * len(lines) + [0]
    for number, (line, text) in enumerate(zip(marked, found, strict=False)):
        assert text.count(str(7700 + number)) == 1
        assert len(PLACEHOLDER.findall(text)) == len(PLACEHOLDER.findall(line))


@pytest.mark.parametrize("preset", ["lstm", "transformer", "gnmt"])
def test_any_model_keeps_numbers_and_names_and_reads_capitals(preset, sample_runs):
    lines = "Der Mann kauft 48817 Bälle.", "Der Hund sieht Quorvax.", "DER HUND SIEHT DIE KATZE."
    number, name, capitals = Translator(sample_runs(preset)).translate(lines)
    assert (number.count("48817"), name.count("Quorvax")) == (1, 1)
    assert capitals == "The dog sees the cat."
