"""--init-from: starting from a trained model, the parent.

On directions that the parent has, it is fine-tuned, and keeps its vocabulary. For any other, it is
transferred (Zoph et al., 2016): the vocabulary is learned anew, and shared tokens keep their rows.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from config import UNK, Config
from data import CorpusLoader, ModelText
from data.audit import SeenLines
from data.corpora.corpus import concatenate
from data.corpora.mixing import Part
from inference import TrainedModel, save_model
from inference.folder import read_model
from inference.hub.new_tokens import with_new_tokens
from inference.hub.text import HubText
from inference.weights import with_weights
from model import TranslationModel
from training import distributed
from training.runs.checkpoint import Parent, Row
from training.runs.results import FinalScorer, Results
from training.runs.run import Run
from training.runs.validation import validate
from training.settings.inherited import is_fine_tuning
from utils.console import log
from utils.languages import describe_directions

LISTED = 40  # characters
TARGET_TABLES = "seq2seq.decoder.embedding.weight", "classifier.weight", "classifier.bias"


class ParentModel:
    """The model that a new run starts from."""

    def __init__(self, config: Config, parts: Sequence[Part]) -> None:
        stored: TrainedModel[Any] = read_model(
            config.transfer.init_from, with_edits=config.transfer.with_edits
        )
        is_fine_tuned = is_fine_tuning(config.data.corpora, stored.text)
        self.record = Parent(stored.network.revision(), is_fine_tuned)
        self.seen_lines = SeenLines.of_run_around(stored.network.folder)
        if isinstance(stored.text, HubText):
            stored = with_new_tokens(stored, stored.text, parts)
        self.model = with_weights(stored)
        self.kept_text = self.model.text if is_fine_tuned else None

    def child(self, config: Config, text: ModelText) -> TranslationModel:
        """A network of the parent's kind, with its weights."""
        network = self.model.network.with_config(config.model)
        copy_weights(self.model, network, text)
        return network

    def hand_over(self, run: Run) -> None:
        """Give a run the parent's seen lines and, if it fine-tunes, its first best model."""
        distributed.on_rank_zero(lambda: self.seen_lines.save(run.folder.seen_lines))
        if not self.record.is_fine_tuned:
            return report_shared(self.model.text, run.loader.text)
        if not isinstance(self.model.text, HubText):
            report_unseen(run.loader)
        scores, self.record.row = distributed.on_rank_zero(lambda: self._score_and_save(run))
        self.record.scores = scores
        log.info(f"Before fine-tuning: validation BLEU {scores['val']['bleu']:.2f}")

    def _score_and_save(self, run: Run) -> tuple[Results, Row]:
        new = run.loader.text
        parent = self.model
        # The parent's text handling, but with any new tags, and the run's order of the directions.
        text = new.with_each(lambda p: parent.text.for_fine_tuning(p.direction) or p)
        text = text.with_each(partial(replace, src_vocab=new.src_vocab, tgt_vocab=new.tgt_vocab))
        model = replace(run.model, text=text, shortlist=parent.shortlist, about=parent.about)
        scorer = FinalScorer(run, model)
        scores = scorer.scores(self.seen_lines)
        row = {"epoch": 0} | validate(run, model, scorer.output["val"])
        save_model(model, run.folder.model)
        return scores, row


@torch.no_grad()
def copy_weights(parent: TrainedModel, network: TranslationModel, text: ModelText) -> None:
    """Give `network` the parent's weights. In a table, only the tokens of both get their rows."""
    tables = dict.fromkeys(TARGET_TABLES, (parent.text.tgt_vocab, text.tgt_vocab))
    tables["seq2seq.encoder.embedding.weight"] = parent.text.src_vocab, text.src_vocab
    stored = parent.network.state_dict()
    for name, weight in network.named_parameters():
        if name in tables:
            old, new = tables[name]
            shared = [token for token in new.itos if token in old]
            rows = stored[name][[old[token] for token in shared]]
            weight[[new[token] for token in shared]] = rows
        else:
            weight.copy_(stored[name])


def report_shared(parent: ModelText, text: ModelText) -> None:
    tokens = {*text.src_vocab.itos, *text.tgt_vocab.itos}
    shared = tokens & {*parent.src_vocab.itos, *parent.tgt_vocab.itos}
    log.info(
        f"The parent translates {describe_directions(parent.directions)}, so the "
        f"vocabulary is replaced. {len(shared):,} of {len(tokens):,} tokens keep their rows."
    )


def report_unseen(loader: CorpusLoader) -> None:
    """Log what the new corpus has and the parent's vocabularies lack."""
    text = loader.text.default
    pairs = loader.pairs("train")
    train = concatenate(part.corpus.train for part in loader.parts)
    read = map(str.casefold, train.sources) if text.src_fold_case else train.sources
    for side, lines, vocab, sentences in (
        ("source", read, text.src_vocab, pairs.src),
        ("target", train.targets, text.tgt_vocab, pairs.tgt),
    ):
        known = {" "} | {token for token in vocab.itos if len(token) == 1}
        if text.is_word_level:
            known |= set("".join(vocab.itos))
            share = float((sentences.indices == UNK).mean())
            log.info(f"{share:.1%} of the {side} words are unknown to the model, and stay so.")
        unseen = Counter(char for line in lines if not known >= set(line) for char in line)
        if characters := [char for char, _ in unseen.most_common() if char not in known]:
            fate = "are learned as bytes" if "<0x00>" in vocab else "stay unknown"
            listed = [*characters[:LISTED], "…"] if len(characters) > LISTED else characters
            count = f"{len(characters):,} of the {side}'s characters"
            log.warning(f"The model has never seen {count}: {' '.join(listed)}\nThey {fate}.")
