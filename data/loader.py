"""The loader class: from a corpus to cached vocabularies and batches."""

from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

from torch.utils.data import DataLoader

from config import BOS, EOS, PAD, PRESETS, DataConfig
from data.batching import Indices, LengthBuckets, Pairs, Sentences, Shuffled, collate
from data.cache import cached_folder
from data.corpus import Corpus
from data.multi30k import load_multi30k
from data.pipeline import STORED_SETTINGS, TextPipeline
from data.sample import load_sample
from utils.console import log
from utils.errors import DolmetschError
from utils.files import hash_json

PREPROCESSING_VERSION = 1  # raise it when a change to the code changes what is cached

Batches = DataLoader[tuple[Indices, Indices]]


def load_corpus(config: DataConfig) -> Corpus:
    if config.data == "multi30k":
        return load_multi30k(config.src_lang, config.tgt_lang, config.test_set)
    if config.data == "sample":
        return load_sample(config.src_lang, config.tgt_lang)
    raise DolmetschError(f"There is no corpus {config.data!r}; --data takes multi30k or sample.")


class CorpusLoader:
    """Learns the vocabularies from the training split, and serves every split in batches.

    The corpus is the one that `config` names, unless one is given. A batch is `(src, tgt)`:
    a source is reversed or ended as `config` says, and a target is wrapped in <BOS> and <EOS>.
    """

    TGT_PAD_IDX, TGT_BOS_IDX, TGT_EOS_IDX = PAD, BOS, EOS

    def __init__(self, config: DataConfig, *, corpus: Corpus | None = None, seed: int = 1) -> None:
        self.config, self.seed = config, seed
        self.corpus = corpus or load_corpus(config)
        text_digest = self.corpus.digest()
        self.folder = cached_folder(self._cache_key(text_digest), self._preprocess)
        settings = {name: getattr(config, name) for name in STORED_SETTINGS}
        self.text = TextPipeline.load(self.folder, config.src_lang, config.tgt_lang, **settings)
        self.tokenizer = {"src": self.text.src_tokenizer, "tgt": self.text.tgt_tokenizer}
        self.src_vocab, self.tgt_vocab = self.text.src_vocab, self.text.tgt_vocab
        # A resumed run must find the text and the vocabularies unchanged.
        self.digest = hash_json([text_digest, self.src_vocab.itos, self.tgt_vocab.itos])

    def _cache_key(self, text_digest: str) -> dict[str, object]:
        # Every setting counts unless it is named here, so that a new one cannot be forgotten.
        settings = asdict(self.config)
        del settings["batch_tokens"], settings["batch_size"]
        library = "spacy" if self.config.tokens == "words" else "sentencepiece"
        versions = {"preprocessing": PREPROCESSING_VERSION, library: version(library)}
        return {"text": text_digest, "settings": settings, "versions": versions}

    def _preprocess(self, folder: Path) -> None:
        log.info(f"Tokenizing {len(self.corpus.train):,} training pairs into {self.config.tokens}.")
        text = TextPipeline.learn(self.config, self.corpus.train.sources, self.corpus.train.targets)
        text.save(folder)
        for name, split in self.corpus.splits().items():
            sources = [text.encode_source(text.src_tokenizer(line)) for line in split.sources]
            targets = [text.encode_target(text.tgt_tokenizer(line)) for line in split.targets]
            Sentences.write(folder / f"{name}.src", sources)
            Sentences.write(folder / f"{name}.tgt", targets)

    def batches(self, split: str, first_epoch: int = 0) -> Batches:
        """The batches of "train", shuffled anew on each pass, or of "val" or "test".

        Those two are in the corpus's order if batches are counted in sentences, else by length.
        """
        pairs = Pairs(*(Sentences(self.folder / f"{split}.{side}") for side in ("src", "tgt")))
        seed = self.seed if split == "train" else None
        if self.config.batch_size:
            order = None if seed is None else Shuffled(len(pairs), seed, first_epoch)
            return DataLoader(pairs, self.config.batch_size, sampler=order, collate_fn=collate)
        buckets = LengthBuckets(pairs, self.config.batch_tokens, seed)
        buckets.epoch = first_epoch
        return DataLoader(pairs, batch_sampler=buckets, collate_fn=collate)

    def load_train_val_test_data(self, is_train: bool = True) -> tuple[Batches, Batches] | Batches:
        """The training and validation batches or, if not `is_train`, the test batches."""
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
