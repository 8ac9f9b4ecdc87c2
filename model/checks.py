"""Refusing a ModelConfig whose parts do not fit together. It needs no torch, so it is quick."""

from config import ModelConfig, SearchConfig, SettingError, require


def check_model(config: ModelConfig) -> None:
    width = config.hidden_size
    heads = config.heads
    src_size, tgt_size = config.embedding_sizes
    kind = f"--attention-type {config.attention_type}"
    remedy = "use dot, general or additive."
    if config.has_heads and width % heads:
        raise SettingError(f"--hidden-size {width} must be a multiple of --heads {heads}.")
    if config.rotary and config.has_transformer and width % (2 * heads):
        rule = f"--hidden-size {width} must be a multiple of twice --heads {heads}"
        raise SettingError(f"--rotary turns pairs of numbers, so {rule}.")
    if config.tie_classifier and tgt_size != width:
        raise SettingError(f"A --tgt-embedding-size of {tgt_size} needs --no-tie-classifier.")
    if config.encoder_residual and src_size != width:
        raise SettingError(f"A --src-embedding-size of {src_size} needs --no-encoder-residual.")
    if config.share_embeddings and src_size != tgt_size:
        raise SettingError("Embeddings of two sizes need --no-share-embeddings.")
    if config.encoder != "rnn" and not config.attends:
        cause = f"{kind} reads only a final state, which --encoder {config.encoder} lacks"
        raise SettingError(f"{cause}; {remedy}")
    if config.decoder == "gnmt":
        require(config.attends, f"--decoder gnmt does not work with {kind}; {remedy}")
        cause = "--decoder gnmt needs a layer above its attention"
        require(config.decoder_layers >= 2, f"{cause}; use --decoder-layers 2 or more.")


def check_search(search: SearchConfig, model: ModelConfig) -> None:
    if search.coverage_penalty and not model.attends:
        raise SettingError("--coverage-penalty needs a model with attention; set it to 0.")
