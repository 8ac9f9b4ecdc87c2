"""translate.py between pipes and files."""

import csv
import io
import shutil
import subprocess
import sys

import pytest
from helpers import FIXTURES, ROOT

import translate
from data.text import BLOCK_BYTES, MAX_LINE_CHARACTERS, line_blocks
from inference import Translator, find_model
from inference.documents.formats import open_document
from utils import DolmetschError

TINY = "--model", FIXTURES / "format-1" / "transformer"


def test_a_piped_line_is_answered_before_the_next_and_a_closed_pipe_ends_quietly(tmp_path):
    translator = Translator("pretrained")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = sys.executable, ROOT / "translate.py", "--model", "pretrained"
    with subprocess.Popen(command, cwd=tmp_path, bufsize=0, **pipes) as process:
        for line in ("Ein Hund rennt.", "Eine Frau singt."):
            process.stdin.write(f"{line}\n".encode())
            assert process.stdout.readline().decode() == f"{translator.translate(line)}\n"
        process.stdout.close()
        process.stdin.write(b"Ein Kind lacht.\n")
        process.stdin.close()
        assert b"rror" not in process.stderr.read()


def test_input_is_read_a_block_at_a_time_even_through_a_character():
    stream = io.BytesIO("Größe 犬\n".encode() * 50_000)
    blocks = line_blocks(stream, "file")
    first = next(blocks)
    assert stream.tell() == BLOCK_BYTES
    assert first + [line for block in blocks for line in block] == ["Größe 犬"] * 50_000


def test_a_line_past_the_limit_is_refused_before_its_end_is_read():
    stream = io.BytesIO(b"Hund\n" + b"a" * 3 * MAX_LINE_CHARACTERS)
    with pytest.raises(DolmetschError, match="Line 2 of file is longer"):
        list(line_blocks(stream, "file"))
    assert stream.tell() < MAX_LINE_CHARACTERS + 2 * BLOCK_BYTES


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to", "redirected"])
def test_the_output_never_overwrites_the_input(link, refusal, tmp_path, monkeypatch):
    source, other = tmp_path / "in.txt", tmp_path / "out.txt"
    source.write_text("Der Hund.\n")
    with source.open() as stdin:
        if link == "redirected":
            monkeypatch.setattr(sys, "stdin", stdin)
            flags = "--output", source
        else:
            getattr(other, link)(source)
            flags = "--input", source, "--output", other
        assert "overwrite the input" in refusal(translate, *flags)
    assert source.read_text() == "Der Hund.\n"


def test_a_failure_leaves_an_earlier_output_as_it_was(refusal, tmp_path, monkeypatch):
    def no_memory(*_):
        raise MemoryError

    monkeypatch.setattr(Translator, "translate_n_best", no_memory)
    (tmp_path / "out.txt").write_text("earlier")
    assert "--batch-size" in refusal(translate, "Hund", *TINY, "--output", tmp_path / "out.txt")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_an_encoding_is_asked_for_before_any_output(command, refusal, tmp_path):
    source, output = tmp_path / "in.txt", tmp_path / "out.txt"
    source.write_bytes("Der Hund.\nDie Männer.\n".encode("cp1252"))
    assert "(line 2)" in refusal(translate, *TINY, "--input", source, "--output", output)
    assert not output.exists()
    named = command(translate, *TINY, "--input", source, "--encoding", "cp1252")
    assert named.out == command(translate, *TINY, "Der Hund.", "Die Männer.").out


@pytest.mark.parametrize(
    "flags",
    [
        ["--output", "model/config.json"],
        ["--output", "model/model.safetensors"],
        ["--glossary", "pairs.tsv", "--output", "pairs.tsv"],
        ["--memory", "pairs.tsv", "--output", "pairs.tsv"],
        ["--memory", "pairs.de", "--output", "pairs.en"],
        ["--output", "map.svg", "--plot-attention", "model/../map.svg"],
    ],
)
def test_no_output_replaces_a_model_another_input_or_the_other(
    flags, refusal, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(find_model(TINY[1]), "model")
    for name in ("pairs.tsv", "pairs.de", "pairs.en"):
        (tmp_path / name).write_text("Hund\tdog\n")
    assert "would overwrite" in refusal(translate, "Hund", "--model", "model", *flags)


def test_a_repeated_flag_is_refused(refusal):
    assert "given twice" in refusal(translate, "Hund", "--glossary", "a", "--glossary", "b")


def test_rows_stay_text_in_a_spreadsheet_and_plain_output_stays_exact(command):
    lines = "=1+1", "1\t=2+2", '"=3"', " @4"
    rows = command(translate, *TINY, "--n-best", 2, *lines).out.splitlines()
    cells = [text for _, _, text in csv.reader(rows, delimiter="\t")]
    assert cells == ["'=1+1", "1 =2+2", '"=3"', "' @4"]
    assert command(translate, *TINY, *lines).out.splitlines() == list(lines)


def test_a_document_comes_back_in_its_format(command, tmp_path):
    content, translator = "<p>Der <b>Hund</b>\nsieht.</p>\n", Translator(TINY[1])
    document = open_document(content, "html", "de", "en")
    expected = document.render(
        [best for (best,) in translator.translate_n_best(document.requests, 1)]
    )
    (tmp_path / "a.html").write_text(content)
    assert command(translate, *TINY, "--input", tmp_path / "a.html").out == expected
    assert command(translate, *TINY, "--format", "html", *content.splitlines()).out == expected
    as_text = command(translate, *TINY, "--input", tmp_path / "a.html", "--format", "text")
    assert as_text.out == translator.translate(content)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--input", "a.docx"], ".docx file"),
        (["--input", "a.md", "--n-best", 2], "drop --n-best"),
        (["--format", "po", "--raw"], "drop --raw"),
        (["--input", "a.srt", "--json"], "drop --json"),
    ],
)
def test_what_does_not_suit_a_document_is_refused(flags, cause, refusal):
    assert cause in refusal(translate, *TINY, *flags)
