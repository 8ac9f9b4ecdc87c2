"""Names that a subword model has never seen."""

import pytest

from inference import Translator
from inference.text.unknown_names import with_names_respelled


@pytest.fixture(scope="module")
def bundled():
    return Translator("pretrained", device="cpu")


@pytest.mark.parametrize(
    ("source", "written", "wanted"),
    [
        ("Kwame wohnt hier.", "Cwame lives here.", "Kwame lives here."),
        ("Ich sah Kofi und Zbigniew.", "I saw cofi and Zbignie.", "I saw Kofi and Zbigniew."),
        ("Ich sah die Karakale.", "I saw the caracals.", "I saw the caracals."),  # a noun
        ("Kwame kam.", "He came.", "He came."),  # a real word is never replaced
    ],
)
def test_only_a_misspelling_is_replaced(bundled, source, written, wanted):
    english = bundled.models[0].text.for_direction("en", "de").lexicon
    assert with_names_respelled(written, source, bundled.text, english) == wanted


def test_names_arrive_and_keep_their_markup(bundled):
    assert bundled.translate("<b>Kwame</b> wohnt in Berlin.") == "<b>Kwame</b> lives in Berlin."
    ((details,),) = bundled.inspect(["Kwame wohnt in Berlin."])
    assert details.words[0] == "Kwame" and (0, 0) in details.alignment
