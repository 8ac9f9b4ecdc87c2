"""evaluate.py: its scores, its test of significance, its tables and its report."""

import json
import os
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path
from statistics import mean, stdev

import pytest
from helpers import FIXTURES, run_python
from sacrebleu.metrics import CHRF

import evaluate
from benchmarks.results_table import read_runs, table
from config import CorpusConfig
from data import load_multi30k, load_sample
from data.corpora.sources import load_corpus
from data.model_text import ModelText
from evaluation.analysis import Analysis
from evaluation.comparison import moses_tokens
from evaluation.report import marked
from evaluation.tables import FORMATS
from inference import Translator
from utils import compute_bleu, score_corpus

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


def fake_run(name, output=None, corpora=None, **settings):
    """A finished run: a stored model, and a results.json with these settings."""
    run = Path(name)
    shutil.copytree(FIXTURES / "format-1" / "lstm" / "model", run / "model")
    settings = {"data": "sample", "src_lang": "de", "tgt_lang": "en", "seed": 1} | settings
    settings.setdefault("splitting", "sides")
    results = {"settings": settings} | ({"corpora": corpora} if corpora else {})
    (run / "results.json").write_text(json.dumps(results))
    if output:
        (run / "test.hyp").write_text("\n".join(output))
    return run


def write_corpus(folder, **splits):
    Path(folder).mkdir()
    for name, (start, end) in splits.items():
        for lang, lines in (("de", load_sample().val.sources), ("en", REFERENCES)):
            Path(folder, f"{name}.{lang}").write_text("\n".join(lines[start:end]), encoding="utf-8")
    return folder


@pytest.fixture
def scores(command):
    return lambda *flags: json.loads(command(evaluate, *flags, "--json").out)


def test_scores_and_intervals_are_sacrebleus(files, scores, tmp_path):
    ours = scores("--ref", "ref", "--hyp", "base", "near", "--hyp", ODD_NAME)
    flags = "ref", "-i", "base", "near", ODD_NAME, "-m", "bleu", "chrf", "ter", "--paired-bs"
    table = run_python("-m", "sacrebleu", *flags, "-f", "text", "-w", 4, cwd=tmp_path).stdout
    theirs = re.findall(r"([\d.]+) \([\d.]+ ± ([\d.]+)\)", table)
    figures = [
        (own[name], high - own[name])
        for own in ours
        for name, (_, high) in own["intervals"].items()
        if name != "chrf++"
    ]
    assert [(f"{score:.4f}", f"{margin:.4f}") for score, margin in figures] == theirs
    p_values = [own["p_values"][name] for own in ours[1:] for name in ("bleu", "chrf", "ter")]
    one_sided = list(map(float, re.findall(r"p = ([\d.]+)", table)))
    assert all(p >= lower - 1e-4 for p, lower in zip(p_values, one_sided, strict=True))
    assert ours[2]["p_value"] == pytest.approx(2 * one_sided[3], rel=0.3)
    assert "p_value" not in ours[0] and ours[1]["p_value"] > 0.05 > ours[2]["p_values"]["ter"]


def test_chrf_plus_plus_counts_word_bigrams(files, scores):
    (found,) = scores("--ref", "ref", "--hyp", "base")
    expected = CHRF(word_order=2).corpus_score(spoiled(2), [REFERENCES]).score
    assert found["chrf++"] == pytest.approx(expected) != found["chrf"]


def test_a_bleu_of_0_on_short_lines_is_explained(files, command, scores):
    Path("short").write_text("red dog\nblue cat\n")
    flags = "--ref", "short", "--hyp", "short"
    note = score_corpus(["red dog"], ["red dog"])["note"]
    assert "four tokens" in note and note in command(evaluate, *flags).out
    assert scores(*flags)[0]["note"] == note
    assert "note" not in score_corpus(["a b c d"], ["e f g h"])


def test_compute_bleu_names_unequal_counts():
    with pytest.raises(ValueError, match="y_pred has 2 sentences but y_true has 1"):
        compute_bleu([[4], [5]], iter([[4]]))


def test_the_results_table_takes_a_run_without_a_test_split():
    assert "no test set" in table({"mine": read_runs()["lstm"] | {"test": None}})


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


@pytest.mark.slow
def test_a_model_scores_as_in_its_run_and_keeps_its_place(sample_runs, scores):
    run = sample_runs("classic-lstm")
    output, model = scores("--hyp", run / "test.hyp", "--model", run)
    stored = json.loads((run / "results.json").read_bytes())["test"]["bleu"]
    assert (model["name"], model["p_value"]) == (str(run), 1)
    assert model["bleu"] == output["bleu"] == pytest.approx(stored)


def test_a_run_is_scored_on_its_own_corpus_as_it_read_it(files, command):
    pairs = list(load_sample().val.pairs())[:60]
    Path("a.tsv").write_text("".join(f"{en}\t{de}\n" for de, en in pairs), encoding="utf-16")
    reading = {"data": "a.tsv", "columns": "2,1", "encoding": "utf-16", "max_characters": 45}
    run, val = fake_run("run", **reading), load_corpus(CorpusConfig(**reading)).val
    expected = score_corpus(Translator(run, engine="torch").translate(val.sources), [*val.targets])
    for flags in ([run], [run / "model", "pretrained"], [run, "--data", "./a.tsv"]):
        output = command(evaluate, "--json", "--model", *flags)
        assert json.loads(output.out)[0]["chrf"] == pytest.approx(expected["chrf"])
        assert f"no test split with references), {len(val)} sentences" in output.err


def test_a_mixed_run_is_scored_on_its_corpora_that_have_a_test_split(files, command):
    folders = write_corpus("a", train=(0, 20)), write_corpus("b", train=(0, 20), test=(20, 23))
    corpora = [{"data": name, "src_lang": "de", "tgt_lang": "en"} for name in folders]
    run = fake_run("run", corpora=corpora, data=folders)
    assert "against test of b, 3 sentences" in command(evaluate, "--model", run).err


def test_raw_scores_the_models_own_translation(files, scores):
    sources = ["Ein Hund rennt. Zwei Kinder spielen mit 48817 Bällen.", "- Ein Mann schläft."]
    Path("src").write_text("\n".join(sources), encoding="utf-8")
    lines = Translator("pretrained", engine="torch", raw=True).translate(sources)
    Path("ref").write_text("\n".join(lines), encoding="utf-8")
    flags = "--model", "pretrained", "--ref", "ref", "--src", "src"
    assert scores(*flags, "--raw")[0]["chrf"] == 100 > scores(*flags)[0]["chrf"]


def test_each_open_direction_is_scored_and_the_mean(files, command, scores, refusal, monkeypatch):
    class Copier:
        """Translates from German correctly, and from English by copying."""

        def __init__(self, model, src_lang, tgt_lang, **options):
            self.translate = list if tgt_lang == "de" else lambda _: REFERENCES[20:23]
            self.describe = str

    directions = [("de", "en"), ("en", "de")]
    monkeypatch.setattr(ModelText, "directions", property(lambda _: directions))
    monkeypatch.setattr("inference.Translator", Copier)
    data = write_corpus("c", train=(0, 20), test=(20, 23))
    corpora = [{"data": data, "src_lang": src, "tgt_lang": tgt} for src, tgt in directions]
    run = fake_run("run", corpora=corpora)
    (both,), (back,) = scores("--model", run), scores("--model", run, "--tgt-lang", "de")
    assert both["directions"]["en-de"] == back and back["chrf"] < 50
    assert both["chrf"] == pytest.approx((100 + back["chrf"]) / 2)
    out = command(evaluate, "--model", run, "--report", "r.html").out
    assert re.search("de to en.*en to de.*Mean of 2 directions", out, re.DOTALL)
    assert "From English to German" in Path("r.html").read_text(encoding="utf-8")
    assert "one direction" in refusal(evaluate, "--model", run, "--hyp", "base")


def test_the_bundled_model_is_scored_in_its_first_direction_unless_asked(files, scores):
    flags = "--model", "pretrained", "--data", write_corpus("c", train=(0, 20), test=(20, 23))
    (default,), (forward,) = scores(*flags), scores(*flags, "--tgt-lang", "en")
    assert default == forward != scores(*flags, "--tgt-lang", "de")[0]


def test_runs_that_disagree_or_lost_their_corpus_are_refused(files, refusal, scores):
    first = fake_run("first", data=write_corpus("a", train=(0, 20), test=(20, 23)))
    same = fake_run("same", data=write_corpus("b", train=(0, 10), test=(20, 23)))
    assert len(scores("--model", first, same)) == 2
    message = refusal(evaluate, "--model", first, fake_run("other"))
    assert "first has test of a, and other has test of sample" in message
    shutil.rmtree("a")
    assert "trained on a, which is no longer there" in refusal(evaluate, "--model", first)
    assert len(scores("--model", first, "--data", "b")) == 1


@pytest.mark.parametrize(
    "target",
    ["c/test.en", "c/train.de", "run/results.json", "run/model/config.json", "run/test.hyp"],
)
@pytest.mark.parametrize("flags", [("--model", "run"), ("--hyp", "run/test.hyp", "--data", "c")])
def test_the_report_replaces_no_input(target, flags, files, refusal):
    fake_run("run", REFERENCES[20:23], data=write_corpus("c", train=(0, 20), test=(20, 23)))
    before = Path(target).read_bytes()
    assert "overwrite" in refusal(evaluate, *flags, "--report", target)
    assert Path(target).read_bytes() == before


def test_the_report_replaces_no_file_of_a_named_corpus(files, refusal, monkeypatch):
    write_corpus("copy", train=(0, 9), val=(9, 12), test_2016_flickr=(0, 40))
    monkeypatch.setenv("DOLMETSCH_MULTI30K", "copy")
    assert "overwrite" in refusal(evaluate, "--hyp", "base", "--report", "copy/val.de")


def test_a_benchmarks_lines_without_a_reference_are_skipped_in_an_output(
    files, scores, monkeypatch
):
    Path("chren").mkdir()
    for name in ("train", "dev", "test"):
        Path(f"chren/{name}.chr").write_text("a\nb\nc\n")
        Path(f"chren/{name}.en").write_text("one\n\nthree\n")
    monkeypatch.setenv("DOLMETSCH_CORPORA", ".")
    Path("all").write_text("one\ntwo\nthree\n")
    Path("kept").write_text("one\nthree\n")
    assert [own["chrf"] for own in scores("--data", "chren", "--hyp", "all", "kept")] == [100, 100]


def test_seeds_are_grouped_and_the_settings_that_differ_are_shown(files, command, scores):
    runs = [
        fake_run("a1", spoiled(2), seed=1, dropout=0.1, device="cuda:0"),
        fake_run("b1", spoiled(9), seed=1, dropout=0.3),
        fake_run("a2", spoiled(3), seed=2, dropout=0.1, device="cuda:1"),
    ]
    flags = "--ref", "ref", "--hyp", *(run / "test.hyp" for run in runs), "base"
    first, other, second, file = scores(*flags)
    bleus, group = (first["bleu"], second["bleu"]), first["group"]
    assert (group["mean"]["bleu"], group["sd"]["bleu"]) == (mean(bleus), stdev(bleus))
    assert (group["seeds"], group["settings"]) == ([1, 2], {"dropout": 0.1})
    assert group == second["group"] and other["group"]["sd"]["bleu"] is None and "group" not in file
    for form in FORMATS:
        out = command(evaluate, *flags, "--format", form).out
        assert re.search(rf"0\.1[ |&]+2 .* {mean(bleus):.2f} \S+ {stdev(bleus):.2f}", out)
        assert re.search(r"(?s)dropout .* 0\.3 .* 0\.1 ", out) and "device" not in out


def test_groups_of_seeds_are_tested_against_each_other(files, command, scores):
    def seeds_folder(name, dropout, outputs):
        Path(name).mkdir()
        Path(name, "seeds.json").write_text(json.dumps({"seeds": [1, 2, 3]}))
        runs = enumerate(outputs, 1)
        return [
            fake_run(f"{name}/seed-{n}", o, seed=n, dropout=dropout) / "test.hyp" for n, o in runs
        ]

    def wrong(count):
        return ["So nicht."] * count + REFERENCES[count:]

    base = seeds_folder("base-runs", 0.1, map(wrong, (20, 21, 22)))
    steady = seeds_folder("steady", 0.2, map(wrong, (4, 5, 6)))
    lucky = seeds_folder("lucky", 0.3, map(wrong, (0, 1, 24)))
    flags = "--ref", "ref", "--hyp", *base, *steady, *lucky
    found = scores(*flags)
    assert not any("p_value" in own or "p_value" in own["group"] for own in found[:3])
    assert found[3]["group"]["p_value"] < 0.05 < found[6]["group"]["p_value"]
    assert (
        scores("--ref", "ref", "--hyp", base[0], lucky[0])[1]["p_value"] < 0.05
    )  # one seed's luck
    out = command(evaluate, *flags).out
    _, *rows = out.split("\n\n")[0].splitlines()
    marked = [(row.split()[0], "*" in row) for row in rows]
    assert marked == [("steady", False), ("lucky", False), ("base-runs", True)]
    assert "steady has the highest BLEU" in out and "not significantly better than lucky." in out
    assert "± is the standard deviation over the seeds" in out
    models = scores("--model", "steady", "--ref", "ref", "--src", "src")
    assert [own["group"]["name"] for own in models] == ["steady"] * 3


def test_runs_of_other_code_are_no_seeds_of_each_other(files, scores):
    runs = [fake_run(name, spoiled(n), seed=n) for n, name in enumerate(("stock", "edited"), 2)]
    results = json.loads((runs[1] / "results.json").read_bytes())
    (runs[1] / "results.json").write_text(json.dumps(results | {"commit": "abc-dirty-123"}))
    _, edited = scores("--ref", "ref", "--hyp", *(run / "test.hyp" for run in runs))
    assert edited["group"]["settings"] == {"code": "abc-dirty-123"}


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
        (["--hyp", "base", "--data", "a", "--data", "b"], "--data is given twice"),
        (["--hyp", "base", "--data", "americasnlp2021"], "choose from es to aym, es to bzd"),
    ],
)
def test_a_mistake_is_refused(flags, cause, files, refusal):
    assert cause in refusal(evaluate, *flags)


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("test.xml", "<doc>\n</doc>\n", "XML"),
        ("test.en", '<?xml version="1.0"?>\n<dataset/>\n', "XML"),
        ("test.sgm", "<refset>\n</refset>\n", "XML"),
        ("test.tsv", "Hund\tdog\nKatze\tcat\n", "a table"),
    ],
)
def test_a_file_whose_lines_are_no_sentences_is_refused(name, content, kind, files, refusal):
    Path(name).write_text(content)
    Path("two").write_text("dog\ncat\n")
    assert f"{name} is {kind}, " in refusal(evaluate, "--ref", name, "--hyp", "two")
    assert f"{name} is {kind}, " in refusal(evaluate, "--ref", "two", "--hyp", name)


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
    outputs = [["a b c x", long], ["a b c d", "w w w w"]]
    analysis = Analysis(outputs, [["a b c d", long]], training_targets=[["a b c w"]])
    short_ones, long_ones = analysis.by_length()
    assert (long_ones.name, long_ones.size) == ("10 to 14", 1)
    assert short_ones.scores[0] < short_ones.scores[1] and long_ones.scores[0] > long_ones.scores[1]
    unseen, rare = analysis.by_frequency()
    assert (unseen, rare.scores) == (("0", 1, [0, 100]), [100, 200 * 7 / 22])
    assert [row for row, _ in analysis.largest_differences(1)] == [1]
    assert (
        marked("a big <dog> ran", "a <cat> ran")
        == "a <mark>big</mark> &lt;<mark>dog</mark>&gt; ran"
    )


def test_the_report_is_one_page_in_which_text_stays_text(files, command):
    attack = "<script>alert(1)</script><img src=//example.org>"
    Path("ref").write_text("\n".join([attack, *REFERENCES[1:]]))
    Path(ODD_NAME).write_text("\n".join([f"{attack} &amp;", *REFERENCES[1:]]))
    run = fake_run("run")
    (run / "metrics.jsonl").write_text(
        '{"step": 1, "train_loss": 2, "val_loss": 2, "val_bleu": 3}\n'
    )
    flags = "--ref", "ref", "--src", "src", "--hyp", ODD_NAME, "--model", run
    command(evaluate, *flags, "--report", "report.html")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(Path("report.html").read_text(encoding="utf-8"))
    assert [own["src"][:18] for _, own in tags if "src" in own] == ["data:image/svg+xml"]
    assert {"mark", "meter"} <= dict(tags).keys() and "script" not in dict(tags)
    assert f"{attack} &amp;" in "".join(texts) and ODD_NAME in texts


def test_the_report_names_its_test_set_and_languages_and_counts_the_differences(files, command):
    run = fake_run("run", spoiled(2), data=write_corpus("c", train=(0, 9), test=(0, 40)))
    for others, count in ((["near"], "systems differ in 1"), ([], "reference in 20")):
        command(evaluate, "--hyp", run / "test.hyp", *others, "--report", run / "report.html")
        page = (run / "report.html").read_text(encoding="utf-8")
        assert "From German to English" in page and "Test set: test of c" in page
        assert f"{count} of 40 sentences" in page


def test_references_that_tabs_part_are_not_scored_as_one(files, refusal):
    rows = map("\t".join, zip(REFERENCES, spoiled(2), strict=True))
    Path("both").write_text("\n".join(rows))
    assert "tabs split its lines" in refusal(evaluate, "--ref", "both", "--hyp", "base")


def test_an_output_in_another_order_gets_a_warning_and_a_poor_one_does_not(files, command):
    Path("sorted").write_text("\n".join(sorted(REFERENCES)))
    Path("poor").write_text("The dog sees the cat.\n" * len(REFERENCES))
    log = command(evaluate, "--ref", "ref", "--hyp", "base", "sorted", "poor").err
    assert re.findall(r"warning: (\S+) does not match", log) == ["sorted"]
