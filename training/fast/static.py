"""--compile: a step of a few fixed shapes, which a GPU replays as CUDA graphs.

A model this small leaves a GPU waiting for Python. On a CPU, padding costs more than compiling
saves.
"""

import math
import os
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import TypeVar

import torch
from torch.nn.functional import pad

from config import PAD
from data.batching import Batch
from utils.errors import DolmetschError

Result = TypeVar("Result")
Shape = tuple[int, int]  # rows, and the width of both sides

MOST_SHAPES = 5  # each is compiled by itself
RECOMPILE_LIMIT = 64  # beyond it torch.compile gives up, and its own is 8
SHAPE_COST = 0.02  # a further shape must spare this share of an epoch's positions


def check_compiler(device: torch.device) -> None:
    """Refuse --compile at once where torch.compile would fail in the first step."""
    on_gpu = device.type == "cuda"
    variable, names = ("CC", ("gcc", "clang")) if on_gpu else ("CXX", ("g++", "clang++", "cl"))
    candidates = [os.environ[variable]] if os.environ.get(variable) else names
    if not any(map(shutil.which, candidates)):
        raise DolmetschError(
            f"--compile needs a {'C' if on_gpu else 'C++'} compiler, and finds no "
            f"{' or '.join(candidates)}. Install one, name it in {variable}, or drop --compile."
        )
    if on_gpu and not (find_spec("triton") and torch.cuda.get_device_capability(device)[0] >= 7):
        raise DolmetschError(
            "--compile needs the package triton, and a GPU of compute capability 7.0 or more; "
            "leave --compile out."
        )


def compiled(function: Callable[..., Result], replay: bool = False) -> Callable[..., Result]:
    """Compile one graph for each shape. With `replay`, CUDA graphs launch its kernels."""
    torch._dynamo.config.recompile_limit = RECOMPILE_LIMIT
    mode = "reduce-overhead" if replay else None
    return torch.compile(function, fullgraph=True, dynamic=False, mode=mode)


def plan_shapes(batches: Sequence[Shape], cost_share: float = SHAPE_COST) -> list[Shape]:
    """The few shapes that hold these batches with the least padding, by rising width."""
    counts, rows = Counter[int](), Counter[int]()
    for size, width in batches:
        counts[width] += 1
        rows[width] = max(rows[width], size)
    widths = sorted(counts)
    shape_cost = cost_share * sum(counts[width] * rows[width] * width for width in widths)
    # best[n] is the cost and the plan for the n narrowest widths.
    best: list[tuple[float, list[Shape]]] = [(0, [])]
    for end, width in enumerate(widths, 1):
        options, count, most = [], 0, 0
        for start in reversed(range(end)):
            count, most = count + counts[widths[start]], max(most, rows[widths[start]])
            cost, plan = best[start]
            options.append((cost + shape_cost + count * most * width, [*plan, (most, width)]))
        best.append(min(options))
    _, plan = best[-1]
    return plan if len(plan) <= MOST_SHAPES else plan_shapes(batches, 1.2 * cost_share)


def pad_to_shape(batch: Batch, shapes: list[Shape], multiple: int) -> Batch:
    """Pad to the first shape that fits, or else to powers of two, with a `multiple` of rows."""
    (size, src_len), tgt_len = batch.src.shape, batch.tgt.size(1) - 1
    needed = max(src_len, tgt_len)
    fitting = ((rows, width) for rows, width in shapes if rows >= size and width >= needed)
    rows, width = next(fitting, (1 << (size - 1).bit_length(), 1 << (needed - 1).bit_length()))
    rows = math.ceil(rows / multiple) * multiple
    # A row that only fills up repeats a source, so that attention has something to weigh.
    src = pad(batch.src, (0, width - src_len), value=PAD)[torch.arange(rows) % size]
    return Batch(src, pad(batch.tgt, (0, width - tgt_len, 0, rows - size), value=PAD))
