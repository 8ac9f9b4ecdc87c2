"""Attention, input feeding and GNMT's stacks, against their equations."""

import math

import pytest
import torch
from helpers import random_model, random_sentences
from torch import nn
from torch.testing import assert_close

from config import PAD
from model import DecoderWrapper
from model.attention import Memory, attend, make_attention
from model.positions import FIRST_POSITIONS, RotaryPositions

SRC, TGT = random_sentences([5]), random_sentences([4], seed=1)
SCORES = {
    "dot": lambda _, q, k: q @ (k[:4] + k[4:]) / math.sqrt(4),
    "general": lambda a, q, k: q @ a.key.weight @ k / math.sqrt(4),
    "additive": lambda a, q, k: a.v @ torch.tanh(a.query(q) + a.key.weight @ k),
}


def test_attend_equals_torchs_attention():
    torch.manual_seed(0)
    queries, keys, values = torch.randn(3, 2, 4, 5, 8)
    future = torch.ones(5, 5, dtype=torch.bool).triu(1)
    expected = nn.functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)
    assert_close(attend(queries, Memory(keys, values), future)[0], expected)


@pytest.mark.parametrize("kind", SCORES)
def test_each_kind_follows_its_equation(kind):
    torch.manual_seed(0)
    attention, _ = make_attention(kind, 4, 8)
    queries, outputs = torch.randn(1, 2, 4), torch.randn(1, 5, 8)
    padding = torch.tensor([[False, False, False, True, True]])
    contexts, _ = attention(queries, attention.project_keys_values(outputs), padding)
    for query, context in zip(queries[0], contexts[0], strict=True):
        scores = torch.stack([SCORES[kind](attention, query, key) for key in outputs[0, :3]])
        assert_close(context, scores.softmax(0) @ outputs[0, :3])


def test_multi_head_attention_equals_torchs():
    torch.manual_seed(0)
    ours, width = make_attention("multi-head", 4, 8, heads=2)
    theirs = nn.MultiheadAttention(width, 2, bias=False, kdim=8, vdim=8, batch_first=True)
    ours.query.weight, ours.key.weight = theirs.q_proj_weight, theirs.k_proj_weight
    ours.value.weight, ours.output.weight = theirs.v_proj_weight, theirs.out_proj.weight
    queries, outputs = torch.randn(1, 2, 4), torch.randn(1, 5, 8)
    padding = torch.tensor([[False, False, False, True, True]])
    expected = theirs(queries, outputs, outputs, key_padding_mask=padding)
    assert_close(ours(queries, ours.project_keys_values(outputs), padding), expected)


@pytest.mark.parametrize("length", [8, FIRST_POSITIONS + 1])
def test_a_rotation_is_a_product_with_a_complex_unit(length):
    torch.manual_seed(0)
    inputs = torch.randn(2, length, 4)
    angles = torch.arange(length)[:, None] * torch.tensor([1, 0.01])
    turned = torch.complex(*inputs.chunk(2, -1)) * torch.exp(1j * angles)
    expected = torch.cat([turned.real, turned.imag], -1)
    assert_close(RotaryPositions(4)(inputs[:, -3:], inputs), (expected[:, -3:], expected))


@pytest.mark.parametrize("rotary", [True, False])
def test_only_a_rotary_encoder_reads_a_shifted_sentence_alike(rotary):
    encoder = random_model("rotary", rotary=rotary).seq2seq.encoder
    shifted = encoder(nn.functional.pad(SRC, (3, 0), value=PAD))[0][:, 3:]
    assert torch.allclose(shifted, encoder(SRC)[0], atol=1e-4) == rotary


def test_input_feeding_gives_each_output_to_the_next_step():
    seq2seq = random_model("general-fed").seq2seq
    read = []
    seq2seq.decoder.rnn.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0]))
    outputs = seq2seq(SRC, TGT)
    words, fed = torch.cat(read, dim=1).chunk(2, dim=-1)
    assert_close(words, seq2seq.decoder.embedding(TGT))
    assert_close(fed[:, 1:], outputs[:, :-1])
    assert not fed[:, 0].any()


def test_a_decoder_that_makes_no_sense_is_refused():
    with pytest.raises(ValueError, match="input_feeding needs"):
        DecoderWrapper(8, 8, 1, 12, input_feeding=True)
    with pytest.raises(ValueError, match="dot attention"):
        DecoderWrapper(8, 8, 1, 12, attention_type="dot", memory_size=5)


def test_gnmts_encoder_reads_both_ways_at_the_bottom_and_adds_above():
    encoder = random_model("gnmt", encoder_residual=False).seq2seq.encoder
    embedded = encoder.embedding(SRC)
    backward = encoder.backwards(embedded.flip(1))[0].flip(1)
    x = torch.cat([encoder.forwards(embedded)[0], backward], dim=-1)
    second, third = encoder.layers
    x = x + second(x)[0]
    assert_close(encoder(SRC)[0], encoder.norm(x + third(x)[0]))


def test_gnmts_bottom_layer_attends_for_all_above():
    seq2seq = random_model("gnmt").seq2seq
    decoder = seq2seq.decoder
    x = decoder.bottom(decoder.embedding(TGT))[0]
    context, _ = decoder.attention(x, seq2seq.start(SRC).memory, SRC == PAD)
    second, third = decoder.layers
    x = x + second(torch.cat([x, context], dim=-1))[0]
    x = x + third(torch.cat([x, context], dim=-1))[0]
    expected = decoder.norm(decoder.readout(torch.cat([x, context], dim=-1)))
    assert_close(seq2seq(SRC, TGT), expected)
