"""--init-from: starting from a trained model, the parent.

On directions that the parent has, it is fine-tuned, and keeps its vocabulary. For any other, it is
transferred (Zoph et al., 2016): the vocabulary is learned anew, and shared tokens keep their rows.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import torch

from config import FINE_TUNING_SETTINGS, PRESETS, UNK, Config, CorpusConfig, flag, require
from data import CorpusLoader, TextPipeline
from data.corpora.mixing import concatenate
from inference import TrainedModel, load_model
from inference.description import Description
from inference.folder import WEIGHTS_FILE, find_model, read_description
from model import TranslationModel
from utils.console import log
from utils.files import sha256

LISTED = 40  # characters


def is_fine_tuning(corpora: Iterable[CorpusConfig], parent: TextPipeline) -> bool:
    """Whether the parent's vocabulary serves every direction of these corpora."""
    both = (
        each
        for own in corpora
        for each in ([own, own.reversed()] if own.both_directions else [own])
    )
    return all(parent.for_fine_tuning(each.src_lang, each.tgt_lang) for each in both)


def fixed_settings(parent: Description) -> dict[str, Any]:
    """The settings that the parent's weights depend on."""
    shape = asdict(parent.shape)
    del shape["dropout"], shape["src_vocab_size"], shape["tgt_vocab_size"]
    return shape | parent.text.settings()


def fine_tuning_settings(parent: Description) -> dict[str, Any]:
    """The parent's own, with a gentle schedule, and practice for its placeholders if it has any."""
    own = asdict(parent.search) | {"dropout": parent.shape.dropout}
    augment = PRESETS["transformer"].data.augment if parent.text.has_placeholders else 0.0
    foreign = parent.foreign.fine_tuning_settings if parent.foreign else {}
    return fixed_settings(parent) | own | FINE_TUNING_SETTINGS | foreign | {"augment": augment}


def load_parent(config: Config) -> tuple[TrainedModel, str]:
    """The model of --init-from, and its revision: a hub's commit, or a hash of its weights."""
    folder = find_model(config.transfer.init_from)
    parent = read_description(folder)
    check_against(config, parent)
    revision = parent.foreign.revision() if parent.foreign else sha256(folder / WEIGHTS_FILE)
    return load_model(folder), revision


def check_against(config: Config, parent: Description) -> None:
    name, settings = f"--init-from {config.transfer.init_from}", config.settings()
    for setting, value in fixed_settings(parent).items():
        require(
            settings[setting] == value,
            f"{name} has {flag(setting)} {value}, not {settings[setting]}; leave that out, "
            "or train a new model.",
        )
    if is_fine_tuning(config.data.corpora, parent.text):
        require(
            parent.text.has_placeholders or not config.data.augment,
            f"{name} has no placeholders for --augment to teach; leave that out.",
        )


@torch.no_grad()
def copy_weights(parent: TrainedModel, network: TranslationModel, text: TextPipeline) -> None:
    """Give `network` the parent's weights. In a table, only the tokens of both get their rows."""
    source = parent.text.src_vocab, text.src_vocab
    target = parent.text.tgt_vocab, text.tgt_vocab
    tables = {
        "seq2seq.encoder.embedding.weight": source,
        **dict.fromkeys(("seq2seq.decoder.embedding.weight", "classifier.weight"), target),
        "classifier.bias": target,
    }
    stored = parent.network.state_dict()
    for name, weight in network.named_parameters():
        if name in tables:
            old, new = tables[name]
            shared = [token for token in new.itos if token in old]
            rows = stored[name][[old[token] for token in shared]]
            weight[[new[token] for token in shared]] = rows.to(weight.device)
        else:
            weight.copy_(stored[name])


def report_shared(parent: TextPipeline, text: TextPipeline) -> None:
    tokens = {*text.src_vocab.itos, *text.tgt_vocab.itos}
    shared = tokens & {*parent.src_vocab.itos, *parent.tgt_vocab.itos}
    log.info(
        f"The parent translates {', '.join(map(' to '.join, parent.directions))}, so the "
        f"vocabulary is learned anew. {len(shared):,} of {len(tokens):,} tokens keep their rows."
    )


def report_unseen(loader: CorpusLoader) -> None:
    """Log what the new corpus has and the parent's vocabularies lack."""
    text, pairs = loader.text, loader.pairs("train")
    train = concatenate(part.corpus.train for part in loader.parts)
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
            fate = "are learned as bytes" if "<0x00>" in vocab else "stay unknown"
            listed = [*characters[:LISTED], "…"] if len(characters) > LISTED else characters
            log.warning(
                f"The model has never seen {len(characters):,} of the {side}'s characters: "
                f"{' '.join(listed)}\nThey {fate}."
            )
