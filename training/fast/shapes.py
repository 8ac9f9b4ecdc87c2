"""Padding batches to a few shapes, since a CUDA graph is recorded for each shape."""

from collections import Counter
from collections.abc import Sequence

from data.batch import Batch

Shape = tuple[int, int]  # rows, and the width of both sides

LARGEST = 1.3  # a shape has at most this many times the positions of the largest batch
SHAPE_STEPS = 40  # recording a shape takes as long as this many replayed steps


def plan_shapes(batches: Sequence[Shape], steps: int) -> list[Shape]:
    """Return the shapes that hold an epoch's batches at a run's least cost, narrowest first."""
    counts, rows = Counter[int](), Counter[int]()
    for size, width in batches:
        counts[width] += 1
        rows[width] = max(rows[width], size)
    widths = sorted(counts)
    shape_cost = SHAPE_STEPS / steps * sum(counts[w] * rows[w] * w for w in widths)
    limit = LARGEST * max(rows[width] * width for width in widths)
    # best[n] is the cost and the plan for the n narrowest widths.
    best: list[tuple[float, list[Shape]]] = [(0, [])]
    for end, width in enumerate(widths, 1):
        options, count, most = [], 0, 0
        for start in reversed(range(end)):
            count, most = count + counts[widths[start]], max(most, rows[widths[start]])
            if most * width > limit:
                break
            cost, plan = best[start]
            options.append((cost + shape_cost + count * most * width, [*plan, (most, width)]))
        best.append(min(options))
    return best[-1][1]


def pad_to_shape(batch: Batch, shapes: list[Shape]) -> Batch:
    """Pad to the first shape that fits, or else to powers of two."""
    (size, src_len), tgt_len = batch.src.shape, batch.tgt.size(1) - 1
    needed = max(src_len, tgt_len)
    fitting = ((rows, width) for rows, width in shapes if rows >= size and width >= needed)
    rows, width = next(fitting, (1 << (size - 1).bit_length(), 1 << (needed - 1).bit_length()))
    return batch.padded(rows, width)
