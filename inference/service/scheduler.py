"""Shares the cores among requests, a small batch of sentences at a time.

Most workers go round the waiting jobs, so that none starves. One is an express lane: it takes the
job with the least work left, and of a long job only a quarter of a batch. So a short request
waits for one small batch at most, whatever else is running.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(eq=False)
class Job:
    function: Callable[..., Sequence[Any]]
    arguments: tuple[Hashable, ...]
    waiting: deque[tuple[int, int, Any]]  # each item's cost, position and value, cheapest first
    cost: int  # of those that wait
    size: int
    answer: asyncio.Future[list[Any]]
    results: dict[int, Any] = field(default_factory=dict)


Batch = list[tuple[Job, int, Any]]


class Scheduler:
    """No job waits for company: a batch is filled from whatever came while the cores were busy."""

    def __init__(self, workers: int, batch_cost: int) -> None:
        self.batch_cost = batch_cost
        self.jobs: list[Job] = []
        self.idle = list(range(max(workers, 2)))  # worker 0 is the express lane
        self.pool = ThreadPoolExecutor(len(self.idle))

    async def map(
        self,
        function: Callable[..., Sequence[Result]],
        items: Sequence[Item],
        costs: Sequence[int],
        *arguments: Hashable,
    ) -> list[Result]:
        """Return `function(items, *arguments)`, computed in batches that other jobs may share.

        If the caller is cancelled, the items that still wait are dropped.
        """
        if not items:
            return []
        waiting = deque(sorted(zip(costs, range(len(items)), items, strict=True)))
        answer = asyncio.get_running_loop().create_future()
        job = Job(function, arguments, waiting, sum(costs), len(items), answer)
        self.jobs.append(job)
        self.dispatch()
        return await job.answer

    def dispatch(self) -> None:
        """Give each idle worker a batch."""
        for worker in sorted(self.idle):
            self.jobs = [job for job in self.jobs if job.waiting and not job.answer.done()]
            if batch := self.next_batch(is_express=worker == 0):
                job, items = batch[0][0], [item for _, _, item in batch]
                running = self.pool.submit(job.function, items, *job.arguments)
                asyncio.wrap_future(running).add_done_callback(partial(self.finish, worker, batch))
                self.idle.remove(worker)

    def next_batch(self, is_express: bool) -> Batch:
        jobs, room = self.jobs, self.batch_cost
        if is_express:
            jobs = [job for job in jobs if job.cost <= room]
            if not jobs:
                room //= 4
                jobs = [job for job in self.jobs if job.waiting[0][0] <= room]
            jobs.sort(key=lambda job: job.cost)
        batch: Batch = []
        for job in jobs:
            if (job.function, job.arguments) != (jobs[0].function, jobs[0].arguments):
                continue
            while job.waiting and (not batch or job.waiting[0][0] <= room):
                cost, position, item = job.waiting.popleft()
                batch.append((job, position, item))
                job.cost -= cost
                room -= cost
        if jobs and not is_express:
            self.jobs.append(self.jobs.pop(0))
        return batch

    def finish(self, worker: int, batch: Batch, done: asyncio.Future[Sequence[Any]]) -> None:
        error = done.exception()
        for index, (job, position, _) in enumerate(batch):
            if job.answer.done():  # it was cancelled, or has failed
                continue
            if error:
                job.answer.set_exception(error)
                continue
            job.results[position] = done.result()[index]
            if len(job.results) == job.size:
                job.answer.set_result([job.results[at] for at in range(job.size)])
        self.idle.append(worker)
        self.dispatch()
