"""Shares the cores among requests, a small batch of sentences at a time.

Most workers go round the waiting jobs, so that none starves. One is an express lane: it takes the
job with the least work left, and of a long job only a quarter of a batch. So a short request
waits for one small batch at most, whatever else is running.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")


class Task(NamedTuple):
    cost: int
    item: Any
    result: asyncio.Future[Any]


@dataclass
class Job:
    call: tuple[Any, ...]  # a function, and its arguments after the items
    waiting: deque[Task]  # cheapest first
    cost: int  # of those that wait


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
        items: Sequence[Any],
        costs: Sequence[int],
        *arguments: Hashable,
    ) -> list[Result]:
        """Return `function(items, *arguments)`, computed in batches that other jobs may share.

        If the caller is cancelled, or a batch fails, the items that still wait are dropped.
        """
        results = [asyncio.Future[Result]() for _ in items]
        waiting = deque(sorted(map(Task, costs, items, results), key=lambda task: task.cost))
        self.jobs.append(Job((function, *arguments), waiting, sum(costs)))
        self.dispatch()
        try:
            return await asyncio.gather(*results)
        finally:
            waiting.clear()

    def dispatch(self) -> None:
        """Give each idle worker a batch."""
        for worker in sorted(self.idle):
            jobs = self.jobs = [job for job in self.jobs if job.waiting]
            room = self.batch_cost
            if worker > 0:
                self.jobs = jobs[1:] + jobs[:1]
            elif not (jobs := [job for job in jobs if job.cost <= room]):
                room //= 4
                jobs = [job for job in self.jobs if job.waiting[0].cost <= room]
            if jobs:
                self.start(worker, jobs if worker else sorted(jobs, key=lambda job: job.cost), room)

    def start(self, worker: int, jobs: list[Job], room: int) -> None:
        """Fill a batch from the first job, and from those that make the same call."""
        batch: list[Task] = []
        for job in (job for job in jobs if job.call == jobs[0].call):
            while job.waiting and (not batch or job.waiting[0].cost <= room):
                batch.append(job.waiting.popleft())
                job.cost -= batch[-1].cost
                room -= batch[-1].cost
        function, *arguments = jobs[0].call
        running = self.pool.submit(function, [task.item for task in batch], *arguments)
        asyncio.wrap_future(running).add_done_callback(partial(self.finish, worker, batch))
        self.idle.remove(worker)

    def finish(self, worker: int, batch: list[Task], done: asyncio.Future[Sequence[Any]]) -> None:
        error = done.exception()
        for index, (_, _, result) in enumerate(batch):
            if error and not result.cancelled():
                result.set_exception(error)
            elif not result.cancelled():
                result.set_result(done.result()[index])
        self.idle.append(worker)
        self.dispatch()
