"""Labels, titles and sentences that trail off: what the model reads, and the doubt about them."""

import math

import pytest

from inference import Translator
from inference.engines.interface import Output
from inference.text.evidence import DOUBTFUL, estimate, with_endings_excused


@pytest.fixture(scope="module")
def bundled():
    return Translator("pretrained", device="cpu")


@pytest.mark.parametrize("ending", ["…", "...", " …", "....", ":"])
@pytest.mark.parametrize("words", ["Zwei junge Männer", "Eine alte Frau", "Es sind 3"])
def test_an_open_end_changes_neither_the_words_nor_the_doubt(bundled, words, ending):
    (bare,), (ended,) = bundled.translate_n_best([words, words + ending], 1)
    assert ended.text == bare.text + ending.strip()
    assert not ended.doubtful


def test_a_word_model_reads_no_open_end(sample_runs):
    translator = Translator(sample_runs("lstm"))
    for ending in ("…", "...", ":"):
        (sentence,) = translator.prepare(f"Der Hund{ending}").sentences
        assert list(sentence.tokens) == ["Der", "Hund"]


def test_a_long_row_of_dots_is_copied_in_one_piece(bundled):
    dots = "." * 2000
    assert len(bundled.prepare(f"Der Hund{dots}").sentences) == 1
    assert bundled.translate(f"Der Hund{dots}") == f"The dog{dots}"


def test_a_glossary_term_may_include_the_open_end():
    translator = Translator("pretrained", glossary={"Speichern unter…": "Save as…"})
    assert translator.translate("Speichern unter…") == "Save as…"


@pytest.mark.parametrize(
    ("line", "is_unfinished"),
    [
        ("Ein Hund", True),
        ("Ein Hund...", True),
        ("Ein Hund,", True),
        ("Ein Hund.", False),
        ("„Ein Hund?“", False),
        ("Ein Hund! 😀", False),
        ("Ein Hund (rennt.)", False),
    ],
)
def test_a_sentence_without_a_full_stop_is_unfinished(bundled, line, is_unfinished):
    assert bundled.prepare(line).sentences[0].is_unfinished is is_unfinished


class Scripted:
    """An engine that gives these probabilities to any translation's tokens."""

    def __init__(self, probabilities):
        self.scores = [math.log(probability) for probability in probabilities]

    def log_probabilities(self, pairs):
        return [self.scores for _ in pairs]


@pytest.mark.parametrize(
    ("line", "probabilities", "is_doubtful"),
    [
        ("Zwei Männer", [0.9, 0.9, 0.02, 0.3], False),
        ("Zwei Männer", [0.02, 0.3, 0.9, 0.9], True),
        ("Zwei Männer.", [0.9, 0.9, 0.02, 0.3], True),
    ],
)
def test_only_the_ending_of_an_unfinished_sentence_is_excused(
    bundled, line, probabilities, is_doubtful
):
    engine, search = Scripted(probabilities), bundled.search
    ((found,),) = bundled.search_sentences(bundled.prepare(line).sentences, 1)
    output = Output(["▁Two", "▁men", "."], sum(engine.scores) / 4**search.length_penalty, False)
    candidate = found._replace(output=output)
    assert estimate(candidate, output, search) < DOUBTFUL
    ((judged,),) = with_endings_excused([[candidate]], engine, search)
    assert (estimate(judged, output, search) < DOUBTFUL) is is_doubtful
