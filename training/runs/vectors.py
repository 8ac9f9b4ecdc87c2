"""--src-vectors and --tgt-vectors: embeddings that start from word vectors."""

from config import Config
from data import CorpusLoader
from model import TranslationModel
from utils.errors import DolmetschError


def start_from_vectors(model: TranslationModel, config: Config, loader: CorpusLoader) -> None:
    """Fill each embedding for which the settings name word vectors."""
    for side, source, vocab, name in (
        ("src", config.vectors.src_vectors, loader.src_vocab, "encoder"),
        ("tgt", config.vectors.tgt_vectors, loader.tgt_vocab, "decoder"),
    ):
        if source:
            from data.vectors import WrongWidth, load_vectors

            embedding = getattr(model.seq2seq, name).embedding
            try:
                embedding.start_from(load_vectors(source, vocab, embedding.embedding_dim))
            except WrongWidth as error:
                remedy = flags_for_width(config, side, error.found)
                raise DolmetschError(f"--{side}-vectors: {error} Use {remedy}.") from None


def freeze_vectors(model: TranslationModel, config: Config) -> None:
    if config.vectors.freeze_src_vectors:
        model.seq2seq.encoder.embedding.requires_grad_(False)
    if config.vectors.freeze_tgt_vectors:
        model.seq2seq.decoder.embedding.requires_grad_(False)


def flags_for_width(config: Config, side: str, width: int) -> str:
    kind = config.model.encoder if side == "src" else config.model.decoder
    if kind == "transformer":
        return f"--hidden-size {width}"
    untie = "--no-encoder-residual" if side == "src" else "--no-tie-classifier"
    return f"--{side}-embedding-size {width} {untie}"
