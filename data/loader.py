"""The loader class: from a corpus to cached vocabularies and batches."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import DataLoader

from config import BOS, CORPUS_PATHS, EOS, PAD, PRESETS, UNK, DataConfig, require
from data.batch import NO_LINE
from data.batching import (
    Bounds,
    EncodedPairs,
    EpochRows,
    LengthBuckets,
    Sentences,
    Shuffled,
    Widths,
    batch_bounds,
    draw_rows,
)
from data.corpora.corpus import Corpus
from data.corpora.mixing import Part, load_parts, sampling_rates
from data.encoding import encode_parts
from data.learning import SAMPLE_PAIRS
from data.model_text import ModelText, load_text
from data.parallel import worker_pool
from data.resegmenting import ResegmentedBatches, Resegmenter
from data.subword_dropout import subword_dropout
from data.text import TEXT_CODE
from utils.cache import cached_folder, code_digest
from utils.console import log
from utils.files import cache_dir, hash_json, read_json, sha256, write_json

SUMMARY_FILE = "text.json"
# The cache's key has every setting but these, so that a new setting cannot be forgotten.
NOT_IN_CACHE_KEY = (
    *CORPUS_PATHS,
    "corpora",
    "tokenizer",
    "subword_dropout",
    "batch_tokens",
    "batch_size",
)
COUNTED_BATCHES = 999
TOLERATED_UNKNOWN = 0.001  # of the tokens

Batches = DataLoader[Any] | ResegmentedBatches


class CorpusLoader:
    """Learns the vocabularies from the training split, and gives every split in batches.

    By default it loads the corpora that `config` names. You can pass one `corpus` or several
    `parts` instead. To keep the vocabularies of a trained model, pass its `text`.

    A `Batch` unpacks as `src, tgt`. The settings decide whether a source is reversed, tagged and
    ended with <EOS>. A target always begins with <BOS> and ends with <EOS>.
    """

    TGT_PAD_IDX = PAD
    TGT_BOS_IDX = BOS
    TGT_EOS_IDX = EOS

    @worker_pool()  # a large corpus is prepared on all cores
    def __init__(
        self,
        config: DataConfig,
        *,
        corpus: Corpus | None = None,
        parts: Sequence[Part] = (),
        seed: int = 1,
        text: ModelText | None = None,
    ) -> None:
        self.config = config
        self.seed = seed

        # Read the pairs. A part is one corpus in one direction.
        if corpus:
            parts = [Part(config.corpora[0], corpus)]
        self.parts = parts or load_parts(config)
        self.corpus = self.parts[0].corpus
        self.rates = sampling_rates(self.parts, config.mix_temperature)

        # Learn the vocabularies and encode the pairs, unless the cache has them already.
        fingerprints = [part.corpus.fingerprint() for part in self.parts]
        key = self._cache_key(fingerprints, text)
        self.folder = cached_folder(cache_dir() / "corpora", key, partial(self._prepare, text))

        summary = read_json(self.folder / SUMMARY_FILE)
        self.sizes: dict[str, list[int]] = summary["sizes"]  # of each split, for each part
        self.text = text.reopen(self.folder, summary) if text else load_text(self.folder, summary)
        self.src_vocab = self.text.src_vocab
        self.tgt_vocab = self.text.tgt_vocab
        self.tokenizer = {
            "src": self.text.default.src_tokenizer,
            "tgt": self.text.default.tgt_tokenizer,
        }
        # A resumed run must find the text and the vocabularies unchanged.
        self.digest = hash_json([*fingerprints, self.src_vocab.itos, self.tgt_vocab.itos])
        if config.tokenizer:
            self._warn_of_unknown_tokens()

    def _warn_of_unknown_tokens(self) -> None:
        pairs = self.pairs("train")
        for side, sentences in (("source", pairs.src), ("target", pairs.tgt)):
            share = np.count_nonzero(sentences.indices == UNK) / len(sentences.indices)
            if share > TOLERATED_UNKNOWN:
                log.warning(
                    f"warning: {share:.1%} of the {side} tokens are unknown to --tokenizer, so the "
                    "model cannot learn them. Train the tokenizer with --byte_fallback."
                )

    def _prepare(self, parent: ModelText | None, folder: Path) -> None:
        """Fill a new folder of the cache."""
        count = sum(len(part.corpus.train) for part in self.parts)
        log.info(f"Tokenizing {count:,} training pairs into {self.config.tokens}.")
        summary = encode_parts(self.config, self.parts, parent, folder)
        write_json(folder / SUMMARY_FILE, summary)

    def _cache_key(self, fingerprints: list[str], parent: ModelText | None) -> object:
        """Return everything on which the vocabularies and the indices depend."""
        tokenizer = self.config.tokenizer
        require(
            not tokenizer or Path(tokenizer).is_file(), f"--tokenizer: there is no {tokenizer}."
        )
        configs = [self.config, *(part.config for part in self.parts)]
        return {
            "text": fingerprints,
            "settings": [asdict(config) | dict.fromkeys(NOT_IN_CACHE_KEY) for config in configs],
            "tokenizer": tokenizer and sha256(Path(tokenizer)),
            "parent": parent and parent.digest(),
            "code": code_digest(*TEXT_CODE),
            "libraries": [version("spacy"), version("sentencepiece")],
        }

    def pairs(self, split: str) -> EncodedPairs:
        """Return the pairs of "train", "val" or "test" as indices. The parts lie end to end."""
        lines = []
        corpora = []
        for part, size in zip(self.parts, self.sizes[split], strict=True):
            part_lines = np.full(size, NO_LINE, np.int32)
            if not part.is_synthetic:
                real = part.corpus.splits()[split]
                part_lines[: len(real)] = real.lines  # the pairs of --augment follow these
            lines.append(part_lines)
            corpora.append(np.full(size, part.corpus_index, np.int32))
        return EncodedPairs(
            src=Sentences.load(self.folder / f"{split}.src"),
            tgt=Sentences.load(self.folder / f"{split}.tgt"),
            lines=np.concatenate(lines),
            corpora=np.concatenate(corpora),
        )

    def batches(
        self, split: str, first_epoch: int = 0, *, size: int | None = None, steps: int | None = None
    ) -> Batches:
        """Return the batches of "train", "val" or "test".

        Training batches are shuffled on each pass. The other splits are sorted by length, unless
        batches are counted in sentences. `size` overrides the batch size of the settings. If a
        run's `steps` are given, its last epochs have no --subword-dropout.
        """
        size = size or self.config.batch
        if split == "train" and self.config.subword_dropout:
            return self._resegmented_batches(first_epoch, size, steps)
        pairs = self.pairs(split)
        is_train = split == "train"
        rates = self.rates if is_train else [1.0] * len(self.parts)
        epoch_rows = partial(draw_rows, pairs.widths, self.sizes[split], rates, self.seed)
        bounds = self._bounds(pairs.widths[epoch_rows(first_epoch)], size)
        return self._in_batches(pairs, epoch_rows, size, bounds, first_epoch if is_train else None)

    def _bounds(self, widths: Widths, size: int) -> list[Bounds]:
        """Cut pairs of these widths into batches of `size` tokens, if batches are counted so."""
        return [] if self.config.batch_size else batch_bounds(np.sort(widths), size)

    def _in_batches(
        self,
        pairs: EncodedPairs,
        rows: EpochRows,
        size: int,
        bounds: list[Bounds],
        epoch: int | None,
    ) -> DataLoader[Any]:
        """Return a DataLoader that begins with this epoch or, without one, does not shuffle."""
        if self.config.batch_size:
            sampler = None if epoch is None else Shuffled(rows, self.seed, epoch)
            return DataLoader(pairs, size, sampler=sampler, collate_fn=as_gathered)
        seed = None if epoch is None else self.seed
        buckets = LengthBuckets(pairs, rows, bounds, seed, epoch or 0)
        return DataLoader(pairs, batch_sampler=buckets, collate_fn=as_gathered)

    @cached_property
    def resegmenter(self) -> Resegmenter:
        pairs = self.pairs("train")
        draw = partial(draw_rows, pairs.widths, self.sizes["train"], self.rates)
        scores = self.tokenizer["src"].scores()
        dropout = subword_dropout(self.config.subword_dropout, self.src_vocab, scores)
        return Resegmenter(pairs, draw, dropout, self.seed, self.text.default.src_inverse)

    def _resegmented_batches(self, first_epoch: int, size: int, steps: int | None) -> Batches:
        widths = self.resegmenter.planned_widths
        bounds = self._bounds(widths, size)

        def batches_of(pairs: EncodedPairs, epoch: int) -> DataLoader[Any]:
            return self._in_batches(pairs, lambda _: np.arange(len(pairs)), size, bounds, epoch)

        length = len(bounds) or math.ceil(len(widths) / size)
        return ResegmentedBatches(self.resegmenter, batches_of, first_epoch, length, steps)

    def load_train_val_test_data(self, is_train: bool = True) -> tuple[Batches, Batches] | Batches:
        """Return the training and validation batches or, if not `is_train`, the test batches."""
        if is_train:
            return self.batches("train"), self.batches("val")
        return self.batches("test")

    def token_pairs(self) -> list[tuple[list[str], list[str]]]:
        """Return the training pairs as tokens. A very large corpus is sampled evenly."""
        pairs = self.pairs("train")
        stride = len(pairs) // SAMPLE_PAIRS + 1
        token_pairs = []
        for row in range(0, len(pairs), stride):
            src, tgt = pairs[row]
            source = [self.src_vocab.itos[index] for index in src]
            target = [self.tgt_vocab.itos[index] for index in tgt[1:-1]]
            token_pairs.append((source, target))
        return token_pairs

    def count_shapes(self) -> int:
        """Count the different shapes among the first training batches."""
        batches = self.batches("train")
        if isinstance(batches, ResegmentedBatches):  # each epoch brings new ones
            return COUNTED_BATCHES
        pairs = self.pairs("train")
        shapes = set()
        for rows in islice(batches.batch_sampler or (), COUNTED_BATCHES):
            shapes.add((len(rows), pairs.src.lengths[rows].max(), pairs.tgt.lengths[rows].max()))
        return len(shapes)

    def batch_shapes(self, size: int) -> list[tuple[int, int]]:
        """Return the rows and the width of each training batch of the first epoch.

        With --subword-dropout, they are the planned ones, which no epoch exceeds.
        """
        batches = self.batches("train", size=size)
        if isinstance(batches, ResegmentedBatches):
            planned = self.resegmenter.planned_widths
            if bounds := self._bounds(planned, size):
                return [(end - start, int(planned[end - 1])) for start, end in bounds]
            return [(len(src), max(src.size(1), tgt.size(1) - 1)) for src, tgt in batches]
        widths = self.pairs("train").widths
        return [(len(rows), int(widths[rows].max())) for rows in batches.batch_sampler or ()]


def as_gathered(batch: Any) -> Any:
    """Collate nothing, since `EncodedPairs` gathers a whole `Batch` at once."""
    return batch


class LoadEnglishGermanDataset(CorpusLoader):
    """Multi30k from German to English, as the preset classic-lstm reads it. No pair is dropped."""

    def __init__(
        self,
        batch_size: int = 2,
        min_freq: int = 2,
        src_top_k: int | None = None,
        tgt_top_k: int | None = None,
        src_inverse: bool = True,
        *,
        corpus: Corpus | None = None,
        seed: int = 1,
    ) -> None:
        config = replace(
            PRESETS["classic-lstm"].data,
            batch_size=batch_size,
            min_freq=min_freq,
            src_top_k=src_top_k,
            tgt_top_k=tgt_top_k,
            src_inverse=src_inverse,
        )
        super().__init__(config, corpus=corpus, seed=seed)
