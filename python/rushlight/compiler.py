"""PyTorch's hints to its compiler. Code runs eagerly here, so each gives its function back."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

_Function = TypeVar("_Function")


@overload
def _unchanged(
    fn: None = None, *hints: Any, **options: Any
) -> Callable[[_Function], _Function]: ...
@overload
def _unchanged(fn: _Function, *hints: Any, **options: Any) -> _Function: ...
def _unchanged(fn: Any = None, *hints: Any, **options: Any) -> Any:
    """Returns the function or module as it is. Without one, it is a decorator that does."""
    return _unchanged if fn is None else fn


def _ignored(*hints: Any, **options: Any) -> None:
    """Does nothing."""


def _never() -> bool:
    """False: code runs eagerly."""
    return False


allow_in_graph = assume_constant_result = disable = _unchanged
nested_compile_region = nonstrict_trace = _unchanged
cudagraph_mark_step_begin = reset = _ignored
is_compiling = is_dynamo_compiling = is_exporting = _never


def compile(model: Any = None, **options: Any) -> Any:
    """Returns the function or module as it is. Without one, it is a decorator that does."""
    return _unchanged(model)
