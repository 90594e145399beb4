"""Context managers and decorators that say whether the calling thread records operations."""

import functools
from _thread import _local
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

from rushlight._C import _set_grad_enabled, is_grad_enabled

__all__ = ["enable_grad", "inference_mode", "no_grad", "set_grad_enabled"]

_Function = TypeVar("_Function", bound=Callable[..., Any])

# inspect.CO_GENERATOR; that module takes longer to import than all of rushlight.
_IS_GENERATOR = 0x20


class _ThreadState(_local):
    """`threading.local` is this base, but that module is slow to import."""

    in_inference_mode = False


_thread_state = _ThreadState()


class _GradMode:
    """Sets whether operations are recorded and, unless it is None, `inference`."""

    def __init__(self, enabled: bool, inference: bool | None = None) -> None:
        self._enabled = enabled
        self._inference = inference
        self._previous: list[tuple[bool, bool]] = []

    def __enter__(self) -> None:
        self._previous.append((is_grad_enabled(), _thread_state.in_inference_mode))
        _set_grad_enabled(self._enabled)
        if self._inference is not None:
            _thread_state.in_inference_mode = self._inference

    def __exit__(self, *exception: object) -> None:
        enabled, _thread_state.in_inference_mode = self._previous.pop()
        _set_grad_enabled(enabled)

    def __call__(self, function: _Function) -> _Function:
        return _decorate(function, self._enabled, self._inference)


def _decorate(function: _Function, enabled: bool, inference: bool | None = None) -> _Function:
    def call(*arguments: Any, **keywords: Any) -> Any:
        with _GradMode(enabled, inference):
            return function(*arguments, **keywords)

    def iterate(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        """The mode holds while the generator runs, and not while its consumer does."""
        generator = function(*arguments, **keywords)
        resume, sent = generator.send, None
        while True:
            try:
                with _GradMode(enabled, inference):
                    item = resume(sent)
            except StopIteration as stop:
                return stop.value
            try:
                resume, sent = generator.send, (yield item)
            except BaseException as error:
                resume, sent = generator.throw, error

    flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
    return cast(_Function, functools.wraps(function)(iterate if flags & _IS_GENERATOR else call))


class _BareDecorator(_GradMode):
    """A mode that also decorates without parentheses, as in `@no_grad`."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        if len(arguments) == 1 and callable(arguments[0]):
            return cls()(arguments[0])
        return super().__new__(cls)


class no_grad(_BareDecorator):
    """Records nothing within a `with` block or a decorated function."""

    def __init__(self) -> None:
        super().__init__(False)


class enable_grad(_BareDecorator):
    """Records operations again within `no_grad`."""

    def __init__(self) -> None:
        super().__init__(True)


class inference_mode(_BareDecorator):
    """`no_grad`, or `enable_grad` if `mode` is false. Unlike PyTorch's, it restricts no tensor."""

    def __init__(self, mode: bool = True) -> None:
        super().__init__(not mode, bool(mode))


def is_inference_mode_enabled() -> bool:
    """Whether this thread is within `inference_mode`."""
    return _thread_state.in_inference_mode


class set_grad_enabled(_GradMode):
    """Sets the mode at once; as a context manager or a decorator, only for that block or call."""

    def __init__(self, mode: bool) -> None:
        super().__init__(mode)
        super().__enter__()

    def __enter__(self) -> None:
        if not self._previous:
            super().__enter__()

    def __call__(self, function: _Function) -> _Function:
        self.__exit__()
        return super().__call__(function)
