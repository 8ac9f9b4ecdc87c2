"""How many cores this process may use, and how busy other programs keep them."""

import math
import os
import time
from pathlib import Path

QUOTA, CPU_TIMES = Path("/sys/fs/cgroup/cpu.max"), Path("/proc/stat")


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
    names, ticks = {f"cpu{core}" for core in allowed_cores()}, 0
    for name, *counts in map(str.split, CPU_TIMES.read_text().splitlines()):
        if name in names:
            ticks += sum(map(int, counts[:3]))  # user, nice and system
    return ticks / os.sysconf("SC_CLK_TCK") - time.process_time()
