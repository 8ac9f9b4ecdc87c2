"""The torch engine's int8 layers, against the plain ones."""

import pytest
import torch
from helpers import FIXTURES, random_model, random_sentences
from torch import nn
from torch.testing import assert_close

import translate
from data import load_sample
from inference import Translator, load_model
from inference.engines.int8 import Int8Linear, Int8RNN, in_int8


def test_a_product_is_near_the_plain_one_whatever_the_other_rows():
    torch.manual_seed(0)
    linear, inputs = nn.Linear(40, 30), torch.randn(4, 1, 40)
    inputs *= torch.tensor([0, 0.01, 1, 100])[:, None, None]
    ours = Int8Linear(linear.weight, linear.bias)
    for row, found in zip(inputs, ours(inputs), strict=True):
        assert (found - linear(row)).norm() <= 0.02 * (linear(row) - linear.bias).norm()
        assert_close(found, ours(row))


@pytest.mark.parametrize("cell", [nn.LSTM, nn.GRU])
def test_an_rnn_is_near_torchs_from_zeros_and_from_a_state(cell):
    torch.manual_seed(0)
    rnn, inputs = cell(10, 16, 2, batch_first=True), torch.randn(3, 5, 10)
    with torch.no_grad():
        for state in (None, rnn(inputs)[1]):
            assert_close(Int8RNN(rnn)(inputs, state), rnn(inputs, state), atol=0.01, rtol=0)


@torch.no_grad()
def test_a_model_is_near_the_plain_one_which_is_left_as_it_was(architecture):
    model, src, tgt = random_model(architecture), random_sentences([5, 2]), random_sentences([3, 3])
    plain, ours = model(src, tgt), in_int8(model)(src, tgt)
    assert 0 < (ours - plain).norm() < 0.1 * plain.norm()
    assert torch.equal(model(src, tgt), plain)


@pytest.mark.parametrize("has_vnni", [True, False])
def test_the_engine_takes_int8_where_it_is_faster(has_vnni, sample_runs, monkeypatch, caplog):
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: has_vnni)
    model, lines = load_model(sample_runs("lstm")), load_sample().val.sources[:10]
    translator = Translator(model, precision="int8")
    assert translator.translate(lines) == Translator(model).translate(lines)
    assert isinstance(translator.engine.network.classifier, Int8Linear) == has_vnni
    assert ("works in fp32" in caplog.text) != has_vnni


def test_auto_takes_int8_for_a_stored_recurrent_model_and_scores_in_fp32(sample_runs, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: True)
    run, pair = sample_runs("lstm"), (["Ein Hund rennt."], ["A dog runs."])
    default, reference = Translator(run, device="cpu"), Translator(run, engine="torch")
    assert isinstance(default.engine.network.classifier, Int8Linear)
    assert default.score(*pair) == Translator(run, device="cpu", precision="fp32").score(*pair)
    for exact in (reference, Translator(run, precision="fp32"), Translator(load_model(run))):
        assert exact.engine.network.classifier.weight.dtype == torch.float32


def test_int8_is_refused_on_a_gpu(refusal):
    flags = "--model", FIXTURES / "format-1" / "lstm", "--precision", "int8", "--device", "cuda"
    assert "is for a CPU" in refusal(translate, "Ein Hund.", *flags)
