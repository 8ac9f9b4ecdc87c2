"""A Transformer as a folder that stock CTranslate2 loads."""

import random
import tempfile
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import torch
from ctranslate2 import specs
from numpy.typing import NDArray
from torch import Tensor, nn

from config import BOS, EOS, PAD, SPECIALS, UNK, SettingError, require
from data.batching import pad
from data.pipeline import TextPipeline, indices
from inference.engines.interface import EDITED, ONLY_TRANSFORMERS
from inference.folder import read_model
from inference.trained import StoredNetwork, TrainedModel
from inference.weights import with_weights
from model.positions import add_positions
from utils.files import copy_atomically

NEVER = -1e4  # a logit that no search chooses, and that fp16 can hold
TRIAL_LENGTHS = (1, 7, 60)
TOLERANCE = 2e-3  # of a log-probability; the engines' rounding in fp32 stays far below it


def export_ctranslate2(
    model: str | Path | None, out: str | Path, *, shortlist: bool = True, with_edits: bool = False
) -> None:
    """Write a model and its shortlist, in fp32, which CTranslate2 quantizes as it loads."""
    out = Path(out)
    is_empty = not out.exists() or (out.is_dir() and not any(out.iterdir()))
    require(is_empty, f"{out} is not an empty folder; export to a new one.")
    stored = read_model(model, with_edits=with_edits)
    if type(stored.network) is not StoredNetwork:
        raise SettingError("To export a Hugging Face model, use ct2-transformers-converter.")
    if not stored.network.config.is_transformer:
        raise SettingError(f"CTranslate2 {ONLY_TRANSFORMERS}; choose another --model.")
    with tempfile.TemporaryDirectory() as draft:
        require(convert(with_weights(stored), Path(draft), shortlist), f"CTranslate2 {EDITED}.")
        text = stored.text.default
        text.src_tokenizer.export(Path(draft), text.src_fold_case)
        out.mkdir(parents=True, exist_ok=True)
        for path in Path(draft).iterdir():
            copy_atomically(path, out / path.name)


def convert(trained: TrainedModel, out: Path, shortlist: bool) -> bool:
    """Write a model into a folder, and return whether CTranslate2 computes what torch does."""
    try:
        spec = transformer_spec(trained)
        spec.validate()
        spec.optimize()  # stores a tied matrix once
        spec.save(str(out))
        if not agrees_with_torch(trained, out):
            return False
    except (AttributeError, TypeError, ValueError, RuntimeError):  # it has other parts or shapes
        return False
    if shortlist and trained.shortlist:
        rows = (f"{source}\t{' '.join(targets)}\n" for source, targets in trained.shortlist.items())
        (out / "vmap.txt").write_bytes("".join(rows).encode())
    return True


@torch.inference_mode()
def agrees_with_torch(model: TrainedModel, converted: Path) -> bool:
    """Score random pairs on both engines. CTranslate2 knows only the stock Transformer."""
    text, rng = model.text.default, random.Random(0)
    sources, targets = (
        [rng.choices(vocab.itos[len(SPECIALS) :], k=length) for length in TRIAL_LENGTHS]
        for vocab in (text.src_vocab, text.tgt_vocab)
    )
    results = ctranslate2.Translator(str(converted)).score_batch(sources, targets)
    src = pad([indices(tokens, text.src_vocab) + [EOS] * text.src_eos for tokens in sources])
    tgt = pad([text.encode_target(tokens) for tokens in targets])
    log_probs, _ = model.network.step(tgt[:, :-1], model.network.start(src))
    rest = log_probs.exp().index_fill(2, torch.tensor(never_written(text)), 0).sum(2)
    ours = log_probs.gather(2, tgt[:, 1:, None])[:, :, 0] - rest.log()
    theirs = torch.tensor([value for result in results for value in result.log_probs])
    return torch.allclose(ours[tgt[:, 1:] != PAD], theirs, rtol=0, atol=TOLERANCE)


def never_written(text: TextPipeline) -> list[int]:
    return [PAD, BOS, *text.banned]


def transformer_spec(model: TrainedModel) -> Any:
    network, text, shape = model.network, model.text.default, model.network.config
    layers, heads = (shape.encoder_layers, shape.decoder_layers), shape.heads
    # The attention is the mean over all heads, as in TransformerState.
    spec = specs.TransformerSpec.from_config(layers, heads, alignment_heads=heads)
    # Set only now, since a spec that is made for post-norm has no place for the final norm.
    spec.encoder.pre_norm = spec.decoder.pre_norm = not shape.post_norm
    set_stack(spec.encoder, spec.encoder.embeddings[0], network.seq2seq.encoder)
    set_stack(spec.decoder, spec.decoder.embeddings, network.seq2seq.decoder)
    set_linear(spec.decoder.projection, network.classifier)
    spec.decoder.projection.bias[never_written(text)] = NEVER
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
        attention = layer.self_attention
        if attention.rotary:  # a rotary_dim of 0 turns the whole head
            rotary = {"self_attention": True, "rotary_dim": 0, "rotary_interleave": False}
            layer_spec.self_attention = specs.attention_spec.MultiHeadAttentionSpec(**rotary)
        inputs = [attention.query, attention.key, attention.value]
        set_block(layer_spec.self_attention, layer.self_norm, inputs, [attention.output])
        if cross := getattr(layer, "cross_attention", None):
            groups = [cross.query], [cross.key, cross.value], [cross.output]
            set_block(layer_spec.attention, layer.cross_norm, *groups)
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
