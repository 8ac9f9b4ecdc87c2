"""Refusing a ModelConfig whose parts do not fit together. It needs no torch, so it is quick."""

from config import ModelConfig, SearchConfig, require


def check_model(config: ModelConfig) -> None:
    check_widths(config)
    kind, remedy = f"--attention-type {config.attention_type}", "use dot, general or additive."
    require(
        config.attends or config.encoder == "rnn",
        f"{kind} reads only a final state, which --encoder {config.encoder} lacks; {remedy}",
    )
    if config.decoder == "gnmt":
        require(config.attends, f"--decoder gnmt cannot do with {kind}; {remedy}")
        require(
            config.decoder_layers >= 2,
            "--decoder gnmt needs a layer above its attention; use --decoder-layers 2 or more.",
        )


def check_widths(config: ModelConfig) -> None:
    width, heads, (src_size, tgt_size) = config.hidden_size, config.heads, config.embedding_sizes
    require(
        not config.has_heads or width % heads == 0,
        f"--hidden-size {width} must be a multiple of --heads {heads}.",
    )
    require(
        not (config.rotary and config.has_transformer) or width % (2 * heads) == 0,
        f"--rotary turns pairs of numbers, so --hidden-size {width} must be a multiple of twice "
        f"--heads {heads}.",
    )
    require(
        tgt_size == width or not config.tie_classifier,
        "A --tgt-embedding-size other than --hidden-size needs --no-tie-classifier.",
    )
    require(
        src_size == width or not config.encoder_residual,
        "A --src-embedding-size other than --hidden-size needs --no-encoder-residual.",
    )
    require(
        src_size == tgt_size or not config.share_embeddings,
        "Embeddings of two sizes need --no-share-embeddings.",
    )


def check_search(search: SearchConfig, model: ModelConfig) -> None:
    require(
        model.attends or not search.coverage_penalty,
        "--coverage-penalty needs a model with attention; set it to 0.",
    )
