"""The named corpora: their downloads, their splits, and the synthetic sample."""

import gzip
import os
import re
import socket
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from config import CorpusConfig
from data import Split, load_multi30k, load_sample
from data.corpora import downloads
from data.corpora.named import NAMED_CORPORA, NAMED_TEXTS, published_files
from data.corpora.sources import load_corpus
from utils import DolmetschError
from utils.files import sha256

CORPORA = os.environ.get("DOLMETSCH_CORPORA")


def write_mirror(folder):
    folder.mkdir()
    for stem in ("train", "val", "test_2016_flickr"):
        for lang in ("de", "en"):
            (folder / f"{stem}.{lang}.gz").write_bytes(gzip.compress(f"{stem} {lang}\n".encode()))
    return folder


class Handler(SimpleHTTPRequestHandler):
    """Serves a folder, after failing once for each line of its file `failures`."""

    def do_GET(self):
        path = Path(self.directory, "failures")
        failure, _, rest = path.read_text().partition("\n") if path.exists() else ("", "", "")
        path.write_text(rest)
        if not failure:
            super().do_GET()
        elif failure.isdecimal():
            self.send_error(int(failure))


def publish(monkeypatch, name, path, port):
    url, checksum = f"http://127.0.0.1:{port}/{path.name}", sha256(path)
    file = replace(downloads.published()[name], url=url, checksum=checksum)
    monkeypatch.setitem(downloads.published(), name, file)


@pytest.fixture
def mirror(tmp_path, monkeypatch, empty_cache):
    """A stand-in for the upstream repository, served on loopback."""
    folder = write_mirror(tmp_path / "mirror")
    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(downloads, "RETRY_SECONDS", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("DOLMETSCH_CORPORA", raising=False)
    for path in folder.iterdir():
        publish(monkeypatch, f"multi30k/{path.name}", path, server.server_port)
    (folder / "mono.en").write_bytes(b"News.")
    publish(monkeypatch, "chren/mono.en", folder / "mono.en", server.server_port)
    yield folder
    server.shutdown()
    server.server_close()


def test_files_are_downloaded_once_and_again_if_damaged(mirror, empty_cache):
    corpus = load_multi30k()
    assert corpus.val == Split(["val de"], ["val en"])
    (empty_cache / "multi30k" / "val.de.gz").write_bytes(b"damaged")
    (mirror / "train.de.gz").unlink()
    assert load_multi30k() == corpus
    (empty_cache / "plain").touch()  # has the permissions that the umask gives
    modes = {
        path.stat().st_mode for path in [*empty_cache.glob("multi30k/*"), empty_cache / "plain"]
    }
    assert len(modes) == 1


def test_a_download_with_the_wrong_checksum_is_not_kept(mirror, empty_cache):
    (mirror / "train.de.gz").write_bytes(gzip.compress(b"other text\n"))
    with pytest.raises(DolmetschError, match="wrong checksum"):
        load_multi30k()
    assert not list((empty_cache / "multi30k").iterdir())


def test_a_failed_download_names_both_remedies(mirror):
    (mirror / "train.de.gz").unlink()
    with pytest.raises(DolmetschError, match=r"HTTP 404.*DOLMETSCH_MULTI30K.*--data sample"):
        load_multi30k()


def test_a_download_is_tried_three_times(mirror):
    (mirror / "failures").write_text("503\nhang up\n429\n" + "500\nhang up\n")
    with pytest.raises(DolmetschError, match="HTTP 429"):
        load_multi30k()
    assert load_multi30k().val == Split(["val de"], ["val en"])


def test_a_refused_connection_is_named(mirror, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        publish(
            monkeypatch, "multi30k/train.de.gz", mirror / "train.de.gz", closed.getsockname()[1]
        )
        with pytest.raises(DolmetschError, match="ConnectionRefusedError"):
            load_multi30k()


def test_a_monolingual_file_is_downloaded_by_its_name(mirror):
    assert set(NAMED_TEXTS) < downloads.published().keys()
    assert downloads.published()["chren/mono.en"].fetch().read_bytes() == b"News."


def test_a_benchmark_cleans_only_its_training_pairs(tmp_path, monkeypatch, caplog):
    folder, long = tmp_path / "americasnlp2021" / "es-tar", "x" * 2000
    folder.mkdir(parents=True)
    for stem in ("train", "dev", "test"):
        (folder / f"{stem}.es").write_text(f"uno\ndos\n{long}\n\ncinco")
        (folder / f"{stem}.tar.gz").write_bytes(gzip.compress(b"1\n\n3\n4\n5\n"))
    monkeypatch.setenv("DOLMETSCH_CORPORA", str(tmp_path))
    corpus = load_corpus(CorpusConfig(data="americasnlp2021", src_lang="es", tgt_lang="tar"))
    assert list(corpus.train.targets) == ["1", "5"]
    assert list(corpus.val.targets) == list(corpus.test.targets) == ["1", "3", "4", "5"]
    assert "not the published file" in caplog.text
    back = load_corpus(CorpusConfig(data="americasnlp2021", src_lang="tar", tgt_lang="es"))
    assert list(back.val.targets) == ["uno", "dos", long, "cinco"]
    with pytest.raises(DolmetschError, match="no es-en, only es-aym, es-bzd"):
        load_corpus(CorpusConfig(data="americasnlp2021", src_lang="es", tgt_lang="en"))


@pytest.mark.skipif(not CORPORA, reason="needs DOLMETSCH_CORPORA")
def test_the_real_benchmarks_have_their_checksums(caplog, monkeypatch):
    monkeypatch.setenv("DOLMETSCH_CORPORA", CORPORA)
    for name in ("chren", "americasnlp2021"):
        for direction in NAMED_CORPORA[name].directions:
            splits = (published_files(name, direction, s) for s in ("train", "val", "test"))
            files = [file for own in splits for file in own]
            assert len(files) == 6 and all(file.fetch().is_file() for file in files)
    assert not caplog.text


def test_the_variable_names_a_folder_of_packed_or_plain_files(tmp_path, monkeypatch, caplog):
    folder = write_mirror(tmp_path / "mine")
    monkeypatch.setenv("DOLMETSCH_MULTI30K", str(folder))
    (folder / "val.en.gz").unlink()
    with pytest.raises(DolmetschError, match=r"DOLMETSCH_MULTI30K.*val\.en\.gz.*--data sample"):
        load_multi30k()
    (folder / "val.en").write_text("plain\n")
    assert load_multi30k("en", "de").val == Split(["plain"], ["val de"])
    assert "not the published file" in caplog.text
    (folder / "val.en").write_text("one\ntwo\n")
    with pytest.raises(
        DolmetschError,
        match=r"val\.de\.gz has 1 lines but .*val\.en has 2.*unset DOLMETSCH_MULTI30K",
    ):
        load_multi30k()
    (folder / "train.de.gz").write_bytes(gzip.compress(b"cut short")[:-9])
    with pytest.raises(
        DolmetschError, match=r"train\.de\.gz is damaged.*Replace it with http.*train\.de\.gz"
    ):
        load_multi30k()


def test_a_language_that_a_split_lacks_is_refused_before_any_download(empty_cache):
    with pytest.raises(DolmetschError, match="no 'cs' in test2017; choose another --test-set"):
        load_multi30k("cs", "en", "test2017")
    assert not empty_cache.exists()


def test_the_real_multi30k(multi30k):
    corpus = load_multi30k("en", "fr")
    assert [len(split) for split in corpus.splits().values()] == [29_000, 1014, 1000]


def test_the_sample_is_fixed_and_repeats_no_sentence():
    corpus = load_sample()
    assert corpus == load_sample()
    assert load_sample("en", "de").val == Split(corpus.val.targets, corpus.val.sources)
    for side in ("sources", "targets"):
        lines = [line for split in corpus.splits().values() for line in getattr(split, side)]
        assert len(set(lines)) == len(lines) == 3400


def test_the_sample_reorders_and_agrees():
    train = load_sample().train
    german, english = "\n".join(train.sources), "\n".join(train.targets)
    assert re.search(r"^Heute sieht der ", german, re.MULTILINE)
    assert re.search(r"weil .* kaufen will\.", german)
    assert set(re.findall(r"\b(ein\w*) (jung\w*) Mann\b", german)) == {
        ("ein", "junger"),
        ("einen", "jungen"),
    }
    assert " an old " in english
    assert not re.search(r"\ba [aeiou]|\bmen sees\b|\bman see\b", english)
