"""Comparing many runs: the ranking, labels, LaTeX, the plot and stored translations."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import results_of, sharper_attention, write_lines

import evaluate
import inference
from data.corpora import sample
from train import train

SIZES = {"narrow": 8, "wide": 48, "middle": 16}


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """Three runs that differ in their width, the widest with two seeds."""
    root = tmp_path_factory.mktemp("grid")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sample, "SIZES", (300, 40, 40))
        patch.setattr("training.runs.run.draw_curves", lambda *_: b"")
        corpus = sample.load_sample()
        for name in ("train", "val", "test"):
            split = getattr(corpus, name)
            write_lines(root / f"{name}.de", list(split.sources)[:300])
            write_lines(root / f"{name}.en", list(split.targets)[:300])
        for name, size in SIZES.items():
            settings = {"preset": "gru", "epochs": 2, "batch_size": 16, "beam_size": 1}
            seeds = [1, 2] if name == "wide" else []
            train(data=str(root), out=root / name, hidden_size=size, seeds=seeds, **settings)
    return [root / name for name in SIZES]


def test_runs_are_ranked_in_one_table_with_their_settings(grid, command):
    out = command(evaluate, "--model", *grid, "--label", *SIZES, "--split", "val").out
    header, *rows = (line.split() for line in out.split("\n\n")[0].splitlines())
    assert header == ["System", "hidden_size", "Seeds", "BLEU", "chrF", "chrF++"]
    assert {row[0]: int(row[1]) for row in rows} == SIZES
    scores = [float(row[3].rstrip("*")) for row in rows]
    assert scores == sorted(scores, reverse=True) and f"{rows[0][0]} has the highest BLEU" in out
    narrow = next(score for row, score in zip(rows, scores, strict=True) if row[0] == "narrow")
    assert narrow == round(results_of(grid[0])["val"]["bleu"], 2)
    assert out.count("significantly better") == 1


def test_stored_translations_are_used_only_if_they_answer_the_question(grid, command, monkeypatch):
    made, translator = [], inference.Translator
    monkeypatch.setattr(
        inference, "Translator", lambda *a, **k: made.append(a) or translator(*a, **k)
    )

    def translates(*flags):
        made.clear()
        return command(evaluate, "--model", grid[0], *flags).out, bool(made)

    stored, is_translated = translates()
    assert not is_translated
    assert not any(translates(*flags)[1] for flags in (["--split", "val"], ["--raw"]))
    assert all(translates(*flags)[1] for flags in (["--beam-size", 2], ["--split", "train"]))
    assert translates("--with-edits") == (stored, True)


@pytest.mark.parametrize("flags", [[], ["--raw"]])
def test_a_baseline_keeps_its_score_after_an_edit(flags, grid, command, refusal, monkeypatch):
    flags = "--model", grid[2], *flags
    before = command(evaluate, *flags).out
    monkeypatch.setattr("model.attention.attend", sharper_attention)
    assert command(evaluate, *flags).out == before
    assert "code.zip" in refusal(evaluate, *flags, "--beam-size", 2)
    assert command(evaluate, *flags, "--with-edits").out != before


def test_a_pattern_is_expanded_and_the_baseline_and_metric_are_chosen(grid, command, refusal):
    flags = "--model", grid[0].parent / "[nwm]*", "--metric", "ter"
    out = command(evaluate, *flags, "--baseline", grid[0]).out
    header, *rows = (line.split() for line in out.split("\n\n")[0].splitlines())
    assert len(rows) == 3 and "TER" in header
    assert f"against {grid[0]}," in out and f"{rows[0][0]} has the lowest TER" in out
    assert "none of the systems" in refusal(evaluate, *flags, "--baseline", "other")
    assert "matches" in refusal(evaluate, "--model", grid[0].parent / "*.missing")


def test_latex_has_a_label_the_best_in_bold_the_decoding_and_no_path(grid, command):
    out = command(evaluate, "--model", *grid, "--raw", "--format", "latex").out
    assert str(grid[0].parent) not in out and r"\label{tab:" in out
    assert "by the model alone (raw), with a beam of 1" in out
    first_row = out.split(r"\hline")[2].strip().splitlines()[0]
    assert re.search(r"& +\\textbf\{\d+\.\d\d\}", first_row)


def test_saved_outputs_give_the_same_scores_as_files(grid, command, tmp_path):
    flags = "--model", grid[0], grid[2], "--save-outputs", tmp_path, "--json"
    of_models = json.loads(command(evaluate, *flags).out)
    outputs = tmp_path / "narrow.txt", tmp_path / "middle.txt"
    flags = "--hyp", *outputs, "--ref", tmp_path / "reference.txt", "--json"
    of_files = json.loads(command(evaluate, *flags).out)
    assert [system["chrf"] for system in of_files] == [system["chrf"] for system in of_models]
    assert (tmp_path / "source.txt").read_bytes() == (grid[0].parent / "test.de").read_bytes()


def test_latex_is_one_table_whose_caption_explains_its_marks(grid, command, tmp_path):
    labels = "50% & $x_1$", "[wide]", "#3 {a}\\"
    out = command(evaluate, "--model", *grid, "--label", *labels, "--format", "latex").out
    (caption,) = re.findall(r"\\caption\{(.*)\}", out)
    assert out.count(r"\begin{tabular}") == 1 and r"50\% \& \$x\_1\$" in out
    assert "standard deviation over the seeds" in caption and "marks p" in caption
    if latex := shutil.which("pdflatex"):
        document = f"\\documentclass{{article}}\\begin{{document}}\n{out}\\end{{document}}"
        (tmp_path / "a.tex").write_text(document, encoding="utf-8")
        subprocess.run([latex, "-halt-on-error", "a.tex"], cwd=tmp_path, check=True)


def test_the_plot_has_a_line_for_each_group_and_a_band_for_seeds(grid, command, tmp_path):
    labels = "_narrow", "$wide$", "middle"
    command(evaluate, "--model", *grid, "--label", *labels, "--plot", tmp_path / "a.svg")
    picture = (tmp_path / "a.svg").read_text(encoding="utf-8")
    assert [picture.count(f">{label}<") for label in labels] == [1, 1, 1]
    assert len(re.findall(r'id="\w*PolyCollection_\d', picture)) == 2  # one in each panel


def test_mistakes_with_labels_and_plots_are_named(grid, refusal):
    assert "--label has 1 names" in refusal(evaluate, "--model", *grid, "--label", "one")
    assert ".pdf" in refusal(evaluate, "--model", grid[0], "--plot", grid[0].parent / "a.gif")
    model = grid[0] / "model" / "config.json"
    before = model.read_bytes()
    assert "would overwrite" in refusal(evaluate, "--model", grid[0], "--plot", model)
    assert model.read_bytes() == before


@pytest.mark.parametrize(("lines", "is_significant"), [(5, False), (40, True)])
def test_the_report_opens_with_a_verdict_that_needs_enough_sentences(
    lines, is_significant, command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_lines(Path("right"), [f"The dog number {n} sees the cat." for n in range(lines)])
    write_lines(Path("wrong"), ["No idea at all."] * lines)
    out = command(evaluate, "--ref", "right", "--hyp", "wrong", "right", "--report", "a.html").out
    opening = Path("a.html").read_text(encoding="utf-8").split("<h2>")[0]
    assert ("right is significantly better" in opening) == is_significant
    assert ("needs 30 sentences" in opening) != is_significant
    assert bool(re.search(r"\d\*", out)) == is_significant
