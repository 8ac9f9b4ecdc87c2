"""The loader class: from a corpus to cached vocabularies and batches."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from torch.utils.data import DataLoader

from config import BOS, CORPUS_PATHS, EOS, PAD, PRESETS, DataConfig
from data import batching
from data.batching import EncodedPairs, Indices, Sentences
from data.corpora.corpus import NO_PAIRS, Corpus, Split
from data.corpora.mixing import Part, load_parts, sampling_rates
from data.learning import SAMPLE_PAIRS, Tokenized, as_read, learn_text, with_length_ratios
from data.masking.augmentation import augment
from data.model_text import ModelText, load_text
from data.text import TEXT_CODE
from data.tokenizers import TokenFile, word_tokenizer
from utils.cache import cached_folder, code_digest
from utils.console import log
from utils.files import cache_dir, hash_json, read_json, write_json

SUMMARY_FILE = "text.json"

Batches = DataLoader[tuple[Indices, Indices]]


class Encoded(NamedTuple):
    src: Iterator[list[int]]
    tgt: Iterator[list[int]]
    size: int


def as_gathered(batch: Any) -> Any:
    """Collate nothing, since `EncodedPairs` gathers a whole `Batch` at once."""
    return batch


class CorpusLoader:
    """Learns the vocabularies from the training split, and gives every split in batches.

    By default it loads the corpora that `config` names. You can pass one `corpus` or several
    `parts` instead. To keep the vocabularies of a trained model, pass its `text`.

    A batch is `(src, tgt)`. The settings decide whether a source is reversed, tagged and ended
    with <EOS>. A target always begins with <BOS> and ends with <EOS>.
    """

    TGT_PAD_IDX, TGT_BOS_IDX, TGT_EOS_IDX = PAD, BOS, EOS

    def __init__(
        self,
        config: DataConfig,
        *,
        corpus: Corpus | None = None,
        parts: Sequence[Part] = (),
        seed: int = 1,
        text: ModelText | None = None,
    ) -> None:
        self.config, self.seed = config, seed
        self.parts = [Part(config.corpora[0], corpus)] if corpus else parts or load_parts(config)
        self.corpus = self.parts[0].corpus
        self.rates = sampling_rates(self.parts, config.mix_temperature)
        digests = [part.corpus.digest() for part in self.parts]
        key = self._cache_key(digests, text)
        self.folder = cached_folder(cache_dir() / "corpora", key, partial(self._preprocess, text))
        summary = read_json(self.folder / SUMMARY_FILE)
        self.text = (text.reopen if text else load_text)(self.folder, summary)
        self.sizes = summary["sizes"]
        default = self.text.default
        self.tokenizer = {"src": default.src_tokenizer, "tgt": default.tgt_tokenizer}
        self.src_vocab, self.tgt_vocab = self.text.src_vocab, self.text.tgt_vocab
        # A resumed run must find the text and the vocabularies unchanged.
        self.digest = hash_json([*digests, self.src_vocab.itos, self.tgt_vocab.itos])

    def _cache_key(self, digests: list[str], inherited: ModelText | None) -> object:
        # The key has every setting but these, so that a new setting cannot be forgotten.
        paths_and_batches = *CORPUS_PATHS, "corpora", "batch_tokens", "batch_size"
        configs = [self.config, *(part.config for part in self.parts)]
        settings = [asdict(config) | dict.fromkeys(paths_and_batches) for config in configs]
        library = "spacy" if self.config.tokens == "words" else "sentencepiece"
        kept = inherited and (
            inherited.src_vocab.itos,
            inherited.tgt_vocab.itos,
            [(p.direction, p.tags, p.capitalizes, p.length_ratio) for p in inherited.pipelines],
            [asdict(p.lexicon) for p in inherited.pipelines],
        )
        return code_digest(*TEXT_CODE), version(library), digests, settings, kept

    def _preprocess(self, inherited: ModelText | None, folder: Path) -> None:
        count = sum(len(part.corpus.train) for part in self.parts)
        log.info(f"Tokenizing {count:,} training pairs into {self.config.tokens}.")
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            is_new_words = self.config.tokens == "words" and not inherited
            words = [self._words(part, Path(scratch)) for part in self.parts if is_new_words]
            text = learn_text(self.config, self.parts, inherited, words)
            for name in ("val", "test", "train"):
                with_words = zip_longest(self.parts, words if name == "train" else [])
                parts = [self._encoded(name, text, part, tokens) for part, tokens in with_words]
                Sentences.write(folder / f"{name}.src", chain(*(part.src for part in parts)))
                Sentences.write(folder / f"{name}.tgt", chain(*(part.tgt for part in parts)))
        sizes = [part.size for part in parts]
        train = EncodedPairs(Sentences(folder / "train.src"), Sentences(folder / "train.tgt"))
        text = with_length_ratios(text, self.parts, sizes, train)
        del train  # Windows cannot rename a folder while one of its files is mapped
        write_json(folder / SUMMARY_FILE, text.save(folder) | {"sizes": sizes})

    def _words(self, part: Part, scratch: Path) -> Tokenized:
        """Split a part's training pairs into words with spaCy, once for counting and encoding."""
        src, tgt = (word_tokenizer(lang, self.config.join_marks) for lang in part.direction)
        sources, targets = part.corpus.train.sides
        return (
            TokenFile(scratch, map(src, as_read(sources, self.config))),
            TokenFile(scratch, map(tgt, targets)),
        )

    def _encoded(self, name: str, text: ModelText, part: Part, words: Tokenized | None) -> Encoded:
        """Encode one split of a part, with the extra pairs of --augment."""
        pipeline = replace(text.for_direction(*part.direction), tags=text.tags_for(part.config))

        def tokenized(split: Split) -> Tokenized:
            sources, targets = split.sides
            return map(pipeline.source_tokens, sources), map(pipeline.tgt_tokenizer, targets)

        split, extra = part.corpus.splits()[name], NO_PAIRS
        if name == "train" and not part.is_synthetic:
            extra = augment(split, pipeline.lexicon, self.config.augment)
        sources, targets = map(chain, words or tokenized(split), tokenized(extra))
        encoded = map(pipeline.encode_source, sources), map(pipeline.encode_target, targets)
        return Encoded(*encoded, len(split) + len(extra))

    def pairs(self, split: str) -> EncodedPairs:
        src, tgt = (Sentences(self.folder / f"{split}.{side}") for side in ("src", "tgt"))
        return EncodedPairs(src, tgt)

    def token_pairs(self) -> list[tuple[list[str], list[str]]]:
        """Return the training pairs as tokens. A very large corpus is sampled evenly."""
        pairs, src, tgt = self.pairs("train"), self.src_vocab.itos, self.tgt_vocab.itos
        rows = (pairs[row] for row in range(0, len(pairs), len(pairs) // SAMPLE_PAIRS + 1))
        return [([src[i] for i in s], [tgt[i] for i in t[1:-1]]) for s, t in rows]

    def batches(self, split: str, first_epoch: int = 0, *, size: int | None = None) -> Batches:
        """Return the batches of "train", "val" or "test".

        Training batches are shuffled on each pass. The other splits are sorted by length, unless
        batches are counted in sentences. `size` overrides the batch size of the settings.
        """
        pairs, seed = self.pairs(split), self.seed if split == "train" else None
        sizes, rates = ([len(pairs)], [1.0]) if seed is None else (self.sizes, self.rates)
        rows = partial(batching.draw_rows, pairs.widths, sizes, rates, self.seed)
        size = size or self.config.batch
        if self.config.batch_size:
            order = None if seed is None else batching.Shuffled(rows, seed, first_epoch)
            return DataLoader(pairs, size, sampler=order, collate_fn=as_gathered)
        buckets = batching.LengthBuckets(pairs, rows, size, seed, first_epoch)
        return DataLoader(pairs, batch_sampler=buckets, collate_fn=as_gathered)

    def count_shapes(self) -> int:
        """Count the different shapes among the first training batches."""
        return len({(src.shape, tgt.shape) for src, tgt in islice(self.batches("train"), 999)})

    def batch_shapes(self, size: int) -> list[tuple[int, int]]:
        """Return the rows and the width of each training batch of the first epoch."""
        widths, sampler = self.pairs("train").widths, self.batches("train", size=size).batch_sampler
        return [(len(rows), int(widths[rows].max())) for rows in sampler or ()]

    def load_train_val_test_data(self, is_train: bool = True) -> tuple[Batches, Batches] | Batches:
        """Return the training and validation batches or, if not `is_train`, the test batches."""
        return (self.batches("train"), self.batches("val")) if is_train else self.batches("test")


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
