"""The check of a finished sentence: amounts, code, acronyms and words arrive, or are named."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.arrival import arrivals
from data.masking.placeholders import PLACEHOLDER, PLACEHOLDERS
from inference import Request, Translator
from inference.engines.interface import Output
from inference.hub.text import StandInPipeline
from inference.text.check import NO_WORDS, checked

A, B, C = PLACEHOLDERS[:3]


@pytest.fixture(scope="module")
def bundled():
    return Translator("pretrained", device="cpu")


def best(translator, line, lang):
    request = Request(line, lang, "de" if lang == "en" else "en")
    return translator.translate_n_best([request], 1)[0][0]


def scripted(answer, **options):
    """The bundled model's text handling, around an engine whose beam is `answer(source)`."""
    translator = Translator("pretrained", device="cpu", **options)
    text = translator.text

    def search(queries, *_):
        for query in queries:
            tokens = [text.src_vocab.itos[index] for index in query.source[:-2]]
            beam = answer(text.src_tokenizer.detokenize(tokens))
            yield [Output(text.tgt_tokenizer(t), -0.05 * n, False) for n, t in enumerate(beam, 1)]

    translator.engine.search = search
    return translator


@pytest.mark.parametrize(
    ("lang", "line", "parts"),
    [
        ("en", "The car costs $24,999.50.", ["$24.999,50", "Auto"]),
        ("en", "She paid CA$2,700 and ¥300.", ["CA$2.700", "¥300"]),
        ("en", "The book costs Rs. 1,20,000 today.", ["Rs. 1,20,000", "heute"]),
        ("en", "It is -4.5 °C at 6.20 pm.", ["-4,5 °C", "18:20"]),
        ("en", "They lost 7 billion dollars.", ["7 Milliarden"]),
        ("en", "He walked 30 miles.", ["30 Meilen"]),
        ("de", "Das Buch kostet 19,95€.", ["19.95€", "book"]),
        ("de", "Er zahlt 25,- £ oder 30$.", ["25 £", "30$"]),
        ("de", "Wir brauchen 2 Billionen Euro.", ["2 trillion"]),
        ("en", "Send your PIN by FTP or S/MIME.", ["PIN", "FTP", "S/MIME"]),
        ("en", "Please open $(name) and all .rpm files.", ["$(name)", " .rpm"]),
        ("en", "The file has %dMB.", ["%dMB", "Datei"]),
        ("en", "The water is H<sub>2</sub>O.", ["H<sub>2</sub>O", "Wasser"]),
        ("en", "It costs <b>€</b>2,500<i>.75</i> now.", ["<b>€</b>2.500<i>,75</i>"]),
        ("en", "zstd 1.5.4", ["zstd 1.5.4"]),
    ],
)
def test_amounts_code_and_acronyms_arrive(lang, line, parts, bundled):
    text = best(bundled, line, lang).text
    assert [part for part in parts if part not in text] == []
    assert len(re.findall(r"\d", text)) <= len(re.findall(r"\d", "".join(parts)))


@pytest.mark.parametrize(
    ("lang", "line", "word"),
    [
        ("en", "cannot read %s", "lesen"),
        ("de", "Besuchen Sie www.example.com.", "(?i)visit|see"),
        ("de", "Hauptstraße 12", "(?i)street|road|straße"),
        ("en", "Use %s or %s here.", "(?i)benutze|verwende"),
        ("en", "I do NOT know.", "nicht"),
        ("de", "Die Schüler*innen kommen heute.", "^The students"),
    ],
)
def test_words_arrive(lang, line, word, bundled):
    assert re.search(word, best(bundled, line, lang).text)


@pytest.mark.parametrize("frame", ["{}|{}", "[{}] [{}]", "{{% if a %}}{}{{% else %}}{}{{% end %}}"])
def test_words_that_touch_a_sign_are_translated_and_get_no_blank(frame, bundled):
    parts = "Ein Hund rennt.", "Eine Frau lacht."
    assert bundled.translate(frame.format(*parts)) == frame.format(*bundled.translate(parts))


def test_code_that_touches_a_word_is_read_apart_from_it(bundled):
    assert best(bundled, "Hello, <x/>you have a dog.", "en").text.count("<x/>du ") == 1


def test_a_hypothesis_that_fails_gives_way_to_one_that_passes():
    beam = ["He has apples.", f"He has {A} 5 apples.", f"{A}.", f"He has {A} apples."]
    translator = scripted(lambda _: beam)
    (found,) = translator.translate_n_best(["Er hat 48 Äpfel."], 3)
    assert (found[0].text, found[0].score, found[0].warnings) == ("He has 48 apples.", -0.2, ())
    assert found[0].score > found[1].score >= found[2].score
    assert found[1].doubtful and "48 may be in the wrong place" in found[1].warnings[0]
    assert found[2].warnings[0] == "A number is not in the source: 5."
    assert translator.translate("Er hat 48 Äpfel.") == found[0].text


@pytest.mark.parametrize("read", ["öffne Tom", "öffne"])
def test_if_none_passes_the_sentence_is_read_in_another_way(read):
    translator = scripted(lambda source: [source.replace("öffne", "open") * (source == read) or A])
    found = best(translator, "öffne %s", "de")
    assert (found.text, found.doubtful) == ("open %s", False)


def test_a_list_stays_full_where_words_are_lost():
    beam = [f"{A}.", f"He has {A} apples.", f"He owns {A} apples.", f"He got {A} apples."]
    (found,) = scripted(lambda _: beam).translate_n_best(["Er hat 48 Äpfel."], 3)
    assert len(found) == 3 and found[0].text == "He has 48 apples."


def test_an_acronym_that_the_model_drops_is_masked():
    translator = scripted(lambda source: [f"The {A} is big." if A in source else "Europe is big."])
    assert translator.translate("Die EU ist groß.") == "The EU is big."


def test_a_sentence_for_which_no_words_come_is_copied_and_named():
    found = best(scripted(lambda _: ["."]), "Öffne %s jetzt.", "de")
    assert (found.text, found.doubtful) == ("Öffne %s jetzt.", True)
    assert found.warnings[0] == NO_WORDS.warning


def test_words_that_are_left_out_are_named():
    line = "Ein Hund rennt und eine Katze schläft auf dem Sofa."
    found = best(scripted(lambda _: ["A dog runs."]), line, "de")
    (left_out,) = (warning for warning in found.warnings if warning.startswith("Left out"))
    assert found.doubtful and "Katze" in left_out and "Sofa" in left_out and "Hund" not in left_out


@pytest.mark.parametrize(
    ("written", "expected", "faults"),
    [
        ("Wir kaufen 2,500 Stühle per Http.", f"Wir kaufen {A} Stühle per {B}.", 0),
        ("Wir kaufen 2 500 Stühle per HTTP.", f"Wir kaufen {A} Stühle per {B}.", 0),
        ("Wir kaufen 12.500 Stühle per HTTP.", None, 2),
    ],
)
def test_a_model_that_reads_a_number_must_write_its_value(written, expected, faults, bundled):
    text = bundled.pipeline_for(Request("", "en", "de"))
    fields = {name: getattr(text, name) for name in text.__dataclass_fields__}
    (sentence,) = bundled.prepare(Request("We buy 2,500 chairs by HTTP.", "en", "de")).sentences
    sentence = replace(sentence, text=StandInPipeline(**fields)).read_with(sentence.given)
    found = checked(written, sentence)
    assert len(found[1]) == faults and found[0] == (expected or found[0])


@given(st.text(f"ab .{A}{B}{C}", max_size=12))
def test_a_checked_translation_has_each_placeholder_once(bundled, translation):
    (sentence,) = bundled.prepare("{a} sieht {b} an.").sentences
    mended, faults = checked(f"{translation} looks at it", sentence)
    assert sorted(PLACEHOLDER.findall(mended)) == [A, B]
    assert (not faults) == (sorted(PLACEHOLDER.findall(translation)) == [A, B])


def test_a_lost_placeholder_returns_near_its_place(bundled):
    (sentence,) = bundled.prepare("Er hat 48 Äpfel hier.").sentences
    assert checked("He has apples here.", sentence)[0] == f"He has {A} apples here."


def test_the_benchmark_sees_what_is_lost():
    source, reference = "Pay £1.50 by FTP to %s", "Zahle 1,50 £ per FTP an %s"
    assert all(arrived for *_, arrived in arrivals(source, reference, reference, ()))
    lost = [kind for kind, _, arrived in arrivals(source, "1,50", reference, ()) if not arrived]
    assert lost == ["amounts", "variables", "acronyms", "lines with words"]
