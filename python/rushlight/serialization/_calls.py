"""The calls that a pickle may make of what is always allowed: those that picklers write."""

from collections import Counter, OrderedDict, defaultdict, deque
from types import NoneType
from typing import Any

from rushlight import _C
from rushlight._C import Tensor
from rushlight._C.functions import empty
from rushlight.serialization import _allowed
from rushlight.serialization import _rebuilding as rebuild
from rushlight.serialization._budget import Budget
from rushlight.storage import TypedStorage, UntypedStorage

_ITEMS = (list, tuple)
_FLAGS = (dict, NoneType)
_VIEW = (TypedStorage | UntypedStorage, int, _ITEMS, _ITEMS)

# The types of the arguments, of which the last may be left out. With others, `set` would take a
# tensor of 2^40 equal elements, and `bytearray` a count of bytes.
_TENSOR_MAKERS: dict[Any, tuple[Any, ...]] = {
    rebuild.OLD_TENSOR: _VIEW,
    rebuild.TENSOR: (*_VIEW, bool, object, _FLAGS),
    rebuild.TENSOR_AS: (*_VIEW, bool, object, _C.dtype, _FLAGS),
    rebuild.META_TENSOR: (_C.dtype, _ITEMS, _ITEMS, bool),
    rebuild.SPARSE_TENSOR: (_C.layout, tuple),
}
_SIGNATURES: dict[Any, tuple[Any, ...]] = {
    **_TENSOR_MAKERS,
    rebuild.PARAMETER: (Tensor, bool, object),
    rebuild.PARAMETER_WITH_STATE: (Tensor, bool, object, object),
    rebuild.SUBCLASS: (rebuild.Rebuilder, type, tuple, object),
    rebuild.LAYOUT: (str,),
    _C.Size: (_ITEMS,),
    _C.device: (str, int),
    _allowed.latin1: (str, str),
    _allowed.no_bytes: (),
    bytearray: (bytes,),
    complex: (float, float),
    slice: (object, object, object),
    set: (_ITEMS,),
    frozenset: (_ITEMS,),
    Counter: (dict,),
    OrderedDict: (list,),
    defaultdict: (object,),
    deque: (_ITEMS, int | None),
}
# A pickle may call anything, even what has no hash.
_SIGNATURES_BY_ADDRESS = {id(function): types for function, types in _SIGNATURES.items()}


def signature_of(function: object) -> tuple[Any, ...] | None:
    """None for all but our own functions and the classes that picklers call."""
    if isinstance(function, type) and rebuild.is_parameter_class(function):
        return (Tensor, bool)
    return _SIGNATURES_BY_ADDRESS.get(id(function))


def call(function: Any, arguments: tuple[Any, ...], budget: Budget) -> Any:
    """Calls a function that has a signature, once its arguments are checked and paid for."""
    _admit(function, arguments, budget)
    result = function(*arguments)
    if arguments:
        budget.note_content(result, arguments[0] if function is deque else arguments)
    return result


def _admit(function: Any, arguments: tuple[Any, ...], budget: Budget) -> None:
    types = signature_of(function) or ()
    if len(arguments) > len(types) or not all(map(isinstance, arguments, types)):
        given = ", ".join(type(argument).__name__ for argument in arguments[:9])
        raise TypeError(f"it calls {_allowed.name_of(function)} with ({given})")
    for argument in arguments:
        budget.spend_on_copy(argument)
    if isinstance(function, rebuild.Rebuilder):
        _admit_rebuilding(function, arguments, budget)
    elif arguments and function in (set, frozenset, Counter):
        budget.spend_on_keys(arguments[0])
    elif arguments and function is OrderedDict:
        # Python 2 passed the items.
        if not all(isinstance(pair, _ITEMS) for pair in arguments[0]):
            raise TypeError("it fills an OrderedDict with other things than pairs")
        budget.spend_on_keys(key for key, _ in arguments[0])


def _admit_rebuilding(function: object, arguments: tuple[Any, ...], budget: Budget) -> None:
    if function is rebuild.SPARSE_TENSOR:
        # Indices are checked, and parts with gaps or repeats are copied.
        budget.spend_elements(
            sum(part.numel() for part in arguments[1] if isinstance(part, Tensor))
        )
    elif function in (rebuild.TENSOR, rebuild.TENSOR_AS):
        if isinstance(flags := arguments[-1], dict) and flags.get("neg"):
            budget.spend_elements(empty(arguments[2], device="meta").numel())
    elif function in (rebuild.PARAMETER_WITH_STATE, rebuild.SUBCLASS):
        # A state with slots is a pair of dicts.
        for part in arguments[3] if isinstance(arguments[3], tuple) else arguments[3:]:
            if isinstance(part, dict):
                budget.spend_on_keys(part)
    if function is rebuild.SUBCLASS:
        if arguments[0] not in _TENSOR_MAKERS:
            raise TypeError(f"it makes a tensor with {arguments[0].name}")
        _admit(arguments[0], arguments[2], budget)
