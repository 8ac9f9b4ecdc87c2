"""--subword-dropout: training batches whose text is segmented anew in each epoch.

A run must know its steps in advance, and a GPU replays only the shapes that it has recorded. So the
widths of an epoch's pairs are planned once, and every epoch is made to fit that plan.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np

from data.alignment import Numbers
from data.batch import Batch
from data.batching import EncodedPairs, Rows, Sentences, Widths
from data.parallel import thread_pool
from data.subword_dropout import SubwordDropout
from utils.files import cache_dir

BLOCK_PAIRS = 2000  # that are segmented at a time
PLANNED_FROM = 10_000  # pairs
PLAIN_SHARE = 0.15  # of a run, at its end, in which the model sees text as it will translate it

Seed = list[int]


class Resegmenter:
    """Makes each epoch's pairs, which depend on the seed and the epoch alone."""

    def __init__(
        self,
        plain: EncodedPairs,
        draw_rows: Callable[[int, int], Rows],
        dropout: SubwordDropout,
        seed: int,
        src_inverse: bool,
    ) -> None:
        """`draw_rows` gives the rows of `plain` for a seed and an epoch."""
        self.plain = plain
        self.draw_rows = draw_rows
        self.dropout = dropout
        self.seed = seed
        self.src_inverse = src_inverse
        self.planned_widths = self.plan_widths()
        self.background = ThreadPoolExecutor(1)
        self.prepared: dict[int, Future[EncodedPairs]] = {}

    def plan_widths(self) -> Numbers:
        """Return an epoch's sorted widths, as a sample shows them. They are equal for all seeds."""
        rows = self.draw_rows(0, 0)
        widths = self.plain.widths
        rows = rows[widths[rows].argsort(kind="stable")]
        sample = self.segment(rows[:: len(rows) // PLANNED_FROM + 1], [0])
        quantiles = np.sort(sample.widths)[np.arange(len(rows)) * len(sample) // len(rows)]
        return np.asarray(np.maximum(quantiles, widths[rows]), int)

    def prepare(self, epoch: int) -> None:
        """Begin on an epoch in the background, and forget those before the current one."""
        kept = {at: pairs for at, pairs in self.prepared.items() if at in (epoch - 1, epoch)}
        if epoch not in kept:
            kept[epoch] = self.background.submit(self.make_epoch, epoch)
        self.prepared = kept

    def pairs(self, epoch: int) -> EncodedPairs:
        if epoch not in self.prepared:
            self.prepare(epoch)
        return self.prepared[epoch].result()

    def plain_pairs(self, epoch: int) -> EncodedPairs:
        return self.plain.select(self.draw_rows(self.seed, epoch))

    def make_epoch(self, epoch: int) -> EncodedPairs:
        rows = self.draw_rows(self.seed, epoch)
        return self.segment(rows, [self.seed, epoch, 2], self.planned_widths)

    def segment(self, rows: Rows, seed: Seed, plan: Numbers | None = None) -> EncodedPairs:
        """Segment these pairs anew. The few that would exceed the `plan` stay as they are."""
        plain = self.plain.select(rows)
        with (
            tempfile.TemporaryFile(dir=cache_dir()) as src_file,
            tempfile.TemporaryFile(dir=cache_dir()) as tgt_file,
        ):
            src = self.write_side(src_file, plain.src, [*seed, 0], self.src_inverse)
            tgt = self.write_side(tgt_file, plain.tgt, [*seed, 1], is_inverse=False)
            widths = replace(plain, src=src, tgt=tgt).widths
            rng = np.random.default_rng([*seed, 2])
            kept = rows[:0] if plan is None else too_wide(widths, plain.widths, plan, rng)
            src = with_rows_of(src, src_file, plain.src, kept)
            tgt = with_rows_of(tgt, tgt_file, plain.tgt, kept)
        return replace(plain, src=src, tgt=tgt)

    def write_side(
        self, file: IO[bytes], plain: Sentences, seed: Seed, is_inverse: bool
    ) -> Sentences:
        """Segment one side into a file, since a large corpus would not fit in memory."""
        order = -1 if is_inverse else 1

        def segment_block(start: int) -> tuple[Numbers, Numbers]:
            block = plain.select(slice(start, start + BLOCK_PAIRS))
            rng = np.random.default_rng([*seed, start])
            tokens = block.flat()[::order]
            lengths = block.lengths[::order].astype(int)
            tokens, lengths = self.dropout(tokens, lengths, rng)
            return tokens[::order], lengths[::order]

        all_lengths = []
        with thread_pool() as threads:
            jobs = zip(range(0, len(plain.lengths), BLOCK_PAIRS), strict=True)
            for tokens, lengths in threads.starmap(segment_block, jobs):
                file.write(tokens.astype(np.int32).tobytes())
                all_lengths.append(lengths.astype(np.int32))
        return Sentences.end_to_end(np.zeros(0, np.int32), np.concatenate(all_lengths))


def too_wide(widths: Widths, plain: Widths, plan: Widths, rng: np.random.Generator) -> Rows:
    """Choose the pairs that must keep their `plain` width, so that the sorted widths fit the plan.

    That is always possible, since the plan is nowhere below the sorted plain widths.
    """
    fitted = widths.copy()
    for limit in np.unique(plan)[::-1]:
        allowed = len(plan) - plan.searchsorted(limit, "right")
        is_above = fitted > limit
        excess = np.count_nonzero(is_above) - allowed
        if excess > 0:
            chosen = rng.choice(np.flatnonzero(is_above & (plain <= limit)), excess, replace=False)
            fitted[chosen] = plain[chosen]
    return np.flatnonzero(fitted != widths)


def with_rows_of(written: Sentences, file: IO[bytes], other: Sentences, rows: Rows) -> Sentences:
    """Replace these rows of the sentences in a file by the other's, and map the file."""
    added = other.select(rows)
    file.write(added.flat().astype(np.int32).tobytes())
    file.flush()
    written.lengths[rows] = added.lengths
    written.ends[rows] = written.ends[-1] + added.lengths.cumsum()
    return replace(written, indices=np.memmap(file, np.int32, "r"))


@dataclass
class ResegmentedBatches:
    """Each pass is an epoch, during which the next one is prepared."""

    resegmenter: Resegmenter
    batches_of: Callable[
        [EncodedPairs, int], Iterable[Batch]
    ]  # of an epoch's pairs, and its number
    epoch: int
    length: int
    total_steps: int | None  # of the run, if they are known

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        epoch = self.epoch
        self.epoch += 1
        if self.is_plain(epoch):
            pairs = self.resegmenter.plain_pairs(epoch)
        else:
            pairs = self.resegmenter.pairs(epoch)
        if not self.is_plain(epoch + 1):
            self.resegmenter.prepare(epoch + 1)
        return iter(self.batches_of(pairs, epoch))

    def is_plain(self, epoch: int) -> bool:
        """Whether most of an epoch's steps lie in the last part of the run."""
        if not self.total_steps:
            return False
        start = epoch * self.length
        end = min(start + self.length, self.total_steps)
        return (start + end) / 2 > (1 - PLAIN_SHARE) * self.total_steps
