"""Text to text, with trained models."""

import os
import random
import shutil
import string

import pytest
import safetensors.torch
import torch
from helpers import FIXTURES, quick_first, tiny_config

from config import PRESETS, UNK
from data import Corpus, CorpusLoader, Split, load_multi30k, load_sample
from data.text import MAX_LINE_CHARACTERS
from inference import TrainedModel, Translator, find_model, load_model
from inference.folder import PRETRAINED
from model import TranslationModel
from training import Trainer
from training.settings.resolving import SAMPLE_SETTINGS
from utils import DolmetschError, score_corpus


@pytest.mark.parametrize(
    "preset",
    quick_first([name for name in PRESETS if "classic" not in name], "lstm"),
)
def test_each_tuned_preset_has_learned_to_reorder_and_agree(preset, sample_runs):
    pairs = {
        "Heute will der alte Mann einen Ball kaufen.": "The old man wants to buy a ball today.",
        "Jetzt suchen zwei Frauen den kleinen Hund.": "Two women seek the small dog now.",
    }
    assert not pairs.keys() & set(load_sample().train.sources)
    assert Translator(sample_runs(preset)).translate(pairs) == list(pairs.values())


def test_batched_equals_alone_and_in_order(preset, sample_runs):
    translator = Translator(sample_runs(preset), engine="torch", batch_size=5)
    translator.engine.network.train()  # dropout must not stay on
    lines = [*load_sample().val.sources[:12], "", " \t"]
    random.Random(0).shuffle(lines)
    together = translator.translate(lines)
    assert together == [translator.translate(line) for line in lines]
    assert [bool(text) for text in together] == [bool(line.strip()) for line in lines]
    assert translator.translate([]) == []


def test_n_best_lists_are_full_and_sorted_even_past_the_beam(preset, sample_runs):
    translator = Translator(sample_runs(preset), beam_size=2)
    (found,) = translator.translate_n_best(["Der Hund sieht die Katze."], 7)
    assert len(found) == 7
    assert found[0].text == "The dog sees the cat."
    assert found == sorted(found, key=lambda translation: -translation.score)


def test_unknown_words_are_copied_by_attention():
    """Each name is seen once, so it is <UNK>. The two swap places, so their order is no help."""
    rng = random.Random(0)
    sources, targets = [], []
    for _ in range(600):
        first, second = ("".join(rng.choices(string.ascii_lowercase, k=9)) for _ in range(2))
        de, en = rng.choice([("sieht", "sees"), ("malt", "paints"), ("sucht", "seeks")])
        (left, links), (right, rechts) = rng.sample(
            [("cook", "Koch"), ("dog", "Hund"), ("boy", "Bub")], 2
        )
        sources.append(f"Den {rechts} {second} {de} der {links} {first}.")
        targets.append(f"The {left} {first} {en} the {right} {second}.")
    split = Split(sources, targets)
    config = tiny_config("lstm", **SAMPLE_SETTINGS)
    loader = CorpusLoader(config.data, corpus=Corpus(split, split, split))
    sizes = {"src_vocab_size": len(loader.src_vocab), "tgt_vocab_size": len(loader.tgt_vocab)}
    torch.manual_seed(1)
    trainer, batches = (
        Trainer(
            TranslationModel(config.updated(**sizes).model),
            config.training,
            torch.device("cpu"),
            torch.float32,
        ),
        loader.batches("train"),
    )
    for _ in range(5):
        for batch in batches:
            trainer.step(batch, 5e-3)
    translator = Translator(TrainedModel(trainer.model, loader.text, config.search))
    found = translator.translate("Den Hund Zorblix sieht der Koch Quaxo.")
    assert found == "The cook Quaxo sees the dog Zorblix."


@pytest.mark.parametrize("name", ["lstm", "transformer"])
def test_unk_is_never_shown(name):
    model = load_model(FIXTURES / "format-1" / name)
    model.network.classifier.bias.data[UNK] = 50
    (found,) = Translator(model).translate_n_best(["Zorblix sieht 🍎"], 5)
    assert not any(sign in text for text, _ in found for sign in ("<UNK>", "⁇", "￭", "▁"))
    assert "Zorblix" in found[0].text


def test_a_line_past_the_limit_is_refused_by_number():
    lines = ["Ein Hund.", "!" * (MAX_LINE_CHARACTERS + 1)]
    with pytest.raises(DolmetschError, match=rf"Line 2 is longer.*{MAX_LINE_CHARACTERS:,}"):
        Translator(FIXTURES / "format-1" / "lstm").translate(lines)


def test_the_default_model_is_the_newest_finished_run_else_the_bundled_one(empty_cache):
    assert find_model() == find_model("pretrained") == PRETRAINED
    for age, name in enumerate(["unfinished", "a-newer", "b-older"]):
        run = shutil.copytree(FIXTURES / "format-1" / "lstm", empty_cache / "runs" / name)
        if age:
            (run / "results.json").write_text('{"settings": {"data": "multi30k"}}')
            os.utime(run / "results.json", (0, 1000 - age))
    assert find_model() == empty_cache / "runs" / "a-newer" / "model"


def test_the_bundled_model_is_small_and_in_fp16():
    weights = safetensors.torch.load_file(PRETRAINED / "model.safetensors")
    assert {weight.dtype for weight in weights.values()} == {torch.float16}
    assert sum(path.stat().st_size for path in PRETRAINED.iterdir()) < 17_000_000


@pytest.mark.slow
def test_the_bundled_model_scores_what_its_card_says(multi30k):
    val = load_multi30k().val
    translations = Translator("pretrained", device="cpu").translate(val.sources)
    bleu = score_corpus(translations, val.targets)["bleu"]
    card = (PRETRAINED / "README.md").read_text(encoding="utf-8")
    row = next(line for line in card.splitlines() if line.startswith("| Multi30k `val`"))
    assert bleu == pytest.approx(float(row.split("|")[2]), abs=0.3)  # int8 varies by CPU
