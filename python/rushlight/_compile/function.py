"""What `compile` makes of a function."""

import functools
import sys
import types
import warnings
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from rushlight import _C, compiler
from rushlight._compile.observer import LIBRARY, Observer, is_users


class CompileStats(NamedTuple):
    """How the calls of a compiled function went."""

    traces: int
    """Calls that ran the function and recorded it."""
    replays: int
    """Calls that repeated a trace, and did not run the function."""
    eager_calls: int
    """Calls that only ran the function."""
    cached: int
    """The traces that it holds."""
    recorded_steps: int
    """The passes over memory in the trace that was used last, as recorded."""
    steps: int
    """The same, as replayed."""


def _code_of(function: Any) -> types.CodeType | None:
    """That of the innermost function, or of a module's `forward`."""
    for _ in range(16):
        inner = (getattr(function, name, None) for name in ("__wrapped__", "forward", "func"))
        if (found := next(filter(callable, inner), None)) is None:
            break
        function = found
    return getattr(function, "__code__", None)


class Compiled(_C._Compiled):
    """A function that replays its traces. Calling it is in python/src/compile.cpp."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], fullgraph: bool = False) -> None:
        # The attributes of other things that can be called are their state.
        is_function = isinstance(function, types.FunctionType)
        functools.update_wrapper(self, function, updated=("__dict__",) if is_function else ())
        self._fullgraph = fullgraph
        self._has_warned = False
        everything.add(self)

    def __repr__(self) -> str:
        return f"<compiled {self.__wrapped__!r}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name if it has taken its function's place, and never with its traces."""
        found: Any = sys.modules.get(self.__module__)
        for name in getattr(self, "__qualname__", "").split("."):
            found = getattr(found, name, None)
        if found is self:
            return str(vars(self)["__qualname__"])
        return Compiled, (self.__wrapped__, self._fullgraph)

    def forget(self) -> None:
        _C._forget_traces(self)
        self._has_warned = False

    # For the extension

    def _observe(self, others: list[object], tensors: list[_C.Tensor]) -> Observer:
        if compiler._Stance.name == "fail_on_recompile":
            raise RuntimeError("compile: no trace fits, and the stance is 'fail_on_recompile'")
        return Observer([self.__wrapped__, *others], tensors)

    def _location(self, is_running: bool) -> str:
        """The line that the user's code is at, or else where the function begins."""
        code = None if is_running else _code_of(self.__wrapped__)
        if code is not None and not code.co_filename.startswith(LIBRARY):
            return f"{code.co_filename}:{code.co_firstlineno}"
        frame: types.FrameType | None = sys._getframe()
        while frame is not None and not is_users(frame):
            frame = frame.f_back
        return "" if frame is None else f"{frame.f_code.co_filename}:{frame.f_lineno}"

    def _warn_of(self, obstacle: str) -> None:
        self._warn(
            f"compile: the function {obstacle} at {self._location(False)}, so it runs eagerly"
        )

    def _warn(self, message: str) -> None:
        if self._fullgraph:
            self._refusal = f"{message} (an error, since fullgraph is True)"
            raise RuntimeError(self._refusal)
        if not self._has_warned:
            self._has_warned = True
            frame, level = sys._getframe(), 1
            while frame.f_back is not None and not is_users(frame):
                frame, level = frame.f_back, level + 1
            warnings.warn(message, compiler.CompileWarning, stacklevel=level)


everything: weakref.WeakSet[Compiled] = weakref.WeakSet()
