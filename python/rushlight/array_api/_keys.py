"""Indexing where the standard asks for more than PyTorch: negative steps, and any integer dtype."""

from typing import Any

import rushlight as torch
from rushlight import Tensor

_ALL = slice(None)


def read(x: Tensor, key: Any) -> Tensor:
    """A slice with a negative step gives a copy, since strides are never negative."""
    items = _items(x, key)
    if not any(map(_runs_backwards, items)):
        return Tensor.__getitem__(x, items)
    part, flipped, rest = _forwards(x, items)
    return part.flip(flipped)[rest]


def write(x: Tensor, key: Any, value: Any) -> None:
    items = _items(x, key)
    if isinstance(value, Tensor):
        value = value.to(x.dtype)
    if not any(map(_runs_backwards, items)):
        return Tensor.__setitem__(x, items, value)
    part, flipped, rest = _forwards(x, items)
    reversed_part = part.flip(flipped)
    reversed_part[rest] = value
    part.copy_(reversed_part.flip(flipped))


def as_indices(indices: Tensor) -> Tensor:
    """PyTorch takes uint8 for a mask, and most other integers not at all."""
    is_integer = indices.dtype != torch.bool and torch.can_cast(indices.dtype, torch.int64)
    return indices.to(torch.int64) if is_integer else indices


def _is_empty_mask(x: Tensor, key: Any) -> bool:
    """The standard lets a mask have size 0 where the array has any."""
    if not (isinstance(key, Tensor) and key.dtype == torch.bool and key.numel() == 0):
        return False
    return key.ndim <= x.ndim and all(n in (0, x.shape[dim]) for dim, n in enumerate(key.shape))


def _items(x: Tensor, key: Any) -> tuple[Any, ...]:
    if _is_empty_mask(x, key):
        key = key.new_zeros(x.shape[: key.ndim])
    items = key if isinstance(key, tuple) else (key,)
    return tuple(as_indices(item) if isinstance(item, Tensor) else item for item in items)


def _runs_backwards(item: Any) -> bool:
    return isinstance(item, slice) and item.step is not None and item.step.__index__() < 0


def _dimensions_used(item: Any) -> int:
    if isinstance(item, Tensor) and item.dtype == torch.bool:
        return item.ndim
    return 0 if item is None or item is ... or isinstance(item, bool) else 1


def _forwards(x: Tensor, items: tuple[Any, ...]) -> tuple[Tensor, list[int], tuple[Any, ...]]:
    """The view that the backward slices select, its dimensions to flip, and the remaining key."""
    spare = x.ndim - sum(map(_dimensions_used, items))
    if spare < 0 or sum(item is ... for item in items) > 1:
        raise IndexError(f"too many indices for an array of {x.ndim} dimensions")
    slices, flipped, dim = [_ALL] * x.ndim, [], 0
    for item in items:
        if _runs_backwards(item):
            chosen = range(x.shape[dim])[item][::-1]
            slices[dim] = slice(chosen.start, chosen.stop, chosen.step) if chosen else slice(0)
            flipped.append(dim)
        dim += spare if item is ... else _dimensions_used(item)
    rest = tuple(_ALL if _runs_backwards(item) else item for item in items)
    return Tensor.__getitem__(x, tuple(slices)), flipped, rest
