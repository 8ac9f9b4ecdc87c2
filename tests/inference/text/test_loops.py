"""A translation that degenerates is searched again, and nothing is ever cut out of one."""

from dataclasses import replace

import pytest
import torch
from helpers import random_model, random_sentences

from data import load_sample
from inference import Translator, beam_search, load_model, save_model
from inference.engines.interface import Output
from inference.folder import read_model
from inference.text.check import LOOPS
from inference.text.loops import has_loop

LINES = list(load_sample().val.sources[:12])


def repeats(items, size=3):
    ngrams = [tuple(items[at : at + size]) for at in range(len(items) - size + 1)]
    return len(set(ngrams)) < len(ngrams)


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        ("She weaves in the rain in the rain, in the rain.", True),
        ("He he he he goes.", True),
        ("Jichhakunakunakunakunakunawa.", True),
        ("他说了他说了他说了他说了他说了。", True),
        ("She weaves in the rain in the rain.", False),
        ("A man in front of the house, a woman in front of the church.", False),
        ("Jichhakunakunawa.", False),
        ("He is very, very, very tall.......... 10000000000", False),
    ],
)
def test_only_a_repetition_that_runs_on_is_a_loop(text, loops):
    assert has_loop(text) == loops


@pytest.mark.parametrize("block_repeats", [0, 3])
def test_what_the_source_repeats_is_repeated(block_repeats):
    model = read_model("pretrained")
    model = replace(model, search=replace(model.search, block_repeats=block_repeats))
    line = "Ein Mann in einem blauen Hemd und eine Frau in einem blauen Hemd."
    assert Translator(model).translate(line).count("in a blue shirt") == 2


def test_one_word_may_become_the_same_phrase_twice():
    line = "Ein Mann steht vor dem Haus, eine Frau vor der Kirche."
    assert Translator("pretrained").translate(line).count("in front of") == 2


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_blocked_search_writes_no_ngram_twice(size):
    model, src = random_model("gru", vocab_size=40), random_sentences([5, 2, 3])
    plain, blocked = (beam_search(model, src, 3, min_length=12, block_repeats=n) for n in (0, size))
    assert any(repeats(each.indices, size) for beam in plain for each in beam)
    assert not any(repeats(each.indices, size) for beam in blocked for each in beam)


@pytest.mark.parametrize("engine", ["torch", "ctranslate2"])
def test_a_loop_that_remains_is_named(engine, sample_runs, tmp_path):
    model = load_model(sample_runs("transformer"))
    torch.manual_seed(0)
    for weight in model.network.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    model.network.classifier.bias.data[3] -= 20  # it never ends
    save_model(model, tmp_path)
    raw, checked = (Translator(tmp_path, engine=engine, raw=raw) for raw in (True, False))
    assert any(map(has_loop, raw.translate(LINES)))
    for (best,) in checked.translate_n_best(LINES, 1):
        assert has_loop(best.text) == (LOOPS.warning in best.warnings)


@pytest.mark.parametrize(
    ("blocked", "expected", "warnings"),
    [
        ("A dog runs in the rain today.", "A dog runs in the rain today.", []),
        (None, "A dog runs in the rain in the rain in the rain.", [LOOPS.warning]),
    ],
)
def test_a_loop_is_searched_again_and_else_kept(blocked, expected, warnings):
    translator = Translator("pretrained", device="cpu")

    def search(queries, config, _):
        text = (
            config.block_repeats and blocked
        ) or "A dog runs in the rain in the rain in the rain."
        return [[Output(translator.text.tgt_tokenizer(text), -0.1, False)] for _ in queries]

    translator.engine.search = search
    ((found,),) = translator.translate_n_best(["Ein Hund rennt heute im Regen."], 1)
    assert (found.text, list(found.warnings)) == (expected, warnings)


def test_a_stored_mbr_is_repeatable_and_gives_way_to_any_search_option(sample_runs, tmp_path):
    run = sample_runs("transformer")
    model, odd = load_model(run), ["Katzen Hund rote im.", "Frau Frau Park.", "Im sieht ein."]
    search = replace(model.search, mbr_samples=6, mbr_beta=1.3, block_repeats=2)
    save_model(replace(model, search=search), tmp_path)
    translator = Translator(tmp_path)
    assert (translator.mbr, translator.engine.name) == (6, "torch")
    assert translator.translate(LINES + odd)[-3:] == translator.translate(odd[::-1])[::-1]
    for options in ({"beam_size": 2}, {"engine": "ctranslate2"}, {"raw": True}):
        assert not Translator(tmp_path, **options).sampling
    assert Translator(tmp_path, raw=True).search == model.search


def test_a_high_length_penalty_is_searched_for_and_not_only_ranked_by():
    engines = (Translator("pretrained", length_penalty=each).engine.name for each in (1.0, 1.5))
    assert list(engines) == ["ctranslate2", "torch"]
