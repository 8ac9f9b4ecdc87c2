"""Which of torch's operators the time goes to, on a CPU.

    python -m benchmarks.operators training transformer  # a preset
    python -m benchmarks.operators search RUN            # a German model, with its beam

Needs Multi30k, and nothing else running.
"""

import argparse
import tempfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile

from config import PRESETS
from data import load_multi30k
from inference import Translator
from training import start_run

STEPS = 10
SENTENCES = 500


def training(preset: str) -> Callable[[], object]:
    with tempfile.TemporaryDirectory() as scratch:
        run = start_run(PRESETS[preset].updated(device="cpu"), Path(scratch))
    batches = list(islice(run.rest_of_epoch()[0], STEPS))
    return lambda: [run.trainer.step(batch, 1e-3) for batch in batches]


def search(model: str) -> Callable[[], object]:
    torch.set_num_threads(1)  # the profiler would not see the other cores' batches
    lines = list(islice(load_multi30k().val.sources, SENTENCES))
    translator = Translator(model, device="cpu", engine="torch")
    return lambda: translator.translate(lines)


def main() -> None:
    works: dict[str, Callable[[str], Callable[[], object]]]
    works = {"training": training, "search": search}
    parser = argparse.ArgumentParser(description="Which operators the time goes to.")
    parser.add_argument("work", choices=works)
    parser.add_argument("name", help="a preset to train, or a model to search with")
    arguments = parser.parse_args()
    work = works[arguments.work](arguments.name)
    work()  # warms up
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        work()
    times = {event.key: event.self_cpu_time_total for event in profiler.key_averages()}
    for name in sorted(times, key=times.__getitem__, reverse=True)[:12]:
        print(f"{times[name] / sum(times.values()):4.0%} {name}")


if __name__ == "__main__":
    main()
