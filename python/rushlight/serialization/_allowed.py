"""The classes and functions that a loaded pickle may name."""

import collections
from collections.abc import Iterable
from typing import Any

from rushlight import _C, _legacy
from rushlight.serialization._rebuilding import REBUILDERS, STORAGE_CLASSES, UNTYPED

# A class or function, or one with the name that files have for it.
Global = Any

_added: list[Global] = []


def saved_module(module: str) -> str:
    """Files call our modules by PyTorch's names, so that both libraries read them."""
    if module == "rushlight.nn.parallel":
        return "torch.nn.parallel.data_parallel"
    package, dot, rest = module.partition(".")
    return f"torch{dot}{rest}" if package == "rushlight" else module


def _named(entry: Global) -> tuple[str, Any]:
    if isinstance(entry, tuple):
        return saved_module(entry[1]), entry[0]
    return f"{saved_module(entry.__module__)}.{entry.__qualname__}", entry


def name_of(entry: Global) -> str:
    """What files call one of the things that are always allowed."""
    return next((name for name, item in ALWAYS.items() if item is entry), "a class")


def latin1(text: str, encoding: str) -> bytes:
    """Old protocols store bytes as a call of `codecs.encode`, which could import any codec."""
    if encoding != "latin1":
        raise ValueError(f"it has text in the encoding {encoding!r}; expected latin1")
    return text.encode("latin1")


def no_bytes() -> bytes:
    """Old protocols store empty bytes as a call of the class."""
    return b""


_CLASSES = (
    *(bool, int, float, complex, bytearray, tuple, list, dict, set, frozenset, slice),
    *(collections.OrderedDict, collections.Counter, collections.defaultdict, collections.deque),
    *(_C.Tensor, _C.Size, _C.device, *_legacy._CLASSES),
)
ALWAYS = {
    **dict(map(_named, _CLASSES)),
    **{item.name: item for item in REBUILDERS},
    **{item.name: item for item in (*STORAGE_CLASSES.values(), UNTYPED)},
    # Before PyTorch 0.4, a storage's class told its device too.
    **{item.name.replace(".", ".cuda."): item for item in STORAGE_CLASSES.values()},
    **{
        str(constant): constant
        for constant in vars(_C).values()
        if isinstance(constant, _C.dtype | _C.memory_format)
    },
    "_codecs.encode": latin1,
    "builtins.bytes": no_bytes,
}


def permitted() -> dict[str, Any]:
    """Everything that is allowed now, by its name in a file."""
    return ALWAYS | added()


def added() -> dict[str, Any]:
    """The part of that which the user has allowed."""
    return dict(map(_named, _added))


def add_safe_globals(safe_globals: Iterable[Global]) -> None:
    """Lets `load` call these classes and functions, with any arguments that a file holds.

    An item may also be a pair of one and the full name that files have for it.
    """
    entries = [*safe_globals]
    for entry in entries:
        if not (len(entry) == 2 if isinstance(entry, tuple) else hasattr(entry, "__qualname__")):
            raise TypeError(f"got {entry!r}; expected a class, a function or one with its name")
    for entry in entries:
        if entry not in _added:
            _added.append(entry)


def get_safe_globals() -> list[Global]:
    """What `add_safe_globals` has allowed."""
    return [*_added]


def clear_safe_globals() -> None:
    """Takes back what `add_safe_globals` has allowed."""
    _added.clear()


class safe_globals:
    """`add_safe_globals` for the duration of a `with` block, in all threads."""

    def __init__(self, safe_globals: Iterable[Global]) -> None:
        self._entries = [*safe_globals]

    def __enter__(self) -> None:
        self._new = [entry for entry in self._entries if entry not in _added]
        add_safe_globals(self._new)

    def __exit__(self, *exception: object) -> None:
        _added[:] = [entry for entry in _added if entry not in self._new]
