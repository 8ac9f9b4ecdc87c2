"""Stored weights are refused by code that would change their output."""

import shutil

import pytest
from helpers import FIXTURES, copy_source, edit, random_model, run_python, sharper_attention

import serve
import train
import translate
from inference import Translator, load_model, save_model
from inference.probe import TOLERANCE, probe
from model.attention import attend
from utils import DolmetschError

LINE = "Der Hund sieht die Katze."


@pytest.fixture
def unscaled(monkeypatch):
    return lambda: monkeypatch.setattr("model.attention.attend", sharper_attention)


def test_each_command_refuses_changed_weights_unless_asked(
    sample_runs, unscaled, refusal, command, few_pairs, no_curves, tmp_path
):
    run = sample_runs("lstm")
    unscaled()
    fine_tuning = "--init-from", run, "--data", "sample", "--max-steps", 1, "--out", tmp_path
    for script, *flags in (
        (translate, "--model", run, LINE),
        (serve, "--model", run),
        (train, *fine_tuning),
    ):
        message = refusal(script, *flags)
        assert str(run.resolve() / "code.zip") in message and "--with-edits" in message
    assert command(translate, "--model", run, "--with-edits", LINE).out
    assert "val: BLEU" in command(train, *fine_tuning, "--with-edits").out


def test_the_bundled_model_has_a_probe(unscaled):
    unscaled()
    with pytest.raises(DolmetschError, match="--with-edits"):
        load_model("pretrained")


def test_an_edit_that_keeps_the_output_opens_the_model(sample_runs, monkeypatch):
    calls = []
    run = sample_runs("lstm")
    monkeypatch.setattr("model.attention.attend", lambda *args: calls.append(1) or attend(*args))
    load_model(run)
    assert calls


def test_unchanged_code_does_not_run_the_probe(tmp_path, monkeypatch):
    save_model(load_model(FIXTURES / "format-3" / "gru"), tmp_path)
    monkeypatch.setattr("inference.probe.probe", None)
    assert Translator(tmp_path).translate(LINE)


def test_a_model_without_a_probe_opens(sample_runs, unscaled, tmp_path):
    folder = shutil.copytree(sample_runs("lstm") / "model", tmp_path / "model")
    (folder / "probe.json").unlink()
    unscaled()
    assert Translator(folder).translate(LINE)


def test_weights_in_fp16_have_their_own_probe(sample_runs, tmp_path, monkeypatch):
    save_model(load_model(sample_runs("lstm")), tmp_path, half=True)
    monkeypatch.setattr("inference.probe.model_code_key", lambda: "a new release")
    monkeypatch.setattr("inference.probe.TOLERANCE", 1e-4)
    assert load_model(tmp_path).network


def test_rounding_stays_far_below_the_tolerance(architecture):
    network = random_model(architecture)
    in_fp32 = probe(network)
    assert (probe(network.double()) - in_fp32).abs().max() < TOLERANCE / 5


@pytest.mark.slow
def test_a_conversion_that_was_made_with_edits_serves_no_other_call(tmp_path):
    """The stock attention is an edit too, for weights that were trained with another."""

    def translated(*flags):
        return run_python("translate.py", "--model", "run", *flags, LINE, cwd=tmp_path)

    attention, scaled = (
        copy_source(tmp_path) / "model/attention.py",
        " / math.sqrt(queries.size(-1)),",
    )
    edit(attention, scaled, " * 1.0,")
    flags = "--data sample --preset transformer --max-steps 30 --beam-size 1 --out run"
    assert run_python("train.py", *flags.split(), cwd=tmp_path).returncode == 0
    edit(attention, " * 1.0,", scaled)
    assert "on ctranslate2" in translated("--with-edits").stderr
    assert "--with-edits" in translated().stderr

    shutil.unpack_archive(tmp_path / "run/code.zip", tmp_path / "its-code")
    done = run_python("its-code/translate.py", "--model", "run", LINE, cwd=tmp_path)
    assert done.returncode == 0 and done.stdout, done.stderr
