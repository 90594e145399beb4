"""Moves batches to pinned memory."""

from collections.abc import Mapping, Sequence
from typing import Any

from rushlight.utils.data._utils.collate import _like


def pin_memory(data: Any, device: Any = None) -> Any:
    """Calls `pin_memory` of all that has one, at any depth of dicts and sequences."""
    if hasattr(data, "pin_memory"):
        return data.pin_memory()
    if isinstance(data, Mapping):
        return _like(data, {key: pin_memory(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _like(data, [*map(pin_memory, data)])
    return data
