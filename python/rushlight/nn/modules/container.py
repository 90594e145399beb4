"""Lists and dictionaries whose items are registered."""

import itertools
import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self, SupportsIndex

from rushlight._C import Tensor
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter

__all__ = [
    "Container",
    "ModuleDict",
    "ModuleList",
    "ParameterDict",
    "ParameterList",
    "Sequential",
]


def _position(index: SupportsIndex, length: int) -> int:
    position = operator.index(index)
    if not -length <= position < length:
        raise IndexError(f"index {position} is out of range for {length} items")
    return position % length


def _pairs(items: Any, *, sort: bool) -> list[tuple[str, Any]]:
    """With `sort`, the keys of a mapping that is not an ordered kind come in sorted order."""
    if isinstance(items, OrderedDict | ModuleDict | ParameterDict):
        return [*items.items()]
    if isinstance(items, Mapping):
        return [(key, items[key]) for key in (sorted(items) if sort else items)]
    return [(key, value) for key, value in items]


class Container(Module):
    """An older way to give a module children by keyword."""

    def __init__(self, **kwargs: Module) -> None:
        super().__init__()
        for name, child in kwargs.items():
            self.add_module(name, child)


class _ModuleSequence(Module):
    """Children by position. Inserting and deleting names them all by their positions anew."""

    def _of(self, children: list[tuple[str, Module]]) -> Self:
        """What a slice is."""
        return type(self)([module for _, module in children])

    def _renumber(self, modules: list[Module]) -> None:
        self._modules = {str(position): module for position, module in enumerate(modules)}

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Module]:
        return iter(self._modules.values())

    def __getitem__(self, idx: SupportsIndex | slice) -> Any:
        if isinstance(idx, slice):
            return self._of([*self._modules.items()][idx])
        return [*self._modules.values()][idx]

    def __setitem__(self, idx: SupportsIndex, module: Module) -> None:
        setattr(self, [*self._modules][idx], module)

    def __delitem__(self, idx: SupportsIndex | slice) -> None:
        modules = [*self._modules.values()]
        del modules[idx]
        self._renumber(modules)

    def __iadd__(self, modules: Iterable[Module]) -> Self:
        return self.extend(modules)

    def append(self, module: Module) -> Self:
        # A slice of a Sequential keeps its names, so the next position's name may be taken.
        names = map(str, itertools.count(len(self._modules)))
        self.add_module(next(name for name in names if name not in self._modules), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        for module in [*modules]:
            self.append(module)
        return self

    def insert(self, index: int, module: Module) -> Self:
        if index != len(self._modules):
            index = _position(index, len(self._modules))
        modules = [*self.append(module)._modules.values()]
        modules.insert(index, modules.pop())
        self._renumber(modules)
        return self

    def pop(self, key: SupportsIndex | slice) -> Any:
        popped = self[key]
        del self[key]
        return popped


class Sequential(_ModuleSequence):
    """Calls its modules in turn, each with the result of the one before.

    It takes the modules, or one `OrderedDict` that names them.
    """

    def __init__(self, *args: Any) -> None:
        super().__init__()
        is_named = len(args) == 1 and isinstance(args[0], OrderedDict)
        for name, module in args[0].items() if is_named else enumerate(args):
            self.add_module(str(name), module)

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input

    def extend(self, sequential: Iterable[Module]) -> Self:
        return super().extend(sequential)

    def _of(self, children: list[tuple[str, Module]]) -> Self:
        return type(self)(OrderedDict(children))

    def __add__(self, other: "Sequential") -> "Sequential":
        if not isinstance(other, Sequential):
            raise ValueError(f"cannot add a {type(other).__name__}; expected a Sequential")
        return Sequential(*self, *other)

    def __mul__(self, other: int) -> "Sequential":
        if operator.index(other) <= 0:
            raise ValueError(f"cannot repeat {other} times; expected a positive number")
        return Sequential(*[*self] * other)

    __rmul__ = __mul__

    def __imul__(self, other: int) -> Self:
        return self.extend([*self * other][len(self) :])


class ModuleList(_ModuleSequence):
    """A list of modules."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.extend(modules)

    def __getitem__(self, idx: SupportsIndex | slice) -> Any:
        name = None if isinstance(idx, slice) else str(_position(idx, len(self._modules)))
        return self._modules[name] if name in self._modules else super().__getitem__(idx)

    def __add__(self, other: Iterable[Module]) -> "ModuleList":
        return ModuleList([*self, *other])

    def _child_lines(self) -> list[str]:
        """Neighbours that print alike share a line."""
        lines, start = [], 0
        for text, run in itertools.groupby(map(repr, self)):
            count = len([*run])
            span = f"({start}-{start + count - 1}): {count} x" if count > 1 else f"({start}):"
            lines.append(f"{span} {text}")
            start += count
        return lines


class ModuleDict(Module):
    """A dictionary of modules, in the order of insertion."""

    def __init__(self, modules: Mapping[str, Module] | Iterable[Any] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.update(modules)

    def __getitem__(self, key: str) -> Any:
        return self._modules[key]

    def __setitem__(self, key: str, module: Module | None) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __contains__(self, key: str) -> bool:
        return key in self._modules

    def keys(self) -> KeysView[str]:
        return self._modules.keys()

    def values(self) -> ValuesView[Any]:
        return self._modules.values()

    def items(self) -> ItemsView[str, Any]:
        return self._modules.items()

    def clear(self) -> None:
        self._modules.clear()

    def pop(self, key: str) -> Any:
        return self._modules.pop(key)

    def update(self, modules: Mapping[str, Module] | Iterable[Any]) -> None:
        for key, module in _pairs(modules, sort=False):
            self[key] = module


def _as_parameter(value: Any) -> Any:
    is_plain = isinstance(value, Tensor) and not isinstance(value, Parameter)
    return Parameter(value) if is_plain else value


def _describe(key: object, value: Any, *, by_dtype: bool) -> str:
    if not isinstance(value, Tensor):
        return f"  ({key}): Object of type: {type(value).__name__}"
    kind = "Parameter" if isinstance(value, Parameter) else "Tensor"
    size = "x".join(map(str, value.size()))
    place = "" if value.device.index is None else f" ({value.device})"
    element = value.dtype if by_dtype else value.type()
    return f"  ({key}): {kind} containing: [{element} of size {size}{place}]"


class ParameterList(Module):
    """A list whose tensors become parameters."""

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        self._size = 0
        if values is not None:
            self.extend(values)

    def __getitem__(self, idx: SupportsIndex | slice) -> Any:
        if isinstance(idx, slice):
            return type(self)([*self][idx])
        return getattr(self, str(_position(idx, self._size)))

    def __setitem__(self, idx: SupportsIndex, param: Any) -> None:
        setattr(self, str(_position(idx, self._size)), _as_parameter(param))

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(self._size))

    def __iadd__(self, parameters: Iterable[Any]) -> Self:
        return self.extend(parameters)

    def append(self, value: Any) -> Self:
        setattr(self, str(self._size), _as_parameter(value))
        self._size += 1
        return self

    def extend(self, values: Iterable[Any]) -> Self:
        if isinstance(values, Tensor):
            raise TypeError("ParameterList: got one Tensor; expected an iterable of them")
        for value in [*values]:
            self.append(value)
        return self

    def extra_repr(self) -> str:
        return "\n".join(_describe(*item, by_dtype=True) for item in enumerate(self))


class ParameterDict(Module):
    """A dictionary whose tensors become parameters. The keys of a plain `dict` are sorted."""

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        if parameters is not None:
            self.update(parameters)

    def __getitem__(self, key: str) -> Any:
        if key not in self._keys:
            raise KeyError(key)
        return getattr(self, key)

    def __setitem__(self, key: str, value: Any) -> None:
        setattr(self, key, _as_parameter(value))
        self._keys[key] = None

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        delattr(self, key)

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._keys)

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def keys(self) -> KeysView[str]:
        return self._keys.keys()

    def values(self) -> Iterator[Any]:
        return (self[key] for key in self._keys)

    def items(self) -> Iterator[tuple[str, Any]]:
        return ((key, self[key]) for key in self._keys)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self._keys else default

    def setdefault(self, key: str, default: Any = None) -> Any:
        if key not in self._keys:
            self[key] = default
        return self[key]

    def pop(self, key: str) -> Any:
        value = self[key]
        del self[key]
        return value

    def popitem(self) -> tuple[str, Any]:
        key, _ = self._keys.copy().popitem()
        return key, self.pop(key)

    def clear(self) -> None:
        for key in [*self._keys]:
            del self[key]

    def update(self, parameters: Any) -> None:
        for key, value in _pairs(parameters, sort=True):
            self[key] = value

    def copy(self) -> "ParameterDict":
        return ParameterDict(self)

    def fromkeys(self, keys: Iterable[str], default: Any = None) -> "ParameterDict":
        return ParameterDict((key, default) for key in keys)

    def __ior__(self, other: Any) -> Self:
        self.update(other)
        return self

    def __or__(self, other: Any) -> "ParameterDict":
        return self.copy().__ior__(other)

    def __ror__(self, other: Any) -> "ParameterDict":
        return ParameterDict(other).__ior__(self)

    def extra_repr(self) -> str:
        return "\n".join(_describe(*item, by_dtype=False) for item in self.items())
