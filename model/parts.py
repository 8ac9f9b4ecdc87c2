"""Describing an encoder and a decoder that were built by hand, as a ModelConfig."""

from typing import Any

from config import ModelConfig
from model.gnmt import GNMTDecoder, GNMTEncoder
from model.interface import AnyDecoder, AnyEncoder
from model.recurrent import DecoderWrapper, Encoder
from model.transformer import TransformerDecoder, TransformerEncoder

Settings = dict[str, Any]

TRANSFORMER = "hidden_size", "heads", "feed_forward_size", "post_norm", "rotary"
GNMT = "hidden_size", "cell_type"
# The kind of each part that is built from a config, and the settings that it reads there.
FROM_CONFIG: dict[type, tuple[str, tuple[str, ...]]] = {
    TransformerEncoder: ("transformer", TRANSFORMER),
    TransformerDecoder: ("transformer", TRANSFORMER),
    GNMTEncoder: ("gnmt", (*GNMT, "bidirectional", "encoder_residual")),
    GNMTDecoder: ("gnmt", (*GNMT, "attention_type", "heads")),
}


def describe(encoder: AnyEncoder, decoder: AnyDecoder) -> tuple[ModelConfig, bool]:
    """Return the config of these parts, and whether it builds exactly the same network.

    It does not if a part is of your own class, or if the two differ in a setting that they share.
    """
    of_encoder = settings_of(encoder, "encoder")
    of_decoder = settings_of(decoder, "decoder")
    shared = (of_encoder.keys() & of_decoder.keys()) - {"dropout"}
    are_known = bool(of_encoder and of_decoder)
    is_exact = are_known and all(of_encoder[name] == of_decoder[name] for name in shared)

    width = decoder.output_size
    src, tgt = encoder.embedding, decoder.embedding
    sizes: Settings = {
        "hidden_size": width,
        "src_vocab_size": src.num_embeddings,
        "tgt_vocab_size": tgt.num_embeddings,
        "src_embedding_size": None if src.embedding_dim == width else src.embedding_dim,
        "tgt_embedding_size": None if tgt.embedding_dim == width else tgt.embedding_dim,
        "tie_classifier": tgt.embedding_dim == width,
        "share_embeddings": src.weight is tgt.weight,
    }
    if getattr(decoder, "attention", True) is None:
        of_decoder["attention_type"] = "none"
        keeps_cell = of_encoder.pop("keep_cell", True)  # which a config without attention implies
        is_exact &= keeps_cell or of_encoder["cell_type"] == "GRU"
    return ModelConfig(**of_encoder | of_decoder | sizes), is_exact


def settings_of(part: Any, role: str) -> Settings:
    """Return the settings that build this encoder or decoder, or none for an unknown class."""
    if type(part) in FROM_CONFIG:
        kind, names = FROM_CONFIG[type(part)]
        names += (f"{role}_layers", "dropout")
        return {role: kind} | {name: getattr(part.config, name) for name in names}
    if type(part) is Encoder:
        return rnn_settings(part, part.forwards[0]) | {
            "encoder_layers": len(part.forwards),
            "bidirectional": bool(part.backwards),
            "encoder_residual": part.projection is not None,
            "keep_cell": part.packs,
        }
    if type(part) is DecoderWrapper and not part.has_custom_attention:
        settings = rnn_settings(part, part.rnn) | {
            "decoder_layers": part.rnn.num_layers,
            "attention_type": part.attention_type,
            "input_feeding": bool(part.feed_size),
            "context_rnn": getattr(part, "context_rnn", True) is not None,
        }
        if heads := getattr(part.attention, "heads", None):
            settings["heads"] = heads
        return settings
    return {}


def rnn_settings(part: Any, rnn: Any) -> Settings:
    return {"cell_type": rnn.mode, "hidden_size": rnn.hidden_size, "dropout": part.dropout.p}


def check_fit(encoder: Any, decoder: Any) -> None:
    """Refuse parts that would fail only in `forward`."""
    size = getattr(decoder, "memory_size", None)
    if size not in (None, encoder.output_size):
        raise ValueError(
            f"the decoder attends to outputs of width {size}, but the encoder's have "
            f"{encoder.output_size}; give the decoder memory_size=encoder.output_size"
        )
    if isinstance(encoder, Encoder) and isinstance(decoder, DecoderWrapper):
        final = rnn_settings(encoder, encoder.forwards[0])
        first = rnn_settings(decoder, decoder.rnn)
        for name in ("hidden_size", "cell_type"):
            if final[name] != first[name]:
                raise ValueError(
                    f"the decoder starts from the encoder's final state, so both need the same "
                    f"{name}, but the encoder has {final[name]} and the decoder {first[name]}"
                )
