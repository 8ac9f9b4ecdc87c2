"""Fine-tuning must not cost a model what it could do."""

import pytest
from helpers import history_of, same_weights, write_pairs

from data import load_sample
from inference import Translator, load_model
from train import train

pytestmark = pytest.mark.usefixtures("no_curves")

PAIRS = list(load_sample().val.pairs())


def fine_tuned(parent, pairs, folder, **settings):
    data = write_pairs(folder / "pairs.tsv", pairs)
    results = train(data=data, init_from=parent, out=folder / "run", device="cpu", **settings)
    return results, load_model(folder / "run")


@pytest.mark.slow
def test_a_few_pairs_change_neither_the_longest_sentence_nor_the_shortlist(sample_runs, tmp_path):
    parent = load_model(sample_runs("transformer"))
    pairs = [(de, en.replace(".", " today.")) for de, en in PAIRS if "Hund" not in de]
    long = [(f"{n} {'Der Ball, ' * 70}", f"{n} {'The ball, ' * 70}") for n in range(3)]
    results, model = fine_tuned(sample_runs("transformer"), pairs + long, tmp_path)
    assert results["best_epoch"] > 0
    assert model.text.default.lexicon.longest == parent.text.default.lexicon.longest
    assert all(set(model.shortlist[key]) >= set(own) for key, own in parent.shortlist.items())


def test_the_parent_stays_the_model_if_no_epoch_is_better(sample_runs, tmp_path):
    parent = sample_runs("transformer")
    results, model = fine_tuned(parent, PAIRS, tmp_path, learning_rate=0.5, epochs=1)
    assert history_of(tmp_path / "run")[0]["val_bleu"] < results["before"]["val"]["bleu"]
    assert (results["best_epoch"], results["val"]) == (0, results["before"]["val"])
    assert same_weights(model.network, load_model(parent).network)


def test_a_translation_gets_a_capital_only_if_the_corpus_writes_one(tmp_path):
    data = write_pairs(tmp_path / "pairs.tsv", [(de, en.lower()) for de, en in PAIRS])
    train(data=data, src_fold_case=True, max_steps=20, out=tmp_path / "run", device="cpu")
    assert all(map(str.islower, Translator(tmp_path / "run").translate(de for de, _ in PAIRS[:9])))
