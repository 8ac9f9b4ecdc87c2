"""A model card: the README.md of a model's folder, as the Hugging Face hub shows it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from inference.trained import AnyModel
from utils.files import write_atomically
from utils.languages import base_language, describe_directions

CARD_FILE = "README.md"
FIRST_LINES = "---\npipeline_tag: translation\ntags: [dolmetsch]\n"  # by which a card is ours
SPLIT_TITLES = {"val": "Validation", "test": "Test"}


def write_card(model: AnyModel, folder: Path, results: Mapping[str, Any] = {}) -> None:
    """Describe a model, with the scores of its run's `results`. Another README is left alone."""
    path = folder / CARD_FILE
    if path.exists() and not path.read_bytes().startswith(FIRST_LINES.encode()):
        return
    directions = model.text.directions
    langs = dict.fromkeys(base_language(lang) for direction in directions for lang in direction)
    quoted = ", ".join(f'"{lang}"' for lang in langs)  # YAML would read Norwegian's no as false
    shape = model.network.config
    lines = [
        f"{FIRST_LINES}language: [{quoted}]\n---\n",
        f"# A translation model: {describe_directions(directions) or 'many languages'}\n",
        f"- Network: {shape.encoder} encoder and {shape.decoder} decoder, of width "
        f"{shape.hidden_size}, on {model.text.default.tokens}",
        f"- Training data: {model.about.get('trained_on', 'not recorded')}\n",
        *score_table(results, "-".join(directions[0]) if directions else ""),
        "To translate with dolmetsch, give it this folder, or its name on the hub as "
        "`hf:OWNER/NAME`:\n",
        '```sh\npython translate.py --model FOLDER "A sentence."\n```\n',
    ]
    write_atomically(path, "\n".join(lines).encode())


def score_table(results: Mapping[str, Any], only_direction: str) -> Iterator[str]:
    if not results:
        return
    yield "| Direction | Split | Lines | Seen in training | BLEU | chrF |"
    yield "|---|---|---|---|---|---|"
    for direction, splits in results.get("directions", {only_direction: results}).items():
        for split, title in SPLIT_TITLES.items():
            if scores := splits[split]:
                seen = "unknown" if scores.get("unknown_training") else f"{scores['seen']:,}"
                cells = direction, title, f"{scores['lines']:,}", seen
                yield f"| {' | '.join(cells)} | {scores['bleu']:.2f} | {scores['chrf']:.2f} |"
    yield "\nThe scores are sacreBLEU's, on the run's own splits. Validation chose the model.\n"
