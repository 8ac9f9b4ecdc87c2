"""Starting a model's embeddings from word vectors, and freezing them."""

from config import Config, VectorsConfig
from data import CorpusLoader
from data.vectors import WrongWidth, load_vectors
from model import Seq2Seq
from utils.errors import DolmetschError


def start_from_vectors(seq2seq: Seq2Seq, loader: CorpusLoader, config: Config) -> None:
    for side, source, vocab, embedding in (
        ("src", config.vectors.src_vectors, loader.src_vocab, seq2seq.encoder.embedding),
        ("tgt", config.vectors.tgt_vectors, loader.tgt_vocab, seq2seq.decoder.embedding),
    ):
        if source:
            try:
                embedding.start_from(load_vectors(source, vocab, embedding.embedding_dim))
            except WrongWidth as error:
                remedy = flags_for_width(config, side, error.found)
                raise DolmetschError(f"--{side}-vectors: {error} Use {remedy}.") from None


def flags_for_width(config: Config, side: str, width: int) -> str:
    kind = config.model.encoder if side == "src" else config.model.decoder
    if kind == "transformer":
        return f"--hidden-size {width}"
    untie = "--no-encoder-residual" if side == "src" else "--no-tie-classifier"
    return f"--{side}-embedding-size {width} {untie}"


def freeze_vectors(seq2seq: Seq2Seq, config: VectorsConfig) -> None:
    if config.freeze_src_vectors:
        seq2seq.encoder.embedding.requires_grad_(False)
    if config.freeze_tgt_vectors:
        seq2seq.decoder.embedding.requires_grad_(False)
