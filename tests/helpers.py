import os
import subprocess
import sys
from pathlib import Path

import torch

from config import EOS, PRESETS, ModelConfig
from data.batching import pad
from model import TranslationModel

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests" / "fixtures"

TRANSFORMER = {"encoder": "transformer", "decoder": "transformer"}
ARCHITECTURES = {
    "lstm": {},
    "gru": {"cell_type": "GRU"},
    "transformer": TRANSFORMER | {"encoder_layers": 2, "decoder_layers": 2},
    "deep-lstm-without-attention": {
        "attention_type": "standard",
        "encoder_layers": 2,
        "decoder_layers": 2,
        "encoder_residual": False,
        "tie_classifier": False,
        "src_embedding_size": 6,
        "tgt_embedding_size": 10,
    },
    "one-way-gru": {"cell_type": "GRU", "bidirectional": False, "decoder_layers": 3},
    "transformer-to-lstm": {"encoder": "transformer"},
    "lstm-to-transformer": {"decoder": "transformer", "encoder_residual": False},
}


def random_model(architecture, vocab_size=12):
    """Every weight is drawn anew, since a layer that starts at zero would hide its mistakes."""
    torch.manual_seed(0)
    sizes = {"src_vocab_size": 12, "tgt_vocab_size": vocab_size}
    config = ModelConfig(
        hidden_size=16, feed_forward_size=24, **sizes, **ARCHITECTURES[architecture]
    )
    model = TranslationModel(config).eval()
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.4)
    return model


def random_sentences(lengths, seed=0):
    generator = torch.Generator().manual_seed(seed)
    rows = [torch.randint(EOS + 1, 12, (n,), generator=generator).tolist() for n in lengths]
    return pad([[*row, EOS] for row in rows])


def tiny_config(preset, **settings):
    tiny = {"data": "sample", "hidden_size": 16, "feed_forward_size": 16, "device": "cpu"}
    return PRESETS[preset].updated(**tiny | {"beam_size": 1, "batch_tokens": 500} | settings)


def same_weights(first, second):
    pairs = zip(first.parameters(), second.parameters(), strict=True)
    return all(torch.equal(left.cpu(), right.cpu()) for left, right in pairs)


def run_python(*arguments, cwd, stdin="", **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
    )
