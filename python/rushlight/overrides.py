"""`__torch_function__`: how subclasses, tensor-like classes and modes take over calls."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypeVar, cast

from rushlight import _C

__all__ = [
    "TorchFunctionMode",
    "handle_torch_function",
    "has_torch_function",
    "has_torch_function_unary",
    "has_torch_function_variadic",
    "is_tensor_like",
    "is_tensor_method_or_property",
    "wrap_torch_function",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class TorchFunctionMode:
    """In a `with` block, this thread's calls go to the mode, whatever their arguments.

    The mode is set aside while its `__torch_function__` runs, so that it can call `func`.
    """

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: tuple[type, ...],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        raise NotImplementedError("a subclass of TorchFunctionMode must define __torch_function__")

    def __enter__(self) -> Self:
        _modes.push(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _modes.pop()


class _Modes(threading.local):
    def __init__(self) -> None:
        self._stack: list[TorchFunctionMode] = []

    def push(self, mode: TorchFunctionMode) -> None:
        self._stack.append(mode)
        _C._set_in_mode(True)

    def pop(self) -> TorchFunctionMode:
        _C._set_in_mode(len(self._stack) > 1)
        return self._stack.pop()


_modes = _Modes()


def has_torch_function(relevant_args: Iterable[Any]) -> bool:
    """Whether a call with these arguments belongs to `handle_torch_function`."""
    return _C._mode_is_active() or any(map(_C._class_overrides, relevant_args))


def has_torch_function_variadic(*relevant_args: Any) -> bool:
    """`has_torch_function` of its arguments."""
    return has_torch_function(relevant_args)


def has_torch_function_unary(relevant_arg: Any, /) -> bool:
    """`has_torch_function` of one argument."""
    return has_torch_function((relevant_arg,))


def handle_torch_function(
    public_api: Callable[..., Any], relevant_args: Iterable[Any], /, *args: Any, **kwargs: Any
) -> Any:
    """Offers a call to the innermost mode, then to the relevant arguments, until one takes it."""
    candidates = _in_turn(relevant_args)
    types = tuple(map(type, candidates))
    if _C._mode_is_active():
        mode = _modes.pop()
        try:
            result = mode.__torch_function__(public_api, types, args, kwargs)
        finally:
            _modes.push(mode)
        if result is not NotImplemented:
            return result
    for candidate in candidates:
        result = candidate.__torch_function__(public_api, types, args, kwargs)
        if result is not NotImplemented:
            return result
    raise TypeError(
        f"{public_api.__name__}: every __torch_function__ returned NotImplemented; "
        f"the types that have one are {[cls.__name__ for cls in types]}"
    )


def wrap_torch_function(
    dispatcher: Callable[..., Iterable[Any]],
) -> Callable[[_Function], _Function]:
    """Makes a function overridable by those of its arguments that `dispatcher` returns."""

    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            relevant = tuple(dispatcher(*args, **kwargs))
            if has_torch_function(relevant):
                return handle_torch_function(wrapped, relevant, *args, **kwargs)
            return function(*args, **kwargs)

        return cast(_Function, wrapped)

    return decorate


def is_tensor_like(inp: object) -> bool:
    """Whether the object is a tensor, or of a class that has `__torch_function__`."""
    return hasattr(type(inp), "__torch_function__")


def is_tensor_method_or_property(func: Callable[..., Any]) -> bool:
    """Whether a `func` that an override was given is a member of `Tensor`."""
    return func.__name__ == "__get__" or getattr(_C.Tensor, func.__name__, None) is func


def _in_turn(arguments: Iterable[Any]) -> list[Any]:
    """One argument of each class that overrides: from the left, but a subclass before its base."""
    found: list[Any] = []
    for argument in filter(_C._class_overrides, arguments):
        if all(type(other) is not type(argument) for other in found):
            bases = (i for i, other in enumerate(found) if isinstance(argument, type(other)))
            found.insert(next(bases, len(found)), argument)
    return found


def _flattened(arguments: Iterable[Any]) -> Iterator[Any]:
    for argument in arguments:
        yield from argument if isinstance(argument, tuple | list) else (argument,)


def _dispatch(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The extension calls this once it has found an override."""
    return handle_torch_function(function, _flattened((*args, *kwargs.values())), *args, **kwargs)
