"""Turns samples into batches of tensors."""

import contextlib
import copy
from collections.abc import Callable, Mapping, MutableMapping, MutableSequence, Sequence
from typing import Any

from rushlight._C import Tensor, as_tensor, float64, tensor
from rushlight._C.functions import stack

_Rules = dict[type | tuple[type, ...], Callable[..., Any]]


def _is_numpy(value: Any) -> bool:
    """An array or a scalar, told without importing NumPy."""
    names = ("ndarray", "number", "bool", "bool_")
    return any(cls.__module__ == "numpy" and cls.__name__ in names for cls in type(value).__mro__)


def _like(model: Any, items: Any) -> Any:
    """A dict or list of items in the class of `model` if possible. A tuple gives a list."""
    if hasattr(model, "_fields"):
        return type(model)(*items)
    with contextlib.suppress(TypeError):
        if isinstance(model, MutableMapping | MutableSequence):
            twin = copy.copy(model)
            for key, item in items.items() if isinstance(items, dict) else enumerate(items):
                twin[key] = item
            return twin
        if not isinstance(model, tuple):
            return type(model)(items)
    return items


def default_convert(data: Any) -> Any:
    """Turns NumPy's numbers and arrays into tensors, at any depth of dicts and sequences."""
    if _is_numpy(data):
        return data if data.dtype.kind in "SUO" else as_tensor(data)
    if isinstance(data, Mapping):
        return _like(data, {key: default_convert(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _like(data, [*map(default_convert, data)])
    return data


def collate(batch: Any, *, collate_fn_map: _Rules | None = None) -> Any:
    """Walks through the samples' dicts and sequences to the types that have a rule."""
    first, rules = batch[0], collate_fn_map or {}
    for kind in (type(first), *rules):
        if kind in rules and isinstance(first, kind):
            return rules[kind](batch, collate_fn_map=rules)
    if _is_numpy(first) and Tensor in rules:
        if first.dtype.kind in "SUO":
            raise TypeError(f"default_collate: got an array of {first.dtype}; expected numbers")
        return collate([*map(as_tensor, batch)], collate_fn_map=rules)
    if isinstance(first, Mapping):
        columns = {key: [sample[key] for sample in batch] for key in first}
        return _like(first, {key: collate(x, collate_fn_map=rules) for key, x in columns.items()})
    if isinstance(first, Sequence):
        if len(lengths := {len(sample) for sample in batch}) > 1:
            raise RuntimeError(
                f"default_collate: got sequences of {sorted(lengths)} items; expected equal size"
            )
        return _like(first, [collate(x, collate_fn_map=rules) for x in zip(*batch, strict=True)])
    raise TypeError(
        f"default_collate: got {type(first).__name__}; "
        "expected tensors, NumPy arrays, numbers, strings, or dicts or sequences of them"
    )


#: May be extended, to teach `default_collate` more types.
default_collate_fn_map: _Rules = {
    Tensor: lambda batch, collate_fn_map=None: stack(batch),
    int: lambda batch, collate_fn_map=None: tensor(batch),
    float: lambda batch, collate_fn_map=None: tensor(batch, dtype=float64),
    str: lambda batch, collate_fn_map=None: batch,
    bytes: lambda batch, collate_fn_map=None: batch,
}


def default_collate(batch: Any) -> Any:
    """One sample's structure, with each tensor or number stacked over a new first dimension."""
    return collate(batch, collate_fn_map=default_collate_fn_map)
