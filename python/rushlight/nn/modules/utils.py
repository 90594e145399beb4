"""Helpers of the layers, which other code imports by these names."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

__all__ = ["consume_prefix_in_state_dict_if_present"]

# More than two for each dimension that a tensor may have, so callers refuse as many.
_TOO_MANY = 129


def _ntuple(n: int, name: str = "parse") -> Callable[[Any], tuple[Any, ...]]:
    """A function that repeats one value `n` times, and leaves several as they are."""

    def as_tuple(x: Any) -> tuple[Any, ...]:
        return tuple(islice(x, _TOO_MANY)) if isinstance(x, Iterable) else (x,) * n

    as_tuple.__name__ = as_tuple.__qualname__ = name
    return as_tuple


_single = _ntuple(1, "_single")
_pair = _ntuple(2, "_pair")
_triple = _ntuple(3, "_triple")
_quadruple = _ntuple(4, "_quadruple")


def _reverse_repeat_tuple(t: Sequence[Any], n: int) -> tuple[Any, ...]:
    """From the last to the first, each `n` times: a convolution's padding as `pad` takes it."""
    return tuple(item for item in t[::-1] for _ in range(n))


def _list_with_default(out_size: Any, defaults: Sequence[int]) -> Any:
    """An adaptive pool's sizes, with those of the input's shape `defaults` for None."""
    if isinstance(out_size, int):
        return out_size
    if len(defaults) <= len(out_size):
        raise ValueError(
            f"the input has shape {[*defaults]}; expected at least {len(out_size) + 1} dimensions"
        )
    return [
        defaults[i] if size is None else size for i, size in enumerate(out_size, -len(out_size))
    ]


def consume_prefix_in_state_dict_if_present(state_dict: dict[str, Any], prefix: str) -> None:
    """Takes a prefix such as "module." off the keys, in place, and off those of the metadata."""
    for key in [key for key in state_dict if key.startswith(prefix)]:
        state_dict[key.removeprefix(prefix)] = state_dict.pop(key)
    metadata = getattr(state_dict, "_metadata", {})
    for key in [key for key in metadata if key and f"{key}.".startswith(prefix)]:
        metadata[key[len(prefix) :]] = metadata.pop(key)
