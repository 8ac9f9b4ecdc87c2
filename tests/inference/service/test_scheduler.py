"""How the service shares the cores. Order is checked by counting work, and never by the clock."""

import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from http.client import HTTPConnection

import pytest
from serving import ASK, post, serving, tiny_translator

from inference.service.scheduler import Scheduler

LONG = ["Der Mann sieht den Hund am Morgen. " * 100] * 5  # 500 sentences


def test_waiting_jobs_share_a_batch_and_a_failure_ends_only_its_own():
    batches = []

    def repeat(items, divisor):
        batches.append(items)
        return [item * (2 // divisor) for item in items]

    async def main():
        scheduler = Scheduler(2, batch_cost=10)
        jobs = [("a", 0), ("b", 2), ("cd", 1), ("e", 2), ("f", 1)]
        answers = (scheduler.map(repeat, items, [1] * len(items), n) for items, n in jobs)
        return await asyncio.gather(*answers, return_exceptions=True)

    failure, *answers = asyncio.run(main())
    assert isinstance(failure, ZeroDivisionError)
    assert answers == [["b"], ["cc", "dd"], ["e"], ["ff"]]
    assert sorted(map(sorted, batches)) == [["a"], ["b"], ["c", "d", "f"], ["e"]]


def test_a_short_job_passes_any_number_of_heavy_ones():
    release = threading.Event()

    def hold(items):
        assert release.wait(60)
        return items

    async def main():
        scheduler = Scheduler(2, batch_cost=10)
        heavy = [asyncio.create_task(scheduler.map(hold, "abc", [13, 11, 12])) for _ in range(5)]
        await asyncio.sleep(0)
        short = await asyncio.wait_for(scheduler.map(list, "x", [1]), 30)
        release.set()
        return short, await asyncio.gather(*heavy)

    assert asyncio.run(main()) == (["x"], [["a", "b", "c"]] * 5)


class Gate:
    """Stands before a Translator's search, and lets one batch through for each permit."""

    def __init__(self, translator):
        self.search, translator.search_sentences = translator.search_sentences, self
        self.permits, self.batches = threading.Semaphore(0), []

    def __call__(self, sentences, *options):
        self.batches.append([sentence.masked for sentence in sentences])
        assert self.permits.acquire(timeout=60)
        return self.search([replace(each, tokens=()) for each in sentences], *options)


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


@pytest.fixture
def gated(monkeypatch):
    """Gives a Translator, its gate, and the jobs that the scheduler has been asked for."""
    translator, jobs, plain = tiny_translator("de", "en"), [], Scheduler.map

    async def counted(self, function, *arguments):
        if function is gate:
            jobs.append(asyncio.current_task())
        return await plain(self, function, *arguments)

    gate = Gate(translator)
    monkeypatch.setattr(Scheduler, "map", counted)
    return translator, gate, jobs


def test_a_short_request_passes_a_long_one(gated):
    translator, gate, jobs = gated
    with serving(translator) as url, ThreadPoolExecutor(2) as pool:
        long = pool.submit(post, url, q=LONG)
        wait_until(lambda: len(gate.batches) == 2)
        short = pool.submit(post, url)
        wait_until(lambda: len(jobs) == 2)
        for count in range(3, 6):  # each permit ends one batch, and the workers take turns
            gate.permits.release()
            wait_until(lambda count=count: len(gate.batches) == count)
        is_started, searched = any(ASK["q"] in b for b in gate.batches), sum(map(len, gate.batches))
        gate.permits.release(200)
        assert is_started and searched < 300 and short.result().ok and long.result().ok


def test_the_work_of_a_client_that_has_gone_is_dropped(gated):
    translator, gate, jobs = gated
    with serving(translator) as url:
        client = HTTPConnection(url.removeprefix("http://"), timeout=60)
        body = json.dumps(ASK | {"q": LONG})
        client.request("POST", "/translate", body, {"Content-Type": "application/json"})
        wait_until(lambda: len(gate.batches) == 2)
        client.close()
        wait_until(jobs[0].cancelled)
        gate.permits.release(200)
        assert post(url).ok and gate.batches[2:] == [[ASK["q"]]]


def test_a_full_queue_is_answered_with_429(gated):
    translator, gate, _ = gated
    with serving(translator, max_queue=3) as url, ThreadPoolExecutor(4) as pool:
        answers = [pool.submit(post, url) for _ in range(4)]
        refused = next(as_completed(answers)).result()
        gate.permits.release(3)
        assert "Slow down" in refused.json()["error"]
        assert sorted(answer.result().status_code for answer in answers) == [200, 200, 200, 429]
