"""By which names objects were reached, which tells whether code reads them or only adds to them."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from rushlight._compile.names import Names

#: A name or a key, and the `id` of the container that has it if it is a key.
Route = tuple[Hashable, int | None]
UNNAMED: Route = (None, None)


class Routes:
    """It goes by `id`, so the caller keeps the objects alive."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._routes: defaultdict[int, list[Route]] = defaultdict(list)

    def add(self, value: object, route: Route) -> None:
        self._routes[id(value)].append(route)

    def labels(self, identity: int) -> Iterator[Hashable]:
        return (label for label, _ in self._routes[identity])

    def name_of(self, value: object) -> str:
        """For a message."""
        names = (f"`{label}`" for label in self.labels(id(value)) if isinstance(label, str))
        return next(names, f"a {type(value).__name__}")

    def is_read(self, container: object, key: Hashable = None) -> bool:
        """Whether code may read that item, or with None any item."""
        is_indexed = not self._names.indexed.isdisjoint(self.labels(id(container)))
        is_wanted = is_indexed and (key is None or key in self._names.read)
        return is_wanted or self._is_inspected(container)

    def _is_inspected(self, container: object) -> bool:
        """Whether code may look at any part of it, or of a container that it is in."""
        waiting, visited = [id(container)], {id(container)}
        while waiting:
            for label, outer in self._routes[waiting.pop()]:
                if label in self._names.inspected or label not in self._names.mentioned:
                    return True
                if outer is not None and outer not in visited:
                    visited.add(outer)
                    waiting.append(outer)
        return False
