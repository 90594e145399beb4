"""Where loaded data goes: the forms of `map_location`."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from rushlight import _C
from rushlight._C import Tensor
from rushlight._C.functions import _whole_storage
from rushlight.storage import UntypedStorage, is_storage

MapLocation: TypeAlias = (
    Callable[[UntypedStorage, str], Any] | _C.device | str | Mapping[str, Any] | None
)
# Takes a CPU tensor that fills its storage, and the name of the device that it was saved from.
Placer: TypeAlias = Callable[[Tensor, str], Tensor]


def _moved(tensor: Tensor, location: str | _C.device) -> Tensor:
    try:
        return tensor.to(_C.device(location))
    except _C.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise RuntimeError(
            f"cannot put data on {location}; pass map_location='cpu' or another device ({error})"
        ) from error


def default_restore_location(storage: UntypedStorage, location: str) -> UntypedStorage:
    """The storage on the device of that name."""
    return _moved(storage.untyped()._elements, location).untyped_storage()


def _translated(location: str, table: Mapping[str, Any]) -> Any:
    if location in table:
        return table[location]
    # A key may be a device, or another name of the same one.
    for key, target in table.items():
        with contextlib.suppress(RuntimeError):
            if _C.device(key) == _C.device(location):
                return target
    return location


def _chosen(tensor: Tensor, location: str, choose: Callable[[UntypedStorage, str], Any]) -> Tensor:
    storage = choose(tensor.untyped_storage(), location)
    if storage is None:
        return _moved(tensor, location)
    if not is_storage(storage):
        raise TypeError(f"map_location returned a {type(storage).__name__}; expected a storage")
    return _whole_storage(storage._holder, tensor.dtype).as_strided(tensor.shape, tensor.stride())


def placer_for(map_location: MapLocation) -> Placer:
    if map_location is None:
        return _moved
    if isinstance(map_location, str | _C.device):
        return lambda tensor, _: _moved(tensor, map_location)
    if isinstance(map_location, Mapping):
        return lambda tensor, location: _moved(tensor, _translated(location, map_location))
    if callable(map_location):
        return lambda tensor, location: _chosen(tensor, location, map_location)
    raise TypeError(
        f"load: map_location is a {type(map_location).__name__}; "
        "expected a device, its name, a dict or a function"
    )
