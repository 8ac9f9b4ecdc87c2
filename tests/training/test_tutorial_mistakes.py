"""Nine mistakes that tutorial versions of the textbook systems make, and these do not."""

import copy
import json
import shutil

import pytest
import torch
from helpers import FIXTURES, random_model, random_sentences, tiny_config
from torch.testing import assert_close

import training
from config import BOS, EOS, PAD, UNK
from data import Corpus, LoadEnglishGermanDataset, Split, Vocab, load_sample, loader
from inference import Translator, greedy_decode
from utils import DolmetschError, compute_bleu, score_corpus

CLASSIC = FIXTURES / "format-2" / "classic-lstm"
SRC = random_sentences([5, 1, 8])
both = pytest.mark.parametrize("preset", ["classic-lstm", "classic-transformer"])


def corpus(sources, targets):
    return Corpus(*[Split(sources, targets)] * 3)


def sources_read(translator, lines):
    """Each batch that the encoder gets."""
    read, encoder = [], translator.engine.network.seq2seq.encoder
    encoder.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].tolist()))
    translator.engine.network.classifier.bias.data[
        UNK
    ] = -100  # so that no pass is made for copying
    translator.translate(lines)
    return read


def test_1_the_source_is_reversed_in_translation_as_in_training():
    dataset = LoadEnglishGermanDataset(1, corpus=load_sample())
    trained_on, _ = next(iter(dataset.batches("val")))
    line = dataset.corpus.val.sources[0]
    words = [dataset.src_vocab[word] for word in dataset.tokenizer["src"](line)]
    assert sources_read(Translator(CLASSIC), [line]) == [trained_on.tolist()] == [[words[::-1]]]


def test_1_and_unknown_words_are_still_copied_in_reading_order():
    translator = Translator(CLASSIC)
    translator.engine.network.classifier.bias.data[UNK] = 100
    assert translator.translate("Quaxo sieht Zorblix").startswith("Quaxo Zorblix")


@pytest.mark.parametrize("cell_type", ["LSTM", "GRU"])
@pytest.mark.parametrize("bidirectional", [False, True])
def test_2_the_final_state_is_read_before_the_padding(cell_type, bidirectional):
    shape = {"cell_type": cell_type, "bidirectional": bidirectional, "encoder_layers": 2}
    encoder = random_model("classic-lstm", **shape).seq2seq.encoder
    assert SRC[1, 2] == PAD
    assert_close(encoder(SRC[1:2])[1], encoder(SRC[1:2, :2])[1])


@both
def test_3_dropout_is_off_in_validation_and_translation(preset, tmp_path):
    run = training.start_run(tiny_config(preset, dropout=0.5), tmp_path)
    model, batch = run.trainer.model, next(iter(run.loader.batches("val")))
    modes = []
    model.seq2seq.decoder.dropout.register_forward_pre_hook(lambda m, _: modes.append(m.training))
    for use in (
        lambda: run.trainer.mean_loss([batch]),
        lambda: run.trainer.predict(batch),
        lambda: Translator(run.model).translate("Der Hund."),
        lambda: greedy_decode(model, batch[0][:1]),
    ):
        model.train()
        use()
    assert set(modes) == {False}
    assert model.training  # greedy_decode hands a model back as it got it


def test_4_the_cache_is_keyed_on_the_text_and_the_tokenizer(empty_cache, monkeypatch):
    def folder(source="Ein Hund.", **settings):
        return LoadEnglishGermanDataset(corpus=corpus([source], ["A dog."]), **settings).folder

    first = folder()
    assert folder(batch_size=64) == first
    others = [folder("Ein Huhn."), folder(src_inverse=False)]
    monkeypatch.setattr(loader, "version", lambda _: "another spaCy")
    assert len({first, *others, folder()}) == 4


def test_5_the_vocabulary_is_stored_with_the_weights(tmp_path, empty_cache, monkeypatch):
    folder = shutil.copytree(CLASSIC / "model", tmp_path / "elsewhere")
    monkeypatch.delattr(loader, "load_parts")
    expected = json.loads((CLASSIC / "expected.json").read_bytes())
    assert Translator(folder).translate(expected["source"]) == expected["text"]
    assert not empty_cache.exists()
    (folder / "tgt_vocab.json").unlink()
    with pytest.raises(DolmetschError, match="its vocabulary"):
        Translator(folder)


def test_6_unk_matches_unk_only_in_the_published_figure(tmp_path):
    """With one word known, a model that says nothing but <UNK> is right nearly everywhere."""
    run = training.start_run(tiny_config("classic-lstm", tgt_top_k=5), tmp_path)
    run.trainer.model.classifier.bias.data[UNK] = 100
    batch = next(iter(run.loader.batches("val")))
    assert compute_bleu(run.trainer.predict(batch), batch[1][:, 1:]) > 0.5
    assert training.published_bleu(run.trainer.model, run.loader) > 0.1
    assert training.describe_batch(run.trainer, batch, torch.ones(())).endswith("BLEU 0.0000")
    val = run.loader.corpus.val
    translations = Translator(run.model, raw=True).translate(val.sources)
    on_text = score_corpus(translations, val.targets)["bleu"]
    assert training.validate(run, run.model)["val_bleu"] == on_text < 1


def test_7_the_transformer_decodes_under_the_causal_mask_of_its_training():
    model = random_model("classic-transformer")
    model.classifier.bias.data[[PAD, BOS, EOS]] = -100
    tgt_in = torch.tensor([[BOS, *greedy_decode(model, SRC[2:])]])
    logits = model(SRC[2:], tgt_in)
    assert torch.equal(logits[:, :-1].argmax(-1), tgt_in[:, 1:])
    assert_close(model(SRC[2:], tgt_in[:, :3]), logits[:, :3], atol=1e-4, rtol=1e-4)


def test_8_white_space_is_no_token(tmp_path):
    untidy = " Ein  Hund\trennt\xa0weg .\r\n"
    dataset = LoadEnglishGermanDataset(min_freq=1, corpus=corpus([untidy], ["A  dog\n"]))
    (tmp_path / "train.de").write_bytes(untidy.encode())
    vocab = Vocab(lambda line: line.split(" "), tmp_path / "train.de", min_freq=1)
    assert dataset.src_vocab.itos[2:] == vocab.itos[4:] == ["Ein", "Hund", "rennt", "weg", "."]
    assert dataset.tgt_vocab.itos[4:] == ["A", "dog"]


def test_9_sentences_are_decoded_together():
    (batch,) = sources_read(Translator(CLASSIC), load_sample().val.sources[:20])
    assert len(batch) == 20


@both
def test_9_and_a_checkpoint_holds_more_than_the_weights(preset, tmp_path):
    run = training.start_run(tiny_config(preset), tmp_path)
    batch = next(iter(run.loader.batches("train")))
    run.trainer.step(batch, 0.01)
    run.progress.step = 1
    run.save_checkpoint()
    run.trainer.step(batch, 0.01)
    expected = copy.deepcopy(run.trainer.model.state_dict())
    resumed = training.resume_run(tmp_path)
    resumed.trainer.step(batch, 0.01)  # the same only with Adam's averages and dropout's seed
    assert resumed.progress.step == 1
    assert_close(resumed.trainer.model.state_dict(), expected, atol=0, rtol=0)
