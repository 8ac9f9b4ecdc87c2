"""Replaying a step as a CUDA graph. A small model leaves a GPU waiting for Python otherwise."""

import gc
import pickle
import random
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from config import TrainingConfig
from data.batch import Batch
from model import Seq2Seq, TranslationModel
from training import distributed
from training.fast.shapes import Shape, pad_to_shape
from utils.console import log
from utils.devices import to_device
from utils.errors import is_out_of_memory

Result = TypeVar("Result")
Update = Callable[[Tensor, Tensor], Tensor]  # from a source and a target to the loss

CHECK_EVERY = 250  # calls; then Python runs again, to show that it still does what was recorded
COPIES = {"detach", "new_empty_strided", "copy_"}  # autograd spares these by reference counts
# torch's own warnings while it looks for calls that wait for the device
WAITING = "called a synchronizing"
DEBUG_MODE_NOTE = "Synchronization debug mode is a prototype"


class Trace(TorchDispatchMode):
    """Notes each operator with its Python arguments, which a graph would freeze."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[Any] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op.overloadpacket.__name__ not in COPIES:
            self.calls.append((op, *map(frozen, tree_leaves((args, kwargs)))))
        return op(*args, **kwargs or {})


def frozen(argument: Any) -> Any:
    """What a graph keeps of an argument: all, but of a tensor on the GPU only its shape."""
    if isinstance(argument, Tensor):
        return argument.tolist() if argument.is_cpu else argument.shape
    return argument if isinstance(argument, int | float | str) else type(argument)


def host_generators() -> bytes:
    """The states of Python's, NumPy's and torch's generators on the CPU."""
    in_numpy = np.random.get_state()  # noqa: NPY002
    return pickle.dumps((random.getstate(), in_numpy, torch.get_rng_state().numpy()))


class Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    output: Tensor


def can_replay(
    model: TranslationModel, config: TrainingConfig, device: torch.device, dtype: torch.dtype
) -> bool:
    """Whether a run's steps are replayed. Loss scaling and packing both wait for the device."""
    is_whole_batch = config.accumulate == distributed.world_size() == 1
    is_our_model = isinstance(model.seq2seq, Seq2Seq)  # and not an open model
    return (
        config.replay
        and device.type == "cuda"
        and dtype != torch.float16
        and is_whole_batch
        and is_our_model
        and not getattr(model.seq2seq.encoder, "packs", False)
    )


class Replay:
    """Runs an update on the device and, while `is_on`, replays its kernels for shapes that return.

    The first call with a shape runs as it is, and the second is recorded. If the two differ, or
    one draws on the host or waits for the device, the update runs as it is from then on.
    """

    def __init__(self, weights: Iterable[Tensor], device: torch.device, is_on: bool) -> None:
        self.weights = list(weights)
        self.device = device
        self.is_on = is_on
        self.shapes: list[Shape] = []  # batches are padded to these, if there are any
        self.calls = 0
        self.addresses = list[int]()
        self.traces: dict[Any, list[Any]] = {}
        self.recordings: dict[Any, Recording] = {}
        if is_on:
            self.stream = torch.cuda.Stream()
            self.pool = torch.cuda.graph_pool_handle()

    def run(self, update: Update, batch: Batch) -> Tensor:
        """Return update(src, tgt) for a batch that is on the CPU."""

        def attempt() -> Tensor:
            padded = pad_to_shape(batch, self.shapes) if self.is_on and self.shapes else batch
            inputs = [to_device(side, self.device) for side in padded]
            return self.replayed(update, inputs) if self.is_on else update(*inputs)

        return self.making_room_for(attempt)

    def making_room_for(self, work: Callable[[], Result]) -> Result:
        """Return work(). If it runs out of memory, free the graphs and try once more."""
        try:
            return work()
        except RuntimeError as error:
            if not (self.is_on and is_out_of_memory(error)):
                raise
        self.give_up("needs too much memory")  # only now, since the error holds on to tensors
        return work()

    def replayed(self, update: Update, inputs: list[Tensor]) -> Tensor:
        self.calls += 1
        if self.calls == 1:  # the first call also creates the optimizers' states
            return update(*inputs)
        # Any .to() moves a cuDNN RNN's weights, even to the same device. A graph would not know.
        if (addresses := [weight.data_ptr() for weight in self.weights]) != self.addresses:
            self.addresses = addresses
            self.pool = torch.cuda.graph_pool_handle()
            self.recordings.clear()
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self.traces or self.calls % CHECK_EVERY == 0:
            return self.watched(update, shapes, inputs)
        if shapes not in self.recordings:
            self.record(update, shapes, inputs)
        if not self.is_on:
            return update(*inputs)
        graph, graph_inputs, output = self.recordings[shapes]
        torch._foreach_copy_(graph_inputs, inputs)
        graph.replay()
        return output.clone()  # all graphs share their memory

    def watched(self, update: Update, shapes: Any, inputs: Sequence[Tensor]) -> Tensor:
        """Call the update, and look for whatever a graph could not repeat."""
        generators = host_generators()
        mode = torch.cuda.get_sync_debug_mode()
        with self.side_stream(), warnings.catch_warnings(record=True) as caught, Trace() as trace:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                output = update(*inputs)
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        for warning in caught:
            if not re.search(f"{WAITING}|{DEBUG_MODE_NOTE}", str(warning.message)):
                place = warning.filename, warning.lineno
                warnings.warn_explicit(warning.message, warning.category, *place)
        if waits := [warning for warning in caught if WAITING in str(warning.message)]:
            self.give_up(f"waits for the device, at {waits[0].filename}:{waits[0].lineno}")
        elif generators != host_generators():
            self.give_up("draws random numbers on the host")
        else:
            self.compare(shapes, trace)
        return output

    def record(self, update: Update, shapes: Any, inputs: Sequence[Tensor]) -> None:
        """Capture the update's kernels, without running them."""
        graph = torch.cuda.CUDAGraph()
        graph_inputs = [tensor.clone() for tensor in inputs]
        torch.cuda.empty_cache()  # the graphs' pool cannot use what plain calls have freed
        with self.side_stream():
            graph.capture_begin(self.pool, capture_error_mode="thread_local")
            gc.disable()  # freeing an earlier run's graph would break the capture
            try:
                with Trace() as trace:
                    output = update(*graph_inputs)
            finally:
                gc.enable()
                graph.capture_end()
        self.recordings[shapes] = Recording(graph, graph_inputs, output)
        self.compare(shapes, trace)

    @contextmanager
    def side_stream(self) -> Iterator[None]:
        """A graph cannot be captured on the default stream, and cuBLAS must know its stream."""
        outer = torch.cuda.current_stream()
        self.stream.wait_stream(outer)
        with torch.cuda.stream(self.stream):
            yield
        outer.wait_stream(self.stream)

    def compare(self, shapes: Any, trace: Trace) -> None:
        first = self.traces.setdefault(shapes, trace.calls)
        if first != trace.calls:
            other = next((a for a, b in zip(first, trace.calls, strict=False) if a != b), first[-1])
            self.give_up(f"changes from call to call, at {other[0]}")

    def give_up(self, reason: str) -> None:
        log.info(f"The step {reason}, so it is not replayed as a CUDA graph.")
        self.close()

    def close(self) -> None:
        """Stop replaying, and free the graphs' memory."""
        if self.recordings:
            self.recordings.clear()
            for weight in self.weights:
                weight.grad = None  # it lies in that memory
            torch.cuda.empty_cache()
        self.is_on = False
