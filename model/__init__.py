"""Tensors to tensors: encoders, decoders, attention, and the models made of them."""

from typing import TYPE_CHECKING

from utils.lazy import lazy_exports

if TYPE_CHECKING:
    from model.ensemble import Ensemble as Ensemble
    from model.gnmt import GNMTDecoder as GNMTDecoder
    from model.gnmt import GNMTEncoder as GNMTEncoder
    from model.interface import DecoderState as DecoderState
    from model.layers import TokenEmbedding as TokenEmbedding
    from model.recurrent import DecoderWrapper as DecoderWrapper
    from model.recurrent import Encoder as Encoder
    from model.seq2seq import Seq2Seq as Seq2Seq
    from model.seq2seq import TranslationModel as TranslationModel
    from model.transformer import TransformerDecoder as TransformerDecoder
    from model.transformer import TransformerEncoder as TransformerEncoder

__getattr__ = lazy_exports(
    __name__,
    {
        "ensemble": ["Ensemble"],
        "gnmt": ["GNMTDecoder", "GNMTEncoder"],
        "interface": ["DecoderState"],
        "layers": ["TokenEmbedding"],
        "recurrent": ["DecoderWrapper", "Encoder"],
        "seq2seq": ["Seq2Seq", "TranslationModel"],
        "transformer": ["TransformerDecoder", "TransformerEncoder"],
    },
)
