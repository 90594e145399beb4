"""Keeps the time and memory that a pickle takes in proportion to its size.

A pickle can use one object again and again at two bytes a time. So a few hundred bytes can spell a
tuple whose hash takes years, or ask for a million copies of a long list.
"""

import gc
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import Any

from rushlight._C import Tensor

MAX_NESTING = 1000

_FREE_STEPS, _STEPS_PER_BYTE = 2**20, 8
_FREE_ELEMENTS, _ELEMENTS_PER_BYTE = 2**22, 16
# Python frees these by plain recursion, so a long chain of them overflows the stack.
_FRAGILE = (defaultdict, deque, slice)
_CONTAINERS = (tuple, list, dict, set, frozenset, deque, slice, Tensor)


def _too_deep() -> ValueError:
    return ValueError(f"it is nested too deeply; expected at most {MAX_NESTING} levels")


class Budget:
    """A step is an item that is copied or hashed. An element is one of a tensor that is read."""

    def __init__(self, pickle_bytes: int) -> None:
        self._steps = _FREE_STEPS + _STEPS_PER_BYTE * pickle_bytes
        self._elements = _FREE_ELEMENTS
        self._keys_by_hash: dict[int, list[Any]] = {}
        self._links: dict[int, object] = {}

    def spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise ValueError(
                "its pickle repeats objects too often; "
                f"expected at most {_STEPS_PER_BYTE} items to copy or hash for each of its bytes"
            )

    def add_storage(self, size: int) -> None:
        self._elements += _ELEMENTS_PER_BYTE * size

    def spend_elements(self, count: int) -> None:
        self._elements -= count
        if self._elements < 0:
            raise ValueError(
                "its sparse or negated tensors repeat their storages too often; "
                f"expected at most {_ELEMENTS_PER_BYTE} elements for each byte"
            )

    def spend_on_copy(self, value: object) -> None:
        if isinstance(value, str | bytes):
            self.spend(len(value) // 8)
        elif isinstance(value, tuple | list | dict):
            self.spend(len(value))

    def spend_on_keys(self, keys: Iterable[Any]) -> None:
        """To be called before they enter a dict or a set."""
        for key in keys:
            if type(key) is str:
                self.spend(1 + len(key) // 64)
                continue
            steps = self._weigh(key)
            # Unlike those of text, the hashes of large integers and of tuples can be made equal.
            if type(key) is not int or key.bit_length() > 60:
                alike = self._keys_by_hash.setdefault(hash(key), [])
                self.spend(steps * len(alike))
                if key not in alike:
                    alike.append(key)

    def _weigh(self, key: object) -> int:
        """Spends what hashing takes, which visits a shared part each time that it appears."""
        before, level = self._steps, [key]
        for _ in range(MAX_NESTING):
            inner: list[object] = []
            for item in level:
                if isinstance(item, slice):
                    item = (item.start, item.stop, item.step)
                if isinstance(item, tuple | frozenset):
                    self.spend(len(item))
                    inner += item
                elif isinstance(item, int):
                    self.spend(item.bit_length() // 64)
                else:
                    self.spend_on_copy(item)
            if not (level := inner):
                return 1 + before - self._steps
        raise _too_deep()

    def note_content(self, container: object, items: Sequence[object]) -> None:
        """Counts the links that could make a chain of fragile containers, in whatever order."""
        if isinstance(container, _FRAGILE) and any(isinstance(item, _FRAGILE) for item in items):
            self._links[id(container)] = container
            if len(self._links) > MAX_NESTING:
                raise _too_deep()


def check_nesting(loaded: object) -> None:
    """Refuses what is too deep for the caller to print, compare or save again."""
    level, seen = [loaded], {id(loaded)}
    for _ in range(MAX_NESTING):
        inner = {
            id(item): item for item in gc.get_referents(*level) if isinstance(item, _CONTAINERS)
        }
        level = [item for address, item in inner.items() if address not in seen]
        if not level:
            return
        seen.update(inner)
    raise _too_deep()
