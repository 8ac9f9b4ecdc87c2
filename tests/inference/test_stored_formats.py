"""Stored models and checkpoints: saved = loaded, old ones open, and damaged ones are refused."""

import json
import shutil
from dataclasses import replace
from functools import partial

import pytest
import safetensors.torch
import torch
from helpers import FIXTURES, checkpoint_of, random_sentences, same_weights, write_own_corpora

from config import Config, ModelConfig
from inference import Translator, load_model, save_model, upgrade
from inference.folder import PRETRAINED
from inference.upgrade import ABSENT, CHECKPOINT_VERSION, MODEL_VERSION, in_todays_names
from model import (
    DecoderWrapper,
    Encoder,
    TokenEmbedding,
    TransformerDecoder,
    TransformerEncoder,
    TranslationModel,
)
from train import fit
from training import resume_run
from utils import DolmetschError

STORED = sorted(FIXTURES.glob("format-*/*"))
WORDS, SUBWORDS = FIXTURES / "format-1" / "lstm", FIXTURES / "format-1" / "transformer"
LEXICON = FIXTURES / "format-3" / "gru" / "model" / "lexicon.json"
stored = pytest.mark.parametrize("run", STORED, ids=lambda run: f"{run.parent.name}-{run.name}")


def test_every_format_version_has_a_fixture():
    models = {
        json.loads((run / "model/config.json").read_bytes())["format_version"] for run in STORED
    }
    runs = {
        torch.load(run / "checkpoint.pt", weights_only=True)["format_version"] for run in STORED
    }
    assert models == set(range(1, MODEL_VERSION + 1))
    assert runs == set(range(1, CHECKPOINT_VERSION + 1))


@stored
def test_a_stored_model_translates_as_it_did(run, monkeypatch):
    monkeypatch.setattr("inference.text.check.has_loop", lambda _: False)  # most loop
    expected = json.loads((run / "expected.json").read_bytes())
    translator = Translator(run, device="cpu", engine="torch")
    ((found,),) = translator.translate_n_best([expected["source"]], 1)
    # A fixture is barely trained, so its words are near ties, which int8 breaks by CPU.
    by_default_engine = Translator(run, device="cpu", precision="fp32")
    if not any(map(str.isalpha, expected["text"])):  # which loses every word, so it is not given
        assert found.doubtful
        expected["text"] = expected["source"]
    assert by_default_engine.translate(expected["source"]) == expected["text"]
    assert found.text == expected["text"]
    assert found.score == pytest.approx(expected["score"], abs=1e-4)


@stored
@pytest.mark.slow
def test_a_stored_checkpoint_resumes(run, tmp_path, no_curves):
    resumed = resume_run(shutil.copytree(run, tmp_path / "run"))
    is_at_best = not resumed.progress.recent_tokens
    assert same_weights(resumed.trainer.model, load_model(run).network) == is_at_best
    fit(resumed)
    before, after = resumed.progress.history
    assert after["val_loss"] < before["val_loss"]


def test_saved_equals_loaded(preset, sample_runs, tmp_path):
    model = load_model(sample_runs(preset))
    save_model(model, tmp_path / "full")
    save_model(model, tmp_path / "half", half=True)
    full, half = load_model(tmp_path / "full"), load_model(tmp_path / "half")
    assert same_weights(full.network, model.network)
    assert full.text.tgt_vocab.itos == model.text.tgt_vocab.itos
    assert (full.search, full.network.config) == (model.search, model.network.config)
    assert same_weights(half.network, model.network.half().float())


@pytest.mark.parametrize(
    "path",
    [*(WORDS / "model").glob("*"), SUBWORDS / "model/sentencepiece.model", LEXICON],
    ids=lambda p: p.name,
)
@pytest.mark.parametrize("content", [None, b"", b"[1, 2]", "first half"])
def test_a_damaged_model_is_refused(path, content, tmp_path):
    copy = shutil.copytree(path.parent, tmp_path / "mine") / path.name
    if content is None:
        copy.unlink()
    else:
        whole = copy.read_bytes()
        copy.write_bytes(whole[: len(whole) // 2] if content == "first half" else content)
    with pytest.raises(DolmetschError, match=r"mine.*(damaged|no config\.json)"):
        load_model(copy.parent)


@pytest.mark.parametrize("change", ["missing", "not finite"])
def test_wrong_weights_are_refused(change, tmp_path):
    path = shutil.copytree(WORDS / "model", tmp_path / "mine") / "model.safetensors"
    weights = safetensors.torch.load(path.read_bytes())
    bias = weights.pop("classifier.bias")
    if change == "not finite":
        weights["classifier.bias"] = bias * torch.nan
    safetensors.torch.save_file(weights, path)
    with pytest.raises(DolmetschError, match=r"model\.safetensors"):
        load_model(path.parent)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "config.json").write_text('{"format_version": 99}')
    torch.save({"format_version": 99}, tmp_path / "checkpoint.pt")
    for read in (load_model, resume_run):
        with pytest.raises(DolmetschError, match="upgrade"):
            read(tmp_path)


@pytest.mark.parametrize("kept", [0, 1000, -100])
def test_a_damaged_checkpoint_is_refused(kept, tmp_path):
    (tmp_path / "checkpoint.pt").write_bytes((WORDS / "checkpoint.pt").read_bytes()[:kept])
    with pytest.raises(DolmetschError, match="damaged"):
        resume_run(tmp_path)


def with_zeros(path, start, count=64):
    content = bytearray(path.read_bytes())
    at = int(start * (len(content) - count))
    at = next(n for n in range(at, len(content)) if any(content[n : n + count]))
    content[at : at + count] = bytes(count)
    path.write_bytes(content)


@pytest.mark.parametrize("name", ["model.safetensors", "sentencepiece.model"])
@pytest.mark.parametrize("start", [0.3, 0.9])
def test_zeroed_bytes_in_a_model_are_noticed_on_either_engine(name, start, tmp_path):
    save_model(load_model(SUBWORDS), tmp_path)
    with_zeros(tmp_path / name, start)
    for engine in ("torch", "ctranslate2"):
        with pytest.raises(DolmetschError, match="damaged"):
            Translator(tmp_path, engine=engine)


def test_the_bundled_model_has_checksums_too(tmp_path):
    with_zeros(shutil.copytree(PRETRAINED, tmp_path / "copy") / "model.safetensors", 0.5)
    with pytest.raises(DolmetschError, match="checksum"):
        load_model(tmp_path / "copy")


@stored
def test_zeroed_bytes_in_a_checkpoint_of_any_version_are_noticed(run, tmp_path):
    path = shutil.copytree(run, tmp_path / "run") / "checkpoint.pt"
    with_zeros(path, 0.5, 256)
    with pytest.raises(DolmetschError, match="damaged"):
        checkpoint_of(path.parent)


def with_shape(folder, **settings):
    path = shutil.copytree(SUBWORDS / "model", folder / "mine") / "config.json"
    config = json.loads(path.read_bytes())
    path.write_text(json.dumps(config | {"model": config["model"] | settings}))
    return path.parent


@pytest.mark.parametrize(
    "setting",
    [
        {"encoder_layers": 10**6},
        {"decoder_layers": 999},
        {"hidden_size": 10**5},
        {"feed_forward_size": 10**9},
    ],
)
def test_a_huge_shape_is_refused_before_anything_is_allocated(setting, tmp_path, monkeypatch):
    monkeypatch.delattr("inference.weights.TranslationModel")
    with pytest.raises(DolmetschError, match="damaged"):
        load_model(with_shape(tmp_path, **setting))


def test_an_unknown_architecture_is_not_called_damaged(tmp_path, monkeypatch):
    model = load_model(SUBWORDS)
    model.network.seq2seq.encoder.extra = TokenEmbedding(2, 2)
    with monkeypatch.context() as changed:
        changed.setattr("inference.weights.TranslationModel", lambda _: model.network)
        save_model(model, tmp_path / "changed code")
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    for folder in (
        with_shape(tmp_path / "a", encoder="convolution"),
        with_shape(tmp_path / "b", kernel_size=3),
        tmp_path / "changed code",
        tmp_path,
    ):
        with pytest.raises(DolmetschError, match="architecture") as refused:
            load_model(folder)
        assert "is damaged" not in str(refused.value)


def test_what_an_old_checkpoint_lacks_does_not_follow_todays_defaults():
    settings = checkpoint_of(WORDS).config.settings()
    assert settings["embedding_decay"] == 0 != Config().training.embedding_decay
    assert settings.items() >= in_todays_names(ABSENT).items()


def test_only_runs_up_to_version_8_keep_its_rules_of_reading():
    for run, rules in (("format-8/lstm", upgrade.RULES_OF_8), ("format-9/lstm", ())):
        assert checkpoint_of(FIXTURES / run).config.data.corpora[0].early_rules == rules
    settings = Config().updated(corpus=[{"data": "a"}, {"data": "b", "revision": "1"}]).settings()
    assert not any(table["early_rules"] for table in upgrade.upgrade_settings(settings)["corpus"])


def test_a_lexicon_without_either_case_gives_no_word_a_capital():
    lexicon = load_model(LEXICON.parent).text.default.lexicon
    assert "Hund" in lexicon.words and lexicon.in_usual_case("den hund") == "den hund"


def test_a_run_of_version_6_resumes_on_the_pairs_and_splits_that_it_had(tmp_path, monkeypatch):
    """It was split by source, took a header for a pair, and cleaned its given validation set."""
    monkeypatch.chdir(tmp_path)
    write_own_corpora()
    run = resume_run(shutil.copytree(FIXTURES / "own-corpora-6", tmp_path / "run"))
    table, folder = (part.corpus for part in run.loader.parts)
    assert ("English", "Yoruba") in [*table.train.pairs(), *table.val.pairs()]
    assert set(table.val.targets) & set(table.train.targets)
    assert (len(folder.val), len(folder.test)) == (5, 0)
    fit(run)
    assert resume_run(tmp_path / "run").is_over


def from_parts(encoder, decoder):
    model = load_model(WORDS)
    parts = encoder(len(model.text.src_vocab)), decoder(len(model.text.tgt_vocab))
    return replace(model, network=TranslationModel.from_parts(*parts).eval())


def transformer_part(kind, **settings):
    shape = {"encoder": "transformer", "decoder": "transformer", "hidden_size": 16} | settings
    return lambda size: kind(ModelConfig(**shape, src_vocab_size=size, tgt_vocab_size=size))


PARTS = {
    "one way": (partial(Encoder, 8, 16, 1), partial(DecoderWrapper, 8, 16, 1)),
    "attention": (
        partial(Encoder, 16, 16, 2, bidirectional=True),
        partial(DecoderWrapper, 16, 16, 1, attention_type="additive", memory_size=32),
    ),
    "gru": (
        partial(Encoder, 16, 16, 1, cell_type="GRU", residual=True),
        partial(DecoderWrapper, 4, 16, 2, cell_type="GRU", attention_type="dot", context_rnn=False),
    ),
    "hybrid": (
        transformer_part(TransformerEncoder, rotary=True, heads=2, encoder_layers=2),
        partial(DecoderWrapper, 16, 16, 1, attention_type="multi-head", heads=2),
    ),
}


@pytest.mark.parametrize("parts", PARTS.values(), ids=PARTS)
def test_a_model_from_parts_records_the_config_that_builds_it(parts, tmp_path):
    model, tokens = from_parts(*parts), random_sentences([5, 2])
    for weight in model.network.parameters():
        torch.nn.init.normal_(weight, std=0.4)
    save_model(model, tmp_path)
    assert torch.equal(load_model(tmp_path).network(tokens, tokens), model.network(tokens, tokens))


@pytest.mark.parametrize(
    "encoder",
    [
        transformer_part(TransformerEncoder, heads=2),
        partial(type("Mine", (Encoder,), {}), 16, 16, 1),
    ],
)
def test_a_network_that_could_not_be_opened_again_is_not_saved(encoder, tmp_path):
    with pytest.raises(ValueError, match="not the one that its config describes"):
        save_model(from_parts(encoder, transformer_part(TransformerDecoder)), tmp_path)
    assert not any(tmp_path.iterdir())
