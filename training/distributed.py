"""Training in several processes, as torchrun starts them. With one, all of this does nothing.

Every process holds the whole model, and takes its share of the rows of the same batch. So all
take equally many steps, and an update is the one that a single process would make.

DistributedDataParallel is not used. It would wrap the model, so that `model.start` and the weights'
names change. It averages where a loss per token needs a sum, and it must be told about accumulation
and unused weights. What it gains is to overlap the all-reduce with the backward pass, which matters
little for models of this size. Here, the all-reduce is one visible line of the update.
"""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import timedelta
from importlib import import_module
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from data.batch import Batch
from utils.console import log
from utils.devices import to_device
from utils.errors import DolmetschError

Result = TypeVar("Result")

TIMEOUT = timedelta(hours=12)  # the others wait while rank zero prepares a corpus or validates


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if world_size() > 1 else 0


def local_rank() -> int:
    """The rank among the processes on this machine."""
    return int(os.environ.get("LOCAL_RANK", 0)) if world_size() > 1 else 0


@contextmanager
def process_group() -> Iterator[None]:
    """Connect the processes, by NCCL for tensors on GPUs and by Gloo for all else."""
    if world_size() == 1 or dist.is_initialized():
        yield
        return
    # If it is imported later, it keeps the group alive, whose threads then abort Python's exit.
    import_module("torch._dynamo")
    has_nccl = torch.cuda.is_available() and dist.is_nccl_available()
    dist.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo", timeout=TIMEOUT)
    if rank():
        log.setLevel(logging.ERROR)
    yield
    # Not after an error: NCCL would wait for the other ranks, which are waiting for this one.
    # The process reports its error and exits instead, and torchrun then ends the others.
    dist.destroy_process_group()


def on_rank_zero(work: Callable[[], Result]) -> Result:
    """Run `work` on rank zero, and give every process its result or its error."""
    if world_size() == 1:
        return work()
    outcome: list[Any] = [None]
    if rank() == 0:
        try:
            with torch.random.fork_rng(devices=[]):  # the processes' generators stay in step
                outcome = [work()]
        except (DolmetschError, ValueError, OSError) as error:
            outcome = [error]
    dist.broadcast_object_list(outcome, device=torch.device("cpu"))
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    result: Result = outcome[0]
    return result


@contextmanager
def held_by_rank_zero(context: AbstractContextManager[None]) -> Iterator[None]:
    """Enter a context on rank zero, and give every process its error if that fails."""
    with ExitStack() as held:
        on_rank_zero(lambda: held.enter_context(context))
        yield


def max_over_ranks(value: int) -> int:
    if world_size() == 1:
        return value
    tensor = torch.tensor(value)
    dist.all_reduce(tensor, dist.ReduceOp.MAX)
    return int(tensor)


def barrier() -> None:
    max_over_ranks(0)  # torch's own would take a GPU


def sum_over_processes(loss: Tensor, weights: Iterable[Tensor]) -> None:
    """Replace the loss and each weight's gradient by its sum, in one exchange."""
    if world_size() == 1:
        return
    # A process may have skipped a layer (LayerDrop), but all must send equally much.
    weights = [weight for weight in weights if weight.requires_grad]
    has_gradient = torch.tensor([float(weight.grad is not None) for weight in weights])
    has_gradient = to_device(has_gradient, loss.device)
    gradients = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
    tensors = [loss, has_gradient, *gradients]
    flat = torch.cat([tensor.flatten() for tensor in tensors])
    dist.all_reduce(flat)
    for tensor, total in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
        tensor.copy_(total.view_as(tensor))
    for number, weight in enumerate(weights):
        if weight.grad is None and has_gradient[number]:
            weight.grad = gradients[number]


def copy_from_rank_zero(tensors: Iterable[Tensor]) -> None:
    if world_size() > 1:
        for tensor in tensors:
            dist.broadcast(tensor.detach(), 0)


def rows_of_this_process(batch: Batch) -> Batch:
    """Return this process's share of a batch. A single process gets all of it."""
    if len(batch.src) < world_size():  # with no row left, a process still needs gradients to send
        batch = batch.padded(world_size(), max(batch.src.size(1), batch.tgt.size(1)))
    return batch.select(slice(rank(), None, world_size()))


@contextmanager
def local_rank_zero_first() -> Iterator[None]:
    """Run a block in every process, but first in one on each machine, which fills the cache."""
    if local_rank():
        barrier()
    yield
    if not local_rank():
        barrier()


@contextmanager
def separate_cpu_generator() -> Iterator[None]:
    """Give each process its own random numbers for a step, seeded from the generator all share.

    So rank zero's checkpoint serves them all.
    """
    if world_size() == 1:
        yield
        return
    seed = seed_of_this_process()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def separate_gpu_generator(device: torch.device) -> None:
    """Do the same for a GPU, but only once: each new seed makes cuDNN rebuild its dropout state."""
    if world_size() > 1 and device.type == "cuda":
        with torch.random.fork_rng(devices=[]):
            torch.cuda.manual_seed_all(seed_of_this_process())


def seed_of_this_process() -> int:
    return int(torch.randint(2**31, ())) + rank()
