"""Follows a traced call through the Python functions that it runs."""

import os
import sys
from _random import Random
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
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

_CLOCKS = ("time", "monotonic", "perf_counter", "process_time", "thread_time", "clock_gettime")
# The built-in functions whose result differs from call to call, by their qualified names.
_UNREPEATABLE = {
    **{name + unit: "reads the clock" for name in _CLOCKS for unit in ("", "_ns")},
    **dict.fromkeys(("datetime.now", "datetime.utcnow", "date.today"), "reads the clock"),
    "urandom": "draws from the system's random numbers",
    "input": "reads a line of input",
}


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_standard(frame: FrameType) -> bool:
    in_folder = frame.f_code.co_filename.startswith(_STANDARD_LIBRARY)
    return in_folder and _package_of(frame) in sys.stdlib_module_names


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


class Observer:
    """python/src/compile_watch.cpp tells it what runs, and compile_call.cpp asks what it found."""

    def __init__(self, roots: Iterable[object]) -> None:
        self._state = State()
        with _giving_up_on_errors():
            self._state.add_roots(roots)
        # By `id`, since hashing code reads all of it.
        self._scanned: dict[int, tuple[CodeType, Names, bool]] = {}
        self._started: set[tuple[int, int]] = set()
        self._untraced = Names()
        self._kept: list[object] = []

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
        if isinstance(getattr(function, "__self__", None), Random):
            _C._stop_tracing("draws from Python's random numbers")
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
        description, name = self._state.describe(self._untraced)
        description.kept = self._kept
        return description, name and f"changes {name}, which it also reads"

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
