"""What registering a hook returns."""

import weakref
from collections import OrderedDict
from typing import Any, Self

__all__ = ["RemovableHandle"]


class RemovableHandle:
    """Takes its `id` out of the given dictionaries, at `remove` or at the end of a `with`."""

    next_id = 0

    def __init__(self, hooks_dict: Any, *, extra_dict: Any = None) -> None:
        self.id = RemovableHandle.next_id
        RemovableHandle.next_id += 1
        if not isinstance(extra_dict, list):
            extra_dict = [] if extra_dict is None else [extra_dict]
        self._watch(hooks_dict, extra_dict)

    def _watch(self, hooks: Any, extras: list[Any]) -> None:
        self.hooks_dict_ref = weakref.ref(hooks)
        self.extra_dict_ref = tuple(map(weakref.ref, extras))

    def _tables(self) -> list[Any]:
        tables = [reference() for reference in (self.hooks_dict_ref, *self.extra_dict_ref)]
        return [OrderedDict() if table is None else table for table in tables]

    def remove(self) -> None:
        for table in self._tables():
            table.pop(self.id, None)

    def __getstate__(self) -> tuple[int, list[Any]]:
        return self.id, self._tables()

    def __setstate__(self, state: tuple[int, list[Any]]) -> None:
        self.id, (hooks, *extras) = state
        RemovableHandle.next_id = max(RemovableHandle.next_id, self.id + 1)
        self._watch(hooks, extras)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def _register(
    table: OrderedDict[int, Any], hook: Any, *options: tuple[Any, bool], prepend: bool = False
) -> RemovableHandle:
    """Adds a hook. Each option is a table that lists the hooks that have it, and whether to."""
    handle = RemovableHandle(table, extra_dict=[listed for listed, _ in options])
    # A table that was unpickled may hold numbers that another process gave out.
    while handle.id in table:
        handle = RemovableHandle(table, extra_dict=[listed for listed, _ in options])
    table[handle.id] = hook
    table.move_to_end(handle.id, last=not prepend)
    for listed, is_wanted in options:
        if is_wanted:
            listed[handle.id] = True
    return handle
