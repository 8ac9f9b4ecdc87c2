"""Everything that should be known of a GPU, in one command and one folder.

    python -m benchmarks.gpu --out gpu-report
    python -m benchmarks.gpu --out gpu-report --tiny  # on any device, to try the command

It runs the CUDA tests, trains four recipes on Multi30k, and profiles a step of each. Every part is
a process with a time limit, and a failing part does not stop the others. The limits add up to
under ten minutes; --patience multiplies them for a slower GPU.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.timing import ROOT
from utils.files import cache_dir


class Recipe(NamedTuple):
    seconds: int  # its time limit
    settings: dict[str, Any]


TEST_SECONDS = 75
RECIPES = {
    "lstm": Recipe(70, {"preset": "lstm"}),
    "transformer": Recipe(70, {"preset": "transformer"}),
    "lstm-no-replay": Recipe(120, {"preset": "lstm", "replay": False}),
    "best": Recipe(255, {"preset": "best"}),
}
TINY: dict[str, Any] = {
    "data": "sample",
    "max_steps": 2,
    "hidden_size": 16,
    "augment": 0.0,
    "beam_size": 1,
}
PROFILED_STEPS = 5


def train_and_profile(name: str, folder: Path, device: str, tiny: bool) -> None:
    """Train one recipe, write its figures, and then profile a few of its steps."""
    import torch
    from torch.profiler import profile

    from train import train
    from training import resume_run

    on_gpu = device.startswith("cuda")
    results = train(**RECIPES[name].settings | (TINY if tiny else {}), device=device, out=folder)
    figures = {key: results[key] for key in ("train_seconds", "target_tokens_per_second")}
    figures |= {f"{split}_bleu": results[split]["bleu"] for split in ("val", "test")}
    figures["peak_gpu_bytes"] = torch.cuda.max_memory_allocated() if on_gpu else None
    (folder / "figures.json").write_text(json.dumps(figures | {"hardware": results["hardware"]}))

    run = resume_run(folder)
    batches = list(islice(run.loader.batches("train"), PROFILED_STEPS))
    for _ in range(3 if on_gpu else 0):  # records the CUDA graphs
        for batch in batches:
            run.trainer.step(batch, 0.0)
    with profile() as profiler:
        for batch in batches:
            run.trainer.step(batch, 0.0)
    order = "self_device_time_total" if on_gpu else "self_cpu_time_total"
    table = profiler.key_averages().table(sort_by=order, row_limit=30)
    (folder / "profile.txt").write_text(table, encoding="utf-8")


def run_part(arguments: Sequence[object], log: Path, limit: float) -> dict[str, Any]:
    """Run Python with its output in `log`, and return how it ended."""
    command, started = [sys.executable, *map(str, arguments)], time.perf_counter()
    with log.open("wb") as file:
        try:
            code = subprocess.run(
                command, cwd=ROOT, stdout=file, stderr=file, timeout=limit
            ).returncode
            status = f"failed with status {code}" if code else "ok"
        except subprocess.TimeoutExpired:
            status = f"stopped after {limit:.0f} s"
    return {"status": status, "process_seconds": time.perf_counter() - started}


def run_parts(out: Path, parts: Sequence[str], device: str, tiny: bool, patience: float) -> bool:
    """Write summary.json after each part, and return whether all went well."""
    summary: dict[str, dict[str, Any]] = {}
    for name in parts:
        if name == "tests":
            workers = 0 if tiny else min(os.cpu_count() or 1, 8)
            arguments: list[object] = ["-m", "pytest", "-n", workers]
            arguments += ["tests/test_cuda.py", "tests/test_cuda_graphs.py"]
            arguments += ["-m", "not slow" if tiny else "", "-p", "no:cacheprovider"]
            limit = TEST_SECONDS
        else:
            arguments = ["-m", "benchmarks.gpu", "--child", name, "--out", out / name]
            arguments += ["--device", device, *(["--tiny"] if tiny else [])]
            limit = RECIPES[name].seconds
        summary[name] = run_part(arguments, out / f"{name}.log", limit * patience)
        if (figures := out / name / "figures.json").exists():
            summary[name] |= json.loads(figures.read_bytes())
        (out / "summary.json").write_text(json.dumps(summary, indent=1))
        print(name, json.dumps(summary[name]), flush=True)
    return all(part["status"] == "ok" for part in summary.values())


def main() -> None:
    parts = ["tests", *RECIPES]
    parser = argparse.ArgumentParser(description="Test, train and profile on a GPU.")
    parser.add_argument("--out", type=Path, help="a new folder; by default one in cache/")
    parser.add_argument("--parts", nargs="+", action="extend", choices=parts, help="default: all")
    parser.add_argument("--tiny", action="store_true", help="two steps on the sample")
    parser.add_argument("--device", help="default: cuda or, with --tiny, cpu")
    parser.add_argument("--patience", type=float, default=1.0, help="multiplies the time limits")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    device = flags.device or ("cpu" if flags.tiny else "cuda")
    if flags.child:
        return train_and_profile(flags.child, flags.out, device, flags.tiny)
    out = (flags.out or cache_dir() / f"gpu-{time.strftime('%Y%m%d-%H%M%S')}").absolute()
    if out.exists() and any(out.iterdir()):
        sys.exit(f"error: {out} is not empty; give --out a new folder.")
    out.mkdir(parents=True, exist_ok=True)
    if not run_parts(out, flags.parts or parts, device, flags.tiny, flags.patience):
        sys.exit(f"Some parts failed; their logs are in {out}.")


if __name__ == "__main__":
    main()
