"""--tune-search: choosing a model's search on the validation split."""

from types import SimpleNamespace

import pytest
from helpers import tiny_config

from data import load_sample
from training import start_run
from training.runs.tuning import tune_search

pytestmark = pytest.mark.usefixtures("no_curves")

SAMPLE = load_sample()


def test_tuning_lengthens_the_output_until_it_is_as_long_as_the_references(tmp_path):
    run = start_run(tiny_config("auto", augment=0.0), tmp_path)
    references, longest = dict(SAMPLE.val.pairs()), run.model.text.default.lexicon.longest

    def translator(model, _):
        """Shorter pieces and a higher penalty each make it say more, and finally repeat itself."""
        share = 0.4 * longest / model.text.default.lexicon.longest * model.search.length_penalty

        def translate(lines):
            return [(2 * references[x])[: round(share * len(references[x]))] for x in lines]

        return SimpleNamespace(translate=translate)

    run.translator = translator
    tuned = tune_search(run, run.model)
    assert (tuned.text.default.lexicon.longest, tuned.search.length_penalty) == (longest // 2, 1.2)


@pytest.mark.parametrize(
    ("kept", "rate", "beta"), [(1.0, 0.6, 0), (0.7, 0.6, 1.7), (0.7, 1.25, 0.8), (0.7, 0.33, 3.0)]
)
def test_tuning_takes_mbr_only_if_it_is_better_and_not_too_long(kept, rate, beta, tmp_path):
    run = start_run(tiny_config("auto", augment=0.0), tmp_path)
    references = dict(SAMPLE.val.pairs())

    def translator(model, _):
        share = rate * model.search.mbr_beta if model.search.mbr_samples else kept

        def translate(lines):
            return [(2 * references[x])[: round(share * len(references[x]))] for x in lines]

        return SimpleNamespace(translate=translate)

    run.translator = translator
    search = tune_search(run, run.model).search
    assert (search.mbr_beta if search.mbr_samples else 0) == beta


def test_tuning_checks_a_length_near_the_limit_on_the_whole_split(tmp_path, monkeypatch):
    monkeypatch.setattr("training.runs.tuning.MOST", 100)
    run = start_run(tiny_config("auto", augment=0.0), tmp_path)
    references, sampled = dict(SAMPLE.val.pairs()), set(SAMPLE.val.sample(100).sources)

    def translator(model, _):
        def translated(line):
            if model.search.length_penalty == 1:
                return references[line][:-9]
            return references[line] + ("." if line in sampled else " and more")

        return SimpleNamespace(translate=lambda lines: list(map(translated, lines)))

    run.translator = translator
    assert tune_search(run, run.model).search.length_penalty == 1
