"""The loader class: from a corpus to cached vocabularies and batches."""

from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from torch.utils.data import DataLoader

from config import BOS, EOS, PAD, PRESETS, DataConfig
from data.batching import Indices, LengthBuckets, Pairs, Sentences, Shuffled, collate
from data.corpora.corpus import Corpus
from data.corpora.sources import load_corpus
from data.masking.augmentation import augment
from data.masking.lexicon import Lexicon
from data.pipeline import SAMPLE_PAIRS, STORED_SETTINGS, TextPipeline
from utils.cache import cached_folder
from utils.console import log
from utils.files import cache_dir, hash_json

PREPROCESSING_VERSION = 3  # raise it when a change to the code changes what is cached
FINE_TUNING_LONG_EXAMPLES = 500  # a few gentle epochs teach a model little of a new length

Batches = DataLoader[tuple[Indices, Indices]]


class CorpusLoader:
    """Learns the vocabularies from the training split, and serves every split in batches.

    The corpus is the one that `config` names, unless one is given. A batch is `(src, tgt)`:
    a source is reversed or ended as `config` says, and a target is wrapped in <BOS> and <EOS>.
    To fine-tune a model, give its `text`, whose vocabularies are then kept.
    """

    TGT_PAD_IDX, TGT_BOS_IDX, TGT_EOS_IDX = PAD, BOS, EOS

    def __init__(
        self,
        config: DataConfig,
        *,
        corpus: Corpus | None = None,
        seed: int = 1,
        text: TextPipeline | None = None,
    ) -> None:
        self.config, self.seed = config, seed
        self.corpus = corpus or load_corpus(config)
        text_digest = self.corpus.digest()
        key = self._cache_key(text_digest, text)
        self.folder = cached_folder(cache_dir() / "corpora", key, partial(self._preprocess, text))
        settings = {name: getattr(config, name) for name in STORED_SETTINGS}
        self.text = TextPipeline.load(self.folder, config.src_lang, config.tgt_lang, **settings)
        if text:
            self.text = replace(text, lexicon=text.lexicon.merged(self.text.lexicon))
        self.tokenizer = {"src": self.text.src_tokenizer, "tgt": self.text.tgt_tokenizer}
        self.src_vocab, self.tgt_vocab = self.text.src_vocab, self.text.tgt_vocab
        # A resumed run must find the text and the vocabularies unchanged.
        self.digest = hash_json([text_digest, self.src_vocab.itos, self.tgt_vocab.itos])

    def _cache_key(self, text_digest: str, given: TextPipeline | None) -> dict[str, object]:
        # Every setting counts unless it is named here, so that a new one cannot be forgotten.
        settings = asdict(self.config)
        del settings["data"], settings["batch_tokens"], settings["batch_size"]
        library = "spacy" if self.config.tokens == "words" else "sentencepiece"
        versions = {"preprocessing": PREPROCESSING_VERSION, library: version(library)}
        vocabs = given and [given.src_vocab.itos, given.tgt_vocab.itos]
        return {"text": text_digest, "settings": settings, "versions": versions, "vocabs": vocabs}

    def _preprocess(self, given: TextPipeline | None, folder: Path) -> None:
        train = self.corpus.train
        log.info(f"Tokenizing {len(train):,} training pairs into {self.config.tokens}.")
        if given:
            text = replace(
                given, lexicon=Lexicon.learn(train.normalized(), FINE_TUNING_LONG_EXAMPLES)
            )
        else:
            text = TextPipeline.learn(self.config, train.sources, train.targets)
        text.save(folder)
        for name, split in self.corpus.splits().items():
            extra = augment(split, text.lexicon, self.config.augment * (name == "train"))
            sources = map(text.source_tokens, chain(split.sources, extra.sources))
            targets = map(text.tgt_tokenizer, chain(split.targets, extra.targets))
            Sentences.write(folder / f"{name}.src", map(text.encode_source, sources))
            Sentences.write(folder / f"{name}.tgt", map(text.encode_target, targets))

    def pairs(self, split: str) -> Pairs:
        return Pairs(*(Sentences(self.folder / f"{split}.{side}") for side in ("src", "tgt")))

    def token_pairs(self) -> list[tuple[list[str], list[str]]]:
        """The training pairs as tokens, or an even sample of very many."""
        pairs, src, tgt = self.pairs("train"), self.src_vocab.itos, self.tgt_vocab.itos
        rows = (pairs[row] for row in range(0, len(pairs), len(pairs) // SAMPLE_PAIRS + 1))
        return [([src[i] for i in s], [tgt[i] for i in t[1:-1]]) for s, t in rows]

    def batches(self, split: str, first_epoch: int = 0, *, size: int | None = None) -> Batches:
        """The batches of "train", shuffled anew on each pass, or of "val" or "test".

        Those two are in the corpus's order if batches are counted in sentences, else by length.
        `size` replaces the number of sentences or tokens that the settings give.
        """
        pairs, seed = self.pairs(split), self.seed if split == "train" else None
        size = size or self.config.batch
        if self.config.batch_size:
            order = None if seed is None else Shuffled(len(pairs), seed, first_epoch)
            return DataLoader(pairs, size, sampler=order, collate_fn=collate)
        buckets = LengthBuckets(pairs, size, seed)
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
