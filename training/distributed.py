"""Training in several processes, as torchrun starts them. With one, all of this does nothing.

Every process holds the whole model, and takes its share of the rows of the same batch. So all
take equally many steps, and an update is the one that a single process would make.
"""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

from utils.console import log
from utils.errors import DolmetschError

Result = TypeVar("Result")

PATIENCE = timedelta(hours=12)  # the others wait while the first prepares a corpus or validates


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if count() > 1 else 0


def local_rank() -> int:
    """Among the processes on this machine."""
    return int(os.environ.get("LOCAL_RANK", 0)) if count() > 1 else 0


@contextmanager
def joined() -> Iterator[None]:
    """Tensors on GPUs go through NCCL, and all else through Gloo. Only the first process logs."""
    if count() == 1:
        yield
        return
    import torch
    from torch import distributed

    has_nccl = torch.cuda.is_available() and distributed.is_nccl_available()
    distributed.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo", timeout=PATIENCE)
    if rank():
        log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def on_rank_zero(work: Callable[[], Result]) -> Result:
    """The first process does the work, and every process gets its result or its error."""
    if count() == 1:
        return work()
    import torch
    from torch import distributed

    message: list[Any] = [None, None]
    if rank() == 0:
        try:
            with torch.random.fork_rng(devices=[]):  # the processes' generators stay in step
                message[0] = work()
        except (DolmetschError, ValueError, OSError) as error:
            message[1] = error
    distributed.broadcast_object_list(message, device=torch.device("cpu"))
    result: Result = message[0]
    if message[1]:
        raise message[1]
    return result


def largest(value: int) -> int:
    """Of the values that the processes give."""
    if count() == 1:
        return value
    import torch
    from torch import distributed

    tensor = torch.tensor(value)
    distributed.all_reduce(tensor, distributed.ReduceOp.MAX)
    return int(tensor)


def once_on_each_machine(work: Callable[[], Result]) -> Result:
    """Every process does the work, but a machine's first goes ahead and fills the cache."""
    if local_rank():
        largest(0)
        return work()
    try:
        return work()
    finally:
        largest(0)


@contextmanager
def own_random_numbers() -> Iterator[None]:
    """Each process drops other activations, by a seed from the generator that all have in common.

    So the first process's checkpoint serves them all.
    """
    if count() == 1:
        yield
        return
    import torch

    seed = int(torch.randint(2**31, ())) + rank()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield
