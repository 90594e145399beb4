"""Places that hold Python state, each with a copy of what it held when it was first reached."""

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from types import CellType
from typing import Any

from rushlight._C import _same_value

ABSENT = object()


class Description:
    """What must hold for a replay. python/src/compile_guards.cpp checks it."""

    absent = ABSENT

    def __init__(self) -> None:
        self.cells: list[tuple[CellType, object]] = []
        #: With their code, defaults and keyword defaults.
        self.functions: list[tuple[object, ...]] = []
        #: With their class and their `__dict__` or None.
        self.instances: list[tuple[object, type, object]] = []
        #: Dictionaries or classes, with the keys that matter (None for all) and their entries.
        self.tables: list[tuple[object, set[Hashable] | None, dict[Any, Any]]] = []
        self.lists: list[tuple[list[Any], tuple[Any, ...]]] = []
        self.probes: list[tuple[Callable[[], object], object]] = []
        #: What else the trace needs alive. Here the garbage collector sees it.
        self.kept: list[object] = []


class Holder:
    def __init__(self, source: Any) -> None:
        self.source = source

    def describe(self, description: Description) -> list[Hashable]:
        """Guards what the traced call has left as it was, and returns the keys of the rest."""
        raise NotImplementedError

    def additions(self, changed: list[Hashable]) -> Iterable[object]:
        """What the call has put there, given the result of `describe`."""
        raise NotImplementedError


def _new_items(before: Iterable[object], after: Iterable[object]) -> Iterable[object]:
    old = set(map(id, before))
    return (item for item in after if id(item) not in old)


def _changed_keys(before: Mapping[Any, Any], after: Mapping[Any, Any]) -> list[Hashable]:
    changed = [key for key, old in before.items() if not _same_value(old, after.get(key, ABSENT))]
    return changed + [key for key in after if key not in before]


class Namespace(Holder):
    """Variables, of which those matter that are among `names`. That set grows as code runs."""

    def __init__(self, source: Any, names: set[Hashable]) -> None:
        super().__init__(source)
        self.names = names
        #: Whether all matter.
        self.is_open = False
        self.before = self._entries()

    def _entries(self) -> dict[Any, Any]:
        return dict.copy(self.source) if isinstance(self.source, dict) else vars(self.source).copy()

    def _named(self, entries: dict[Any, Any]) -> dict[Any, Any]:
        if self.is_open:
            return entries
        names = self.names
        return {name: value for name, value in entries.items() if name in names}

    def describe(self, description: Description) -> list[Hashable]:
        after = self._named(self._entries())
        changed = _changed_keys(self._named(self.before), after)
        for name in changed:
            after.pop(name, None)
        names = None if self.is_open else self.names
        if changed:
            names = self.names.union(after).difference(changed)
        description.tables.append((self.source, names, after))
        return changed

    def additions(self, changed: list[Hashable]) -> Iterable[object]:
        return map(self._entries().get, changed)


class Members(Namespace):
    """Attributes that are in no plain dictionary: slots, and those of a thread's own."""

    def __init__(self, source: Any, names: set[Hashable], members: list[str]) -> None:
        self._members = members
        super().__init__(source, names)

    def _entries(self) -> dict[Any, Any]:
        return {name: getattr(self.source, name, ABSENT) for name in self._members}

    def describe(self, description: Description) -> list[Hashable]:
        before = self._named(self.before)
        changed = _changed_keys(before, self._named(self._entries()))
        description.probes += [
            (functools.partial(getattr, self.source, name, ABSENT), value)
            for name, value in before.items()
            if name not in changed
        ]
        return changed


class Cell(Holder):
    def __init__(self, source: CellType, name: str) -> None:
        super().__init__(source)
        self.name, self.before = name, self._value()

    def _value(self) -> object:
        try:
            return self.source.cell_contents
        except ValueError:
            return ABSENT

    def describe(self, description: Description) -> list[Hashable]:
        if not _same_value(self.before, self._value()):
            return [self.name]
        description.cells.append((self.source, self.before))
        return []

    def additions(self, changed: list[Hashable]) -> Iterable[object]:
        return [self._value()]


class Container(Holder):
    """Something that is guarded as a whole."""

    def items(self) -> Iterator[tuple[Hashable, object]]:
        """What it held, with the constant subscript that gives each, or None."""
        raise NotImplementedError


class Dict(Container):
    def __init__(self, source: dict[Any, Any]) -> None:
        super().__init__(source)
        self.before = dict(dict.items(source))

    def items(self) -> Iterator[tuple[Hashable, object]]:
        for key, value in self.before.items():
            if isinstance(key, str | int):
                yield key, value
            else:
                yield from ((None, key), (None, value))

    def describe(self, description: Description) -> list[Hashable]:
        after = dict(dict.items(self.source))
        changed = _changed_keys(self.before, after) if after or self.before else []
        for key in changed:
            after.pop(key, None)
        description.tables.append((self.source, set(after) if changed else None, after))
        return changed

    def additions(self, changed: list[Hashable]) -> Iterable[object]:
        return (dict.get(self.source, key) for key in changed)


class List(Container):
    def __init__(self, source: list[Any]) -> None:
        super().__init__(source)
        self.before = tuple(list.__iter__(source))

    def items(self) -> Iterator[tuple[Hashable, object]]:
        return enumerate(self.before)

    def describe(self, description: Description) -> list[Hashable]:
        after = tuple(list.__iter__(self.source))
        if len(after) != len(self.before):
            return [None]
        pairs = zip(self.before, after, strict=True)
        kept = tuple(old if _same_value(old, new) else ABSENT for old, new in pairs)
        description.lists.append((self.source, kept))
        return [None] * any(item is ABSENT for item in kept)

    def additions(self, changed: list[Hashable]) -> Iterable[object]:
        return _new_items(self.before, list.__iter__(self.source))


class Contents(Container):
    """Anything else, by a function that gives its contents as a tuple."""

    def __init__(self, source: Any, read: Callable[[Any], tuple[Any, ...]]) -> None:
        super().__init__(source)
        self._probe = functools.partial(read, source)
        self._before = self._probe()

    def items(self) -> Iterator[tuple[Hashable, object]]:
        return ((None, item) for item in self._before)

    def describe(self, description: Description) -> list[Hashable]:
        if not _same_value(self._before, self._probe()):
            return [None]
        description.probes.append((self._probe, self._before))
        return []

    def additions(self, changed: list[Hashable]) -> Iterable[object]:
        return _new_items(self._before, self._probe())
