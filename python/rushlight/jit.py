"""TorchScript's decorators. Code stays Python here, so each gives its function or module back."""

import builtins
import contextlib
import typing
from typing import Any, NoReturn, TypeVar
from typing import Final as Final

from rushlight import nn
from rushlight.compiler import _ignored, _never, _unchanged

_Value = TypeVar("_Value")

script = script_if_tracing = script_method = _script_if_tracing = _unchanged
export = interface = unused = _overload = _overload_method = _unchanged
trace = trace_module = freeze = optimize_for_inference = _unchanged
enable_onednn_fusion = set_fusion_strategy = _ignored
is_scripting = is_tracing = _never


class ScriptModule(nn.Module):
    """A base class for old code. Nothing else is an instance."""


class ScriptFunction:
    """For `isinstance`: nothing is one."""


class TracerWarning(Warning):
    """Never given, but scripts filter it."""


def ignore(drop: Any = False, **options: Any) -> Any:
    """A decorator, with or without arguments, that changes nothing."""
    return _unchanged(None if builtins.isinstance(drop, bool) else drop)


def fuser(name: str) -> contextlib.AbstractContextManager[None]:
    """A `with` block that changes nothing."""
    return contextlib.nullcontext()


def optimized_execution(should_optimize: bool) -> contextlib.AbstractContextManager[None]:
    """A `with` block that changes nothing."""
    return contextlib.nullcontext()


def annotate(the_type: object, the_value: _Value) -> _Value:
    """Returns the value."""
    return the_value


def isinstance(obj: object, target_type: Any) -> bool:
    """Python's `isinstance`, which also looks into types such as `list[Tensor]`."""
    origin, arguments = typing.get_origin(target_type), typing.get_args(target_type)
    if origin is None:
        return target_type is Any or builtins.isinstance(obj, target_type)
    if origin is list or (origin is tuple and Ellipsis in arguments):
        return builtins.isinstance(obj, origin) and _all_are(obj, arguments[0])
    if origin is dict:
        key, value = arguments
        return (
            builtins.isinstance(obj, dict) and _all_are(obj, key) and _all_are(obj.values(), value)
        )
    if origin is tuple:
        has_length = builtins.isinstance(obj, tuple) and len(obj) == len(arguments)
        return has_length and all(map(isinstance, typing.cast(Any, obj), arguments))
    return any(isinstance(obj, member) for member in arguments)


def _all_are(items: Any, target_type: Any) -> bool:
    return all(isinstance(item, target_type) for item in items)


def _refuse(name: str) -> NoReturn:
    raise NotImplementedError(
        f"jit.{name}: rushlight has no TorchScript archives; use {name} with a state_dict"
    )


def save(m: object, f: object, **options: Any) -> NoReturn:
    """Raises `NotImplementedError`."""
    _refuse("save")


def load(f: object, map_location: object = None, **options: Any) -> NoReturn:
    """Raises `NotImplementedError`."""
    _refuse("load")
