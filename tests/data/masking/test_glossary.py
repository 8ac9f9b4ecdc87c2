"""A glossary's terms: reading them, finding them, and their way through a model."""

import pytest

import translate
from data.masking.glossary import Glossary
from inference import Translator
from utils import DolmetschError

TERMS = {"Hund": "Wauwau", "großer Hund": "Riesenköter", "Hund und Katze im Haus": "pets, indoors"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ein Hund, ein großer Hund.", ["Wauwau", "Riesenköter"]),
        ("GROSSER HUND", ["Riesenköter"]),
        ("ein großer Hund und Katze im Haus", ["pets, indoors"]),
        ("Hunde am Seehund, hund", []),
        ("Essen essen ESSEN", ["food", "eat", "food"]),
        ("in C++ oder C", ["cpp"]),
        ("geht’s", ["works"]),
        ("我的狗很大", ["dog"]),
    ],
)
def test_whole_words_match_and_the_longest_term_wins(text, expected):
    others = {"essen": "eat", "Essen": "food", "C++": "cpp", "geht's": "works", "狗": "dog"}
    glossary = Glossary((TERMS | others).items())
    assert [glossary.get(text[start:end]) for start, end in glossary.find(text)] == expected


@pytest.mark.parametrize("engine", ["torch", "ctranslate2"])
def test_a_term_takes_its_place_on_either_engine(engine):
    terms = TERMS | {"Zorblix": "Ž&<犬>", "Yahoo! Japan": "YJ"}
    translator = Translator("pretrained", device="cpu", engine=engine, glossary=terms)
    line = "Ein {} rennt über die Wiese."
    expected = translator.translate(line.format("{name}")).replace("{name}", "Riesenköter")
    assert translator.translate(line.format("großer Hund")) == expected
    assert translator.translate(["Hund", "Yahoo! Japan"]) == ["Wauwau", "YJ"]
    assert translator.translate("Ein Hund, " * 20).count("Wauwau") == 20
    found = translator.translate("Anna Zorblix sieht 3 Hund auf example.org/Hund heute.")
    assert all(part in found for part in ("Anna", "Ž&<犬>", "3", "Wauwau", "example.org/Hund"))


def test_every_preset_keeps_to_a_glossary(preset, sample_runs):
    translator = Translator(sample_runs(preset), glossary={"Katze": "tabby", "VW": "Volkswagen"})
    found = translator.translate("Der VW sieht die Katze.")
    assert (found.count("tabby"), found.count("Volkswagen")) == (1, 1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "Hund\tWauwau\ngroßer Hund\tbig, bad dog\n"),
        ("a.txt", "\ufeffHund \t Wauwau\r\n\r\ngroßer  Hund\tbig, bad dog"),
        ("a.csv", 'en,de,note\nWauwau,Hund,\n"big, bad dog",großer Hund,rare\n,,\n'),
        ("a.txt", "# Terms, by tabs\nHund\tWauwau\tnoun\n#\ngroßer Hund\tbig, bad dog\n"),
        ("a.jsonl", '{"en": "Wauwau", "de": "Hund"}\n{"en": "big, bad dog", "de": "großer Hund"}'),
        ("a.csv", "Source;Target\nHund;Wauwau\nHund;Wauwau\ngroßer Hund;big, bad dog\n"),
    ],
)
def test_a_file_as_people_save_it(name, content, tmp_path, command):
    (tmp_path / name).write_bytes(content.encode())
    flags = "--model", "pretrained", "--glossary", tmp_path / name
    assert command(translate, *flags, "Hund", "großer Hund").out == "Wauwau\nbig, bad dog\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no terms"),
        ("Hund dog\n", "A glossary has a term and"),
        ("fr,es\nchien,perro\n", "name them de and en"),
        ("Hund,dog\nKatze,\n", "one side of 'Katze'"),
        ("Hund,dog\nHund,hound\n", "both 'dog' and 'hound'"),
        ("Hund,dog\nBall,ball\nKatze,cat, tame\n", "line 3"),
        (f"Hund,{'o' * 201}\n", "over 200 characters"),
    ],
)
def test_a_faulty_file_is_refused(content, cause, tmp_path):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(DolmetschError, match=cause):
        Glossary.read(tmp_path / "a.csv", "de", "en")


@pytest.mark.parametrize("name", ["terms.tsv", "terms.csv"])
def test_a_comment_changes_nothing_in_a_file_of_quoted_cells(name, tmp_path):
    rows = ['"Hund"\t"pooch"', '# animals, in "quotes', '"Katze"\t"kitty"']
    (tmp_path / name).write_text("\n".join(rows).replace("\t", "," if "csv" in name else "\t"))
    glossary = Glossary.read(tmp_path / name, "de", "en")
    assert [glossary.get("Hund"), glossary.get("Katze")] == ["pooch", "kitty"]
