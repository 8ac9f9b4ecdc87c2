"""The model card in each model's folder."""

from helpers import results_of

from inference import load_model, save_model
from inference.card import write_card


def test_a_runs_card_has_its_languages_data_and_scores_but_no_path(sample_runs):
    run = sample_runs("lstm")
    card = (run / "model" / "README.md").read_text("utf-8")
    test = results_of(run)["test"]
    assert 'language: ["de", "en"]' in card and "sample (3,000 pairs)" in card
    assert (
        f"| de-en | Test | {test['lines']} | 0 | {test['bleu']:.2f} | {test['chrf']:.2f} |" in card
    )
    assert run.parent.name not in card


def test_each_direction_has_its_rows_and_another_readme_is_left_alone(tmp_path):
    model = load_model("pretrained")
    scores = {"lines": 9, "seen": None, "unknown_training": True, "bleu": 1, "chrf": 2}
    directions = dict.fromkeys(("de-en", "en-de"), {"val": scores, "test": None})  # noqa: RUF024
    write_card(model, tmp_path, {"directions": directions})
    card = tmp_path / "README.md"
    assert "| en-de | Validation | 9 | unknown | 1.00 | 2.00 |" in card.read_text("utf-8")
    save_model(model, tmp_path)  # other weights would have other scores
    assert "BLEU" not in card.read_text("utf-8")
    card.write_text("My notes")
    write_card(model, tmp_path)
    assert card.read_text() == "My notes"
