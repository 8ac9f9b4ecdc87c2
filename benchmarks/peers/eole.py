"""eole, the successor of OpenNMT-py (Klein et al., 2017)."""

from pathlib import Path
from typing import Any

import torch

from benchmarks.peers.task import Task, environment, write_yaml
from benchmarks.timing import Command
from config import ModelConfig
from utils.devices import has_native_bf16

REQUIREMENTS = "eole==0.6.4", "aiohttp"
RATE = r"\d+/ *(\d+) tok/s"
STEP = r"Step (\d+)/"
BLEU = r"validation BLEU: ([\d.]+)"


def train(
    task: Task,
    out: Path,
    steps: int,
    report_every: int,
    validate_every: int,
    quick: bool = False,
    beam_size: int = 1,
) -> Command:
    """The command that trains eole. With `quick`, it needs fewer steps, but is less like ours."""
    config = task.config
    settings: dict[str, Any] = {
        "seed": config.training.seed,
        "src_vocab": str(task.folder / "vocab.de"),
        "tgt_vocab": str(task.folder / "vocab.en"),
        "share_vocab": config.model.share_embeddings,
        "data": {"corpus": files(task, "train"), "valid": files(task, "val")},
        "report_every": report_every,
        "valid_metrics": ["BLEU"],
        "inference": {"max_length": 80, "beam_size": beam_size},
        "model": model(config.model),
        "training": {
            "model_path": str(out / "run"),
            "gpu_ranks": [],
            "self_attn_backend": "pytorch",
            "compute_dtype": "bf16" if has_native_bf16(torch.device("cpu")) else "fp32",
            "num_workers": 0,
            "log_attention_entropy": False,
            "param_init_method": "xavier_uniform",
            "optim": "adamw",
            "adam_beta2": 0.98,
            "learning_rate": config.training.learning_rate,
            "decay_method": "cosine",
            "warmup_steps": config.training.warmup_steps,
            "label_smoothing": config.training.label_smoothing,
            "max_grad_norm": config.training.clip_norm,
            "dropout": [config.model.dropout],
            "attention_dropout": [0.0],
            "normalization": "tokens",
            "batch_type": "tokens",
            "batch_size": config.data.batch_tokens,
            "valid_batch_size": config.data.batch_tokens,
            "bucket_size": 29_000,  # it sorts a bucket by length, and this is all of Multi30k
            "train_steps": steps,
            "valid_steps": validate_every,
        },
    }
    if quick:
        settings["model"]["rope_config"] = {}
        settings["model"]["embeddings"] |= {"position_encoding_type": "Rotary", "normalize": True}
        settings["training"] |= {"param_init_method": "normal", "param_init": 0.03}
        settings["training"]["use_amp"] = False  # with it, rotary positions fail in validation
    if task.subwords:
        models = {"src_subword_model": task.subwords, "tgt_subword_model": task.subwords}
        settings |= {"transforms": ["sentencepiece"]}
        settings |= {"transforms_configs": {"sentencepiece": models}}
    program = environment("eole", *REQUIREMENTS) / "eole"
    return [program, "train", "--config", write_yaml(out / "eole.yaml", settings)]


def files(task: Task, split: str) -> dict[str, str]:
    return {"path_src": f"{task.folder / split}.de", "path_tgt": f"{task.folder / split}.en"}


def model(shape: ModelConfig) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "hidden_size": shape.hidden_size,
        "share_embeddings": shape.share_embeddings,
        "share_decoder_embeddings": shape.tie_classifier,
        "embeddings": {"word_vec_size": shape.hidden_size},
        "encoder": {"layers": shape.encoder_layers},
        "decoder": {"layers": shape.decoder_layers},
    }
    if shape.is_transformer:
        sizes = {"heads": shape.heads, "transformer_ff": shape.feed_forward_size}
        return settings | sizes | {"architecture": "transformer"}
    settings["embeddings"]["position_encoding_type"] = None
    return settings | {"architecture": "rnn", "input_feed": int(shape.input_feeding)}
