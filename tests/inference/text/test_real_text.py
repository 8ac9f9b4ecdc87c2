"""Text that is no image caption, through the bundled model and through others."""

import unicodedata

import pytest
from helpers import FIXTURES, quick_first
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import challenge
from data.corpora.sample import load_sample
from data.masking.lexicon import Lexicon
from data.masking.names import find_names
from data.masking.numbers import find_numbers
from data.masking.placeholders import PLACEHOLDER, PLACEHOLDERS
from inference import Request, Translator
from inference.engines.interface import Output
from inference.text import sentence_splitting as splitting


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
    for line in ("Eine Frau zeigt auf {} und lacht.", "{} und eine Frau lachen im Park."):
        text = bundled.translate(line.format(kept))
        assert text.count(kept) == 1 and "woman" in text and "laugh" in text


def test_more_of_them_than_there_are_placeholders(bundled):
    numbers = [str(1001 + 7 * n) for n in range(20)]
    text = bundled.translate("Ein Mann sieht " + " und ".join(numbers) + ".")
    assert [text.count(number) for number in numbers] == [1] * 20


def test_a_word_model_reads_an_unseen_compound_as_its_parts(sample_runs):
    translator = Translator(sample_runs("lstm"))
    assert "Parkhund" not in translator.text.lexicon
    (sentence,) = translator.prepare("Ein Parkhund lacht.").sentences
    assert sentence.tokens[:3] == ["Ein", "Park", "Hund"]


def test_a_first_word_is_split_only_if_it_is_a_noun(sample_runs):
    translator = Translator(sample_runs("lstm"))
    lines = "Parkhund lacht.", "Hundsieht im Park.", "Das Hundsieht."
    noun, other, inner = (translator.prepare(line).sentences[0].tokens for line in lines)
    assert noun[:2] == ["Park", "Hund"]
    assert other[0] == "Hundsieht"
    assert inner[1:3] == ["Hund", "sieht"]
    ((translation,),) = translator.translate_n_best(lines[1:2], 1)
    assert translation.doubtful


def test_a_plain_sentence_is_given_to_a_subword_model_as_it_is(bundled):
    lines = [
        "Ein Zirkushund springt.",
        "Sie ist Griechin.",
        "Sie trägt einen BH.",
        "Tom hat 3 Äpfel.",
    ]
    assert bundled.translate(lines) == Translator("pretrained", raw=True).translate(lines)


@pytest.mark.parametrize(
    ("line", "number", "is_doubtful"),
    [
        ("I was born on May 3rd, 1990.", "3. Mai", False),
        ("It weighs 10.30 kg.", "10,30 kg", False),
        ("The meeting is at 10.30.", "10.30", True),
        ("Call me at 555.1234.", "555.1234", True),
        ("I paid Anna 2.500 for it.", "2,500", True),
        ("We use Python 3.9 here.", "3.9", True),
    ],
)
def test_a_number_that_can_be_read_in_two_ways_is_doubtful(line, number, is_doubtful):
    ((best,),) = Translator("pretrained", tgt_lang="de").translate_n_best([line], 1)
    assert number in best.text and ("two ways" in " ".join(best.warnings)) == is_doubtful


@pytest.mark.parametrize(
    ("line", "written", "warning"),
    [
        ("Niemand sieht den Hund.", "<UNK> sees the dog", "does not know Niemand"),
        ("Der Hund blorkt.", "The dog <UNK>", "does not know blorkt"),
        ("Anna sieht den Hund.", "<UNK> sees the dog", None),
        ("Zwei Hunde lachen.", "3 dogs laugh", "A number is not in the source: 3"),
    ],
)
def test_a_copied_word_and_an_invented_digit_are_always_marked(line, written, warning, sample_runs):
    translator, output = Translator(sample_runs("lstm")), Output(written.split(), -0.01, False)
    translator.engine.search = lambda queries, *_: [[output] for _ in queries]
    ((best,),) = translator.translate_n_best([line], 1)
    assert best.doubtful == bool(warning) and (warning or "") in " ".join(best.warnings)


def test_case_and_composition_change_no_word(bundled):
    line = "Ein großer Mann überquert mit einem Mädchen die Straße."
    forms = [
        line,
        line.upper(),
        line.title(),
        line.capitalize(),
        unicodedata.normalize("NFD", line),
    ]
    assert len(set(bundled.translate(forms))) == 1


def test_a_word_gives_a_word(bundled):
    words = ["Hund", "Frau", "rot", "Wasser", "Fahrrad"]
    for word, text in zip(words, bundled.translate(words), strict=True):
        assert text.isalpha() and text != word


def test_a_line_without_words_is_copied(bundled):
    lines = ["???", "12345", "🍏 🍏", "https://example.org", "- - -", "{0}: %s", ""]
    assert bundled.translate(lines) == lines


def test_a_paragraph_is_its_sentences_joined(bundled):
    sentences = ["Ein Hund rennt!", "Der 2. Mann liest am 3. Mai z. B. ein Buch.", "Wer lacht?"]
    assert len(bundled.prepare(" ".join(sentences)).sentences) == 3
    assert bundled.translate(" ".join(sentences)) == " ".join(bundled.translate(sentences))


def test_the_longest_sentences_of_a_corpus_are_translated_whole(sample_runs):
    translator = Translator(sample_runs("lstm"))
    lines = sorted(load_sample().val.sources, key=len)[-5:]
    assert len(lines[-1]) > translator.text.lexicon.longest
    assert translator.translate(lines) == Translator(sample_runs("lstm"), raw=True).translate(lines)


@pytest.mark.parametrize(("clauses", "count"), [(5, 1), (6, 2), (8, 2), (12, 4)])
def test_an_overlong_sentence_is_cut_into_few_pieces_at_its_commas(clauses, count):
    line = ", ".join(["ein Hund rennt im Park"] * clauses)
    spans = [span for span, _ in splitting.pieces(line, [], 100)]
    assert len(spans) == count
    assert all(line[end - 1] == "," for _, end in spans[:-1])


def test_a_sentence_of_100_000_characters_is_translated_to_its_end(bundled):
    """Its clauses differ, since no small model counts a clause that is repeated eight times."""
    clauses = {
        "dog": "ein Hund rennt im Park",
        "cat": "eine Katze schläft auf dem Sofa",
        "apple": "ein Kind isst einen Apfel",
        "book": "ein Mann liest ein Buch",
        "horse": "ein Pferd steht auf der Wiese",
        "water": "ein Mädchen trinkt Wasser",
        "bird": "ein Vogel sitzt im Baum",
    }
    line = f"{', '.join(clauses.values())}, " * 600 + "und eine Frau singt"
    ((found,),) = bundled.translate_n_best([line], 1)
    assert len(line) > 100_000
    assert " ".join(line[slice(*source)] for source, _ in found.sentence_spans) == line
    assert sum(found.text.count(word) for word in clauses) > 4000  # of 4,200
    assert "sing" in found.text[-40:]


@pytest.mark.parametrize("unit", ["🇩🇪", "\u0301\u0316"])
def test_a_run_of_flags_or_combining_marks_is_one_character_for_all_later_steps(unit, bundled):
    line = f"Ein Hund {unit * 30_000} rennt."
    (sentence,) = bundled.prepare(line).sentences
    assert len(sentence.plain.text) < 20
    assert unit * 30_000 in bundled.translate(line)


def test_the_splitter_reads_many_sentences_a_window_at_a_time(bundled, monkeypatch):
    sizes, segment = [], splitting.sentencex.segment
    monkeypatch.setattr(
        splitting.sentencex,
        "segment",
        lambda lang, text: sizes.append(len(text)) or segment(lang, text),
    )
    line = "Ein Hund rennt. Ja! " * 1000
    assert [s.plain.text for s in bundled.prepare(line).sentences] == [
        "Ein Hund rennt.",
        "Ja!",
    ] * 1000
    assert max(sizes) <= splitting.WINDOW and sum(sizes) < 2 * len(line)


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("Der Hund trägt die Nummer 7. Kinder lachen.", 2),
        ("Er kam im Jahr 1990. Kinder lachen.", 2),
        ("Er sieht seinen 7. Hund am 3. Mai.", 1),
        ("Dr. Müller und Prof. Wolf lachen.", 1),
        ("Ein Hund:\teine Katze | eine Maus<br>ein Kind", 4),
    ],
)
def test_where_sentences_end(line, count, bundled):
    assert len(bundled.prepare(line).sentences) == count


@pytest.mark.parametrize(
    ("langs", "source", "expected"),
    [
        (
            "de en",
            "1.500 & 1.234,56 & -3,5 & 1.000.000.000",
            "1,500 & 1,234.56 & -3.5 & 1,000,000,000",
        ),
        ("en de", "1,500 and 3.5 for USD 2.50", "1.500 and 3,5 for USD 2,50"),
        ("fr en", "1 500,25", "1,500.25"),
        ("de-CH de", "1’500.25", "1.500,25"),
        ("de en", "3.10.2 192.168.100.200 3.10.2024 12.30 1,2,3 Version 1.500 A-1.500", None),
        ("en de", "use Python 3.10 or version 2.5 or v1.2", None),
        ("en de", "add .25 or $.5 to Anna 1.250 kg", "add 0,25 or $0,5 to Anna 1,250 kg"),
        (
            "en de",
            "use Ruby 2.7, 3.1 or 3.2 for 1.5 hours",
            "use Ruby 2.7, 3.1 or 3.2 for 1,5 hours",
        ),
        ("en de", "at 7.45 pm, 12 a.m. or 12:30PM", "at 19:45, 0:00 or 12:30"),
        ("en de", "from 8 to 10.30 pm", None),
        ("de en", "um 5 am Tor für 8,– oder 1.200,-", "um 5 am Tor für 8 oder 1,200"),
        (
            "de en",
            "ca.1.500 Preis:1.500 ja,2,5 EUR1.500 CHF1.250,50 1.500m2 1,5x2,5m",
            "ca.1,500 Preis:1,500 ja,2.5 EUR1,500 CHF1,250.50 1,500m2 1.5x2.5m",
        ),
        ("en de", "approx.1,500 USD1,500.50 1,000m2", "approx.1.500 USD1.500,50 1.000m2"),
        ("en de", "use TLS 1.3, USB3.0, python3.11 or gcc-4.8", None),
        ("es hch", "1.500 y 3,5", None),
    ],
)
def test_numbers_keep_their_value(langs, source, expected):
    written = list(source)
    found = find_numbers(source, *langs.split(), Lexicon())
    for (start, end), number in sorted(found.localized.items(), reverse=True):
        written[start:end] = number
    assert "".join(written) == (expected or source)


@pytest.mark.parametrize(
    ("typed", "written", "is_marked"),
    [
        ("ca.1.500", "about 1,500", False),
        ("~1.500", "~1,500", False),
        ("EUR1.500", "EUR1,500", False),
        ("v1.500", "v1.500", False),
        ("XK1.500B2", "XK1.500B2", True),
        ("XK-1.500", "XK-1.500", True),
        ("netto=1.500", "netto=1.500", True),
        ("1.500,2.500", "1.500,2.500", True),
    ],
)
def test_a_number_that_touches_letters_is_converted_or_marked(typed, written, is_marked, bundled):
    ((best,),) = bundled.translate_n_best([f"Das Haus kostet {typed} Euro."], 1)
    assert written in best.text
    assert ("two ways" in " ".join(best.warnings)) == is_marked


def test_a_number_is_written_in_the_targets_way_but_not_inside_code(bundled):
    text = bundled.translate("Ein Mann trägt 1.500 Äpfel 3,5 km zu `1.500`.")
    assert all(part in text for part in ("1,500", "3.5 km", "`1.500`"))


@pytest.mark.parametrize(
    ("lang", "line", "names"),
    [
        ("de", "Herr Koch und Frau Fischer sitzen im Park.", ["Koch", "Fischer"]),
        ("de", "Anna Himmel sieht Peter Bauer.", ["Anna Himmel", "Peter Bauer"]),
        ("de", "Ein Mann gibt der jungen Frau Blumen.", []),
        ("de", "Heute hat Anna Hunger.", []),
        ("en", "I saw Mr. Baker and Mary Brown.", ["Baker", "Mary Brown"]),
    ],
)
def test_a_surname_that_is_a_word_is_found_without_a_lexicon(lang, line, names):
    assert [line[start:end] for start, end in find_names(line, lang, Lexicon())] == names


def test_a_surname_stays_and_the_same_word_alone_is_translated(bundled):
    lines = "Anna Klein sitzt im Park.", "Herr Koch sitzt im Park.", "Ein Koch sitzt im Park."
    klein, koch, cook = bundled.translate(lines)
    assert "Anna Klein" in klein and "Koch" in koch and "Koch" not in cook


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


@pytest.mark.parametrize(
    "preset", quick_first(["lstm", "transformer", "gnmt"], "lstm", "transformer")
)
def test_any_model_keeps_numbers_and_names_and_reads_capitals(preset, sample_runs):
    lines = "Der Mann kauft 48817 Bälle.", "Der Hund sieht Quorvax.", "DER HUND SIEHT DIE KATZE."
    number, name, capitals = Translator(sample_runs(preset)).translate(lines)
    assert (number.count("48817"), name.count("Quorvax")) == (1, 1)
    assert capitals == "The dog sees the cat."


@pytest.mark.parametrize("langs", [("de", "en"), ("en", "de")], ids="-".join)
def test_the_bundled_model_keeps_negations_and_invents_neither_one_nor_a_name(langs, bundled):
    rows = challenge.read_rows()
    lines = bundled.translate(Request(challenge.plain(row[langs[0]]), *langs) for row in rows)
    faults = [
        fault
        for row, line in zip(rows, lines, strict=True)
        for fault in challenge.faults(line, row[langs[1]], langs[1])
    ]
    assert faults.count(challenge.LOST) <= 2 and challenge.GAINED not in faults
    assert not [fault for fault in faults if fault.startswith("invents")]
