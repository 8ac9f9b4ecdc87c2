"""Marks, frames, format strings and a request's protected spans, on both engines."""

import re

import pytest
from helpers import FIXTURES, quick_first, with_text
from hypothesis import given, settings
from hypothesis import strategies as st

from inference import Request, Translator, load_model
from inference.engines.interface import Output
from inference.text.candidates import as_candidates
from inference.text.restore_markup import best_run
from inference.text.word_alignment import word_spans


@pytest.fixture(scope="module")
def bundled():
    return Translator("pretrained", device="cpu")


@pytest.fixture(scope="module", params=["torch", "ctranslate2"])
def either(request):
    return Translator("pretrained", device="cpu", engine=request.param, beam_size=2)


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("<b>", "</b>"),
        ('<a href="a_b">', "</a>"),
        ("**", "**"),
        ("_", "_"),
        ("[", "](x.org/a_(b))"),
        ('"', '"'),
    ],
)
def test_a_pair_changes_no_word_and_encloses_the_right_one(opening, closing, either):
    plain, word = either.translate(["Ein Mann trägt einen Hut im Park.", "Hut"])
    expected = plain.replace(word.lower(), f"{opening}{word.lower()}{closing}")
    marked = either.translate(f"Ein Mann trägt einen {opening}Hut{closing} im Park.")
    assert marked == expected != plain


@pytest.mark.parametrize(
    "preset",
    quick_first(
        ["classic-lstm", "lstm", "classic-transformer", "transformer"], "lstm", "transformer"
    ),
)
def test_marks_follow_their_words_across_a_reordering_with_any_model(preset, sample_runs):
    line = "Heute will der alte <i>Mann</i> einen <b>Ball</b> kaufen."
    translator = Translator(sample_runs(preset))
    plain = translator.translate(re.sub("</?.>", "", line))
    expected = plain.replace(" man ", " <i>man</i> ").replace(" ball", " <b>ball</b>")
    assert translator.translate(line) == expected


@pytest.mark.parametrize("marks", ["„“", "»«", "«»", ("« ", " »")])
def test_quotation_marks_become_the_targets(marks, bundled):
    line = "{0}Der Hund rennt{1}, sagt die Frau. {0}Das Kind schläft.{1} Ein Mann lacht."
    expected = bundled.translate(line.format('"', '"'))
    assert bundled.translate(line.format(*marks)) == expected
    assert expected.count('"') == 4
    assert expected.replace('"', "") == bundled.translate(line.format("", ""))


def test_guillemets_around_fields_pair_up_with_their_neighbours(bundled):
    text = bundled.translate("Der Hund »%s« sieht die Katze »%d«, mit -f/--file.")
    assert '"%s"' in text and '"%d"' in text and "-f/--file" in text


def test_no_mark_goes_into_a_word_with_a_sign_among_its_letters():
    text = "m+k+ 'aix+ don’t, z. B. 1 + 1"
    words = [text[start:end] for start, end in word_spans(text)]
    assert words == ["m+k+", "'aix+", "don’t", ",", "z. B.", "1", "+", "1"]


def test_an_apostrophe_is_a_letter_in_a_language_without_locale_data():
    model = load_model(FIXTURES / "format-3" / "transformer")
    for lang, plain in (("hch", "m+k+ 'iki ne' ta"), ("de", "m+k+ iki ne ta")):
        translator = Translator(with_text(model, src_lang=lang))
        assert translator.prepare("m+k+ 'iki ne' ta").sentences[0].plain.text == plain


@pytest.mark.parametrize(
    "frame",
    [
        "- {}",
        "    * {}  ",
        "## {} ##",
        "> 1. [ ] {}",
        "\t{}\t",
        "<p><i>{}</i></p>",
        "{}\\n",
        "%s: {}",
    ],
)
def test_a_frame_stays_as_it_is(frame, bundled):
    line = "Ein Hund rennt."
    assert bundled.translate(frame.format(line)) == frame.format(bundled.translate(line))


def test_line_feeds_and_tabs_stay_and_a_label_keeps_its_colon(bundled):
    parts = "Ein Hund:", "eine Katze", "Zwei Männer…"
    layout, found = "  {}\t{}  \r\n\n{}\n", bundled.translate(parts)
    assert bundled.translate(layout.format(*parts)) == layout.format(*found)
    assert found[0] == f"{bundled.translate('Ein Hund')}:" and found[2].endswith("…")


@pytest.mark.parametrize("invisible", "\u00ad\u200b\u200c\u200d\u200e\u2060\ufeff")
def test_an_invisible_character_in_a_word_changes_nothing(invisible, bundled):
    line = "Ein Fahr{0}rad steht auf der Stra{0}ße."
    assert bundled.translate(line.format(invisible)) == bundled.translate(line.format(""))


@pytest.mark.parametrize("text", ["می\u200cخواهم", "क्\u200dष", "👩\u200d👩\u200d👧"])
def test_a_joiner_that_a_script_needs_stays(text, bundled):
    assert bundled.prepare(text).sentences[0].plain.text == text


@pytest.mark.parametrize(
    "code",
    [
        *("%zu", "%d%%", "%-5.2f", "%lld", "%*d", "%#x", "% d", "%2$.*3$f", "%(n)05d", "%@", "%1"),
        *("--no-sound", "-q", "--color=auto", "*.txt", "AT&T", "max_size", "__init__", "<img/>"),
    ],
)
def test_code_is_one_placeholder(code, bundled):
    line = f"Ein Mann mit {code} und einem Hund."
    (sentence,) = bundled.prepare(line).sentences
    assert sentence.masked == "Ein Mann mit \ufdd0 und einem Hund."
    assert bundled.translate(line).count(code) == 1


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (("%s", "%d"), "%s and %d"),
        (("{}", "{:d}"), "{} and {:d}"),
        (("%1$s", "%2$d"), "%2$d and %1$s"),
    ],
)
def test_only_numbered_fields_may_swap(fields, expected, bundled):
    (sentence,) = bundled.prepare("{} und {}".format(*fields)).sentences
    swapped = Output(bundled.text.tgt_tokenizer("\ufdd1 and \ufdd0"), 0.0, False)
    (found,) = as_candidates(sentence, [swapped], 1)
    assert found.text == expected


@pytest.mark.parametrize("label", ["_Hund", "&Katze", "Hu_nd", "Roter ~Ball", "Ein _roter Hund…"])
def test_a_label_is_translated_and_keeps_one_accelerator(label, bundled):
    text, sign = bundled.translate(label), re.search("[_&~]", label)[0]
    assert text.replace(sign, "", 1) == bundled.translate(label.replace(sign, ""))
    assert re.search(f"{sign}[A-Za-z]", text)


@given(st.lists(st.none() | st.integers(-3, 3), max_size=7), st.booleans(), st.booleans())
def test_the_best_run_is_that_of_an_exhaustive_search(gains, from_start, to_end):
    size = len(gains)
    totals = [
        sum(gains[start:end])
        for start in range(1 if from_start else size)
        for end in range(start + 1, size + 1)
        if None not in gains[start:end] and (end == size or not to_end)
    ]
    run = best_run(gains, from_start, to_end)
    assert (run and sum(gains[slice(*run)])) == max(totals, default=None)


SCRAPS = [
    *"  .,\n\t*_&„“'[]{}-:…犬\u00ad\u0301\ufffc\ufdd0",
    "Hund",
    "Ein ",
    ". ",
    "<b>",
    "%s",
    "1.500",
]
TREES = st.recursive(st.sampled_from([*SCRAPS, None]), lambda inner: st.lists(inner, max_size=6))


def as_request(tree):
    """A list is a pair around its items, and None a span by itself."""
    parts, spans, pairs = [], [], []

    def protect():
        start = len("".join(parts))
        parts.append(f"<\n{len(spans)}>")
        spans.append((start, start + len(parts[-1])))
        return len(spans) - 1

    def add(item):
        if isinstance(item, list):
            opening = protect()
            for each in item:
                add(each)
            pairs.append((opening, protect()))
        elif item is None:
            protect()
        else:
            parts.append(item)

    for item in tree:
        add(item)
    return Request("".join(parts), protected=tuple(spans), pairs=tuple(pairs))


@pytest.mark.parametrize("name", ["format-3/transformer", "format-2/classic-lstm"])
def test_protected_spans_come_once_each_and_nest_as_they_did(name):
    translator = Translator(FIXTURES / name, beam_size=1)

    @settings(max_examples=30)
    @given(st.lists(TREES, max_size=8).map(as_request))
    def check(request):
        ((found,),) = translator.translate_n_best([request], 1)
        for given_span, span in zip(request.protected, found.protected, strict=True):
            mark = request.text[slice(*given_span)]
            assert (found.text[slice(*span)], found.text.count(mark)) == (mark, 1)
        assert found.text.count("\n") == request.text.count("\n")
        for first, last in request.pairs:
            assert found.protected[first] < found.protected[last]
            for mark in (mark for pair in request.pairs for mark in pair):
                is_inside = found.protected[first] < found.protected[mark] < found.protected[last]
                assert is_inside == (first < mark < last)

    check()


def test_raw_gives_the_model_the_whole_line():
    translator, line = (
        Translator("pretrained", raw=True),
        "- Ein <b>Hund</b> rennt. 3 Kinder lachen.",
    )
    (sentence,) = translator.prepare(line).sentences
    assert sentence.tokens == translator.text.source_tokens(line)
    ((found,),) = translator.search_sentences([sentence], 1)
    written = translator.text.tgt_tokenizer.detokenize(found.output.tokens)
    assert translator.translate([line, " "]) == [written, ""]
