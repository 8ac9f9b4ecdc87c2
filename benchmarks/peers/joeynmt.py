"""JoeyNMT (Kreutzer et al., 2019). On a CPU it works in fp32 alone."""

from pathlib import Path
from typing import Any

from benchmarks.peers.task import Task, environment, write_yaml
from benchmarks.timing import Command
from config import ModelConfig

REQUIREMENTS = "joeynmt==2.3.0", "sentencepiece==0.2.0", "importlib_metadata==8.5.0"
RATE = r"Tokens per Sec: +(\d+)"
BLEU = r"Evaluation result \(greedy\): bleu: +([\d.]+)"


def train(task: Task, out: Path, steps: int, report_every: int, validate_every: int) -> Command:
    config = task.config
    settings = {
        "name": "peer",
        "model_dir": str(out / "run"),
        "use_cuda": False,
        "data": {
            **{"train": str(task.folder / "train"), "dev": str(task.folder / "val")},
            **{"src": side(task, "de"), "trg": side(task, "en")},
        },
        "model": model(config.model),
        "training": {
            "optimizer": "adam",
            "adam_betas": [0.9, 0.98],
            "learning_rate": config.training.learning_rate,
            "scheduling": "warmupinversesquareroot",
            "learning_rate_warmup": config.training.warmup_steps,
            "learning_rate_min": 0,
            "label_smoothing": config.training.label_smoothing,
            "clip_grad_norm": config.training.clip_norm,
            "normalization": "tokens",
            "batch_type": "token",
            "batch_size": config.data.batch_tokens,
            "epochs": steps,
            "updates": steps,
            "logging_freq": report_every,
            "validation_freq": validate_every,
            "early_stopping_metric": "bleu",
            "print_valid_sents": [],
        },
        "testing": {"beam_size": 5, "beam_alpha": 1, "batch_size": 64, "eval_metrics": ["bleu"]},
    }
    return [*program(), "train", write_yaml(out / "joeynmt.yaml", settings), "--skip-test"]


def translate(out: Path) -> Command:
    """The command that translates standard input with the model that `train` left in `out`."""
    return [*program(), "translate", out / "joeynmt.yaml"]


def program() -> Command:
    return [environment("joeynmt", *REQUIREMENTS) / "python", "-m", "joeynmt"]


def side(task: Task, lang: str) -> dict[str, Any]:
    words = {"lang": lang, "level": "word", "voc_file": str(task.folder / f"vocab.{lang}")}
    subwords = {"level": "bpe", "tokenizer_cfg": {"model_file": task.subwords}}
    return words | subwords if task.subwords else words


def model(shape: ModelConfig) -> dict[str, Any]:
    stack: dict[str, Any] = {
        "hidden_size": shape.hidden_size,
        "dropout": shape.dropout,
        "embeddings": {"embedding_dim": shape.hidden_size, "scale": True},
    }
    encoder = {}
    if shape.is_transformer:
        stack |= {"type": "transformer", "layer_norm": "pre", "num_heads": shape.heads}
        stack |= {"ff_size": shape.feed_forward_size}
    else:
        stack |= {"type": "recurrent", "rnn_type": "lstm"}
        stack |= {"attention": "luong", "input_feeding": shape.input_feeding, "init_hidden": "last"}
        # Its encoder fails in one direction, so it reads both ways at half the width.
        encoder = {"bidirectional": True, "hidden_size": shape.hidden_size // 2}
    return {
        "initializer": "xavier_uniform",
        "embed_initializer": "xavier_uniform",
        "tied_embeddings": shape.share_embeddings,
        "tied_softmax": shape.tie_classifier,
        "encoder": stack | encoder | {"num_layers": shape.encoder_layers},
        "decoder": stack | {"num_layers": shape.decoder_layers},
    }
