"""A tiny Hugging Face model of each family, with random weights.

Each has the files and the settings of the published repository that its function names.
"""

import io
import json
from functools import cache
from types import SimpleNamespace

import pytest
import sentencepiece
import torch

from data import load_sample
from data.text import normalize
from inference.engines.interface import Query

transformers = pytest.importorskip("transformers")

PAIRS = list(load_sample().train.pairs())[:120]
LINES = [source for source, _ in PAIRS[:4]]
LANGS = {"src_lang": "de", "tgt_lang": "en"}
FAMILIES = ["marian", "t5", "madlad", "mt5", "byt5", "m2m100", "nllb", "mbart"]
PIECES = 160

BART = {"d_model": 16, "max_position_embeddings": 128, "init_std": 0.3, "scale_embedding": True}
for side in ("encoder", "decoder"):
    BART |= {f"{side}_layers": 1, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 16}
    BART |= {f"{side}_layerdrop": 0.0}
FAIRSEQ = BART | {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
T5 = {"model_type": "t5", "d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
T5 |= {"pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": 0}
T5_V1_1 = T5 | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
T5_IDS = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}


@cache
def pieces(**options):
    """A SentencePiece model. Like NLLB's, it has only plain punctuation."""
    proto, others = io.BytesIO(), "X: 1 2 3 4 translate German to English Spanish Yoruba ' \" -"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*(" ".join(pair) for pair in PAIRS), others]),
        model_writer=proto,
        vocab_size=PIECES,
        character_coverage=1.0,
        minloglevel=2,
        **options,
    )
    return proto.getvalue()


def numbered(proto, before, after=()):
    model = sentencepiece.SentencePieceProcessor(model_proto=proto)
    names = [*before, *model.id_to_piece(list(range(3, PIECES))), *after]
    return {name: n for n, name in enumerate(names)}


def marian(source="deu", target="eng", tags=()):
    """Helsinki-NLP/opus-mt-de-en"""
    vocab = numbered(pieces(), ["</s>", "<unk>"], [*(f">>{tag}<<" for tag in tags), "<pad>"])
    config = BART | dict.fromkeys(("pad_token_id", "decoder_start_token_id"), len(vocab) - 1)
    config |= {"model_type": "marian", "vocab_size": len(vocab), "activation_function": "swish"}
    return {
        "config.json": config | {"eos_token_id": 0},
        "tokenizer_config.json": {"source_lang": source, "target_lang": target},
        "vocab.json": vocab,
        **dict.fromkeys(("source.spm", "target.spm"), pieces()),
    }


def t5():
    """google-t5/t5-small, less its tokenizer.json. It has 100 sentinels, and spare rows."""
    task = {"translation_de_to_en": {"prefix": "translate German to English: "}}
    config = T5 | {"vocab_size": PIECES + 102, "task_specific_params": task}
    return {"config.json": config, "spiece.model": pieces(**T5_IDS)}


def madlad():
    """google/madlad400-3b-mt"""
    return {
        "config.json": T5_V1_1 | {"vocab_size": PIECES},
        "tokenizer_config.json": {"tokenizer_class": "T5Tokenizer", "extra_ids": 0},
        "spiece.model": pieces(**T5_IDS, user_defined_symbols="<2de>,<2en>"),
    }


def mt5():
    """google/mt5-small"""
    own = {"model_type": "mt5", "tokenizer_class": "T5Tokenizer", "vocab_size": PIECES + 12}
    return {
        "config.json": T5_V1_1 | own,
        "tokenizer_config.json": {"extra_ids": 0},
        "spiece.model": pieces(**T5_IDS),
    }


def byt5():
    """google/byt5-small"""
    own = {"tokenizer_class": "ByT5Tokenizer", "vocab_size": 384, "num_decoder_layers": 1}
    config = T5_V1_1 | own | {"num_layers": 2}
    return {"config.json": config, "tokenizer_config.json": {"extra_ids": 125}}


def m2m100():
    """facebook/m2m100_418M, whose 100 languages and 8 spare rows follow its vocab.json"""
    from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as codes

    vocab = numbered(pieces(model_type="bpe"), ["<s>", "<pad>", "</s>", "<unk>"])
    tags = [f"__{code}__" for code in codes["m2m100"]]
    return {
        "config.json": FAIRSEQ | {"model_type": "m2m_100", "vocab_size": len(vocab) + 108},
        "special_tokens_map.json": {"additional_special_tokens": tags},
        "vocab.json": vocab,
        "sentencepiece.bpe.model": pieces(model_type="bpe"),
    }


def nllb():
    """facebook/nllb-200-distilled-600M, whose 202 languages are added tokens"""
    vocab = numbered(pieces(model_type="bpe"), ["<s>", "<pad>", "</s>", "<unk>"])
    halves = ((piece[:at], piece[at:]) for piece in vocab for at in range(1, len(piece)))
    merges = [pair for pair in halves if vocab.keys() >= set(pair)]
    tokenizer = transformers.NllbTokenizer(vocab=vocab, merges=merges)
    own = {"model_type": "m2m_100", "tokenizer_class": "NllbTokenizer", "vocab_size": PIECES + 206}
    return {
        "config.json": FAIRSEQ | own,
        "special_tokens_map.json": {"additional_special_tokens": tokenizer.extra_special_tokens},
        "tokenizer.json": tokenizer.backend_tokenizer.to_str().encode(),
        "sentencepiece.bpe.model": pieces(model_type="bpe"),
    }


def mbart(**settings):
    """facebook/mbart-large-50-many-to-many-mmt"""
    own = {"model_type": "mbart", "tokenizer_class": "MBart50Tokenizer", "vocab_size": PIECES + 54}
    own |= {"normalize_before": True, "normalize_embedding": True, "activation_function": "relu"}
    return {"config.json": FAIRSEQ | own | settings, "sentencepiece.bpe.model": pieces()}


def write_model(family, folder, settings=None, **options):
    torch.manual_seed(0)
    files, folder = globals()[family](**options), folder / family
    config = files["config.json"] = files["config.json"] | {"is_encoder_decoder": True}
    config |= settings or {}
    network = transformers.AutoModelForSeq2SeqLM.from_config(
        transformers.AutoConfig.for_model(**config)
    )
    network.get_input_embeddings().weight.data[config["pad_token_id"]].normal_(std=0.3)
    if config.get("tie_word_embeddings") is False:
        network.lm_head.weight = torch.nn.Parameter(0.3 * torch.randn_like(network.lm_head.weight))
    network.save_pretrained(folder)
    for name, content in files.items():
        is_binary = isinstance(content, bytes)
        (folder / name).write_bytes(content if is_binary else json.dumps(content).encode())
    return folder


def stock(folder, family, target="en"):
    """transformers' own network and tokenizer, and what each family is told beside the text."""
    source, forced = {
        "m2m100": ("de", {"en": "__en__", "hch": "__hch__"}),
        "nllb": ("deu_Latn", {"en": "eng_Latn", "hch": "hch_Latn"}),
        "mbart": ("de_DE", {"en": "en_XX", "hch": "hch_Latn"}),
    }.get(family, (None, None))
    prefixes = {"marian": "" if target == "en" else f">>{target}<< ", "madlad": f"<2{target}> "}
    prompt = f"translate German to {'English' if target == 'en' else target}: "
    langs = {"src_lang": source} if source else {}
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **langs)
    return SimpleNamespace(
        network=transformers.AutoModelForSeq2SeqLM.from_pretrained(folder),
        tokenizer=tokenizer,
        prefix="" if source else prefixes.get(family, prompt),
        forced=[tokenizer.convert_tokens_to_ids(forced[target])] if source else [],
    )


def assert_as_in_transformers(ours, theirs, lines):
    """A greedy, raw Translator has the input ids and the output of `generate`."""
    text, config = ours.text, theirs.network.config
    for line, translation in zip(lines, ours.translate(lines), strict=True):
        source = theirs.tokenizer(theirs.prefix + line, return_tensors="pt")
        indices = text.encode_source(text.source_tokens(line))
        ids = [text.src_tokenizer.vocabulary.ids[index] for index in indices]
        assert ids == theirs.forced + source["input_ids"][0].tolist()
        (ids,) = theirs.network.generate(
            **source,
            decoder_input_ids=torch.tensor([[config.decoder_start_token_id, *theirs.forced]]),
            max_new_tokens=text.length_limit(len(indices)),
            min_new_tokens=1,
            forced_eos_token_id=None,
            suppress_tokens=[config.pad_token_id],
        )
        ids = [n for n in ids[1 + len(theirs.forced) :].tolist() if n != config.eos_token_id]
        ((output,),) = ours.engine.search(
            [Query(tuple(indices), text.length_limit(len(indices)))], ours.search, None
        )
        assert output.tokens == [text.tgt_tokenizer.vocabulary.token_of[n] for n in ids]
        assert translation == normalize(theirs.tokenizer.decode(ids, skip_special_tokens=True))
