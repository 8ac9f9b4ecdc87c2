"""Measure serve.py on loopback: how long a short request waits, and the rate.

    python -m benchmarks.service [--rounds N] [--engine torch]

The wait is that of one sentence, asked again and again while a very long request is running.
The rate is that of 32 clients with one sentence a request, beside translate.py on a file of the
same lines; --rounds 0 leaves it out. The clients share the cores with the server. Needs Multi30k,
Linux, and nothing else running.
"""

import argparse
import json
import random
import re
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from benchmarks.peers.task import write_lines
from benchmarks.timing import ROOT, race, seconds
from benchmarks.translation_race import TRANSLATE, distinct_sources

CLIENTS = 32
LINES = 5000


def client(port: int, lines: Iterable[str], alternatives: int = 0) -> None:
    """Ask for one line after another, until none is left. Any error ends the benchmark."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
        for line in lines:
            fields = {"q": line, "source": "de", "target": "en", "alternatives": alternatives}
            body = json.dumps(fields).encode()
            connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
            answer = json.load(connection.getresponse())
            if not answer.get("translatedText"):
                sys.exit(f"{line[:80]!r} was answered with {answer}")


def measure_waits(port: int) -> None:
    """Time short requests beside one of 10,000 random letters and blanks with 10 alternatives."""
    letters = "".join(random.Random(1).choices(string.ascii_lowercase + " " * 4, k=10_000))
    started, waits = time.perf_counter(), []
    with ThreadPoolExecutor(1) as pool:
        long = pool.submit(client, port, [letters], alternatives=10)
        while not long.done():
            asked = time.perf_counter()
            client(port, ["Ein Hund rennt über die Wiese."])
            waits.append(time.perf_counter() - asked)
            time.sleep(0.1)
        long.result()
    print(
        f"The long request takes {time.perf_counter() - started:.1f} s. {len(waits)} short ones "
        f"beside it take {median(waits):.3f} s in the median, and {max(waits):.3f} s at most."
    )


def measure_rate(port: int, pid: int, lines: Sequence[str]) -> float:
    started, shared = time.perf_counter(), iter(lines)
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, [port] * CLIENTS, [shared] * CLIENTS))
    rate = len(lines) / (time.perf_counter() - started)
    (memory,) = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    print(f"The server holds {int(memory) * 1024 / 1e6:.0f} MB.")
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description="serve.py beside translate.py.")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--engine", default="auto")
    arguments, lines = parser.parse_args(), distinct_sources(LINES)
    engine = "--engine", arguments.engine
    command = sys.executable, "serve.py", "--port", "0", "--device", "cpu", *engine
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as server,
    ):
        try:
            matches = (re.search(r"127\.0\.0\.1:(\d+)", line) for line in server.stderr or ())
            port, files = int(next(filter(None, matches))[1]), (Path(scratch, n) for n in "ab")
            source, sink = files
            write_lines(source, lines)
            measure_waits(port)
            translate = [*TRANSLATE, "pretrained", *engine]
            entrants = {
                "serve.py": lambda: measure_rate(port, server.pid, lines),
                "translate.py": lambda: LINES / seconds(translate, source, sink),
            }
            if arguments.rounds:
                race(entrants, arguments.rounds, "lines/s")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
