"""Corpus files as programs write them and people save them: the same pairs, or a clear message."""

import csv
import gzip
import io
import json
import unicodedata
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from config import DataConfig
from data.corpora.cleaning import Report
from data.corpora.user_files import all_kept_pairs, find_files, kept_pairs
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


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(path, **settings):
    return list(all_kept_pairs(DataConfig(data=str(path), **settings)))


def report_of(path, **settings):
    config, report = DataConfig(data=str(path), **settings), Report("file")
    list(kept_pairs("train", find_files(config)["train"], config, report))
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
    "plain.tmx": as_tmx(PAIRS),
    "wide.tmx": as_tmx(SWAPPED, ("EN-US", "de-DE"), "UTF-16").encode("utf-16"),
    "packed.tmx.gz": gzip.compress(as_tmx(PAIRS).encode()),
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
        ("a.jsonl", '{"de": "a", "en": "b"}\n{"de": \n', "Line 2.*no JSON object"),
        ("a.jsonl", '{"fr": "a", "en": "b"}', "both de and en"),
        ("a.tmx", as_tmx(PAIRS)[:-9], "not well-formed"),
        ("a.tmx", as_tmx(PAIRS, ("fr", "en")), "both de and en"),
        ("a.tsv.gz", FILES["PACKED.TSV.GZ"][:-9], "damaged"),
        ("a.xlsx", "PK", "no known format"),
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
    assert list(find_files(DataConfig(data=str(tmp_path)))) == ["train", "val", "test"]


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
