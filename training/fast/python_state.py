"""Noticing when the Python values that a step depends on change. A CUDA graph would freeze them.

`ExecutedCode` finds out which functions a step runs. `PythonState` then starts from their globals
and from the trainer, and follows every attribute that those functions name.
"""

import pickle
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from torch import Tensor

from utils.source_code import PREFIX, is_library_file

Namespace = Mapping[str, Any]

# Their code reads our objects' attributes, such as a dropout's rate or a module's hooks.
READING_LIBRARIES = ("torch.nn.", "torch.optim.")
SIMULATOR = "simulated_gpu.py"  # which stands in for torch's own code
CONSTANTS = (bool, int, float, str, bytes, type(None))
MOST_ITEMS = 1000  # of a larger list or dictionary, such as a vocabulary, only the size is watched


def is_library(module: Namespace) -> bool:
    """Whether the module with these globals is neither this project's nor the user's."""
    name = str(module.get("__name__"))
    file = module.get("__file__") or ""
    if PREFIX and name.startswith(PREFIX):
        return False
    if not file:
        return name.split(".")[0] in ("torch", *sys.stdlib_module_names)
    return is_library_file(file) or file.endswith(SIMULATOR)


def names_in(code: CodeType) -> set[str]:
    """Return the globals and attributes that code names, also as strings for `getattr`."""
    return {*code.co_names, *(value for value in code.co_consts if isinstance(value, str))}


class ExecutedCode:
    """The Python functions that have run, each with its module's globals."""

    def __init__(self) -> None:
        self.functions: dict[CodeType, Namespace] = {}

    @contextmanager
    def noting(self) -> Iterator[None]:
        def note(frame: FrameType, event: str, argument: object) -> None:
            self.functions[frame.f_code] = frame.f_globals

        debugger = sys.gettrace()
        sys.settrace(note)
        try:
            yield
        finally:
            sys.settrace(debugger)

    def synchronizes(self) -> bool:
        """Whether it waits for a device, stream or event. Torch's debug mode misses some."""
        return any(code.co_name == "synchronize" for code in self.functions)


class Reading(NamedTuple):
    """A value, and how to read it again: as `read(argument)`."""

    name: str
    read: Callable[[Any], Any]
    argument: Any
    value: Any


class PythonState:
    """The present values of all that the executed code can reach."""

    def __init__(self, root: object, executed: ExecutedCode) -> None:
        self.readings: list[Reading] = []
        self.pending: list[tuple[str, object]] = [("the trainer", root)]
        self.attributes: set[str] = set()
        for code, module in executed.functions.items():
            if not is_library(module):
                self.attributes |= names_in(code)
                for name in code.co_names:
                    self.watch(name, module.get, name)
            elif str(module.get("__name__")).startswith(READING_LIBRARIES):
                self.attributes |= names_in(code)

        visited = {}
        while self.pending:
            name, value = self.pending.pop()
            if not isinstance(value, CONSTANTS) and id(value) not in visited:
                visited[id(value)] = value
                self.look_into(name, value)

    def first_change(self) -> str | None:
        """Return the name of a value that has changed, if any has."""
        for name, read, argument, before in self.readings:
            now = read(argument)
            if now is not before and not is_same(now, before):
                return name
        return None

    def watch(self, name: str, read: Callable[[Any], Any], argument: Any) -> None:
        value = read(argument)
        self.readings.append(Reading(name, read, argument, value))
        self.pending.append((name, value))

    def look_into(self, name: str, value: Any) -> None:
        """Watch the parts of a value."""
        match value:
            case Tensor():
                self.watch(name, requires_grad, value)
                self.pending.append((name, value._backward_hooks))
                if value.is_cpu:  # a graph reads only the GPU's memory anew
                    self.watch(name, version, value)
            case dict() | list():
                self.watch_items(name, value)
            case set():
                self.watch(name, tuple, value)
            case tuple():
                self.pending += ((name, item) for item in value[:MOST_ITEMS])
            case MethodType():
                self.pending += (name, value.__self__), (name, value.__func__)
            case partial():
                self.pending.append((name, (value.func, value.args, value.keywords)))
            case FunctionType():
                self.watch_function(value)
            case ModuleType():
                if not is_library(vars(value)):
                    self.watch_attributes(vars(value))
            case type():
                for base in value.__mro__:
                    module = sys.modules.get(base.__module__)
                    if not (module and is_library(vars(module))):
                        self.watch_attributes(vars(base))
            case Iterator():  # such as a counter, whose state is hidden
                self.watch(name, always_new, value)
            case _ if hasattr(value, "__dict__") and not isinstance(value, random.Random):
                self.watch(f"the attributes of {name}", len, vars(value))
                self.watch_attributes(vars(value))
                self.pending.append((name, type(value)))
            case _ if not callable(value):  # such as an array, or a generator of numbers
                with suppress(TypeError, AttributeError, RuntimeError, pickle.PicklingError):
                    self.watch(name, pickle.dumps, value)

    def watch_items(self, name: str, container: dict[Any, Any] | list[Any]) -> None:
        self.watch(name, len, container)  # first, so that no item is read that has gone
        if len(container) > MOST_ITEMS:
            return
        if isinstance(container, list):
            for index in range(len(container)):
                self.watch(name, container.__getitem__, index)
        else:
            for key in container:
                self.watch(key if isinstance(key, str) else name, container.get, key)

    def watch_attributes(self, namespace: Namespace) -> None:
        for name in self.attributes.intersection(namespace):
            self.watch(name, namespace.get, name)

    def watch_function(self, function: FunctionType) -> None:
        if is_library(function.__globals__):  # a decorator's, which may hold one of ours
            self.pending.append((function.__name__, getattr(function, "__wrapped__", None)))
            return
        self.watch_attributes(vars(function))
        self.pending.append((function.__name__, (function.__defaults__, function.__kwdefaults__)))
        variables = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        for name, cell in variables:
            self.watch(name, content, cell)


def is_same(first: Any, second: Any) -> bool:
    """Whether these are one object, equal constants, or sequences of such."""
    if type(first) is not type(second):
        return False
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(is_same, first, second))
    return first is second or (isinstance(first, CONSTANTS) and first == second)


def requires_grad(tensor: Tensor) -> bool:
    return tensor.requires_grad


def version(tensor: Tensor) -> int:
    return tensor._version


def always_new(_: object) -> float:
    return float("nan")  # which equals nothing


def content(cell: Any) -> object:
    with suppress(ValueError):  # a variable that has no value yet
        return cell.cell_contents
    return None
