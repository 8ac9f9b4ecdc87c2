"""What is masked, and the extra pairs that teach it."""

import pytest

from data import load_sample
from data.alignment import align
from data.masking.augmentation import augment
from data.masking.lexicon import Lexicon
from data.masking.placeholders import PLACEHOLDER, PLACEHOLDERS, find_spans

A = PLACEHOLDERS[0]
LEXICON = Lexicon.learn(
    [
        *[("Da sieht ein Hund die Leine und ruft.", "There a dog sees the leash and calls.")] * 20,
        ("Die Hunde sehen Anna auf der Straße.", "The dogs see Anna in the street."),
    ]
)


@pytest.mark.parametrize(
    "kept",
    [
        *("48817", "3,50", "1.000.000", "-7", "12:30", "+49 30 1234567", "B52", "½"),
        *("https://example.org/a?b=1&c=(2)", "www.example.org", "a.b+c@example.org", "/usr/bin"),
        *("{name}", "{{ user.name }}", "${HOME}", "%s", "%(count)d", "%1$s", "$USER", "<b>"),
        *("🍏", "👩‍👩‍👧", "👍🏽", "🇩🇪", ":-)", "#hashtag", "@anna", "snake_case"),
        *("Zorblix", "Anna", "Anna Hundeleine", "iPhone", "Ærøskøbing", A),
    ],
)
def test_what_must_come_through_is_one_span(kept):
    for text in (f"Ein Hund sieht {kept} und ruft.", f"Ein Hund sieht {kept}."):
        assert [text[start:end] for start, end in find_spans(text, LEXICON)] == [kept]


@pytest.mark.parametrize("word", ["Hundeleine", "STRASSE", "Leine", "blubbert"])
def test_a_compound_a_known_word_and_one_in_lower_case_are_no_names(word):
    assert not find_spans(f"Ein Hund sieht {word}.", LEXICON)


def test_a_compound_is_split_into_words_and_not_into_parts_of_other_compounds():
    lexicon = Lexicon(["Schnee", "Fall", "all", "Schneeflocken", "Locken"])  # not Schneef|all
    assert lexicon.parts("Schneefall", whole=False) == ["Schnee", "Fall"]
    lexicon = Lexicon(["Tier", "Tiers", "Statue", "Steinstatue", "Steins"])  # not Tiers|tatue
    assert lexicon.parts("Tierstatue", whole=False) == ["Tier", "Statue"]


@pytest.mark.parametrize("change", [str.upper, str.title, str])
def test_the_usual_case_is_restored(change):
    text = "Da sieht ein Hund die Hundeleine auf der Straße."
    assert LEXICON.in_usual_case(change(text)) == text


def test_a_capital_that_a_word_may_have_makes_no_title():
    lexicon = Lexicon.learn([("bis morgen dann", "")] * 3 + [("guten Morgen", "")])
    assert lexicon.in_usual_case("Guten Morgen") == "Guten Morgen"
    assert lexicon.in_usual_case("Bis Morgen Dann") == "Bis morgen dann"


def test_a_text_in_lower_case_gets_the_capitals_that_are_certain():
    pairs = [("da ist das Essen für den Hund", "")] * 2 + [("wir wollen essen", "")]
    lexicon = Lexicon.learn(pairs)
    assert lexicon.in_usual_case("Den hund wollen wir essen") == "Den Hund wollen wir essen"
    assert lexicon.in_usual_case("das Essen für den hund") == "das Essen für den hund"
    assert lexicon.merged(Lexicon.learn([("da hund", "")])).in_usual_case("da hund") == "da hund"


def test_alignment_follows_the_words_against_the_diagonal():
    words = {"hund": "dog", "katze": "cat", "maus": "mouse", "kind": "child"}
    sources = [[a, b] for a in words for b in words if a != b]
    orders = [[0, 1], [1, 0]] * 6
    targets = [[words[row[at]] for at in order] for row, order in zip(sources, orders, strict=True)]
    assert align(sources, targets) == orders


def test_extra_pairs_mask_and_cut_out_what_corresponds():
    train = load_sample().train
    lexicon = Lexicon.learn(train.normalized())
    extra = list(augment(train, lexicon, 0.3).pairs())
    assert 800 < len(extra) <= 900
    assert extra == list(augment(train, lexicon, 0.3).pairs())
    for source, target in extra:
        assert sorted(PLACEHOLDER.findall(source)) == sorted(PLACEHOLDER.findall(target))
    assert set(PLACEHOLDER.findall("".join(source for source, _ in extra))) == set(PLACEHOLDERS)
    # Whether it stays or goes, "Hund" takes "dog" along.
    agree = [("Hund" in source) == ("dog" in target.lower()) for source, target in extra]
    assert sum(agree) > 0.99 * len(agree)
    assert any(" " not in source for source, _ in extra)


def test_a_script_that_is_all_capitals_has_no_names_and_keeps_its_case():
    lexicon = Lexicon.learn([("ᎤᏁᎷᏁᎢ ᏌᏌ ᏃᎴ.", "The geese cheered.")] * 20)
    assert not find_spans("ᏌᏌ ᎧᏃᎮᏗ.", lexicon)
    assert lexicon.in_usual_case("ᏌᏌ ᎤᏁᎷᏁᎢᎤᏁᎷᏁᎢ.") == "ᏌᏌ ᎤᏁᎷᏁᎢᎤᏁᎷᏁᎢ."
