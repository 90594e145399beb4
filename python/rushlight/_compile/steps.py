"""Puts the call of an optimiser, a scheduler or a scaler into a trace as a whole."""

from collections.abc import Callable
from typing import Any
from weakref import proxy

from rushlight import _C
from rushlight._C import Tensor
from rushlight._untraced import parameters_among


class _Call:
    """A call that takes its tensors anew each time."""

    def __init__(
        self, method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self._method, self._keywords = method, [*kwargs]
        self._values = [Tensor if isinstance(x, Tensor) else x for x in (*args, *kwargs.values())]
        self.result = None

    def __call__(self, tensors: list[Tensor]) -> None:
        values = [tensors.pop(0) if value is Tensor else value for value in self._values]
        count = len(values) - len(self._keywords)
        named = dict(zip(self._keywords, values[count:], strict=True))
        self.result = self._method(*values[:count], **named)


def _obstacle(values: tuple[Any, ...]) -> str:
    observer = _C._observer()
    if observer is None:
        return "in a backward pass"
    for value in values:
        if callable(value):
            return "with a closure"
        if not (isinstance(value, Tensor) or _C._is_plain_value(value) or observer.is_known(value)):
            return f"with a new {type(value).__name__}"
        if getattr(value, "defaults", {}).get("differentiable"):
            return "with a differentiable optimizer"
    return ""


def call_untraced(method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """For a thread that is being traced. `args[0]` is `self`."""
    name = f"{type(args[0]).__name__}.{method.__name__}"
    values = (*args, *kwargs.values())
    params = parameters_among(values)
    if obstacle := _obstacle(values):
        _C._stop_tracing(f"calls {name} {obstacle}")
        return method(*args, **kwargs)
    call = _Call(method, args, kwargs)
    _C._observer().keep(call)
    grads = [param.grad for param in params]
    _C._run_untraced(proxy(call), [value for value in values if isinstance(value, Tensor)])
    if any(param.grad is not grad for param, grad in zip(params, grads, strict=True)):
        _C._stop_tracing(f"calls {name}, which replaces a gradient")
    if call.result is not None:
        _C._stop_tracing(f"calls {name}, which has a result")
    result, call.result = call.result, None
    return result
