"""The laws that every architecture obeys."""

import pytest
import torch
from helpers import ATTENDING, random_model, random_sentences
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.testing import assert_close

from config import PAD, PRESETS, ModelConfig, SettingError
from model import DecoderWrapper, Encoder, Seq2Seq, TranslationModel
from model.layers import Dropout

SRC, TGT = random_sentences([5, 1, 8]), random_sentences([6, 7, 2], seed=1)
CLOSE = {"atol": 1e-4, "rtol": 1e-4}


@pytest.mark.parametrize("stride", [1, 3])
def test_stepwise_equals_teacher_forced(architecture, stride):
    model = random_model(architecture)
    state, steps = model.start(SRC), []
    for tokens in TGT.split(stride, dim=1):
        log_probs, state = model.step(tokens, state)
        steps.append(log_probs)
    assert_close(torch.cat(steps, dim=1), model(SRC, TGT).log_softmax(-1), **CLOSE)


def test_batched_equals_alone(architecture):
    model = random_model(architecture)
    for src, tgt, together in zip(SRC, TGT, model(SRC, TGT), strict=True):
        alone = model(src[src != PAD][None], tgt[tgt != PAD][None])[0]
        assert_close(together[: len(alone)], alone, **CLOSE)


def test_a_selected_state_goes_on_as_its_rows_would(architecture):
    model, rows = random_model(architecture), torch.tensor([2, 0, 0, 1])
    _, state = model.step(TGT[:, :2], model.start(SRC))
    selected, _ = model.step(TGT[rows, 2:], state.select(rows))
    assert_close(selected, model.step(TGT[:, 2:], state)[0][rows], **CLOSE)


def test_every_weight_counts_and_so_does_word_order(architecture):
    model = random_model(architecture)
    model(SRC, TGT).square().sum().backward()
    assert [name for name, weight in model.named_parameters() if not weight.grad.any()] == []
    swapped = SRC[:1, [1, 0, 2, 3, 4, 5]]
    assert not torch.allclose(model(swapped, TGT[:1]), model(SRC[:1], TGT[:1]), **CLOSE)


@pytest.mark.parametrize("architecture", ATTENDING)
def test_attention_is_a_distribution_over_the_real_words(architecture):
    model = random_model(architecture)
    weights = model.step(TGT, model.start(SRC))[1].attention
    assert_close(weights.sum(-1), torch.ones(TGT.shape))
    assert not weights.mT[SRC == PAD].any()


KINDS = st.sampled_from(["rnn", "gnmt", "transformer"])
ANY_SHAPE = st.fixed_dictionaries(
    {},
    optional={
        "encoder": KINDS,
        "decoder": KINDS,
        "attention_type": st.sampled_from(["none", "dot", "general", "additive", "multi-head"]),
        "cell_type": st.sampled_from(["LSTM", "GRU"]),
        "encoder_layers": st.integers(1, 3),
        "decoder_layers": st.integers(1, 3),
        "hidden_size": st.sampled_from([7, 16]),
        "src_embedding_size": st.sampled_from([None, 5]),
        "tgt_embedding_size": st.sampled_from([None, 9]),
        **dict.fromkeys(
            ["bidirectional", "encoder_residual", "input_feeding", "context_rnn", "post_norm"],
            st.booleans(),
        ),
        "rotary": st.booleans(),
    },
)


@given(ANY_SHAPE)
@settings(max_examples=150)
def test_every_shape_that_is_not_refused_obeys_the_laws(shape):
    try:
        model = random_model("lstm", tie_classifier=False, **shape)
    except SettingError:
        assume(False)
    row = torch.tensor([1])
    _, state = model.step(TGT[:, :2], model.start(SRC))
    stepped, _ = model.step(TGT[row, 2:], state.select(row))
    assert_close(stepped, model(SRC[row, :2], TGT[row])[:, 2:].log_softmax(-1), **CLOSE)


@pytest.mark.parametrize("cell_type", ["LSTM", "GRU"])
@pytest.mark.parametrize("keep_cell", [True, False])
def test_the_encoder_equals_torchs_packed_bidirectional_rnn(cell_type, keep_cell):
    torch.manual_seed(0)
    encoder = Encoder(6, 8, 2, 12, cell_type, True, keep_cell=keep_cell)
    plain = getattr(nn, cell_type)(6, 8, 2, batch_first=True, bidirectional=True)
    plain.load_state_dict(
        {
            name.replace("l0", f"l{layer}{suffix}"): weight
            for suffix, rnns in (("", encoder.forwards), ("_reverse", encoder.backwards))
            for layer, rnn in enumerate(rnns)
            for name, weight in rnn.state_dict().items()
        }
    )
    real = SRC != PAD
    packed, expected = plain(pack_padded_sequence(encoder.embedding(SRC), real.sum(1), True, False))
    outputs, final = encoder(SRC)
    assert_close(outputs[real], pad_packed_sequence(packed, True)[0][real])
    if cell_type == "GRU":
        final, expected = [final], [expected]
    for ours, theirs in list(zip(final, expected, strict=True))[: 1 + keep_cell]:
        assert_close(ours, theirs[0::2] + theirs[1::2])


def test_encoder_and_decoder_can_be_called_apart():
    encoder, decoder = Encoder(6, 8, 2, 12), DecoderWrapper(10, 8, 2, 12)
    outputs, (h, c) = encoder(SRC)
    decoded, _ = decoder(TGT, decoder.start(outputs, (h, c), SRC == PAD))
    assert (outputs.shape, c.shape, decoded.shape) == ((3, 9, 8), (2, 3, 8), (3, 8, 8))
    with pytest.raises(ValueError, match="attention_type"):
        DecoderWrapper(10, 8, 2, 12, attention_type="lstm")


@pytest.mark.parametrize("preset", ["transformer", "hybrid", "gnmt"])
def test_the_subword_presets_have_one_embedding(preset):
    config = PRESETS[preset].updated(src_vocab_size=9, tgt_vocab_size=9)
    model = TranslationModel(config.model)
    assert model.classifier.weight is model.seq2seq.encoder.embedding.weight


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_from_bytes_behaves_as_torchs(rate):
    torch.manual_seed(0)
    inputs, dropout = torch.ones(50_001, 8), Dropout(rate)
    ours, plain = dropout(inputs), nn.functional.dropout(inputs, rate)
    # Column by column, so that each byte of a draw is checked.
    assert_close((ours == 0).float().mean(0), (plain == 0).float().mean(0), atol=0.015, rtol=0)
    assert ours.mean() == pytest.approx(1, abs=0.01)
    assert not torch.equal(ours, dropout(inputs))
    assert torch.equal(dropout.eval()(inputs), inputs)


@pytest.mark.parametrize("embedding_size", [32, 64])
@pytest.mark.parametrize("attention_type", ["standard", "general"])
def test_the_parts_fit_together(embedding_size, attention_type):
    encoder = Encoder(embedding_size, 64, 1, 50)
    decoder = DecoderWrapper(embedding_size, 64, 1, 40, attention_type=attention_type)
    config = ModelConfig(hidden_size=64, src_vocab_size=50, tgt_vocab_size=40)
    src, tgt = random_sentences([5, 2]), random_sentences([3, 4])
    by_hand = TranslationModel(config, seq2seq=Seq2Seq(config, encoder=encoder, decoder=decoder))
    model = TranslationModel.from_parts(encoder, decoder)
    assert model(src, tgt).shape == by_hand(src, tgt).shape == (2, 5, 40)
    assert (model.classifier.weight is decoder.embedding.weight) == (embedding_size == 64)
    assert model.config.attends == (attention_type == "general")


def test_parts_that_do_not_fit_say_why():
    encoder = Encoder(32, 64, 1, 50, bidirectional=True)
    with pytest.raises(ValueError, match=r"memory_size=encoder\.output_size"):
        TranslationModel.from_parts(encoder, DecoderWrapper(32, 64, 1, 40, attention_type="dot"))
    with pytest.raises(ValueError, match="called additive"):
        DecoderWrapper(32, 64, 1, 40, attention_type="bahdanau")
    with pytest.raises(ValueError, match="hidden_size, but the encoder has 64 and the decoder 48"):
        TranslationModel.from_parts(encoder, DecoderWrapper(32, 48, 1, 40))
    with pytest.raises(ValueError, match="cell_type, but the encoder has LSTM and the decoder GRU"):
        TranslationModel.from_parts(encoder, DecoderWrapper(32, 64, 1, 40, "GRU"))
