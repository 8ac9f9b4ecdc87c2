"""How much of the machine's matrix-multiplication rate a run of train.py uses, and its memory.

    python -m benchmarks.training_rate --preset lstm --epochs 1

All flags go to train.py. Needs Linux or macOS, and nothing else running.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from config import PAD, Config
from data import CorpusLoader
from inference import load_model
from model import TranslationModel
from training.settings.flags import parse_flags
from training.settings.gathering import gather_settings
from utils.devices import choose_device, choose_dtype
from utils.process import keep_freed_memory

TRAIN = Path(__file__).resolve().parent.parent / "train.py"
SHAPES = [(1024, 1024, 1024), (2048, 2048, 2048), (4096, 4096, 4096), (3000, 192, 512)]


def matmul_rate(config: Config) -> float:
    """FLOP/s in the run's number format, at whichever shape suits the machine best."""
    device = choose_device(config.training.device)
    dtype = choose_dtype(device, config.training.precision)
    rates = []
    for rows, inner, columns in SHAPES:
        left = torch.randn(rows, inner, device=device, dtype=dtype)
        right = torch.randn(inner, columns, device=device, dtype=dtype)
        product = left @ right
        count, started = 0, time.perf_counter()
        while time.perf_counter() - started < 1.5:
            torch.mm(left, right, out=product)
            count += 1
        float(product[0, 0])  # waits for a GPU
        rates.append(2 * rows * inner * columns * count / (time.perf_counter() - started))
    return max(rates)


def flops_per_target_token(model: TranslationModel, loader: CorpusLoader) -> float:
    """Count six operations for each weight that a token meets: two forward, and four backward.

    Padding, attention scores and the optimizer count for nothing, though they take their time.
    """
    src_tokens = tgt_tokens = 0
    for src, tgt in loader.batches("train"):
        src_tokens += int((src != PAD).sum())
        tgt_tokens += int((tgt[:, 1:] != PAD).sum())
    on_source = ("encoder.", ".attention.key.", ".cross_attention.key.", ".cross_attention.value.")
    weights = sum(
        weight.numel() * (src_tokens / tgt_tokens if any(p in name for p in on_source) else 1)
        for name, weight in model.seq2seq.named_parameters()
        if weight.ndim == 2 and ".embedding." not in name
    )
    return 6 * (weights + model.classifier.weight.numel())


def main() -> None:
    flags = parse_flags(sys.argv[1:])
    out = flags.pop("out", None)
    settings = gather_settings(flags.pop("preset", None), flags.pop("config", None), flags)
    config = settings.resolve()
    keep_freed_memory()
    before = matmul_rate(config)
    with tempfile.TemporaryDirectory() as scratch:
        run = out or Path(scratch)
        subprocess.run([sys.executable, TRAIN, *sys.argv[1:], "--out", run], check=True)
        speed = json.loads((run / "results.json").read_bytes())["target_tokens_per_second"]
        network = load_model(run).network
    machine = max(before, matmul_rate(config))
    used = speed * flops_per_target_token(network, CorpusLoader(config.data))
    unit = 1 if sys.platform == "darwin" else 1024
    memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit
    print(
        f"{settings.preset}: {speed:,.0f} target tokens/s, {used / 1e9:.0f} of the machine's "
        f"{machine / 1e9:.0f} GFLOP/s ({used / machine:.0%}), peak memory {memory / 1e9:.2f} GB"
    )


if __name__ == "__main__":
    main()
