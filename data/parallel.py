"""Sharing the preparation of a large corpus among all cores.

The work is cut into blocks whose size does not depend on the machine, and their results are used in
order. So any number of cores gives the same result.
"""

import gc
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice, starmap
from multiprocessing import current_process
from typing import Any, TypeVar

from utils.errors import DolmetschError
from utils.process import count_cores, keep_freed_memory

BLOCK_PAIRS = 30_000  # what one job works on
FEWEST_PAIRS = 60_000  # on fewer, starting the processes costs more than it saves
MOST_WORKERS = 16  # the main process cannot feed more
MOST_THREADS = 4  # more would often keep the training thread from the interpreter's lock
COLLECT_AFTER = 1_000_000  # new objects; a job makes very many lists, and no cycles
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

T = TypeVar("T")


class Workers:
    """Processes that run jobs. Until they are started, this process runs the jobs itself.

    They come from loky, which neither forks nor imports the user's script a second time.
    """

    def __init__(self) -> None:
        self.pool: Any = None
        self.count = 1

    def start_for(self, pairs: int) -> None:
        """Start the processes, if so many pairs make them worth it."""
        if self.pool or pairs < FEWEST_PAIRS or current_process().daemon:  # which has no children
            return
        self.count = min(count_cores(), MOST_WORKERS)
        if self.count > 1:
            from loky import ProcessPoolExecutor

            self.pool = ProcessPoolExecutor(
                self.count, initializer=set_up_worker, initargs=[os.getpid()], env=ONE_THREAD
            )
            self.pool.submit(int)  # they load while this process prepares their jobs

    def starmap(self, function: Callable[..., T], jobs: Iterable[Iterable[Any]]) -> Iterator[T]:
        """Like itertools.starmap, but the first jobs start at once, and a few always run ahead."""
        if not self.pool:
            return starmap(function, jobs)
        submitted = (self.pool.submit(function, *job) for job in jobs)
        running = deque(islice(submitted, 2 * self.count))
        return results_in_order(running, submitted)


current_workers: ContextVar[Workers | None] = ContextVar("workers", default=None)


@contextmanager
def worker_pool() -> Iterator[Workers]:
    """Provide workers, and end them afterwards. Nested uses share those of the outermost."""
    if workers := current_workers.get():
        yield workers
        return
    workers = Workers()
    token = current_workers.set(workers)
    try:
        yield workers
    finally:
        current_workers.reset(token)
        if workers.pool:
            workers.pool.shutdown(wait=False)


@contextmanager
def thread_pool() -> Iterator[Workers]:
    """Provide threads as workers, for jobs that spend their time in NumPy."""
    workers = Workers()
    workers.count = min(count_cores(), MOST_THREADS)
    with ThreadPoolExecutor(workers.count) as workers.pool:
        yield workers


def results_in_order(running: deque[Future[T]], waiting: Iterator[Future[T]]) -> Iterator[T]:
    try:
        while running:
            result = running.popleft().result()
            running.extend(islice(waiting, 1))
            yield result
    except BrokenExecutor:
        raise DolmetschError(
            "A process that prepared the corpus has ended, perhaps for lack of memory. "
            "With OMP_NUM_THREADS=1, one process does all the work."
        ) from None


def set_up_worker(parent: int) -> None:
    """Leave Ctrl-C to the main process, and end if that is killed."""

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    keep_freed_memory()
    gc.set_threshold(COLLECT_AFTER)
    if os.name == "posix":
        threading.Thread(target=end_with_parent, daemon=True).start()


def in_lists(items: Iterable[T], size: int = BLOCK_PAIRS) -> Iterator[list[T]]:
    """Cut items into lists of this size. The last may be shorter."""
    remaining = iter(items)
    while block := list(islice(remaining, size)):
        yield block
