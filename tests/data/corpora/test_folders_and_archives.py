"""Corpora as they are distributed: compressed, in archives and shards, and under other names."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
from xml.sax.saxutils import escape

import pytest
from helpers import write_lines, write_pairs

from config import CorpusConfig
from data import load_sample
from data.corpora.sources import load_corpus
from data.corpora.user_files import corpus_files, find_files, read_entries
from data.text import read_lines
from utils import DolmetschError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PAIRS = list(dict(load_sample().train.pairs()).items())[:30]
TRAIN, VAL, TEST = PAIRS[:20], PAIRS[20:25], PAIRS[25:]
TSV = "".join(f"{de}\t{en}\n" for de, en in TRAIN).encode()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_BZIP2) as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()


PACKERS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": zstd.compress,
    ".zip": lambda content: zipped({"pairs.tsv": content, "README": "About"}),
}


def side(pairs, lang):
    return "".join(f"{pair[lang == 'en']}\n" for pair in pairs).encode()


def write_sides(folder, pattern, pairs, codes=("de", "en"), pack=bytes):
    for lang, code in zip(("de", "en"), codes, strict=True):
        path = folder / pattern.format(code)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(pack(side(pairs, lang)))


def splits_of(path, **settings):
    corpus = load_corpus(CorpusConfig(str(path), **settings))
    return [list(split.pairs()) for split in corpus.splits().values()]


def all_pairs(path):
    return [pair for pair, _ in read_entries(path, "de", "en")]


@pytest.mark.parametrize("suffix", PACKERS)
def test_each_compression_serves_for_tables_sides_and_plain_lines(suffix, tmp_path):
    pack = PACKERS[suffix]
    (table := tmp_path / f"pairs.tsv{suffix}").write_bytes(pack(TSV))
    assert all_pairs(table) == TRAIN
    assert read_lines(table) == TSV.decode().splitlines()
    for stem, pairs in (("train", TRAIN), ("dev", VAL), ("test", TEST)):
        write_sides(tmp_path, f"{stem}.{{}}{suffix}", pairs, pack=pack)
    assert splits_of(tmp_path) == [TRAIN, VAL, TEST]


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_damaged_file_is_named(suffix, tmp_path):
    path = tmp_path / f"lines.txt{suffix}"
    for content in (PACKERS[suffix](TSV)[:-30], TSV):
        path.write_bytes(content)
        with pytest.raises(DolmetschError, match=f"{path.name} is damaged"):
            read_lines(path)


@pytest.mark.parametrize("suffix", [".bz2", ".zst", ".zip"])
def test_a_file_that_unpacks_beyond_the_limit_is_refused(suffix, tmp_path):
    (path := tmp_path / f"lines.txt{suffix}").write_bytes(PACKERS[suffix](b"a" * 999 + b"\n"))
    assert len(read_lines(path)) == 1
    path.write_bytes(PACKERS[suffix]((b"a" * 999 + b"\n") * 11_000))
    with pytest.raises(DolmetschError, match="limit of 1,000 times its size"):
        read_lines(path)


def test_an_archive_is_read_as_a_folder(tmp_path, caplog):
    files = {f"../Books.de-en.{lang}": side(TRAIN, lang) for lang in ("de", "en")}
    files |= {"Books.de-en.xml": "<cesAlign/>", "README": "", "__MACOSX/._Books.de-en.de": ""}
    (path := tmp_path / "de-en.txt.zip").write_bytes(zipped(files))
    assert all_pairs(path) == all_pairs(path / "Books.de-en") == TRAIN
    assert splits_of("sample", val_data=str(path))[1] == TRAIN
    assert sorted(pair for split in splits_of(path) for pair in split) == sorted(TRAIN)
    assert f"Not used in {path}: Books.de-en.xml. " in caplog.text
    assert list(corpus_files(CorpusConfig(str(path)))) == [path]
    with pytest.raises(DolmetschError, match="holds 3 files"):
        read_lines(path)
    assert read_lines(path / "Books.de-en.en") == [en for _, en in TRAIN]
    with pytest.raises(DolmetschError, match=r"has no file Books\.fr"):
        read_lines(path / "Books.fr")
    path.write_bytes(zipped({"a/train.tsv": TSV, "b/train.tsv": TSV}))
    with pytest.raises(DolmetschError, match=r"several files named train\.tsv"):
        all_pairs(path)


@pytest.mark.parametrize(
    ("names", "codes"),
    [
        (("train.{}", "newsdev2014.{}", "newstest2014.{}"), ("de", "en")),
        (("opus.de-en-train.{}", "opus.de-en-dev.{}", "opus.de-en-test.{}"), ("de", "en")),
        (("train.{}", "{}.dev", "{}.devtest"), ("deu_Latn", "eng_Latn")),
        (("train.{}", "dev/{}.dev", "devtest/{}.devtest"), ("deu", "eng")),
        (("Europarl.de-en.{}", "dev.{}", "devtest.{}"), ("deu_Latn", "eng_Latn")),
        (("train.tags.de-en.{}", "ted.dev2010.de-en.{}", "ted.tst2013.de-en.{}"), ("de", "en")),
    ],
)
def test_splits_are_found_under_the_fields_names(names, codes, tmp_path, caplog):
    for name, pairs in zip(names, (TRAIN, VAL, TEST), strict=True):
        write_sides(tmp_path, name, pairs, codes)
    assert splits_of(tmp_path) == [TRAIN, VAL, TEST]
    assert "Not used" not in caplog.text


def test_what_is_not_clearly_a_split_is_listed(tmp_path, caplog):
    for stem in ("train", "train.tok", "newstest2013", "newstest2014", "testament"):
        write_sides(tmp_path, f"{stem}.{{}}", TRAIN)
    write_sides(tmp_path, "old/train.{}", VAL)
    write_lines(tmp_path / "README.md", ["About"])
    assert not splits_of(tmp_path)[2]
    for name in ("train.tok.de", "newstest2013.en", "newstest2014.de", "testament.de", "old/"):
        assert name in caplog.text
    assert "README" not in caplog.text
    assert splits_of(tmp_path, test_data=str(tmp_path / "newstest2014"))[2] == TRAIN


def test_a_lone_pair_of_files_or_a_lone_table_is_for_training(tmp_path):
    write_sides(tmp_path, "sides/newstest2014.{}", TRAIN)
    (tmp_path / "table").mkdir()
    write_pairs(tmp_path / "table/pairs.tsv", TRAIN)
    write_pairs(tmp_path / "train.de-en.txt", TRAIN)
    for name in ("sides", "table", ""):
        assert list(find_files(CorpusConfig(str(tmp_path / name)))) == ["train"]


def test_a_stored_run_keeps_the_splits_that_it_had(tmp_path):
    write_sides(tmp_path, "train.{}", TRAIN)
    before = splits_of(tmp_path)
    write_sides(tmp_path, "dev.{}.xz", VAL, pack=lzma.compress)
    for name in ("newstest2014.{}", "{}.dev", "test/test.{}", "test.{}.sgm"):
        write_sides(tmp_path, name, TEST)
    assert splits_of(tmp_path, early_rules=("plain_splits",)) == before != splits_of(tmp_path)


def as_sgml(root, lines):
    segments = [f'<seg id="{n}">{escape(line)}</seg>' for n, line in enumerate(lines, 1)]
    return [f'<{root} setid="a">', '<doc docid="b">', "<p>", *segments, "</p>", f"</doc></{root}>"]


@pytest.mark.parametrize(
    "names",
    [
        ("test.de", "test.en"),
        ("newstest2014-deen-src.de.sgm", "newstest2014-deen-ref.en.sgm"),
        ("IWSLT17.TED.tst2015.de-en.de.xml", "IWSLT17.TED.tst2015.de-en.en.xml"),
    ],
)
def test_sgml_gives_its_segments(names, tmp_path):
    test = [*TEST, ("Salz & <Pfeffer>", "Salt & <pepper>")]
    write_sides(tmp_path, "train.{}", TRAIN)
    for name, root, lines in zip(names, ("srcset", "refset"), zip(*test, strict=True), strict=True):
        write_lines(tmp_path / name, as_sgml(root, lines))
    write_lines(tmp_path / "newstest2014-ende-src.en.sgm", as_sgml("srcset", ["No."]))
    write_lines(tmp_path / "newstest2014-ende-ref.de.sgm", as_sgml("refset", ["Nein."]))
    assert splits_of(tmp_path)[2] == test


def test_markup_without_whole_segments_is_refused(tmp_path):
    write_sides(tmp_path, "train.{}", TRAIN)
    write_lines(tmp_path / "test.de", as_sgml("srcset", ["Eins.", "Zwei."]))
    write_lines(tmp_path / "test.en", ["<refset>", "<seg>One.", "<seg>Two.</seg>"])
    with pytest.raises(DolmetschError, match=r"test\.en is SGML or XML"):
        splits_of(tmp_path)


def write_parquet(path, rows):
    pyarrow = pytest.importorskip("pyarrow")
    from pyarrow.parquet import write_table

    path.parent.mkdir(exist_ok=True)
    write_table(pyarrow.Table.from_pylist(rows), path)
    return path


@pytest.mark.parametrize(
    "row",
    [
        lambda de, en: {"id": 1, "translation": {"en": en, "de": de}},
        lambda de, en: {"score": 0.5, "sentence_eng_Latn": en, "sentence_deu_Latn": de},
        lambda de, en: {"translations": {"language": ["en", "de"], "translation": [en, de]}},
    ],
)
def test_a_parquet_file_in_each_of_the_hubs_shapes(row, tmp_path):
    path = write_parquet(tmp_path / "a.parquet", [row(*pair) for pair in [*TRAIN, ("Ja", None)]])
    assert all_pairs(path) == TRAIN
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(DolmetschError, match="cannot be read as Parquet"):
        all_pairs(path)


@pytest.mark.parametrize(
    "name", ["{}-0000{}-of-0000{}.parquet", "de-en/{}-0000{}-of-0000{}.parquet", "{}/000{}.parquet"]
)
def test_a_folder_of_parquet_shards_gives_its_splits(name, tmp_path):
    splits = {"train": [TRAIN[:8], TRAIN[8:]], "validation": [VAL], "test": [TEST]}
    for split, shards in splits.items():
        for number, pairs in enumerate(shards):
            rows = [{"translation": {"de": de, "en": en}} for de, en in pairs]
            write_parquet(tmp_path / name.format(split, number, len(shards)), rows)
    assert splits_of(tmp_path) == [TRAIN, VAL, TEST]
    assert load_corpus(CorpusConfig(str(tmp_path))).train.lines.tolist() == list(range(20))


def test_a_missing_shard_is_named_and_a_year_is_no_shard(tmp_path, caplog):
    rows = [{"de": de, "en": en} for de, en in TRAIN]
    for name in ("train-00000-of-00002", "test-2013", "test-2014"):
        write_parquet(tmp_path / f"{name}.parquet", rows)
    assert not splits_of(tmp_path)[2]
    assert "only 1 of the shards" in caplog.text and "test-2013.parquet" in caplog.text
