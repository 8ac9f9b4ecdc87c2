"""--init-from: going on from a trained model, on another corpus."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from config import FINE_TUNING_SETTINGS, PRESETS, UNK, Config, VectorsConfig, flag, require
from data import CorpusLoader
from inference import TrainedModel, load_model
from utils.console import log

LISTED = 40  # characters


def fixed_settings(model: TrainedModel) -> dict[str, Any]:
    """Those that its weights and vocabularies depend on."""
    text, shape = model.text, asdict(model.network.config)
    del shape["dropout"], shape["src_vocab_size"], shape["tgt_vocab_size"]
    return shape | text.settings() | {"src_lang": text.src_lang, "tgt_lang": text.tgt_lang}


def fine_tuning_settings(name: str) -> dict[str, Any]:
    """The model's own, with a gentle schedule, and practice for its placeholders if it has any."""
    model = load_model(name)
    own = asdict(model.search) | {"dropout": model.network.config.dropout}
    augment = PRESETS["transformer"].data.augment * model.text.has_placeholders
    return fixed_settings(model) | own | FINE_TUNING_SETTINGS | {"augment": augment}


def check_against(config: Config, model: TrainedModel) -> None:
    name, settings = f"--init-from {config.training.init_from}", config.settings()
    for setting, value in fixed_settings(model).items():
        require(
            settings[setting] == value,
            f"{name} has {flag(setting)} {value}, not {settings[setting]}; leave that out, "
            "or train a new model.",
        )
    require(
        model.text.has_placeholders or not config.data.augment,
        f"{name} has no placeholders for --augment to teach; leave that out.",
    )
    require(config.vectors == VectorsConfig(), f"{name} has its embeddings; leave the vectors out.")


def report_unseen(loader: CorpusLoader) -> None:
    """What of the new corpus the model's vocabularies lack."""
    text, train, pairs = loader.text, loader.corpus.train, loader.pairs("train")
    read = map(str.casefold, train.sources) if text.src_fold_case else train.sources
    for side, lines, vocab, sentences in (
        ("source", read, text.src_vocab, pairs.src),
        ("target", train.targets, text.tgt_vocab, pairs.tgt),
    ):
        known = {" "} | {token for token in vocab.itos if len(token) == 1}
        if text.tokens == "words":
            known |= set("".join(vocab.itos))
            share = float((sentences.indices == UNK).mean())
            log.info(f"{share:.1%} of the {side} words are unknown to the model, and stay so.")
        unseen = Counter(char for line in lines if not known >= set(line) for char in line)
        if characters := [char for char, _ in unseen.most_common() if char not in known]:
            fate = "are learned as bytes" if text.tokens == "subwords" else "make a word unknown"
            log.warning(
                f"The model has never seen {len(characters):,} of the {side}'s characters: "
                f"{' '.join(characters[:LISTED])}{' …' * (len(characters) > LISTED)}\nThey {fate}."
            )
