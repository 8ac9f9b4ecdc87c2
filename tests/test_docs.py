"""The manual's examples and recipes work, and its links and tables hold."""

import json
import re
import sys
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from helpers import (
    ROOT,
    TORCHRUN,
    copy_source,
    edit,
    history_of,
    needs_simulator,
    results_of,
    run_python,
    write_lines,
    write_pairs,
)

import translate
from benchmarks.results_table import read_runs, table
from config import VERSION
from data import load_sample
from train import train

PAGES = [
    *ROOT.glob("*.md"),
    *(ROOT / "docs").glob("*.md"),
    *ROOT.glob("*/README.md"),
    ROOT / "model/pretrained/README.md",
]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def examples(name):
    return re.findall(r"```python\n(.*?)```", page(name), re.DOTALL)


@pytest.mark.slow
def test_the_library_example_is_short_and_learns(capsys):
    example = examples("models.md")[-1]
    assert len(example.splitlines()) < 60
    exec(example, {"__name__": "__main__"})
    assert capsys.readouterr().out.splitlines()[-1] == "The dog sees the cat."


@pytest.mark.slow
def test_the_tutorial_runs_on_the_sample_and_attention_helps(monkeypatch):
    cells = json.loads(page("tutorial.ipynb"))["cells"]
    program = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    program = program.replace('DATA = "multi30k"', 'DATA = "sample"').replace(
        "EPOCHS = 3", "EPOCHS = 2"
    )
    monkeypatch.setattr("matplotlib.pyplot.show", lambda: None)
    monkeypatch.setattr("sys.path", list(sys.path))
    exec(program, found := {})
    assert found["attentive_bleu"] > max(found["plain_bleu"], 50)
    assert found["weights"].shape == (len(found["words"]), len(found["tokens"]))


def test_the_results_table_is_made_from_the_stored_runs():
    assert table(read_runs()) in page("results.md")


def test_the_readme_repeats_the_stored_figures():
    readme, runs = page("../README.md"), read_runs()
    rows = re.findall(r"(?m)^\| `([\w-]+)`.* \| ([\d.]+) \| (\d+) min \|$", readme)
    assert len(rows) >= 7
    for name, bleu, minutes in rows:
        assert bleu == f"{runs[name]['test']['bleu']:.1f}", name
        assert int(minutes) == round(runs[name]["train_seconds"] / 60), name


def test_the_changelog_opens_with_this_version():
    assert re.findall(r"(?m)^## (\S+)", page("../CHANGELOG.md"))[0] == VERSION


def test_the_optuna_example_reports_a_stopped_trial_as_pruned(few_pairs, no_curves):
    example = next(code for code in examples("training.md") if "optuna" in code)
    example = example.replace("import optuna", "").split("optuna.create_study")[0]
    pruned = type("TrialPruned", (Exception,), {})
    quick = partial(train, data="sample", hidden_size=8, epochs=2, beam_size=1)
    exec(example, names := {"train": quick, "optuna": SimpleNamespace(TrialPruned=pruned)})
    trial = Mock(**{"suggest_float.return_value": 0.01, "should_prune.return_value": True})
    with pytest.raises(pruned):
        names["objective"](trial)
    assert trial.report.call_count == 1


def apply_diff(diff, folder):
    """A recipe's diff has a `--- file` line before each hunk, and no line numbers."""
    for name, hunk in re.findall(r"(?m)^--- (\S+)\n((?:(?:[ +]|-(?!--)).*\n)+)", diff):
        old, new = (
            "".join(line[1:] for line in hunk.splitlines(True) if line[0] in marks)
            for marks in (" -", " +")
        )
        edit(folder / name, old, new)


@pytest.mark.slow
def test_the_recipes_add_a_ratio_a_loss_a_metric_and_an_architecture(tmp_path):
    copy_source(tmp_path)
    recipes = re.findall(r"```diff\n(.*?)```", page("walkthrough.md"), re.DOTALL)
    assert [len(set(re.findall(r"(?m)^--- (\S+)", diff))) for diff in recipes] == [2] * 7
    for diff in recipes:
        apply_diff(diff, tmp_path)
    flags = "--data sample --tokens subwords --hidden-size 16 --max-steps 3 --beam-size 1 --out run"
    new = "--z-loss 10 --select-by exact --encoder bag"
    done = run_python("train.py", *flags.split(), *new.split(), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    (row,) = history_of(tmp_path / "run")
    assert row["train_loss"] > 100 and "val_exact" in row and "exact 0.0000" in done.stderr
    assert results_of(tmp_path / "run")["settings"]["encoder"] == "bag"

    program = (
        "from train import train\nfor ratio in 1.0, 0.0: train(teacher_forcing_ratio=ratio, {})"
    )
    settings = "data='sample', epochs=1, beam_size=1, out=str(ratio)"
    assert run_python("-c", program.format(settings), cwd=tmp_path).returncode == 0
    (forced,), (free,) = (history_of(tmp_path / ratio) for ratio in ("1.0", "0.0"))
    assert free["train_loss"] > forced["train_loss"] + 0.1


WEIGHTED = """from inference import Translator
from train import train
def stop(row): return row["epoch"] == 2
settings = dict(data="pairs.tsv", preset="lstm", hidden_size=32, epochs=5, beam_size=1)
settings |= dict(sentence_weights="weights.txt", encoder_penalty=0.01, realign=False)
train(out="whole", **settings)
train(out="resumed", on_validation=stop, **settings)
train(resume="resumed")
print(*Translator("whole", raw=True).translate(["Der Hund sieht die Katze."]))
"""


@pytest.mark.slow
def test_sentence_weights_follow_their_lines_through_cleaning_resuming_and_torchrun(tmp_path):
    """Two of three pairs have a wrong target and the weight 0. Others are dropped by cleaning."""
    copy_source(tmp_path)
    recipes = re.findall(r"```diff\n(.*?)```", page("walkthrough.md"), re.DOTALL)
    for diff in (recipes[1], recipes[3]):
        assert len(re.findall(r"(?m)^\+", diff)) <= 20
        apply_diff(diff, tmp_path)
    rows = []
    for number, (source, target) in enumerate(list(load_sample().train.pairs())[:300]):
        rows += [("Leer.", "", 0)] * (number % 7 == 0)
        rows += [(source, target, 1)]
        rows += [(source, f"{word} {target}", 0) for word in ("Wrong", "False")]
    write_pairs(tmp_path / "pairs.tsv", [row[:2] for row in rows])
    write_lines(tmp_path / "weights.txt", [row[2] for row in rows])
    done = run_python("-c", WEIGHTED, cwd=tmp_path)
    assert done.stdout.startswith("The "), done.stdout + done.stderr
    whole, resumed = (
        torch.load(tmp_path / n / "checkpoint.pt")["model"] for n in ("whole", "resumed")
    )
    torch.testing.assert_close(whole, resumed, atol=0, rtol=0)

    if sys.platform == "linux":
        flags = "train.py --data pairs.tsv --preset lstm --hidden-size 32 --max-steps 3 --dropout 0"
        flags += " --sentence-weights weights.txt --encoder-penalty 1 --no-realign --beam-size 1"
        for out, launcher in (("one", ()), ("two", TORCHRUN)):
            arguments = *launcher, *flags.split(), "--precision", "fp32", "--out", out
            done = run_python(*arguments, cwd=tmp_path, GLOO_SOCKET_IFNAME="lo")
            assert done.returncode == 0, done.stderr
        (one,), (two,) = (history_of(tmp_path / out) for out in ("one", "two"))
        assert two["train_loss"] == pytest.approx(one["train_loss"], rel=1e-3)


COPYING = """import torch
from inference import Translator, load_model
from train import train
results = train(preset="transformer", data="sample", copy_gate=True, epochs=3, out="run")
assert results["val"]["bleu"] > 50, results["val"]
network = load_model("run").network.eval()
network.gate.bias.data.fill_(-50)  # so that it can only copy
src = torch.tensor([[20, 30, 3]])
probabilities = network(src, torch.tensor([[2, 20]])).exp()
torch.testing.assert_close(probabilities[..., src[0]].sum(-1), torch.ones(1, 2))
assert Translator("run").engine.name == "torch"  # CTranslate2 would leave the gate out
"""


@pytest.mark.slow
def test_the_copy_gate_learns_and_copies(tmp_path):
    copy_source(tmp_path)
    apply_diff(re.findall(r"```diff\n(.*?)```", page("walkthrough.md"), re.DOTALL)[-1], tmp_path)
    done = run_python("-c", COPYING, cwd=tmp_path)
    assert done.returncode == 0, done.stderr


def test_the_grid_can_be_run_again_without_training(tmp_path, monkeypatch, few_pairs, no_curves):
    grid = next(code for code in examples("training.md") if "grid/" in code)
    monkeypatch.chdir(tmp_path)
    quick = partial(train, data="sample", max_steps=1, beam_size=1)
    grid = grid.replace("(64, 128)", "(8,)").replace("[1, 2, 3]", "[1]")
    exec(grid, {"train": quick})
    monkeypatch.setattr("training.Trainer.step", None)
    exec(grid, {"train": quick})
    assert len(list(tmp_path.glob("grid/*/seed-1/results.json"))) == 2


@pytest.mark.slow
def test_the_examples_of_translating_run(tmp_path, monkeypatch, command, capsys):
    monkeypatch.chdir(tmp_path)
    command(translate, "--model", "pretrained", "--export-ctranslate2", "exported")
    for code in (*examples("documents.md"), *examples("translating.md")):
        exec(code, {})
        assert "dog" in capsys.readouterr().out.splitlines()[-1] or "inspect" in code


RECIPE_SETTINGS = [
    {"teacher_forcing_ratio": 0.0},  # any other ratio draws a number for each padded position
    {"sentence_weights": "weights.txt"},
    {"z_loss": 0.1},
    {"encoder_penalty": 1.0},
    {"select_by": "exact"},
    {"encoder": "bag"},
    {"preset": "transformer", "copy_gate": True, "augment": 0.0},
]
WITH_AND_WITHOUT_REPLAY = """import simulated_gpu, torch
from data.corpora import sample
from train import train
sample.SIZES = 150, 10, 10
for number, settings in enumerate({}):
    weights = []
    for replay in (True, False):
        simulated_gpu.device.launches.clear()
        out, exact = f"{{number}}-{{replay}}", dict(dropout=0.0, precision="fp32")
        tiny = dict(data="sample", hidden_size=16, batch_size=25, epochs=1, beam_size=1)
        train(replay=replay, out=out, **exact, **tiny, **settings)
        assert (simulated_gpu.device.launches["graph"] > 2) == replay, settings
        weights.append(torch.load(f"{{out}}/checkpoint.pt", "cpu")["model"])
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)
"""


@pytest.mark.slow
@needs_simulator
def test_each_recipe_trains_on_a_gpu_as_it_does_without_replay(tmp_path):
    copy_source(tmp_path)
    recipes = re.findall(r"```diff\n(.*?)```", page("walkthrough.md"), re.DOTALL)
    assert len(recipes) == len(RECIPE_SETTINGS)
    for diff in recipes:
        apply_diff(diff, tmp_path)
    write_lines(tmp_path / "weights.txt", [line % 3 for line in range(150)])
    program = WITH_AND_WITHOUT_REPLAY.format(RECIPE_SETTINGS)
    done = run_python("-c", program, cwd=tmp_path, PYTHONPATH=str(ROOT / "tests"))
    assert done.returncode == 0, done.stderr


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_link_leads_somewhere(path):
    text = re.sub(r"(?s)```.*?```|`[^`]*`", "", path.read_text(encoding="utf-8"))
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = path.parent / name if name else path
        assert target.exists() and (not anchor or anchor in anchors(target)), (name, anchor)
