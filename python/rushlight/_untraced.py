"""Methods that a replay calls again, since they keep counts and rates in Python."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from rushlight import _C
from rushlight._C import Tensor

_Method = TypeVar("_Method", bound=Callable[..., Any])


def parameters_among(values: tuple[Any, ...]) -> list[Tensor]:
    """Those of optimisers. A trace sees this code read them, and so guards them."""
    groups = (group for value in values for group in getattr(value, "param_groups", ()))
    return [param for group in groups for param in group["params"]]


def untraced(method: _Method) -> _Method:
    """Decorates a method that has no result, and changes only tensors that outlive a call."""

    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not _C._is_tracing():
            return method(*args, **kwargs)
        from rushlight._compile.steps import call_untraced

        return call_untraced(method, args, kwargs)

    return cast(_Method, call)
