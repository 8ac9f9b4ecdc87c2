"""No translation repeats a phrase that its source does not; and a model's own search."""

from dataclasses import replace

import pytest
import torch
from helpers import random_model, random_sentences
from hypothesis import given
from hypothesis import strategies as st

from data import load_sample
from inference import Translator, beam_search, load_model, save_model
from inference.engines.interface import Output
from inference.text.check import LOOPS
from inference.text.loops import without_loops

LINES = list(load_sample().val.sources[:12])


def repeats(items, size=3):
    ngrams = [tuple(items[at : at + size]) for at in range(len(items) - size + 1)]
    return len(set(ngrams)) < len(ngrams)


@pytest.mark.parametrize(
    ("source", "written", "expected"),
    [
        ("Sie webt im Regen.", "She weaves in the rain in the rain.", "She weaves in the rain."),
        ("Er geht.", "He he he he he he he goes.", "He he goes."),
        ("Es ist gut.", "Jichhakunakunakunawa.", "Jichhakunawa."),
        ("Die Welt lacht.", "Now the world the world laughs.", "Now the world laughs."),
        ("Er sagt es.", "他说了他说了他说了他说了。", "他说了。"),
        ("Ich mag Tee nicht, ich mag Eis nicht.", "I don't like tea, I don't like ice.", None),
        ("Die USA helfen den USA.", "The United States help the United States.", None),
        ("Danke, danke, danke!", "Thank you, thank you, thank you!", None),
        ("Ha ha ha ha ha!", "Ha ha ha ha ha!", None),
        ("Er ist sehr groß.", "He is  very, very tall...... 1000000", None),
    ],
)
def test_only_what_the_source_does_not_repeat_is_cut(source, written, expected):
    assert without_loops(written, source) == (expected or written)


@given(st.lists(st.sampled_from(["a", "the", "The", "dog,", "dog", "’", "runs."]), min_size=1))
def test_no_phrase_is_left_twice(words):
    cut = without_loops(" ".join(words), "Ein Hund rennt.")
    assert cut.split()[0].startswith(words[0].strip(",.’")) and not repeats(cut.lower().split())


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_blocked_search_writes_no_ngram_twice(size):
    model, src = random_model("gru", vocab_size=40), random_sentences([5, 2, 3])
    plain, blocked = (beam_search(model, src, 3, min_length=12, block_repeats=n) for n in (0, size))
    assert any(repeats(each.indices, size) for beam in plain for each in beam)
    assert not any(repeats(each.indices, size) for beam in blocked for each in beam)


@pytest.mark.parametrize("engine", ["torch", "ctranslate2"])
def test_a_model_that_loops_does_so_only_when_raw(engine, sample_runs, tmp_path):
    model = load_model(sample_runs("transformer"))
    torch.manual_seed(0)
    for weight in model.network.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    model.network.classifier.bias.data[3] -= 20  # it never ends
    save_model(model, tmp_path)
    raw, checked = (Translator(tmp_path, engine=engine, raw=raw) for raw in (True, False))
    assert any(repeats(line.split()) for line in raw.translate(LINES))
    for source, line in zip(LINES, checked.translate(LINES), strict=True):
        assert repeats(source.lower().split(), 2) or not repeats(line.split())


@pytest.mark.parametrize(
    ("blocked", "expected", "warnings"),
    [
        ("A dog runs in the rain today.", "A dog runs in the rain today.", []),
        (None, "A dog runs in the rain.", [LOOPS.warning]),
    ],
)
def test_a_loop_is_searched_again_and_else_cut(blocked, expected, warnings):
    translator = Translator("pretrained", device="cpu")

    def search(queries, config, _):
        text = (config.block_repeats and blocked) or "A dog runs in the rain in the rain."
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
