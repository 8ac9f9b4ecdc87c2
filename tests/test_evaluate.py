"""evaluate.py: its scores, its test of significance, its tables and its report."""

import json
import os
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from helpers import FIXTURES, run_python

import evaluate
from data import load_multi30k, load_sample
from utils.scoring.analysis import Analysis
from utils.scoring.comparison import moses_tokens
from utils.scoring.report import marked

REFERENCES = list(load_sample().val.targets[:40])
ODD_NAME = "_a&b$c$ #1.txt"


def spoiled(every):
    return [line if at % every else line.replace("e", "o") for at, line in enumerate(REFERENCES)]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    near = ["So " + spoiled(2)[0], *spoiled(2)[1:]]
    content = {"ref": REFERENCES, "base": spoiled(2), "near": near, ODD_NAME: spoiled(9)}
    for name, lines in (content | {"src": load_sample().val.sources[:40]}).items():
        Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


@pytest.fixture
def scores(command):
    return lambda *flags: json.loads(command(evaluate, *flags, "--json").out)


def test_scores_intervals_and_p_values_are_sacrebleus(files, scores, tmp_path):
    ours = scores("--ref", "ref", "--hyp", "base", "near", "--hyp", ODD_NAME)
    flags = "ref", "-i", "base", "near", ODD_NAME, "-m", "bleu", "chrf", "ter", "--paired-bs"
    table = run_python("-m", "sacrebleu", *flags, "-f", "text", "-w", 4, cwd=tmp_path).stdout
    theirs = re.findall(r"([\d.]+) \([\d.]+ ± ([\d.]+)\)", table)
    figures = [
        (own[name], high - own[name])
        for own in ours
        for name, (_, high) in own["intervals"].items()
    ]
    assert [(f"{score:.4f}", f"{margin:.4f}") for score, margin in figures] == theirs
    p_values = [f"{p:.4f}" for own in ours[1:] for p in own["p_values"].values()]
    assert p_values == re.findall(r"p = ([\d.]+)", table)
    assert "p_value" not in ours[0] and ours[1]["p_value"] > 0.05 > ours[2]["p_value"]


def test_the_verdict_is_in_words_and_a_copy_is_no_better(files, command):
    out = command(evaluate, "--ref", "ref", "--hyp", "base", "base", ODD_NAME).out
    assert "between base and base is not significant in BLEU (+0.00, p = 1.000)" in out
    assert f"{ODD_NAME} is significantly better than base in TER (-" in out
    assert "nrefs:1|bs:1000|seed:12345|case:mixed" in out


@pytest.mark.parametrize(
    ("form", "row"),
    [("markdown", r"| \_a\&b\$c\$ \#1.txt | "), ("latex", r"\_a\&b\$c\$ \#1.txt & ")],
)
def test_a_name_stays_text_in_a_table(form, row, files, command):
    out = command(evaluate, "--ref", "ref", "--hyp", ODD_NAME, "--format", form).out
    assert any(line.startswith(row) for line in out.splitlines())


def test_several_references_and_a_file_from_windows(files, scores):
    Path("saved").write_bytes(("\ufeff" + "\r\n".join(spoiled(2)) + "\r\n\r\n").encode())
    (found,) = scores("--ref", "ref", "base", "--hyp", "saved")
    assert found["bleu"] == pytest.approx(100) and found["signature"].startswith("nrefs:2")


def test_a_model_scores_as_in_its_run_and_keeps_its_place(sample_runs, scores):
    run = sample_runs("classic-lstm")
    output, model = scores("--hyp", run / "test.hyp", "--model", run, "--data", "sample")
    stored = json.loads((run / "results.json").read_bytes())["test"]["bleu"]
    assert (model["name"], model["p_value"]) == (str(run), 1)
    assert model["bleu"] == output["bleu"] == pytest.approx(stored)


def test_a_folders_split_goes_by_its_name(files, scores):
    for stem in ("train", "news"):
        Path(f"{stem}.de").write_bytes(Path("src").read_bytes())
        Path(f"{stem}.en").write_bytes(Path("ref" if stem == "train" else "base").read_bytes())
    assert scores("--data", ".", "--split", "news", "--hyp", "base")[0]["ter"] == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--hyp", "base", "--data", "sample"], "base has 40 lines but test of sample has 200"),
        (["--hyp", "base", "--data", "sample", "--split", "dev"], "can be train, val, test"),
        (["--model", "pretrained", "--ref", "ref"], "--src"),
        (["--model", FIXTURES / "format-1" / "lstm", "--tgt-lang", "fr"], "de to en, not de to fr"),
        (["--hyp", "base", "--ref", "ref", "--report", "base"], "overwrite"),
        (["--hyp", os.devnull, "--ref", os.devnull], "is empty"),
    ],
)
def test_a_mistake_is_refused(flags, cause, files, refusal):
    assert cause in refusal(evaluate, *flags)


def test_the_papers_protocol_is_labelled_and_stands_beside_cased_bleu(files, scores):
    Path("upper").write_text("\n".join(REFERENCES).upper().replace(".", " ."))
    (found,) = scores("--ref", "ref", "--hyp", "upper", "--moses")
    assert found["bleu"] < 5 and found["moses_bleu"] == pytest.approx(100)
    assert found["signatures"]["moses_bleu"].startswith("protocol:moses-en|")


@pytest.mark.parametrize("lang", ["de", "en"])
def test_moses_tokens_are_multi30ks(lang, multi30k):
    path = Path(os.environ["DOLMETSCH_MULTI30K"]) / "tok" / f"val.lc.norm.tok.{lang}"
    if not path.exists():
        pytest.skip("needs Multi30k's tok/ files")
    lines = getattr(load_multi30k().val, "sources" if lang == "de" else "targets")
    assert moses_tokens(lines, lang) == path.read_text(encoding="utf-8").splitlines()


def test_the_breakdowns():
    long = "w " * 12
    analysis = Analysis([["a b c x", long], ["a b c d", "w w w w"]], [["a b c d", long]])
    short_ones, long_ones = analysis.by_length()
    assert (long_ones.name, long_ones.size) == ("10 to 14", 1)
    assert short_ones.scores[0] < short_ones.scores[1] and long_ones.scores[0] > long_ones.scores[1]
    unseen, rare = analysis.by_frequency(["a b c w"])
    assert (unseen, rare.scores) == (("0", 1, [0, 100]), [100, 200 * 7 / 22])
    assert [row for row, _ in analysis.telling_sentences(1)] == [1]
    assert (
        marked("a big <dog> ran", "a <cat> ran")
        == "a <mark>big</mark> &lt;<mark>dog</mark>&gt; ran"
    )


def test_the_report_is_one_page_in_which_text_stays_text(files, command, sample_runs):
    attack = "<script>alert(1)</script><img src=//example.org>"
    Path("ref").write_text("\n".join([attack, *REFERENCES[1:]]))
    Path(ODD_NAME).write_text("\n".join([f"{attack} &amp;", *REFERENCES[1:]]))
    flags = "--ref", "ref", "--src", "src", "--hyp", ODD_NAME, "--model", sample_runs("lstm")
    command(evaluate, *flags, "--report", "report.html")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(Path("report.html").read_text(encoding="utf-8"))
    assert [own["src"][:18] for _, own in tags if "src" in own] == ["data:image/svg+xml"]
    assert {"mark", "meter"} <= dict(tags).keys() and "script" not in dict(tags)
    assert f"{attack} &amp;" in "".join(texts) and ODD_NAME in texts
