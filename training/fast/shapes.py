"""Padding batches to a few shapes, since a CUDA graph is recorded for each shape."""

from collections import Counter
from collections.abc import Sequence

from data.batch import Batch

Shape = tuple[int, int]  # rows, and the width of both sides

LARGEST = 1.3  # a shape has at most this many times the positions of the largest batch
SHAPE_STEPS = 40  # recording a shape takes as long as this many replayed steps


def plan_shapes(batches: Sequence[Shape], steps: int) -> list[Shape]:
    """Return the shapes that hold an epoch's batches at a run's least cost, narrowest first."""
    counts = Counter[int]()  # of the batches of each width
    rows = Counter[int]()  # of the largest batch of each width
    for size, width in batches:
        counts[width] += 1
        rows[width] = max(rows[width], size)
    widths = sorted(counts)
    positions = sum(counts[width] * rows[width] * width for width in widths)
    shape_cost = SHAPE_STEPS / steps * positions
    limit = LARGEST * max(rows[width] * width for width in widths)

    # best[n] is the cost and the plan for the n narrowest widths.
    best: list[tuple[float, list[Shape]]] = [(0, [])]
    for end, width in enumerate(widths, 1):
        options = []
        count = 0
        most_rows = 0
        for start in reversed(range(end)):  # the last shape holds widths[start:end]
            count += counts[widths[start]]
            most_rows = max(most_rows, rows[widths[start]])
            if most_rows * width > limit:
                break
            earlier_cost, earlier_plan = best[start]
            cost = earlier_cost + shape_cost + count * most_rows * width
            options.append((cost, [*earlier_plan, (most_rows, width)]))
        best.append(min(options))
    _, plan = best[-1]
    return plan


def pad_to_shape(batch: Batch, shapes: list[Shape]) -> Batch:
    """Pad to the first shape that fits, or else to powers of two."""
    size, src_len = batch.src.shape
    length = max(src_len, batch.tgt.size(1) - 1)
    for rows, width in shapes:
        if rows >= size and width >= length:
            return batch.padded(rows, width)
    return batch.padded(next_power_of_two(size), next_power_of_two(length))


def next_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()
