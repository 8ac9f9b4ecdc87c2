"""Translation by the model alone."""

import pytest
from helpers import FIXTURES, ROOT, results_of, run_python

from data import load_sample
from inference import PlainTranslator, Translator, load_model
from inference.engines.torch_engine import TorchEngine
from inference.plain import tokenize, within_limit
from utils import DolmetschError, score_corpus


def test_it_gives_what_raw_gives_in_each_of_its_ways(preset, sample_runs):
    model = load_model(sample_runs(preset))
    lines = [*load_sample().val.sources[:5], "", "Der Zorblix sieht 3 <b>Hunde</b>.", " "]
    plain = PlainTranslator(model.text.default, TorchEngine([model], "cpu"), model.search)
    raw, translations = Translator(model, raw=True), plain.translate(lines)
    assert translations == raw.translate(lines) and translations[5] == "" != translations[0]
    assert translations == [best.text for (best,) in raw.translate_n_best(lines, 1)]


def test_it_loads_none_of_the_text_handling():
    modules = run_python("-c", "import sys, inference.plain; print(*sys.modules)", cwd=ROOT).stdout
    assert "inference.plain" in modules and "inference.text" not in modules


def test_a_runs_results_have_the_scores_of_raw(preset, sample_runs):
    run, test = sample_runs(preset), load_sample().test
    translations = Translator(run, engine="torch", raw=True).translate(test.sources)
    scores = score_corpus(translations, list(test.targets))
    assert results_of(run)["test"]["raw"] == {name: scores[name] for name in ("bleu", "chrf")}


def test_an_overlong_line_is_refused_but_validation_shortens_it():
    text, line = load_model(FIXTURES / "format-1" / "lstm").text.default, "Ein Hund. " * 3000
    with pytest.raises(DolmetschError, match="limit of 2,000 tokens"):
        tokenize(line, text)
    assert len(tokenize(within_limit(line, text), text)) > 1000
