"""A tiny Hugging Face model of each family, with random weights."""

import io
import json
from functools import cache

import pytest
import sentencepiece
import torch

from data import load_sample

transformers = pytest.importorskip("transformers")

PAIRS = list(load_sample().train.pairs())[:120]
LINES = [source for source, _ in PAIRS[:4]]
LANGS = {"src_lang": "de", "tgt_lang": "en"}
BART = {"d_model": 16, "max_position_embeddings": 64, "init_std": 0.3}
for side in ("encoder", "decoder"):
    BART |= {f"{side}_layers": 1, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 16}


@cache
def pieces():
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(
            [*(" ".join(pair) for pair in PAIRS), "X: 1 2 3 4 translate German"]
        ),
        model_writer=proto,
        vocab_size=150,
        character_coverage=1.0,
        minloglevel=2,
    )
    model = sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue())
    return proto.getvalue(), [(model.id_to_piece(n), model.get_score(n)) for n in range(3, 150)]


def with_vocab(folder, before, after=()):
    names = [*before, *(piece for piece, _ in pieces()[1]), *after]
    (folder / "pieces.spm").write_bytes(pieces()[0])
    (folder / "vocab.json").write_text(json.dumps({name: n for n, name in enumerate(names)}))
    return str(folder / "pieces.spm"), str(folder / "vocab.json"), len(names)


def marian(folder):
    spm, vocab, size = with_vocab(folder, ["</s>", "<unk>"], ["<pad>"])
    ids = {"pad_token_id": size - 1, "decoder_start_token_id": size - 1, "eos_token_id": 0}
    config = transformers.MarianConfig(vocab_size=size, forced_eos_token_id=None, **BART, **ids)
    tokenizer = transformers.MarianTokenizer(spm, spm, vocab, source_lang="deu", target_lang="eng")
    return transformers.MarianMTModel(config), tokenizer


def t5(folder):
    vocab = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *pieces()[1]]
    task = {"translation_de_to_en": {"prefix": "translate German to English: "}}
    shape = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(
        vocab_size=len(vocab) + 2, decoder_start_token_id=0, task_specific_params=task, **shape
    )
    tokenizer = transformers.T5Tokenizer(vocab=vocab, extra_ids=0)
    return transformers.T5ForConditionalGeneration(config), tokenizer


def m2m100(folder):
    spm, vocab, size = with_vocab(folder, ["<s>", "<pad>", "</s>", "<unk>"])
    config = transformers.M2M100Config(
        vocab_size=size + 108, encoder_layerdrop=0.0, decoder_layerdrop=0.0, **BART
    )
    tokenizer = transformers.M2M100Tokenizer(vocab, spm)
    return transformers.M2M100ForConditionalGeneration(config), tokenizer


def nllb(folder):
    letters = sorted(set("".join(" ".join(pair) for pair in PAIRS).replace(" ", "▁") + "X12"))
    vocab = {name: n for n, name in enumerate(["<s>", "<pad>", "</s>", "<unk>", *letters])}
    tokenizer = transformers.NllbTokenizer(vocab=vocab, merges=[])
    shape = BART | {"max_position_embeddings": 256}
    config = transformers.M2M100Config(vocab_size=len(tokenizer), **shape)
    return transformers.M2M100ForConditionalGeneration(config), tokenizer


def write_model(family, folder):
    torch.manual_seed(0)
    (folder / "pieces").mkdir()
    for part in globals()[family](folder / "pieces"):
        part.save_pretrained(folder / family)
    return folder / family
