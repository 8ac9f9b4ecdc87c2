"""Text that is in the target language already."""

from dataclasses import replace

import pytest

from data.masking.lexicon import Lexicon
from inference import Request, Translator
from inference.text.wrong_language import SURE, target_odds

ENGLISH = [
    "I am hungry.",
    "I was in Berlin last year.",
    "Good morning!",
    "I agree.",
    "The dog is <b>running</b> and I like it a lot.",
    'No. "I love you," Tom said.',
]
GERMAN = [
    "Ich war in Paris.",
    "Guten Morgen!",
    "Das will man also nicht.",
    "Am 7. Mai kam sie nach Hause.",
]


@pytest.fixture(scope="module")
def bundled():
    return Translator("pretrained", device="cpu")


def is_left(translator, request):
    return any(part.is_in_target_language for part in translator.prepare(request).sentences)


@pytest.mark.parametrize(
    ("lines", "language", "langs"),
    [(ENGLISH, "English", ("de", "en")), (GERMAN, "German", ("en", "de"))],
)
def test_it_stays_and_is_marked_but_is_translated_the_other_way(lines, language, langs, bundled):
    results = bundled.translate_n_best([Request(line, *langs) for line in lines], 1)
    for line, (best,) in zip(lines, results, strict=True):
        assert best.text == line and best.doubtful
        assert best.warnings == (
            f"Not translated: a sentence is in {language} already, so it is copied.",
        )
        assert not is_left(bundled, Request(line, *reversed(langs)))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Sie sagte: I love you.", "She said: I love you."),
        ("Ja. Where is the station?", "Yes. Where is the station?"),
        ('Er singt "I love you".', 'He sings "I love you".'),
        ('Er singt "I love you."', 'He sings "I love you."'),
        ("„Are you hungry?“, fragte er.", '"Are you hungry?", he asked.'),
        ("Er singt „I <b>love</b> you %d times“.", 'He sings "I <b>love</b> you %d times".'),
        (
            "Er singt 'I will always love you and I want to hold your hand'.",
            "He sings 'I will always love you and I want to hold your hand'.",
        ),
        ("Er singt „Ich liebe dich“.", 'He sings "I love you".'),
    ],
)
def test_only_the_part_in_the_source_language_is_translated(line, expected, bundled):
    assert bundled.translate(line).replace("is singing", "sings") == expected


def test_a_kept_quotation_is_no_reason_for_doubt_and_no_glossary_changes_it():
    translator = Translator("pretrained", glossary={"hand": "paw"})
    ((best,),) = translator.translate_n_best(["Das Lied „I want to hold your hand“ ist schön."], 1)
    assert '"I want to hold your hand"' in best.text and best.warnings == ()


@pytest.mark.parametrize(
    ("line", "langs"),
    [
        ("Bald.", "de en"),
        ("Gift", "de en"),
        ("Also fast.", "de en"),
        ("Die hard.", "en de"),
        ("Kind", "en de"),
        ("Les enfants jouent avec leur chien.", "de en"),
    ],
)
def test_a_false_friend_or_a_third_language_is_not_taken_for_it(line, langs, bundled):
    assert not is_left(bundled, Request(line, *langs.split()))


def test_a_model_of_one_direction_knows_its_target_language_too(preset, sample_runs):
    lines = ["The young doctors carry a beautiful child in the garden.", "I am hungry."]
    assert Translator(sample_runs(preset)).translate(lines) == lines


def test_either_the_identifier_or_the_lexicons_are_enough(bundled):
    english = bundled.pipeline_for(Request("", "en", "de")).lexicon
    without_lexicons = replace(bundled.text, lexicon=Lexicon()), None
    without_identifier = replace(bundled.text, src_lang="hch"), english
    for model in (without_lexicons, without_identifier):
        assert target_odds("I was in Berlin last year.", *model) > SURE
        assert target_odds("Ich war letztes Jahr in Berlin.", *model) < SURE


def test_a_model_that_rewrites_one_language_is_given_every_sentence(bundled):
    rewriting = replace(bundled.text, src_lang="en-US", lexicon=Lexicon())
    assert target_odds("I was in Berlin last year.", rewriting, None) < SURE


def test_ordinary_sentences_do_not_wait_for_the_identifier(bundled, monkeypatch):
    monkeypatch.setattr("inference.text.wrong_language.can_identify", None)
    lines = "Ein Hund rennt.", "Hund", "Er sagt „Guten Tag“.", "Die Kinder sehen Quorvax."
    assert not any(is_left(bundled, line) for line in lines)
    assert is_left(bundled, "The children are playing.")
