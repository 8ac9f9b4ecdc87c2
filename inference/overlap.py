"""Keeping CTranslate2 busy while Python prepares and checks sentences."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import TypeVar

from inference.engines.turns import taking
from inference.request import Request
from utils.process import count_cores

WORKERS = 3  # while one runs Python, the others wait for the engine, and fill its queue
CHARACTERS_PER_CORE = 8000  # of a part, which gives each core a few batches

Result = TypeVar("Result")


def overlapped(
    work: Callable[[Sequence[Request]], list[Result]], requests: Sequence[Request]
) -> list[Result]:
    """Return `work(requests)`, computed in parts by a few threads, which end with the call."""
    parts = list(parts_by_length(requests))
    if len(parts) < 2:
        return work(requests)
    results: dict[int, Result] = {}
    turn = Lock()

    def work_on(part: list[int]) -> list[Result]:
        with taking(turn):
            return work([requests[row] for row in part])

    with ThreadPoolExecutor(WORKERS) as pool:
        for part, part_results in zip(parts, pool.map(work_on, parts), strict=True):
            results.update(zip(part, part_results, strict=True))
    return [results[row] for row in range(len(requests))]


def parts_by_length(requests: Sequence[Request]) -> Iterator[list[int]]:
    """Yield the rows of each part. Texts of one length stay together, and so need no padding.

    The shortest come last, so that little is left to do when the engine's queue runs empty.
    """
    limit = CHARACTERS_PER_CORE * count_cores()
    texts = [request.text for request in requests]
    part: list[int] = []
    size = 0
    for row in sorted(range(len(texts)), key=lambda row: (-len(texts[row]), texts[row])):
        is_repeat = bool(part) and texts[row] == texts[part[-1]]  # one search serves both
        if size >= limit and not is_repeat:
            yield part
            part = []
            size = 0
        part.append(row)
        size += 0 if is_repeat else len(texts[row])
    yield part
