"""How Python source adds to `Tensor`, and lets `__torch_function__` see what it adds."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from rushlight import _C
from rushlight._C import Tensor

_Function = TypeVar("_Function", bound=Callable[..., Any])

# These choose the class of their result themselves, or only call other members.
_NEVER_OVERRIDDEN = ("as_subclass", "__iter__")


def overridable(function: _Function) -> _Function:
    """The function, behind a look for a `__torch_function__` among its arguments."""
    return cast(_Function, functools.update_wrapper(_C._Overridable(function), function))


def method(name: str) -> Callable[[_Function], _Function]:
    """Makes the decorated function the method `name` of every tensor."""

    def add(function: _Function) -> _Function:
        member = overridable(function)
        member.__module__, member.__qualname__, member.__name__ = (
            "rushlight",
            f"Tensor.{name}",
            name,
        )
        setattr(Tensor, name, member)
        return function

    return add


def add_property(name: str, getter: Any, setter: Any = None, *, doc: str | None) -> None:
    """Gives every tensor a property. An override sees its `__get__` and `__set__`."""
    read, write = _C._Overridable(getter), _C._Overridable(setter)
    # Only the gradient may be missing, and so only it can be deleted.
    deleter = (lambda self: write(self, None)) if name == "grad" else None
    member = property(read, setter and write, deleter, doc=doc)
    read.public_form, write.public_form = member.__get__, member.__set__
    member.__set_name__(Tensor, name)  # type: ignore[attr-defined]
    setattr(Tensor, name, member)


def _as_class(result: Any, cls: type[Tensor]) -> Any:
    if isinstance(result, Tensor) and not isinstance(result, cls):
        return result.as_subclass(cls)
    if isinstance(result, tuple | list) and not isinstance(result, _C.Size):
        make = getattr(result, "_make", type(result))
        return make([_as_class(item, cls) for item in result])
    return result


def _torch_function(
    cls: type[Tensor],
    func: Callable[..., Any],
    types: Iterable[type],
    args: Iterable[Any] = (),
    kwargs: dict[str, Any] | None = None,
) -> Any:
    """Calls `func` as on plain tensors, and gives the tensors that it returns this class."""
    if not all(issubclass(cls, other) for other in types):
        return NotImplemented
    result = _C._disabled_torch_function_impl(func, types, args, kwargs)
    # These two give a tensor that exists already, which must stay the same object.
    is_field = func in (vars(Tensor)["grad"].__get__, vars(Tensor)["_base"].__get__)
    return result if is_field else _as_class(result, cls)


def _make_bindings_overridable() -> None:
    """The schema's operators and the slots look for themselves; nanobind's members do not."""
    bound_by_nanobind = type(vars(Tensor)["as_subclass"])
    for name, member in [*vars(Tensor).items()]:
        if isinstance(member, property):
            add_property(name, member.fget, member.fset, doc=member.__doc__)
        elif isinstance(member, bound_by_nanobind) and name not in _NEVER_OVERRIDDEN:
            method(name)(member)


_make_bindings_overridable()
Tensor.__torch_function__ = classmethod(_torch_function)  # type: ignore[method-assign,assignment]
