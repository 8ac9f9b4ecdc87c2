"""Replaying a step as a CUDA graph. A small model leaves a GPU waiting for Python otherwise."""

import gc
import pickle
import random
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from config import TrainingConfig
from data.batch import Batch
from model import Seq2Seq, TranslationModel
from training import distributed
from training.fast.python_state import ExecutedCode, PythonState
from training.fast.shapes import Shape, pad_to_shape
from utils.console import log
from utils.errors import is_out_of_memory

Update = Callable[[Batch], Tensor]  # from a batch on the device to its loss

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
    batch: Batch
    output: Tensor


def can_replay(
    model: TranslationModel, config: TrainingConfig, device: torch.device, dtype: torch.dtype
) -> bool:
    """Whether a run's steps are replayed. Loss scaling and packing both wait for the device."""
    is_whole_batch = config.accumulate == distributed.world_size() == 1
    is_our_model = isinstance(model.seq2seq, Seq2Seq)  # and not an open model
    return (
        config.replay
        and not config.plain_step
        and device.type == "cuda"
        and dtype != torch.float16
        and is_whole_batch
        and is_our_model
        and not getattr(model.seq2seq.encoder, "packs", False)
    )


class Replay:
    """Runs an update on the device and, while `is_on`, replays its kernels for shapes that return.

    The first call with a shape runs as it is, and the second is recorded. The update runs as it is
    from then on if the two differ, if it draws on the host or waits for the device, or if a Python
    value that it uses has changed.
    """

    def __init__(self, weights: Iterable[Tensor], device: torch.device, is_on: bool) -> None:
        self.weights = list(weights)
        self.device = device
        self.is_on = is_on
        self.shapes: list[Shape] = []  # batches are padded to these, if there are any
        self.calls = 0
        self.replays_since_check = 0
        self.was_only_replayed = False  # in the last call
        self.addresses: list[int] = []
        self.executed = ExecutedCode()
        self.state: PythonState | None = None
        self.traces: dict[Any, list[Any]] = {}
        self.recordings: dict[Any, Recording] = {}
        if is_on:
            self.stream = torch.cuda.Stream(device=device)
            self.pool = torch.cuda.graph_pool_handle()

    def run(self, update: Update, batch: Batch) -> Tensor:
        """Return the result of the update, for a batch that is on the CPU."""
        self.check_state()
        if self.is_on:
            padded = pad_to_shape(batch, self.shapes) if self.shapes else batch
            try:
                return self.replayed(update, padded.to(self.device))
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            self.give_up("needs too much memory")  # only now, since the error holds on to tensors
        return update(batch.to(self.device))

    def replayed(self, update: Update, batch: Batch) -> Tensor:
        self.calls += 1
        self.was_only_replayed = False
        if self.calls == 1:
            return self.first_call(update, batch)
        # Any .to() moves a cuDNN RNN's weights, even to the same device. A graph would not know.
        addresses = [weight.data_ptr() for weight in self.weights]
        if addresses != self.addresses:
            self.addresses = addresses
            self.pool = torch.cuda.graph_pool_handle()
            self.recordings.clear()

        shapes = batch.src.shape, batch.tgt.shape
        if shapes not in self.traces or self.calls % CHECK_EVERY == 0:
            return self.watched(update, shapes, batch)
        if shapes not in self.recordings:
            return self.recorded(update, shapes, batch)
        self.was_only_replayed = True
        self.replays_since_check += 1
        return self.launch(self.recordings[shapes], batch)

    def launch(self, recording: Recording, batch: Batch) -> Tensor:
        torch._foreach_copy_(recording.batch.tensors(), batch.tensors())
        recording.graph.replay()
        return recording.output.clone()  # all graphs share their memory

    def first_call(self, update: Update, batch: Batch) -> Tensor:
        """Call the update, which also creates the optimizer's state, and see what code it runs."""
        # On this thread, so that the Python code of the backward pass is seen too.
        with torch.autograd.set_multithreading_enabled(False), self.executed.noting():
            output = update(batch)
        self.state = PythonState(update, self.executed)
        return output

    def watched(self, update: Update, shapes: Any, batch: Batch) -> Tensor:
        """Call the update, and look for whatever a graph could not repeat."""
        generators = host_generators()
        known_functions = len(self.executed.functions)
        with self.side_stream(), noting_waits() as waits, Trace() as trace, self.executed.noting():
            output = update(batch)
        if waits:
            self.give_up(f"waits for the device, at {waits[0]}")
        elif self.executed.synchronizes():
            self.give_up("waits for the device, by synchronize()")
        elif generators != host_generators():
            self.give_up("draws random numbers on the host")
        self.check_state()
        self.compare(shapes, trace)
        if self.is_on and len(self.executed.functions) > known_functions:
            self.state = PythonState(update, self.executed)
        if self.calls % CHECK_EVERY == 0:
            self.replays_since_check = 0
        return output

    def recorded(self, update: Update, shapes: Any, batch: Batch) -> Tensor:
        """Record the update as a graph, and launch that."""
        try:
            recording, trace = self.capture(update, batch)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            self.give_up(f"cannot be captured ({str(error).splitlines()[0]})")
            return update(batch)
        self.recordings[shapes] = recording
        output = self.launch(recording, batch)  # it is right for this call, whatever has changed
        self.compare(shapes, trace)
        return output

    def capture(self, update: Update, batch: Batch) -> tuple[Recording, Trace]:
        """Capture the update's kernels, without running them."""
        graph = torch.cuda.CUDAGraph()
        graph_batch = batch.map(torch.clone)
        torch.cuda.empty_cache()  # the graphs' pool cannot use what plain calls have freed
        with self.side_stream():
            graph.capture_begin(self.pool, capture_error_mode="thread_local")
            gc.disable()  # freeing an earlier run's graph would break the capture
            try:
                with Trace() as trace:
                    output = update(graph_batch)
            finally:
                gc.enable()
                graph.capture_end()
        return Recording(graph, graph_batch, output), trace

    @contextmanager
    def side_stream(self) -> Iterator[None]:
        """A graph cannot be captured on the default stream, and cuBLAS must know its stream."""
        outer = torch.cuda.current_stream()
        self.stream.wait_stream(outer)
        with torch.cuda.stream(self.stream):
            yield
        outer.wait_stream(self.stream)

    def check_state(self) -> None:
        changed = self.state and self.state.first_change()
        if changed:
            self.give_up(f"uses a Python value that changes ({changed})")

    def compare(self, shapes: Any, trace: Trace) -> None:
        first = self.traces.setdefault(shapes, trace.calls)
        if not self.is_on or first == trace.calls:
            return
        pairs = zip(first, trace.calls, strict=False)
        operator, *_ = next((old for old, new in pairs if old != new), first[-1])
        self.give_up(f"changes from call to call, at {operator}")
        if self.replays_since_check:
            log.warning(
                "warning: The cause lies outside of the Python values that are watched, so up to "
                f"{self.replays_since_check} steps may have been trained as before the change. "
                "Train this run again with --no-replay."
            )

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
        self.state = None


@contextmanager
def noting_waits() -> Iterator[list[str]]:
    """Give a list, which afterwards has each line that has made the host wait for the device."""
    places: list[str] = []
    mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield places
        finally:
            torch.cuda.set_sync_debug_mode(mode)
    for warning in caught:
        message = str(warning.message)
        if WAITING in message:
            places.append(f"{warning.filename}:{warning.lineno}")
        elif DEBUG_MODE_NOTE not in message:
            warnings.warn_explicit(
                warning.message, warning.category, warning.filename, warning.lineno
            )
