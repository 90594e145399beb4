"""Follows a traced call through the Python functions that it runs."""

import os
import sys
from _io import _IOBase
from _queue import SimpleQueue
from _random import Random
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FrameType, FunctionType
from typing import Any

from rushlight import _C
from rushlight._compile import steps as steps  # Loaded now, or the first step would unsettle.
from rushlight._compile.holders import Description
from rushlight._compile.names import Names, names_in
from rushlight._compile.state import State, slots_of

LIBRARY = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = (os.path.dirname(os.__file__) + os.sep, "<frozen ")

# Nothing that these do, or have others do, reaches a result.
_WITHOUT_RESULT = frozenset({"importlib", "_frozen_importlib", "logging", "warnings"})

_MOST_ANTICIPATED = 64

_READING_METHODS = frozenset({"get", "get_nowait", "read", "readinto", "readline", "readlines"})
_CLOCKS = ("time", "monotonic", "perf_counter", "process_time", "thread_time", "clock_gettime")
# The built-in functions whose result differs from call to call, by their qualified names.
_UNREPEATABLE = {
    **{name + unit: "reads the clock" for name in _CLOCKS for unit in ("", "_ns")},
    **dict.fromkeys(("datetime.now", "datetime.utcnow", "date.today"), "reads the clock"),
    "urandom": "draws from the system's random numbers",
    "input": "reads a line of input",
    # A trace hears only its own thread. The queue is how a pool of threads gets its work.
    **dict.fromkeys(("start_new_thread", "start_joinable_thread"), "starts a thread"),
    "SimpleQueue.put": "hands work to another thread",
}


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_standard(frame: FrameType) -> bool:
    in_folder = frame.f_code.co_filename.startswith(_STANDARD_LIBRARY)
    return in_folder and _package_of(frame) in sys.stdlib_module_names


def _is_users_file(path: str) -> bool:
    is_installed = f"-packages{os.sep}" in path
    return not path.startswith(LIBRARY) and (is_installed or not path.startswith(_STANDARD_LIBRARY))


def is_users(frame: FrameType) -> bool:
    """Whether its code is neither Python's nor ours."""
    return not (frame.f_code.co_filename.startswith(LIBRARY) or _is_standard(frame))


@contextmanager
def _giving_up_on_errors() -> Iterator[None]:
    """The search touches objects that the function might not, and those may misbehave."""
    try:
        yield
    except Exception as error:
        _C._stop_tracing(f"can reach an object that cannot be guarded ({error!r})")


def _anticipate(state: State, function: FunctionType) -> None:
    scope = function.__globals__ if _is_users_file(function.__code__.co_filename) else None
    state.add_code(function.__code__, names_in(function.__code__)[0], scope)


def _recognisable(roots: list[object], tensors: list[_C.Tensor]) -> list[int]:
    """The positions of the parameters that the function may also find elsewhere, as in `state[p]`.

    It would not know a stand-in for one. No code has run yet, so all that might is searched.
    """
    is_parameter = [type(x) is not _C.Tensor or (x.requires_grad and x.is_leaf) for x in tensors]
    if not any(is_parameter):
        return []
    state = State()
    state.add_roots(roots)
    for _ in range(_MOST_ANTICIPATED):
        functions = state.unstarted()
        function = next((x for x in functions if _is_users_file(x.__code__.co_filename)), None)
        if function is None:
            break
        _anticipate(state, function)
    return [index for index, x in enumerate(tensors) if is_parameter[index] and state.is_known(x)]


class Observer:
    """python/src/compile_watch.cpp tells it what runs, and compile_call.cpp asks what it found."""

    def __init__(self, roots: list[object], tensors: list[_C.Tensor]) -> None:
        self._state = State()
        #: The positions of the tensors that the function gets themselves, without a stand-in.
        self.pinned: list[int] = []
        with _giving_up_on_errors():
            self._state.add_roots(roots)
            if isinstance(function := getattr(roots[0], "__func__", roots[0]), FunctionType):
                _anticipate(self._state, function)
            keys = [index for index, x in enumerate(tensors) if self._state.is_key(x)]
            self.pinned = sorted({*keys, *_recognisable(roots, tensors)})
        self._replaced = [x for index, x in enumerate(tensors) if index not in self.pinned]
        # By `id`, since hashing code reads all of it.
        self._scanned: dict[int, tuple[CodeType, Names, bool]] = {}
        self._started: set[tuple[int, int]] = set()
        self._untraced = Names()
        self._kept: list[object] = [tensors[index] for index in self.pinned]

    def on_frame(self, frame: FrameType, is_traced: bool) -> bool:
        """Returns whether the frames that this one starts are of interest."""
        code = frame.f_code
        if frame.f_globals.get("__package__") == __package__:
            return True
        if _package_of(frame) in _WITHOUT_RESULT:
            return False
        if id(code) not in self._scanned:
            self._scanned[id(code)] = code, *names_in(code)
        _, names, computes_names = self._scanned[id(code)]
        if not is_traced:
            if code.co_name != "__init__":
                self._untraced.stored_attributes |= names.stored_attributes
                self._untraced.stored_keys |= names.stored_keys
            return True
        if (key := (id(code), id(frame.f_globals))) not in self._started:
            self._started.add(key)
            with _giving_up_on_errors():
                self._state.add_code(code, names, None if _is_standard(frame) else frame.f_globals)
        # Ours compute only the names of a module's members, all of which are guarded.
        if computes_names and not code.co_filename.startswith(LIBRARY):
            with _giving_up_on_errors():
                self._state.open_attributes(frame.f_locals.values(), names)
        return True

    def on_builtin(self, function: Any) -> None:
        owner = type(getattr(function, "__self__", None))
        if issubclass(owner, Random):
            _C._stop_tracing("draws from Python's random numbers")
        elif issubclass(owner, _IOBase | SimpleQueue) and function.__name__ in _READING_METHODS:
            _C._stop_tracing("reads from a file or a queue")
        elif what := _UNREPEATABLE.get(getattr(function, "__qualname__", "")):
            _C._stop_tracing(what)

    def is_known(self, value: object) -> bool:
        """Whether the object was there before the call, and is guarded to be there in a replay."""
        return self._state.is_known(value)

    def keep(self, value: object) -> None:
        """The object will live as long as the trace."""
        self._kept.append(value)

    def finish(self) -> tuple[Description, str]:
        """The guards, and why the trace is unsettled or else nothing."""
        if obstacle := self._state.obstacle():
            _C._stop_tracing(obstacle)
        if any(map(self._state.is_key, self._replaced)):
            _C._stop_tracing("may look up one of its tensor arguments in a dictionary")
        description, unsettled = self._state.describe(self._untraced)
        description.kept = self._kept
        return description, unsettled

    @staticmethod
    def write_back(pairs: list[tuple[Any, Any]]) -> None:
        """Each pair has what the function was given, and the caller's object that it stood for."""
        originals = {id(copy): original for copy, original in pairs}

        def restored(value: object) -> object:
            return originals.get(id(value), value)

        for copy, original in pairs:
            if isinstance(copy, list):
                original[:] = map(restored, copy)
            elif isinstance(copy, dict):
                base: Any = OrderedDict if isinstance(copy, OrderedDict) else dict
                items = [*base.items(copy)]
                base.clear(original)
                for key, value in items:
                    base.__setitem__(original, key, restored(value))
            if not isinstance(copy, _C.Tensor):
                for name in (*_attributes_of(copy), *slots_of(type(copy))):
                    if hasattr(copy, name):
                        object.__setattr__(original, name, restored(getattr(copy, name)))
                for name in _attributes_of(original).keys() - _attributes_of(copy).keys():
                    object.__delattr__(original, name)


def _attributes_of(value: object) -> dict[str, Any]:
    return getattr(value, "__dict__", {})
