"""Requests that arrive together are translated together."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from inference.output import Found
from inference.translator import Translator
from utils.cores import count_cores

BATCH_CHARACTERS = 20_000  # a batch takes no further request, so that none waits for long


class QueueFull(Exception):
    pass


class Job(NamedTuple):
    lines: list[str]
    options: tuple[int, bool]  # n_best, and whether to inspect; only equals share a batch
    answer: asyncio.Future[Sequence[Found]]


class Batcher:
    """No request waits for company: a batch is whatever came while the model was busy."""

    def __init__(self, translator: Translator, max_queue: int) -> None:
        self.translator, self.max_queue = translator, max_queue
        self.waiting: list[Job] = []
        self.running: set[asyncio.Task[None]] = set()
        # CTranslate2 gives a batch one core, and torch gives it all of them.
        self.workers = count_cores() if translator.engine.name == "ctranslate2" else 1
        self.pool = ThreadPoolExecutor(self.workers)

    async def translate(self, lines: list[str], n_best: int, inspect: bool) -> Sequence[Found]:
        if len(self.waiting) >= self.max_queue:
            raise QueueFull
        job = Job(lines, (n_best, inspect), asyncio.get_running_loop().create_future())
        self.waiting.append(job)
        self.dispatch()
        return await job.answer

    def dispatch(self, finished: Any = None) -> None:
        self.running.discard(finished)
        while self.waiting and len(self.running) < self.workers:
            task = asyncio.create_task(self.run(self.next_batch()))
            task.add_done_callback(self.dispatch)
            self.running.add(task)

    def next_batch(self) -> list[Job]:
        """The oldest request, and those that can go with it."""
        options, size, batch, later = self.waiting[0].options, 0, list[Job](), list[Job]()
        for job in self.waiting:
            fits = job.options == options and size < BATCH_CHARACTERS
            size += sum(map(len, job.lines)) * fits
            (batch if fits else later).append(job)
        self.waiting = later
        return batch

    async def run(self, batch: Sequence[Job]) -> None:
        n_best, inspect = batch[0].options
        work: Any = self.translator.inspect if inspect else self.translator.translate_n_best
        lines = [line for job in batch for line in job.lines]
        try:
            found = await asyncio.wrap_future(self.pool.submit(work, lines, n_best))
        except Exception as error:
            for job in batch:
                if not job.answer.done():
                    job.answer.set_exception(error)
            return
        for job in batch:
            own, found = found[: len(job.lines)], found[len(job.lines) :]
            if not job.answer.done():  # it may have been cancelled
                job.answer.set_result(own)
