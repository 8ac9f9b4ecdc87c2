"""A Transformer as a folder that stock CTranslate2 loads."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
import torch
from ctranslate2 import specs
from numpy.typing import NDArray
from torch import Tensor, nn

from config import BOS, EOS, PAD, SPECIALS, UNK, require
from data.pipeline import SUBWORD_FILE, TextPipeline
from data.tokenizers import SubwordTokenizer
from inference.folder import find_model, read_description
from inference.trained import TrainedModel, load_model
from model.positions import add_positions

NEVER = -1e4  # a logit that no search chooses, and that fp16 can hold


def export_ctranslate2(
    model: str | Path | None, out: str | Path, *, shortlist: bool = True
) -> None:
    """Write a model and its shortlist, in fp32, which CTranslate2 quantizes as it loads."""
    out = Path(out)
    require(
        not out.exists() or (out.is_dir() and not any(out.iterdir())),
        f"{out} is not an empty folder; export to a new one.",
    )
    require(
        not read_description(find_model(model)).foreign,
        "A Hugging Face model is exported by CTranslate2's own ct2-transformers-converter.",
    )
    trained = load_model(model)
    require(
        trained.network.config.is_transformer,
        "CTranslate2 runs only a Transformer encoder with a Transformer decoder; "
        "choose another --model.",
    )
    spec = transformer_spec(trained)
    spec.validate()
    spec.optimize()  # stores a tied matrix once
    out.mkdir(parents=True, exist_ok=True)
    spec.save(str(out))
    if isinstance(tokenizer := trained.text.src_tokenizer, SubwordTokenizer):
        folding = case_folding() if trained.text.src_fold_case else b""
        (out / SUBWORD_FILE).write_bytes(tokenizer.proto + folding)
    if shortlist and trained.shortlist:
        rows = (f"{source}\t{' '.join(targets)}\n" for source, targets in trained.shortlist.items())
        (out / "vmap.txt").write_bytes("".join(rows).encode())


def transformer_spec(model: TrainedModel) -> Any:
    network, text, shape = model.network, model.text, model.network.config
    spec = specs.TransformerSpec.from_config(
        (shape.encoder_layers, shape.decoder_layers),
        shape.heads,
        alignment_heads=shape.heads,  # their mean, as TransformerState has it
    )
    # Set only now, since a spec that is made for post-norm has no place for the final norm.
    spec.encoder.pre_norm = spec.decoder.pre_norm = not shape.post_norm
    set_stack(spec.encoder, spec.encoder.embeddings[0], network.seq2seq.encoder)
    set_stack(spec.decoder, spec.decoder.embeddings, network.seq2seq.decoder)
    set_linear(spec.decoder.projection, network.classifier)
    banned = [PAD, BOS] if text.tokens == "words" else [PAD, BOS, UNK]
    spec.decoder.projection.bias[banned] = NEVER
    spec.register_source_vocabulary(text.src_vocab.itos)
    spec.register_target_vocabulary(text.tgt_vocab.itos)
    config = spec.config
    config.unk_token, config.bos_token, config.eos_token = (SPECIALS[i] for i in (UNK, BOS, EOS))
    config.decoder_start_token, config.add_source_eos = SPECIALS[BOS], text.src_eos
    return spec


def set_stack(spec: Any, embedding_spec: Any, stack: Any) -> None:
    """Copy an encoder or a decoder. CTranslate2 joins the projections of one input."""
    embedding_spec.weight = joined(stack.embedding.weight)
    if not stack.rotary:
        zeros = torch.zeros(TextPipeline.max_tokens, stack.embedding.embedding_dim)
        spec.position_encodings.encodings = joined(add_positions(zeros))  # its own sines differ
    spec.layer_norm = norm_spec(stack.norm)
    for layer_spec, layer in zip(spec.layer, stack.layers, strict=True):
        own = layer.self_attention
        if own.rotary:  # a rotary_dim of 0 turns the whole head
            layer_spec.self_attention = specs.attention_spec.MultiHeadAttentionSpec(
                self_attention=True, rotary_dim=0, rotary_interleave=False
            )
        set_block(
            layer_spec.self_attention,
            layer.self_norm,
            [own.query, own.key, own.value],
            [own.output],
        )
        if cross := getattr(layer, "cross_attention", None):
            set_block(
                layer_spec.attention,
                layer.cross_norm,
                [cross.query],
                [cross.key, cross.value],
                [cross.output],
            )
        layer_spec.ffn.layer_norm = norm_spec(layer.feed_forward_norm)
        set_linear(layer_spec.ffn.linear_0, layer.feed_forward.inner)
        set_linear(layer_spec.ffn.linear_1, layer.feed_forward.output)


def set_block(spec: Any, norm: nn.LayerNorm, *groups: list[nn.Linear]) -> None:
    spec.layer_norm = norm_spec(norm)
    for linear_spec, group in zip(spec.linear, groups, strict=True):
        linear_spec.weight = joined(*(linear.weight for linear in group))


def set_linear(spec: Any, linear: nn.Linear) -> None:
    spec.weight, spec.bias = joined(linear.weight), joined(linear.bias)


def norm_spec(norm: nn.LayerNorm) -> Any:
    spec = specs.common_spec.LayerNormSpec()
    spec.gamma, spec.beta = joined(norm.weight), joined(norm.bias)
    return spec


def joined(*weights: Tensor) -> NDArray[np.float32]:
    return torch.cat(weights).detach().numpy()


def case_folding() -> bytes:
    """Return rules that make a SentencePiece model fold case, as the source was read in training.

    Protocol buffers merge when they are concatenated, so these go behind the model.
    """
    characters = map(chr, range(sys.maxunicode + 1))
    rules = [(char, char.casefold()) for char in characters if char != char.casefold()]
    sentencepiece.set_min_log_level(2)
    normalizer = sentencepiece.SentencePieceNormalizer(
        norm_map=rules,
        add_dummy_prefix=True,
        escape_whitespaces=True,
        remove_extra_whitespaces=True,
    )
    return bytes(normalizer.serialized_model_proto())
