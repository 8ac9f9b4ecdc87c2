"""serve.py under 32 clients on loopback, beside translate.py on a file of the same lines.

    python -m benchmarks.service

Each request is one sentence, and the clients share the cores with the server. Needs Multi30k,
Linux, and nothing else running.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.peers.task import write_lines
from benchmarks.timing import ROOT, race, seconds
from benchmarks.translation_race import TRANSLATE, distinct_sources

CLIENTS = 32
LINES = 5000


def client(port: int, lines: Iterator[str]) -> None:
    """Asks for one line after another, until none is left. Any error ends the benchmark."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        for line in lines:
            body = json.dumps({"q": line, "source": "de", "target": "en"}).encode()
            connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
            answer = json.load(connection.getresponse())
            if not answer.get("translatedText"):
                sys.exit(f"{line!r} was answered with {answer}")


def served(port: int, pid: int, lines: Sequence[str]) -> float:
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
    rounds, lines = parser.parse_args().rounds, distinct_sources(LINES)
    command = sys.executable, "serve.py", "--port", "0", "--device", "cpu"
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as server,
    ):
        try:
            found = (re.search(r"127\.0\.0\.1:(\d+)", line) for line in server.stderr or ())
            port, files = int(next(filter(None, found))[1]), (Path(scratch, n) for n in "ab")
            source, sink = files
            write_lines(source, lines)
            entrants = {
                "serve.py": lambda: served(port, server.pid, lines),
                "translate.py": lambda: LINES / seconds([*TRANSLATE, "pretrained"], source, sink),
            }
            race(entrants, rounds, "lines/s")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
