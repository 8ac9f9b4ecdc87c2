"""All settings that hold for the whole process: threads, memory, kernel caches and TF32.

A command calls `set_up_command` first of all. `set_up_torch` follows if it comes to use torch.
As a library, dolmetsch leaves the process as it found it.
"""

import atexit
import ctypes
import gc
import math
import os
import platform
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from utils.console import set_up_console

# Threads spin for as long as GNU's and LLVM's OpenMP do by default. "passive" applies only while
# there are more threads than cores, which `sleep_between_operators` brings about.
WAITING = {"OMP_WAIT_POLICY": "passive", "GOMP_SPINCOUNT": "300000", "KMP_BLOCKTIME": "200"}
WATCHER = "share_busy_cores"  # the name of its thread
WATCH_SECONDS = 0.2
TOLERATED_SHORTAGE = 0.5  # of a core; below it, spinning is still the faster way to wait
MOST_KEPT_SHAPES = 140  # the kernels of each take 6 to 10 MB
# oneDNN's cache and torch's, unless the user has sized them
KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"} - os.environ.keys()
QUOTA = Path("/sys/fs/cgroup/cpu.max")
CPU_TIMES = Path("/proc/stat")

_is_torch_to_be_set_up = threading.Event()


def set_up_command() -> None:
    """Prepare the console and the threads, and run the garbage collector less often."""
    set_up_console()
    choose_threads()
    os.environ.pop("MPLBACKEND", None)  # a notebook's may be missing, and no command needs one
    gc.set_threshold(50_000)  # each full collection walks through all of torch and spaCy
    atexit.register(gc.freeze)
    _is_torch_to_be_set_up.set()


def choose_threads() -> None:
    """Set how many threads torch has and how they wait. It reads both when it is imported."""
    if "torch" in sys.modules or sys.platform != "linux":
        return
    if count_cores() < len(allowed_cores()):  # torch does not know a container's quota
        os.environ.setdefault("OMP_NUM_THREADS", str(count_cores()))
    if not WAITING.keys() & os.environ.keys():
        os.environ.update(WAITING)


@contextmanager
def environment_for_torch() -> Iterator[None]:
    """Set the variables that torch reads only once, and put the caller's back afterwards."""
    names = ("OMP_NUM_THREADS", *WAITING, *KERNEL_CACHES)
    before = {name: os.environ[name] for name in names if name in os.environ}
    choose_threads()
    try:
        yield
    finally:
        for name in names:
            os.environ.pop(name, None)
        os.environ.update(before)


def set_up_torch() -> None:
    """Change torch's switches and the allocator, once, if this process is one of our commands."""
    if not _is_torch_to_be_set_up.is_set():
        return
    _is_torch_to_be_set_up.clear()
    import torch

    torch.backends.cudnn.allow_tf32 = False  # by default, cuDNN rounds fp32 to TF32
    keep_freed_memory()
    until_exit = ExitStack()
    until_exit.enter_context(sharing_busy_cores())
    atexit.register(until_exit.close)


@contextmanager
def sharing_busy_cores() -> Iterator[None]:
    """Run `share_busy_cores` beside a block, unless it is running already or is of no use."""
    import torch

    threads = torch.get_num_threads()
    is_running = any(thread.name == WATCHER for thread in threading.enumerate())
    if is_running or threads == 1 or not CPU_TIMES.is_file():
        yield
        return
    stop = threading.Event()
    watcher = threading.Thread(None, share_busy_cores, WATCHER, (threads, stop), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()


def share_busy_cores(threads: int, stop: threading.Event) -> None:
    """Make torch's threads sleep between operators whenever other programs need their cores.

    A thread that spins is quickest to start on the next operator. But if its partner has lost its
    core to another program, it spins in vain, hundreds of times in a step. Using fewer threads
    would help too, but would make the rounding, and so the results, depend on the machine's load.
    """
    cores = len(allowed_cores())
    spare_cores = max(cores - threads, 0)
    sleepers: list[threading.Thread] = []
    while True:
        started = time.monotonic()
        before = seconds_of_other_programs()
        if stop.wait(WATCH_SECONDS):
            break
        load = (seconds_of_other_programs() - before) / (time.monotonic() - started)
        sleepers = [sleeper for sleeper in sleepers if sleeper.is_alive()]
        if load - spare_cores > TOLERATED_SHORTAGE:
            for _ in range(math.ceil(cores / (threads - 1))):
                sleepers.append(threading.Thread(target=sleep_between_operators, args=[stop]))
                sleepers[-1].start()
    for sleeper in sleepers:
        sleeper.join()


def sleep_between_operators(stop: threading.Event) -> None:
    """Keep a spare team of OpenMP threads for a while.

    GNU OpenMP stops spinning while it has more threads than cores (see GOMP_SPINCOUNT in its
    manual). It has no other way to change that after it has started.
    """
    import torch

    torch.ones(1 << 17)  # large enough to be filled by several threads
    stop.wait(1.5 * WATCH_SECONDS)


def keep_freed_memory() -> None:
    """Stop glibc from returning each large tensor's pages, which every step would fault back in."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold = -1  # from <malloc.h>
        mmap_threshold = -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 25)


def keep_kernels(shapes: float = math.inf) -> None:
    """Size oneDNN's cache for batches of so many shapes. The first matrix product fixes it.

    oneDNN compiles a kernel for each shape of each product, which takes a third of a small step in
    bf16. So all are kept if they fit. Otherwise few are, since kernels that come and go fragment
    the heap, which then grows without end.
    """
    os.environ.update(dict.fromkeys(KERNEL_CACHES, "4096" if shapes <= MOST_KEPT_SHAPES else "64"))


def allowed_cores() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def count_cores() -> int:
    """Count the cores that this process may use, within a container's quota and OMP_NUM_THREADS."""
    limits = [len(allowed_cores())]
    quota, period = QUOTA.read_text().split() if QUOTA.is_file() else ("max", "")
    if quota != "max":
        limits.append(math.ceil(int(quota) / int(period)))
    threads = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if threads.isdecimal() and int(threads):
        limits.append(int(threads))
    return min(limits)


def seconds_of_other_programs() -> float:
    """Return the CPU time that other processes have spent on this one's cores. Needs Linux."""
    names = {f"cpu{core}" for core in allowed_cores()}
    ticks = 0
    for name, *counts in map(str.split, CPU_TIMES.read_text().splitlines()):
        if name in names:
            ticks += sum(map(int, counts[:3]))  # user, nice and system
    return ticks / os.sysconf("SC_CLK_TCK") - time.process_time()
