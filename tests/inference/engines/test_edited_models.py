"""An edit of model/ reaches every translation: each fast path checks itself, or steps aside."""

import pytest
import torch
from helpers import FIXTURES, copy_source, edit, random_model, run_python, sharper_attention
from torch import nn

from inference import Translator, export_ctranslate2
from inference.engines import ctranslate2_engine
from inference.engines.int8 import in_int8
from model.attention import LuongAttention, Memory, attend

LINE = "Zwei junge Männer spielen im Park Fußball."


def local_attention(queries, memory, masked):
    """No query sees beyond the 20th position, which changes nothing in a short sentence."""
    return attend(queries, memory, masked | (torch.arange(masked.size(-1)) > 20))


EDITS = {
    "unscaled": ("model.attention.attend", sharper_attention),
    "local": ("model.attention.attend", local_attention),
    "gelu": (
        "model.transformer.FeedForward.forward",
        lambda self, x: self.output(nn.functional.gelu(self.inner(x))),
    ),
}


@pytest.mark.parametrize("change", EDITS.values(), ids=EDITS)
def test_ctranslate2_steps_aside_for_an_edited_network(change, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(ctranslate2_engine, "user_cache", lambda: tmp_path / "user")
    monkeypatch.setattr(*change)
    translator = Translator("pretrained", with_edits=True)
    assert translator.engine.name == "torch" and "edited code" in caplog.text
    with pytest.raises(ValueError, match=r"edited code.*--engine torch"):
        Translator("pretrained", engine="ctranslate2", with_edits=True)
    with pytest.raises(ValueError, match="edited code"):
        export_ctranslate2("pretrained", tmp_path / "out", with_edits=True)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_conversion_does_not_outlive_an_edit(tmp_path):
    def translate():
        flags = "--model", FIXTURES / "format-5" / "rotary", "Der Hund sieht die Katze."
        return run_python("translate.py", *flags, cwd=tmp_path).stderr

    copy_source(tmp_path)
    assert "on ctranslate2" in translate()
    edit(tmp_path / "model/attention.py", " / math.sqrt(queries.size(-1)),", " * 4,")
    assert "on torch" in translate()


def test_int8_keeps_a_subclass_and_steps_aside_if_code_reads_a_weight(monkeypatch, caplog):
    class Squashed(nn.Linear):
        def forward(self, inputs):
            return super().forward(inputs).tanh()

    model = random_model("lstm")
    model.seq2seq.decoder.readout.__class__ = Squashed
    rounded = in_int8(model)
    assert rounded is not model and type(rounded.seq2seq.decoder.readout) is Squashed

    def project(self, outputs):
        return Memory(outputs @ self.key.weight.T, outputs)

    monkeypatch.setattr(LuongAttention, "project_keys_values", project)
    assert in_int8(model) is model and "fp32 is used" in caplog.text
