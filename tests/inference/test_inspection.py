"""Token probabilities, word alignments and the attention's picture."""

import json
import math
from xml.etree import ElementTree

import pytest
from helpers import FIXTURES
from hypothesis import given, settings
from hypothesis import strategies as st

import translate
from inference import Translator, load_model
from inference.text.candidates import FAULT_PENALTY


@pytest.fixture(scope="module")
def bundled():
    return Translator("pretrained", device="cpu")


def links(found):
    return {(found.source_words[i], found.words[j]) for i, j in found.alignment}


def test_the_probabilities_make_up_the_score(preset, sample_runs):
    translator = Translator(
        sample_runs(preset), engine="torch", length_penalty=0, coverage_penalty=0
    )
    lines = ["Der Hund sieht die Katze. Die Frau sieht den Hund."]
    (inspected,), (plain,) = translator.inspect(lines, 3), translator.translate_n_best(lines, 3)
    assert [found[:2] for found in inspected] == list(map(tuple, plain))
    for found in inspected:
        total = sum(math.log(p) for step in found.sentences for p in step.probabilities)
        faults = (total - found.score) / FAULT_PENALTY  # a poor one may invent a placeholder
        assert faults == pytest.approx(0 if found is inspected[0] else round(faults), abs=1e-3)


def test_words_are_linked_across_sentences_case_and_placeholders(bundled):
    ((found,),) = bundled.inspect(["EIN HUND rennt. 🍏! Anna Schmidt hat 48817 rote Bälle."])
    expected = {(word, bundled.translate(word).lower()) for word in ("HUND", "Bälle")}
    assert links(found) >= expected | {(word, word) for word in ("🍏", "Anna", "Schmidt", "48817")}
    assert ("Anna", "Schmidt") not in links(found)


def test_spans_point_into_the_text_as_it_was_given(bundled):
    line = "- Ein Fahr\u00adrad  <b>steht</b>.\nZwei Ba\u0308lle `a b`"
    ((found,),) = bundled.inspect([line])
    given = ["Ein", "Fahr\u00adrad", "steht", ".", "Zwei", "Ba\u0308lle", "`a b`"]
    assert [line[start:end] for start, end in found.source_spans] == given
    assert [found.text[start:end] for start, end in found.spans] == found.words


def test_a_reversed_source_is_shown_in_its_own_order(sample_runs):
    model = load_model(sample_runs("lstm"))
    ((plain,),) = Translator(model).inspect(["Der Hund sieht die Katze."])
    object.__setattr__(model.text, "src_inverse", True)
    ((flipped,),) = Translator(model).inspect(["Katze die sieht Hund Der"])
    assert links(plain) & links(flipped) >= {("Hund", "dog"), ("Katze", "cat")}


@settings(max_examples=25)
@given(st.text(" .,aİß\u0301\ufdd0\ufdd1▁￭犬🍏7<>HundeLeine", max_size=30))
def test_any_line_has_links_within_its_words(bundled, line):
    ((found,),) = bundled.inspect([line])
    assert found.text == bundled.translate(line)
    assert all(i < len(found.source_words) and j < len(found.words) for i, j in found.alignment)


def test_json_gives_details_on_request(command):
    flags = "--model", "pretrained", "--n-best", 2, "--token-probabilities", "--alignments"
    line, blank = map(
        json.loads, command(translate, *flags, "Ein Hund rennt.", "").out.splitlines()
    )
    best = line["translations"][0]
    assert len(line["translations"]) == 2 and blank["translations"][0]["tokens"] == []
    assert len(best["tokens"]) == len(best["token_probabilities"]) and best["tokens"][-1] == "<EOS>"
    ((own,),) = Translator("pretrained").inspect(["Ein Hund rennt."])
    assert (line["source_words"], best["words"]) == (own.source_words, own.words)
    assert best["alignment"] == list(map(list, own.alignment)) != []


def test_the_picture_shows_a_users_text_as_text(command, tmp_path):
    path, kept = tmp_path / "map.svg", "`$\\alpha_{x}$<b>`"
    done = command(
        translate, "--model", "pretrained", "--plot-attention", path, *[f"Ein Hund {kept}"] * 9
    )
    texts = [node.text for node in ElementTree.parse(path).iter() if node.tag.endswith("text")]
    assert texts.count(kept) == 16 and "<EOS>" in texts
    assert "only the first 8" in done.err and len(done.out.splitlines()) == 9


def test_what_cannot_be_drawn_is_refused(refusal, tmp_path):
    def cause(model, name, line="Ein Hund."):
        return refusal(translate, "--model", model, "--plot-attention", tmp_path / name, line)

    assert "no attention" in cause(FIXTURES / "format-2" / "classic-lstm", "map.png")
    assert ".png, .svg" in cause("pretrained", "map.doc")
    assert "no words" in cause("pretrained", "map.png", "42")
    assert not list(tmp_path.iterdir())
