"""Corpus files as programs write them and people save them: the same pairs, or a clear message."""

import csv
import gzip
import io
import json
import unicodedata
import zipfile
from xml.sax.saxutils import escape

import openpyxl
import polib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from config import CorpusConfig, DataConfig
from data import load_sample
from data import text as text_module
from data.corpora.cleaning import Report, clean
from data.corpora.dry_run import print_pairs
from data.corpora.mixing import load_parts
from data.corpora.readers import xml_units
from data.corpora.sources import load_corpus
from data.corpora.user_files import find_files, raw_pairs, read_entries, spooled
from data.text import normalize
from utils import DolmetschError

PAIRS = [
    ("Die Tür ist offen, oder?", "The door is open, is it?"),
    ('"Halt", ruft er; sie geht.', '"Stop," he calls; she leaves.'),
    ("null", "zero"),
    ("Salz & Pfeffer <fein>", "Salt & pepper <fine>"),
]
SWAPPED = [(en, de) for de, en in PAIRS]


def as_tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_jsonl(records, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records)


def as_tmx(pairs, langs=("de", "en"), encoding="UTF-8", markup=escape):
    units = "".join(
        "<tu>"
        + "".join(
            f'<tuv xml:lang="{lang}"><seg>{markup(text)}</seg></tuv>'
            for lang, text in zip(langs, pair, strict=False)
        )
        + "</tu>"
        for pair in pairs
    )
    return f'<?xml version="1.0" encoding="{encoding}"?><tmx><header/><body>{units}</body></tmx>'


def as_xliff(pairs, langs=("de", "en"), markup=escape, state=""):
    units = "".join(
        f"<trans-unit><source>{markup(source)}</source><target {state}>{markup(target)}</target>"
        "<alt-trans><source>x</source><target>y</target></alt-trans></trans-unit>"
        for source, target in pairs
    )
    return (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
        f'<file source-language="{langs[0]}" target-language="{langs[1]}">'
        f"<body><group>{units}</group></body></file></xliff>"
    )


def as_xliff_2(pairs, markup=escape, extra=""):
    segments = "".join(
        f"<segment><source>{markup(source)}</source><target>{markup(target)}</target></segment>"
        "<ignorable><source> </source></ignorable>"
        for source, target in pairs
    )
    return (
        '<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="de" '
        f'trgLang="en-US"><file><unit>{extra}{segments}</unit></file></xliff>'
    )


def as_po(pairs, **header):
    catalog = polib.POFile(wrapwidth=60)
    catalog.metadata = header
    catalog.extend(polib.POEntry(msgid=msgid, msgstr=msgstr) for msgid, msgstr in pairs)
    return str(catalog)


def as_xlsx(**sheets):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    workbook.save(file)
    return file.getvalue()


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(path, report=None, **settings):
    config, report = CorpusConfig(data=str(path), **settings), report or Report("file")
    files = (paths for split, paths in find_files(config).items() if split != "blind_test")
    pairs = []
    for paths in files:
        pairs += clean(spooled(raw_pairs(paths, config, report), report), config, report).pairs()
    return pairs or load_corpus(config)  # which says that there are none


def report_of(path, **settings):
    read(path, report := Report("file"), **settings)
    return report


def write_folder(folder, pairs, stem="train", end="\n"):
    for lang, lines in zip(("de", "en"), zip(*pairs, strict=True), strict=True):
        write(folder / f"{stem}.{lang}", end.join(lines) + end)
    return folder


SPREADSHEET = [["Menu", "", ""], [], ["No", "EN", "De"]]
SPREADSHEET += [["1", en.replace(" is o", "\nis o"), de] for de, en in PAIRS] + [["", "", ""]]
FILES = {
    "plain.tsv": as_tsv(PAIRS),
    "plain.txt": as_tsv(PAIRS),
    "PACKED.TSV.GZ": gzip.compress(as_tsv(PAIRS).encode()),
    "windows.tsv": "\ufeff" + as_tsv(PAIRS).replace("\n", "\r\n\r\n"),
    "decomposed.tsv": unicodedata.normalize("NFD", as_tsv(PAIRS)).rstrip(),
    "header.tsv": as_tsv([("en-GB", "de_AT"), *SWAPPED]),
    "named.tsv": as_tsv([("English", "Deutsch"), *SWAPPED]),
    "roles.tsv": as_tsv([("Target", "Source"), *SWAPPED]),
    "two-joined.tsv": as_tsv([("de", "en"), *PAIRS[:2], ("de", "en"), *PAIRS[2:]]),
    "spreadsheet.tsv": as_csv(SPREADSHEET, delimiter="\t"),
    "plain.csv": as_csv(PAIRS),
    "quoted.csv": as_csv(PAIRS, quoting=csv.QUOTE_ALL, delimiter=";"),
    "spreadsheet.csv": "\ufeff" + as_csv(SPREADSHEET, delimiter=";"),
    "flat.jsonl": as_jsonl({"id": 1, "EN": en, "de": de} for de, en in PAIRS),
    "nested.jsonl": as_jsonl({"translation": {"en": en, "de": de}} for de, en in PAIRS) + "\n",
    "array.json": json.dumps([{"translation": {"de": de, "en": en}} for de, en in PAIRS], indent=2),
    "one-line-array.json": "\ufeff" + json.dumps([{"en": en, "deu": de} for de, en in PAIRS]),
    "three-letters.tsv": as_tsv([("eng_Latn", "deu_Latn"), *SWAPPED]),
    "plain.tmx": as_tmx(PAIRS),
    "wide.tmx": as_tmx(SWAPPED, ("EN-US", "de-DE"), "UTF-16").encode("utf-16"),
    "packed.tmx.gz": gzip.compress(as_tmx(PAIRS).encode()),
    "latin.tmx": as_tmx(PAIRS, encoding="ISO-8859-1").encode("latin-1"),
    "plain.xlf": as_xliff(PAIRS),
    "reversed.xliff": as_xliff(SWAPPED, ("en-GB", "de"), state='state="final"').encode("utf-16"),
    "second.xlf": as_xliff_2(PAIRS, lambda text: f"<pc>{escape(text)}</pc><ph/>"),
    "english.po": "\ufeff" + as_po(PAIRS, Language="en_GB").replace("\n", "\r\n"),
    "german.po": as_po(SWAPPED, Language="de_DE.UTF-8"),
    "unnamed.po.gz": gzip.compress(as_po(SWAPPED).encode()),
    "latin.po": as_po(SWAPPED, **{"Content-Type": "text/plain; charset=latin1"}).encode("latin1"),
    "plain.xlsx": as_xlsx(pairs=[[None, *pair] for pair in PAIRS], notes=[["Checked"]]),
    "sheets.xlsx": as_xlsx(
        about=[["Made by", "us"]],
        one=SPREADSHEET[:5],
        two=[["German", "English"], *([*pair, "a remark"] for pair in PAIRS[2:])],
        hidden=[["de", "en"], ["alt", "old"]],
    ),
    "markup.tmx": as_tmx(
        PAIRS, markup=lambda t: f"<bpt>&lt;b></bpt>{t[0]}<hi>{escape(t[1:])}</hi><ept>}}</ept>"
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_pairs(name, tmp_path):
    assert read(write(tmp_path / name, FILES[name])) == PAIRS


@pytest.mark.parametrize("columns", ["3,2", "ours,Theirs"])
def test_columns_by_number_or_name(columns, tmp_path):
    header = [("note", "theirs", "ours")] * (columns != "3,2")
    path = write(tmp_path / "a.tsv", as_tsv(header + [("CC-BY", *pair) for pair in SWAPPED]))
    assert read(path, columns=columns) == PAIRS


SENTENCES = list(dict(load_sample().train.pairs()).items())[:40]


@pytest.mark.parametrize(
    "row",
    [
        lambda n, de, en: (f"1.2{n}", de, en),
        lambda n, de, en: (str(n), de, str(n + 7), en),
        lambda n, de, en: (f"https://a.de/{n * 'x'}", f"https://a.uk/{n * 'y'}", de, en, "0,9"),
        lambda n, de, en: (f"{hash(n / 7):x}", "2020-01-02T10:00Z", de, en),
        lambda n, de, en: (f"Genesis {n // 9}:{n}", de, en),
        lambda n, de, en: (("news", "fiction", "law")[n % 3], de, en),
        lambda n, de, en: ("This row is under the licence CC BY 2.0.", de, en),
        lambda n, de, en: ("deu", "eng", de, en),
        lambda n, de, en: ("deu" if n else " DEU", "eng" if n % 7 else f"en{n * '.'}", de, en),
        lambda n, de, en: ("eng", "deu_Latn" if n % 2 else "deu", en, de),
        lambda n, de, en: (f"talk_{n}", de, en, f"Une phrase {n * 'x'}."),
        lambda n, de, en: (de, en, f"CC BY, by user {n * 'x'}"),
    ],
)
def test_without_a_header_the_columns_with_sentences_are_chosen(row, tmp_path):
    rows = [row(n, *pair) for n, pair in enumerate(SENTENCES)]
    assert read(write(tmp_path / "a.tsv", as_tsv(rows))) == SENTENCES
    assert read(write(tmp_path / "a.xlsx", as_xlsx(pairs=rows))) == SENTENCES


def test_words_are_text_too_and_numbers_alone_get_a_warning(tmp_path):
    words = [("Deutsch", "German"), ("Dänisch", "Danish"), ("狗有3只", "Dogs"), ("Haus", "house")]
    rows = [(str(n), *pair) for n, pair in enumerate(words)]
    assert read(write(tmp_path / "a.tsv", as_tsv(rows[2:]))) == words[2:]
    assert read(write(tmp_path / "a.tsv", as_tsv([("id", "de", "en"), *rows]))) == words
    path = write(tmp_path / "a.tsv", as_tsv(row[:2] for row in rows[2:]))
    assert "Only column 2 seems to hold sentences" in report_of(path).describe()


def test_a_stored_run_keeps_its_first_columns(tmp_path):
    path = write(tmp_path / "a.tsv", as_tsv(("deu", "eng", *pair) for pair in SENTENCES))
    assert read(path, columns="3,4") == SENTENCES
    assert read(path, columns="3,4", early_rules=("first_columns",)) == SENTENCES[1:]
    assert set(read(path, early_rules=("first_columns",))) == {("deu", "eng")}


def test_without_a_header_the_first_pair_is_shown(tmp_path):
    report = report_of(write(tmp_path / "a.tsv", as_tsv(SWAPPED)))
    assert f"de → en: {PAIRS[0][1]!r} → {PAIRS[0][0]!r}" in report.describe()


@pytest.mark.parametrize("name", ["plain.tsv", "plain.csv"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(name, encoding, tmp_path):
    path = write(tmp_path / name, FILES[name].encode(encoding))
    with pytest.raises(DolmetschError, match=rf"{name}.*--encoding"):
        read(path)
    assert read(path, encoding=encoding) == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "Ein Hund.\nEine Katze.\n", "no column 2"),
        ("a.tsv", "", "no pair to train on"),
        ("a.tsv", as_tsv([("fr", "es"), *PAIRS]), "both de and en.*--src-lang"),
        ("a.tsv", as_tsv([("de-DE", "de-AT", "en"), ("a", "b", "c")]), "several columns"),
        ("a.csv", 'de,en\nHund,dog\n"Katze,cat\nMaus,mouse\n', "Line 3.*stray quotation"),
        ("a.jsonl", '{"de": "a", "en": "b"}\n{"de": \n', "Line 2.*not a JSON object"),
        ("a.jsonl", '{"fr": "a", "en": "b"}', "both de and en"),
        ("a.tmx", as_tmx(PAIRS)[:-9], "not well-formed"),
        ("a.tmx", as_tmx(PAIRS, ("fr", "en")), "both de and en"),
        ("a.xlf", as_xliff(PAIRS, ("de", "fr")), "both de and en among .'de', 'fr'"),
        ("a.xlf", as_tmx(PAIRS), "no translation unit"),
        ("a.po", as_po(SWAPPED, Language="fr"), "both de and en among .'fr'"),
        ("a.po", 'msgid "a"\nHund\n', "not a valid PO file.*line 2"),
        ("a.po", 'msgid "a"\nmsgstr "Hund\n', "not a valid PO file.*line 2"),
        ("a.po", 'msgid "a"\nmsgstr "ein "Hund""\n', "not a valid PO file.*line 2"),
        ("a.tsv.gz", FILES["PACKED.TSV.GZ"][:-9], "damaged"),
        ("a.xlsx", "PK", "as an Excel workbook"),
        ("a.ods", "PK", "no known format"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_faulty_file_is_refused_with_the_cause(name, content, message, tmp_path):
    with pytest.raises(DolmetschError, match=message):
        read(write(tmp_path / name, content))


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.tsv", as_tsv([*PAIRS, ("Hund", " ")]), "1 with an empty side"),
        ("a.tsv", as_tsv([*PAIRS, ("Hund " * 300, "dog " * 300)]), "1 overlong"),
        ("a.tsv", as_tsv([*PAIRS, ("Ja.", "yes " * 30)]), "1 uneven"),
        ("a.csv", as_csv(PAIRS) + "Ja, gern.,Gladly.", "1 more cells"),
        ("a.jsonl", FILES["flat.jsonl"] + '{"en": "Dog"}', "1 without both languages"),
        ("a.jsonl", FILES["flat.jsonl"] + '{"de": "\\ud83d", "en": "Dog"}', "1 not text"),
        ("a.tmx", as_tmx([*PAIRS, ["Hund"]]), "1 skipped"),
        ("a.xlf", as_xliff([*PAIRS, ("Hund", "")]), "1 untranslated"),
        ("a.po", as_po([*SWAPPED, ("Dog", "")]), "1 untranslated"),
        ("a.po", as_po(SWAPPED) + '\n#, fuzzy\nmsgid "Dog"\nmsgstr "Dach"\n', "1 fuzzy"),
        ("a.po", as_po(SWAPPED) + '\n#~ msgid "Dog"\n#~ msgstr "Hund"\n', "1 obsolete"),
        ("a.xlsx", as_xlsx(pairs=[*PAIRS, ("Hund", "#N/A")]), "1 with an empty side"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_is_dropped_is_counted_by_reason(name, content, reason, tmp_path):
    path = write(tmp_path / name, content)
    assert read(path) == PAIRS
    assert "4 pairs kept, 1 dropped" in report_of(path).describe()
    assert reason in report_of(path).describe()


def test_chinese_is_not_uneven_for_being_short(tmp_path):
    pair = (
        "中华人民共和国",
        "The People's Republic of China, as it is called in full and officially",
    )
    assert read(write(tmp_path / "a.tsv", as_tsv([pair])), src_lang="zh") == [pair]


@pytest.mark.parametrize("stem", ["val", "valid", "dev"])
def test_a_folder_gives_its_splits(stem, tmp_path):
    for name, pairs in (("train", PAIRS[:2]), (stem, PAIRS[2:3]), ("test", PAIRS[3:])):
        write_folder(tmp_path, pairs, name, end="\r\n")
    write(tmp_path / "test.en.gz", gzip.compress((tmp_path / "test.en").read_bytes()))
    (tmp_path / "test.en").unlink()
    assert read(tmp_path) == PAIRS
    assert list(find_files(CorpusConfig(data=str(tmp_path)))) == ["train", "val", "test"]


def test_uneven_files_are_refused_with_both_counts_but_blank_last_lines_are_not(tmp_path):
    whole = (write_folder(tmp_path, PAIRS) / "train.de").read_bytes()
    write(tmp_path / "train.de", whole + b"\n \n")
    assert read(tmp_path) == PAIRS
    write(tmp_path / "train.de", whole + b"Hund\n")
    with pytest.raises(DolmetschError, match=r"train\.de has 5 lines but .*train\.en has 4"):
        read(tmp_path)


def test_half_a_split_is_refused(tmp_path):
    write(write_folder(tmp_path, PAIRS) / "dev.de", "Hund\n")
    with pytest.raises(DolmetschError, match=r"no dev\.en"):
        read(tmp_path)


@pytest.mark.parametrize("stem", ["Notes.de-en", "corpus", "train.en-de"])
def test_a_folders_only_pair_of_files_is_its_training_split(stem, tmp_path):
    write(write_folder(tmp_path, PAIRS[:3], stem) / f"{stem}.ids", "1")
    write_folder(tmp_path, PAIRS[3:], "valid.de-en")
    assert read(tmp_path) == PAIRS
    assert list(find_files(CorpusConfig(data=str(tmp_path)))) == ["train", "val"]


def test_several_pairs_of_files_are_listed_and_chosen_by_their_prefix(tmp_path):
    write_folder(write_folder(tmp_path, PAIRS, "Books.de-en"), PAIRS[:1], "News.de-en")
    with pytest.raises(DolmetschError, match=r"Books\.de-en, News\.de-en"):
        read(tmp_path)
    assert read(tmp_path / "News.de-en") == PAIRS[:1]


def test_a_test_set_without_references_is_kept_apart_and_leaves_the_digest(tmp_path):
    config = CorpusConfig(data=str(write_folder(tmp_path, PAIRS)))
    before = load_corpus(config)
    write(tmp_path / "test.de", "Ein  Hund.\n\nZwei.")
    corpus = load_corpus(config)
    assert list(corpus.blind_test) == ["Ein Hund.", "", "Zwei."]
    assert not corpus.test and not before.blind_test
    assert corpus.digest() == before.digest()
    assert read(tmp_path) == PAIRS
    assert read(tmp_path, src_lang="en", tgt_lang="de") == SWAPPED


@pytest.mark.parametrize("name", ["a.tmx", "a.tsv", "a.jsonl"])
def test_an_exact_language_wins_over_its_variants(name, tmp_path):
    codes, texts = ("en-GB", "pt-BR", "en", "pt"), ("colour", "ônibus", "color", "autocarro")
    content = {
        "a.tmx": as_tmx([texts], codes),
        "a.tsv": as_tsv([codes, texts]),
        "a.jsonl": as_jsonl([dict(zip(codes, texts, strict=True))]),
    }
    path = write(tmp_path / name, content[name])
    assert read(path, src_lang="en", tgt_lang="pt") == [("color", "autocarro")]
    assert read(path, src_lang="pt-BR", tgt_lang="pt") == [("ônibus", "autocarro")]


def test_one_variant_never_serves_as_both_languages(tmp_path):
    path = write(
        tmp_path / "a.tmx", as_tmx([["trem"], ["ônibus", "autocarro"]], ("pt-BR", "pt-PT"))
    )
    assert read(path, src_lang="pt-BR", tgt_lang="pt") == [("ônibus", "autocarro")]


@pytest.mark.parametrize(
    ("segment", "text"),
    [
        ("<ph>%s</ph> aus <ph>{folder}</ph>: <ph>%1$d</ph>", "%s aus {folder}: %1$d"),
        ("Eins.<ph>&lt;br/></ph>Zwei<ph/><ph/>drei<ph/>.", "Eins. Zwei drei."),
        ("Eins<ept>&lt;/p></ept><bpt>&lt;p></bpt>zwei<ut>\\par</ut>drei", "Eins zwei drei"),
        ("<bpt>{\\b </bpt>H<ept>}</ept>und<!-- note -->e", "Hunde"),
        ('<mrk mtype="x-sdl-deleted">Katze</mrk><mrk mtype="x-sdl-added">Hund</mrk>', "Hund"),
        ("a&#xB;b&#11;c\x0cd&#x1F;e&#x20AC;&amp;#xB;", "a b c d e€&#xB;"),
        ('<g>Hallo</g> <x equiv-text="{{name}}"/><bx/>!', "Hallo {{name}}!"),
    ],
)
def test_variables_stay_and_formatting_goes(segment, text, tmp_path, monkeypatch):
    monkeypatch.setattr(text_module, "BLOCK_BYTES", 7)  # so that a block ends inside a reference
    for name, convert in (("a.tmx", as_tmx), ("a.xlf", as_xliff)):
        path = write(tmp_path / name, convert([(segment, segment)], markup=str))
        assert read(path) == [(text, text)]


def test_xliffs_segments_states_and_original_data(tmp_path):
    marks = '<mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk>'.format
    content = as_xliff([("Eins. Zwei.", marks("One.", "Two."))], markup=str).replace(
        "<target ", f"<seg-source>{marks('Eins.', 'Zwei.')}</seg-source><target "
    )
    assert read(write(tmp_path / "a.xlf", content)) == [("Eins.", "One."), ("Zwei.", "Two.")]
    data = '<originalData><data id="d">%d</data></originalData>'
    content = as_xliff_2([("Tage", "days")], '<ph dataRef="d"/> {}'.format, data)
    assert read(write(tmp_path / "a.xlf", content)) == [("%d Tage", "%d days")]
    with pytest.raises(DolmetschError, match="4 marked as unfinished"):
        read(write(tmp_path / "a.xlf", as_xliff(PAIRS, state='state="needs-review-translation"')))


@pytest.mark.parametrize("conf", ["Draft", "RejectedTranslation", "RejectedSignOff"])
def test_a_segment_that_trados_has_not_confirmed_is_dropped(conf, tmp_path):
    mark = '<mrk mtype="seg" mid="1">{}</mrk>'.format
    status = f'<seg-source>{mark("Eins.")}</seg-source><seg-defs><seg id="1" conf="{conf}"/>'
    content = as_xliff([("Eins.", mark("Won."))], markup=str)
    with pytest.raises(DolmetschError, match="1 marked as unfinished, rejected"):
        read(
            write(
                tmp_path / "a.sdlxliff", content.replace("<target ", f"{status}</seg-defs><target ")
            )
        )


def test_a_plural_entry_gives_the_forms_for_one_and_for_many(tmp_path):
    rule = "nplurals=3; plural=(n==1 ? 0 : n<5 ? 1 : 2);"
    content = as_po([], Language="cs", **{"Plural-Forms": rule}) + (
        '\nmsgid "a dog"\nmsgid_plural "%d\u2028dogs"\n'
        'msgstr[0] "pes"\nmsgstr[1] "%d psi"\nmsgstr[2] "%d psů"\n'
    )
    path = write(tmp_path / "a.po", content)
    assert read(path, src_lang="en", tgt_lang="cs") == [("a dog", "pes"), ("%d dogs", "%d psů")]
    assert read(path, columns="2,1")[0] == ("pes", "a dog")


def test_a_workbooks_cells_are_text(tmp_path):
    path = write(tmp_path / "a.xlsx", as_xlsx(pairs=[("=1+1", 2), ("a_x000D_b", 1.5)]))
    assert read(path) == [("=1+1", "2"), ("a b", "1.5")]


@pytest.mark.parametrize(("name", "convert"), [("a.tmx", as_tmx), ("a.xlf", as_xliff)])
def test_xml_past_a_limit_is_refused(name, convert, tmp_path, monkeypatch):
    nested = "<hi>" * 2000 + "Hund" + "</hi>" * 2000
    with pytest.raises(DolmetschError, match="nested deeper than the limit of 256"):
        read(write(tmp_path / name, convert([(nested, "dog")], markup=str)))
    monkeypatch.setattr(xml_units, "MAX_UNIT_BYTES", 10**6)
    assert len(read(write(tmp_path / name, convert([("a" * 900, "b" * 900)] * 1000)))) == 1000
    with pytest.raises(DolmetschError, match=r"Unit 5 .* limit of 1 MB"):
        read(write(tmp_path / name, convert([*PAIRS, ("a" * 2 * 10**6, "b")])))


def test_xml_cannot_read_another_file(tmp_path):
    secret = write(tmp_path / "secret", "Geheim")
    doctype = f'?><!DOCTYPE tmx [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'
    with pytest.raises(DolmetschError, match="not well-formed"):
        read(write(tmp_path / "a.tmx", as_tmx([("&e;", "a")], markup=str).replace("?>", doctype)))


def test_a_zip_bomb_is_refused(tmp_path):
    path = write(tmp_path / "a.xlsx", FILES["plain.xlsx"])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/large.xml", b" " * 20_000_000)
    with pytest.raises(DolmetschError, match="unpacks to 20 MB, and the limit"):
        read(path)


def test_read_entries_keeps_every_pair_as_it_is_written(tmp_path, empty_cache):
    pairs = [("Ja.", "yes " * 400), ("10\xa0km", "10\xa0km ")]
    path = write(tmp_path / "a.tmx", as_tmx([*pairs, ("Hund", " ")]))
    assert [pair for pair, _ in read_entries(path, "de", "en", "utf-8")] == pairs
    assert not empty_cache.exists()


@pytest.mark.parametrize(
    ("pairs", "is_plain"),
    [
        ([("=1+1", "-2"), *PAIRS], True),
        (PAIRS[:1], True),
        ([*PAIRS, ("Deutsch", "English")], False),
        ([('"Ja, gern."', '"Yes, gladly."')], False),
        ([("es", "it"), *PAIRS], False),
    ],
)
def test_a_dry_run_reads_back_exactly(pairs, is_plain, tmp_path, capsys):
    print_pairs(CorpusConfig(data=str(write(tmp_path / "a.tmx", as_tmx(pairs)))))
    printed = capsys.readouterr().out
    assert read(write(tmp_path / "kept.tsv", printed)) == pairs
    assert (printed == as_tsv(pairs)) == is_plain


def test_one_pair_is_too_few_to_train_on(tmp_path):
    with pytest.raises(DolmetschError, match="none can be set aside"):
        load_parts(DataConfig(data=str(write(tmp_path / "a.tsv", as_tsv(PAIRS[:1])))))


def pairs_of(characters):
    cell = st.text(characters, max_size=12).map(lambda text: f"{text}ß{text[::-1]}")
    return st.lists(st.tuples(cell, cell), min_size=1, max_size=6)


def check_round_trip(path, pairs):
    assert read(path, max_ratio=100.0) == [tuple(map(normalize, pair)) for pair in pairs]


SIGNS = "aZ9 ,;|'\\#<&>\xa0\u0308\u2028\x85犬🍎"
quick = settings(max_examples=60)


@quick
@given(pairs_of(SIGNS + '"\t\r\x0b\x0c\x1c\ufeff'), st.sampled_from(["\n", "\r\n"]))
def test_no_character_but_a_line_feed_misaligns_two_files(tmp_path_factory, pairs, end):
    check_round_trip(write_folder(tmp_path_factory.mktemp("folder"), pairs, end=end), pairs)


@quick
@given(pairs_of(SIGNS + '"\t\n'), st.sampled_from(",;"), st.booleans())
def test_what_a_csv_writer_writes_is_read_back(tmp_path_factory, pairs, delimiter, quote_all):
    text = as_csv([("de", "en"), *pairs], delimiter=delimiter, quoting=int(quote_all))
    check_round_trip(write(tmp_path_factory.getbasetemp() / "a.csv", text), pairs)


@quick
@given(pairs_of(SIGNS + '"'))
def test_quotation_marks_in_a_plain_tsv_are_text(tmp_path_factory, pairs):
    pairs = [*pairs, PAIRS[1]]  # alone, a cell in quotes may be a spreadsheet's
    check_round_trip(write(tmp_path_factory.getbasetemp() / "a.tsv", as_tsv(pairs)), pairs)


@quick
@given(pairs_of(SIGNS + '"\t\r\n'), st.booleans())
def test_jsonl_and_tmx_are_read_back(tmp_path_factory, pairs, ensure_ascii):
    records = ({"de": de, "en": en} for de, en in pairs)
    folder = tmp_path_factory.getbasetemp()
    check_round_trip(write(folder / "a.jsonl", as_jsonl(records, ensure_ascii=ensure_ascii)), pairs)
    check_round_trip(write(folder / "a.tmx", as_tmx(pairs)), pairs)
