"""The two textbook systems, part by part."""

import json
import math
import re

import pytest
import torch
from helpers import ROOT, as_lists, parse, random_model, random_sentences
from torch import nn
from torch.testing import assert_close

from config import BOS, EOS, PAD, PRESETS, SPECIALS, UNK
from data import Corpus, LoadEnglishGermanDataset, Split, load_sample
from data.batch import Batch
from inference import greedy_decode, load_model
from model import Seq2Seq, TranslationModel
from model.positions import add_positions
from train import train
from training import Trainer, describe_batch
from training.schedule import learning_rate
from utils import compute_bleu

SPLIT = Split(["Ein Hund rennt.", "Ein Kind.", "Ein Hund."], ["A dog runs.", "A child.", "A dog."])
SMALL = Corpus(SPLIT, SPLIT, SPLIT)
SRC, TGT = random_sentences([5, 1, 8]), random_sentences([6, 7, 2], seed=1)
CPU = torch.device("cpu")


@pytest.mark.parametrize("src_inverse", [True, False])
def test_the_loader_and_its_batches(src_inverse):
    loader = LoadEnglishGermanDataset(2, 2, None, None, src_inverse, corpus=SMALL)
    assert loader.tokenizer["src"]("Ein Hund.") == ["Ein", "Hund", "."]
    assert loader.src_vocab.itos == ["<PAD>", "<UNK>", "Ein", ".", "Hund"]
    assert loader.tgt_vocab.itos == [*SPECIALS, "A", ".", "dog"]
    assert (loader.TGT_PAD_IDX, loader.TGT_BOS_IDX, loader.TGT_EOS_IDX) == (0, 2, 3)
    _, val = loader.load_train_val_test_data()
    sources = [[3, 1, 4, 2], [3, 1, 2, 0]] if src_inverse else [[2, 4, 1, 3], [2, 1, 3, 0]]
    first, last = as_lists(val)
    assert first == (sources, [[2, 4, 6, 1, 5, 3], [2, 4, 1, 5, 3, 0]])
    assert last[1] == [[2, 4, 6, 5, 3]]
    assert as_lists(loader.load_train_val_test_data(is_train=False)) == [first, last]


def test_top_k_counts_the_specials_and_ignores_min_freq():
    loader = LoadEnglishGermanDataset(min_freq=99, src_top_k=6, tgt_top_k=5, corpus=SMALL)
    assert (len(loader.src_vocab), len(loader.tgt_vocab)) == (6, 5)


def test_training_batches_are_shuffled_anew_and_drop_no_pair():
    loader = LoadEnglishGermanDataset(64, corpus=load_sample())
    train, _ = loader.load_train_val_test_data()
    first, second = as_lists(train), as_lists(train)
    assert [len(src) for src, _ in first] == [64] * 46 + [56]
    assert len({tuple(filter(None, row)) for _, tgt in first for row in tgt}) == 3000
    assert first != second == as_lists(loader.batches("train", first_epoch=1))


def test_a_blank_source_is_kept_and_can_be_read():
    blank = Split(["Ein Hund.", ""], ["A dog.", "A dog."])
    loader = LoadEnglishGermanDataset(corpus=Corpus(SPLIT, blank, blank))
    ((src, _),) = as_lists(loader.batches("val"))
    assert src[1] == [UNK, PAD, PAD]


def test_multi30k_makes_454_batches(multi30k):
    train, val = LoadEnglishGermanDataset(batch_size=64).load_train_val_test_data()
    assert (len(train), len(train.dataset), len(val.dataset)) == (454, 29_000, 1014)


def test_seq2seq_gives_states_and_the_classifier_logits():
    model = random_model(
        "classic-lstm", src_embedding_size=6, tgt_embedding_size=10, tie_classifier=False
    )
    assert Seq2Seq(model.config)(SRC, TGT).shape == (3, 8, 16)
    assert_close(model(SRC, TGT), model.classifier(model.seq2seq(SRC, TGT)))


def test_greedy_decode_stops_at_the_end_symbol_or_at_twice_the_source():
    model, src = random_model("classic-transformer"), SRC[:1, :6]
    model.classifier.bias.data[[PAD, BOS, EOS]] = -100
    found = greedy_decode(model, src)
    assert len(found) == 12
    assert model(src, torch.tensor([[BOS, *found[:-1]]]))[0].argmax(-1).tolist() == found
    assert greedy_decode(model, src, end_symbol=found[-1]) == found[: found.index(found[-1])]
    model.classifier.bias.data[EOS] = 100
    assert greedy_decode(model, src) == []
    with pytest.raises(ValueError, match="one sentence"):
        greedy_decode(model, SRC)


def test_greedy_decode_begins_with_the_start_symbol_and_encodes_once():
    model, read = random_model("classic-transformer"), []
    for part in (model.seq2seq.encoder, model.seq2seq.decoder):
        part.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].tolist()))
    model.classifier.bias.data[EOS] = -100
    found = greedy_decode(model, torch.tensor([[4, 5]]), 7, EOS)
    assert read == [[[4, 5]], [[7]], *([[index]] for index in found)]


def test_compute_bleu():
    y_pred = [[1, 2, 3, 4, 5, 6, 6, 7], [2, 2, 2, 3, 5, 6, 3, 4]]
    y_true = [[1, 2, 3, 4, 5, 6, 0, 0], [2, 2, 2, 3, 5, 7, 0, 0]]
    assert compute_bleu(y_pred, y_true) == pytest.approx(0.881, abs=5e-4)
    assert compute_bleu(y_pred, y_true, inference=True) == pytest.approx(0.599, abs=5e-4)
    assert compute_bleu(torch.tensor(y_pred), torch.tensor(y_true)) == compute_bleu(y_pred, y_true)
    assert compute_bleu([[0, 1, 2, 3]], [[0, 1, 2, 3, 9, 4]], True, pad_index=9) == 1
    assert compute_bleu([[1, 2, 3, 5]], [[1, 2, 3, 4]]) == 0  # no 4-gram, and no smoothing
    assert compute_bleu([[]], [[1, 2]], inference=True) == compute_bleu([], []) == 0


@pytest.mark.parametrize(("preset", "divisor"), [("classic-lstm", 3), ("classic-transformer", 15)])
def test_the_loss_is_summed_and_divided_by_sentences_or_tokens(preset, divisor):
    config = PRESETS[preset].updated(clip_norm=0, label_smoothing=0).training
    model, plain = (random_model(preset, dropout=0) for _ in range(2))
    trainer = Trainer(model, config, CPU, torch.float32)
    logged = describe_batch(trainer, Batch.of(SRC, TGT), trainer.step((SRC, TGT), 0.0)[0])
    logits, labels = plain(SRC, TGT[:, :-1]), TGT[:, 1:]
    loss = nn.functional.cross_entropy(logits.mT, labels, ignore_index=PAD, reduction="sum")
    (loss / divisor).backward()
    assert_close(model.classifier.weight.grad, plain.classifier.weight.grad)
    accuracy = int(((logits.argmax(-1) == labels) & (labels != PAD)).sum()) / 15
    figures = [float(figure) for figure in re.findall(r"\d+\.\d+", logged)]
    assert figures[:2] == pytest.approx([loss.item() / divisor, accuracy], abs=1e-3)


@pytest.mark.parametrize("preset", ["classic-lstm", "classic-transformer"])
@pytest.mark.slow
def test_every_fiftieth_batch_is_logged(preset, sample_runs):
    log = (sample_runs(preset) / "train.log").read_text(encoding="utf-8")
    pattern = r"batch (\d+)/\d+: loss \S+ a \w+, token accuracy (\S+), teacher-forced BLEU (\S+)"
    first, *_, last = (list(map(float, row)) for row in re.findall(pattern, log))
    assert first[0] == 50
    assert 0 < first[1] < last[1] <= 1
    assert 0 <= first[2] < last[2] <= 1


@pytest.mark.slow
def test_the_published_figure_keeps_the_end_in_the_references(sample_runs):
    run = sample_runs("classic-lstm")
    model, loader = load_model(run).network, LoadEnglishGermanDataset(1, corpus=load_sample())
    predictions = [greedy_decode(model, src) for src, _ in loader.batches("val")]
    references = [tgt[0, 1:].tolist() for _, tgt in loader.batches("val")]
    expected = compute_bleu(predictions, references, inference=True)
    assert 0 < expected < compute_bleu(predictions, [row[:-1] for row in references], True)
    assert json.loads((run / "results.json").read_bytes())["val"]["compute_bleu"] == expected
    assert f"compute_bleu {expected:.4f}" in (run / "train.log").read_text(encoding="utf-8")


def torchs_layer(ours, kind):
    """torch's own post-norm layer, with the weights of ours."""
    theirs = kind(16, 4, 24, dropout=0.0, batch_first=True)
    theirs.linear1, theirs.linear2 = ours.feed_forward.inner, ours.feed_forward.output
    norms = [part for part in ours.children() if isinstance(part, nn.LayerNorm)]
    for number, norm in enumerate(norms, 1):
        setattr(theirs, f"norm{number}", norm)
    for name, attention in (("self_attn", "self_attention"), ("multihead_attn", "cross_attention")):
        if source := getattr(ours, attention, None):
            target = getattr(theirs, name)
            parts = source.query, source.key, source.value
            target.in_proj_weight.data = torch.cat([part.weight for part in parts])
            target.out_proj.weight = source.output.weight
    return theirs


def test_the_transformer_equals_torchs_layers_with_all_their_masks():
    seq2seq = random_model("classic-transformer").seq2seq
    encoder, decoder = seq2seq.encoder, seq2seq.decoder
    x = add_positions(encoder.embedding.weight[SRC] * math.sqrt(16))
    for layer in encoder.layers:
        x = torchs_layer(layer, nn.TransformerEncoderLayer)(x, src_key_padding_mask=SRC == PAD)
    y = add_positions(decoder.embedding.weight[TGT] * math.sqrt(16))
    masks = {
        "tgt_mask": torch.ones(8, 8, dtype=torch.bool).triu(1),
        "tgt_key_padding_mask": TGT == PAD,
        "memory_key_padding_mask": SRC == PAD,
    }
    for layer in decoder.layers:
        y = torchs_layer(layer, nn.TransformerDecoderLayer)(y, encoder.norm(x), **masks)
    assert_close(seq2seq(SRC, TGT)[TGT != PAD], decoder.norm(y)[TGT != PAD], atol=1e-4, rtol=1e-4)


def test_the_transformer_starts_from_xavier_with_three_tables_and_adam():
    config = PRESETS["classic-transformer"].updated(src_vocab_size=50, tgt_vocab_size=60)
    model = TranslationModel(config.model)
    matrices = [weight for weight in model.parameters() if weight.ndim == 2]
    assert sorted(len(matrix) for matrix in matrices if len(matrix) < 100) == [50, 60, 60]
    for matrix in matrices:
        assert matrix.abs().max().item() == pytest.approx(math.sqrt(6 / sum(matrix.shape)), 0.01)
    groups = Trainer(model, config.training, CPU, torch.float32).optimizer.param_groups
    assert {(group["betas"], group["weight_decay"]) for group in groups} == {((0.9, 0.98), 0)}


@pytest.mark.parametrize("preset", [[], ["--preset", "lstm"], ["--preset", "classic-transformer"]])
def test_the_example_file_is_the_papers_base_model_with_its_rate(preset):
    path = ROOT / "docs" / "transformer-base.toml"
    config = parse(*preset, "--config", path)
    paper = {
        "hidden_size": 512,
        "heads": 8,
        "feed_forward_size": 2048,
        "encoder_layers": 6,
        "decoder_layers": 6,
        "post_norm": True,
        "rotary": False,
        "tokens": "subwords",
        "vocab_size": 37_000,
        "share_embeddings": True,
        "tie_classifier": True,
        "dropout": 0.1,
        "label_smoothing": 0.1,
        "optimizer": "adamw",
        "weight_decay": 0,
        "epochs": None,
        "max_steps": 100_000,
        "average_last": 5,
        "beam_size": 4,
        "length_penalty": 0.6,
    }
    assert config.settings().items() >= paper.items()
    assert config.data.batch * config.training.accumulate == 25_000
    rates = [learning_rate(config, step - 1, 99_999) for step in (1, 2000, 4000, 16_000)]
    assert rates == pytest.approx([1.747e-7, 3.494e-4, 6.988e-4, 3.494e-4], rel=1e-3)


@pytest.mark.slow
def test_the_papers_recipe_starts(tmp_path, few_pairs, no_curves):
    path = ROOT / "docs" / "transformer-base.toml"
    small = {"data": "sample", "hidden_size": 32, "feed_forward_size": 32, "max_steps": 2}
    assert train(config=path, out=tmp_path, **small)["steps"] == 2
