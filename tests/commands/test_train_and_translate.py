"""train.py and translate.py, as a user runs them."""

import json

import pytest
from helpers import FIXTURES, ROOT, SAMPLE_BLEU, run_python

import train
import translate
from config import PRESETS
from data import load_sample
from inference import Translator

TINY = FIXTURES / "format-1" / "transformer"
CLASSIC = FIXTURES / "format-2" / "classic-lstm"


def test_each_preset_learns_the_sample_and_writes_its_folder(preset, sample_runs):
    run = sample_runs(preset)
    files = {"model", "checkpoint.pt", "train.log", "metrics.jsonl", "curves.png", "test.hyp"}
    assert {path.name for path in run.iterdir()} == files | {
        "code.zip",
        "results.json",
        "seen.npz",
        "translations.json",
    }
    results = json.loads((run / "results.json").read_bytes())
    history = [json.loads(row) for row in (run / "metrics.jsonl").read_text().splitlines()]
    assert results["val"]["bleu"] > SAMPLE_BLEU[preset]
    assert results["train_pairs"] == 3000
    assert results["steps"] == history[-1]["step"]
    assert len(history) == results["settings"]["epochs"]
    assert min(results["train_seconds"], results["target_tokens_per_second"]) > 0
    assert "torch" in results["versions"]
    assert results["hardware"]["device"] == "cpu"
    assert (run / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert f"epoch {len(history)}," in (run / "train.log").read_text(encoding="utf-8")


def test_results_are_what_sacrebleu_gives_for_the_output_of_translate(tmp_path, command):
    """A half-trained model, so that the scores are far from both 0 and 100."""
    run, src, ref, hyp = (tmp_path / name for name in ("run", "test.de", "test.en", "test.hyp"))
    command(train, "--data", "sample", "--max-steps", 50, "--out", run)
    test = load_sample().test
    src.write_text("\n".join(test.sources), encoding="utf-8")
    ref.write_text("\n".join(test.targets), encoding="utf-8")
    command(translate, "--model", run, "--engine", "torch", "--input", src, "--output", hyp)
    assert hyp.read_text(encoding="utf-8") == (run / "test.hyp").read_text(encoding="utf-8")
    done = run_python(
        "-m", "sacrebleu", ref, "-i", hyp, "-m", "bleu", "chrf", "-w", 4, cwd=tmp_path
    )
    bleu, chrf = json.loads(done.stdout)
    results = json.loads((run / "results.json").read_bytes())["test"]
    assert 1 < results["bleu"] < 90
    assert (results["bleu"], results["chrf"]) == pytest.approx(
        (bleu["score"], chrf["score"]), abs=1e-4
    )
    assert (results["signature"], results["chrf_signature"]) == (
        bleu["signature"],
        chrf["signature"],
    )


def test_a_fresh_clone_translates_offline_without_spacy_and_writes_nothing(tmp_path, empty_cache):
    done = run_python("-X", "importtime", ROOT / "translate.py", "Zwei junge Männer…", cwd=tmp_path)
    assert done.stdout == Translator("pretrained").translate("Zwei junge Männer…") + "\n"
    assert "pretrained" in done.stderr
    assert " spacy\n" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_line_may_begin_with_a_dash(command):
    flags = "--model", TINY, "--engine", "torch", "--", "--Hund", "-Katze"
    assert len(command(translate, *flags).out.splitlines()) == 2


@pytest.mark.slow
def test_standard_input_is_utf8_whatever_the_locale(sample_runs, tmp_path):
    lines = "\ufeffDer Mann trägt die Tasche.\r\n\r\nDie Ma\u0308nner sehen den Hund."
    script = ROOT / "translate.py", "--model", sample_runs("lstm") / "model"
    done = run_python(*script, cwd=tmp_path, stdin=lines, PYTHONIOENCODING="ascii")
    assert done.stdout == "The man carries the bag.\n\nThe men see the dog.\n"


def test_n_best_as_rows_and_as_json(command):
    arguments = "Der Hund.", "Die Katze.", "--model", TINY, "--n-best", 3
    rows = [row.split("\t") for row in command(translate, *arguments).out.splitlines()]
    objects = [json.loads(row) for row in command(translate, *arguments, "--json").out.splitlines()]
    assert [item["source"] for item in objects] == ["Der Hund.", "Die Katze."]
    assert len(rows) == 6
    assert rows == [
        [str(number), f"{found['score']:.4f}", found["text"]]
        for number, item in enumerate(objects, 1)
        for found in item["translations"]
    ]


@pytest.mark.parametrize("script", ["train.py", "translate.py"])
@pytest.mark.parametrize("flag", ["--help", "--no-such-flag"])
def test_help_and_a_mistyped_flag_load_no_heavy_library(script, flag, tmp_path):
    done = run_python("-X", "importtime", ROOT / script, flag, cwd=tmp_path)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "config" in loaded
    assert not loaded & {"torch", "spacy", "matplotlib"}
    assert ("--beam-size" in done.stdout) == (done.returncode == 0) == (flag == "--help")


def test_a_mistake_ends_with_one_line_and_a_status(tmp_path):
    done = run_python(ROOT / "train.py", "--preset", "lsmt", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == f"error: There is no preset 'lsmt'; choose from {', '.join(PRESETS)}.\n"


@pytest.mark.parametrize(
    ("script", "arguments", "message"),
    [
        (train, ["--device", "cuda:99"], "--device cpu"),
        (train, ["--device", "tpu"], "no device 'tpu'"),
        (train, ["--device", "cpu", "--precision", "fp16"], "fp16 is for GPUs"),
        (train, ["--data", "wmt"], "no file or folder"),
        (train, ["--data", "sample", "--tgt-lang", "fr"], "sample has no de-fr, only de-en"),
        (train, ["--config", "absent.toml"], "absent.toml: No such file"),
        (train, ["--epochs", 0], "--epochs cannot be 0"),
        (train, ["--epochs", 2, "--epochs=3"], "--epochs is given twice"),
        (train, ["--rotary", "--no-rotary"], "--rotary is given twice"),
        (train, ["--seeds", 1, 1], "one seed twice"),
        (train, ["--back-translate", "mono.en"], "--back-model"),
        (train, ["--preset", "classic-transformer", "--learning-rate", 1], "--schedule linear"),
        (train, ["--out", TINY], "never overwritten"),
        (train, ["--resume", "absent"], "checkpoint.pt"),
        (train, ["--resume", TINY, "--hidden-size", 32], "has --hidden-size 8"),
        (translate, ["--input", "absent.txt"], "absent.txt: No such file"),
        (translate, ["Hund", "--input", "absent.txt"], "not both"),
        (translate, ["--input", __file__, "--output", __file__], "overwrite the input"),
        (translate, ["Hund", "--output", "absent/out.txt"], "no folder absent"),
        (translate, ["Hund", "--model", "absent"], "no model in absent"),
        (translate, ["Hund", "--device", "cuda:99"], "--device cpu"),
        (translate, ["Hund", "--beam-size", 0], "from 1 to 100"),
        (
            translate,
            ["Hund", "--model", CLASSIC, "--coverage-penalty", 1],
            "needs a model with att",
        ),
        (translate, ["Hund", "--n-best", 101], "from 1 to 100"),
        (translate, ["Hund", "--batch-size", 0], "at least 1"),
        (translate, ["M\udce4nner"], "not valid text"),
    ],
)
def test_mistakes_are_named(
    script, arguments, message, refusal, tmp_path, monkeypatch, empty_cache
):
    monkeypatch.chdir(tmp_path)
    assert message in refusal(script, *arguments)
    assert not list(tmp_path.iterdir())


def test_a_diverged_run_says_so_in_its_log_too(refusal, tmp_path):
    message = refusal(train, "--data", "sample", "--learning-rate", 1e30, "--out", tmp_path)
    assert "not finite" in message
    assert message in (tmp_path / "train.log").read_text(encoding="utf-8")
    assert not (tmp_path / "model").exists()
