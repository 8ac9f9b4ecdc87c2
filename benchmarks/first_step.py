"""The time and memory from a cold cache to the first training step.

    python -m benchmarks.first_step $DOLMETSCH_CORPORA/tatoeba
    python -m benchmarks.first_step 3000000 --preset lstm  # that many pairs of benchmarks.scale
    python -m benchmarks.first_step pairs.tsv --checkout ../release  # another version's train.py

Other flags go to train.py. The memory is the peak of all its processes together. Needs Linux, and
nothing else running.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.scale import ROOT, grown_corpus, write

FIRST_STEP = "batch 1/"  # as --log-every 1 logs it
POLL_SECONDS = 0.1


def resident_bytes(pid: int) -> int:
    """Add up the resident memory of a process and its descendants."""
    total = 0
    with suppress(OSError):  # it has just ended
        total += int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(resident_bytes(int(child)) for child in children.read_text().split())
    return total


def first_step(checkout: Path, flags: list[str], cache: Path) -> tuple[float, float]:
    """Return the seconds until train.py has made its first step, and its peak memory in GB."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "train.py", *flags, "--log-every", "1", "--device", "cpu"],
        cwd=checkout,
        env=os.environ | {"DOLMETSCH_CACHE": str(cache)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    memory = [0]

    def watch() -> None:
        while process.poll() is None:
            memory.append(resident_bytes(process.pid))
            time.sleep(POLL_SECONDS)

    threading.Thread(target=watch).start()
    output = []
    for line in process.stdout or ():
        output.append(line)
        if FIRST_STEP in line:
            seconds = time.perf_counter() - started
            process.send_signal(signal.SIGKILL)
            return seconds, max(memory) / 1e9
    sys.exit("".join(output))


def main() -> None:
    parser = argparse.ArgumentParser(description="Time and memory until the first step.")
    parser.add_argument("corpus", help="a file or a folder, or a number of pairs to generate")
    parser.add_argument("--checkout", type=Path, default=ROOT)
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(arguments.corpus).absolute()
        if arguments.corpus.isdecimal():
            corpus = write(Path(scratch, "pairs.tsv"), grown_corpus(int(arguments.corpus)))
        flags += ["--data", str(corpus)]
        seconds, peak = first_step(arguments.checkout, flags, Path(scratch, "cache"))
    print(f"{' '.join(flags)}: first step after {seconds:.1f} s, peak {peak:.2f} GB")


if __name__ == "__main__":
    main()
