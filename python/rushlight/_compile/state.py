"""Finds the Python state that a traced call can read, before the call has a chance to change it.

Code reaches an attribute or a variable only by naming it. So each time that new code starts, the
search goes on from the function and its arguments through the names that this code adds.
"""

import contextvars
import functools
import gc
import io
import sys
import types
import weakref
from _thread import _local
from collections import OrderedDict, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, cast

from rushlight import _C
from rushlight._C import Tensor
from rushlight._compile import holders
from rushlight._compile.holders import ABSENT, Container, Description, Holder, Namespace
from rushlight._compile.names import Names
from rushlight._compile.routes import UNNAMED, Route, Routes

# Checking more than this in each call would cost more than a replay saves.
_MOST_ITEMS = 1 << 16
_MOST_BYTES = 1 << 20

# Calls use these attributes without any Python code that names them.
_IMPLIED: set[Hashable] = {
    *("__call__", "__wrapped__", "forward", "_parameters", "_buffers", "_modules"),
    *("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks"),
}
_SIMPLEST = frozenset({type(None), bool, int, float, str, bytes, _C.dtype, _C.device})
# All that these refer to is fixed when they are made.
_WRAPPERS: tuple[type, ...] = (
    *(types.MethodType, types.MappingProxyType, functools.partial, frozenset, slice),
    *(property, staticmethod, classmethod, type({}.keys()), type({}.values()), type({}.items())),
)
_SELDOM_WITH_ATTRIBUTES = frozenset({dict, OrderedDict, types.FunctionType})
_IMMUTABLE_TYPE = 1 << 8


def _bytes_of(buffer: Any) -> tuple[Any, ...]:
    with memoryview(buffer) as view:
        return view.format, view.shape, view.strides, view.tobytes()


def _value_of(variable: contextvars.ContextVar[Any]) -> tuple[Any, ...]:
    return (variable.get(ABSENT),)


def _dictionary_of(value: object) -> dict[str, Any]:
    """Some objects, such as a `TypeVar`, keep their attributes in one that has no name."""
    if isinstance(found := getattr(value, "__dict__", None), dict):
        return found
    import ctypes

    signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.c_void_p)
    found = signature(("PyObject_GenericGetDict", ctypes.pythonapi))(ctypes.py_object(value), None)
    return cast(dict[str, Any], found)


def _is_numpy_generator(kind: type) -> bool:
    return hasattr(kind, "standard_normal") and "numpy.random" in sys.modules


def _state_of_generator(generator: Any) -> bytes:
    import pickle  # NumPy has loaded it.

    return pickle.dumps(generator)


class State:
    """It holds no cycle, so that what it has seen is freed with it."""

    def __init__(self) -> None:
        self.names = Names()
        self.names.attributes |= _IMPLIED
        self._description = Description()
        self._seen: dict[int, object] = {}
        self._waiting: list[tuple[Any, Route]] = []
        self._routes = Routes(self.names)
        self._holders: list[Holder] = []
        self._attributes: dict[int, Namespace] = {}
        self._globals: dict[int, Namespace] = {}
        self._groups: list[Namespace] = []
        self._started: set[types.CodeType] = set()
        self._unstarted: defaultdict[types.CodeType, list[Any]] = defaultdict(list)
        self._tensors: list[Tensor] = []
        self._generators: list[tuple[object, bytes]] = []
        self._unguarded: list[tuple[object, str]] = []

    def is_known(self, value: object) -> bool:
        return id(value) in self._seen

    def is_key(self, value: object) -> bool:
        """Whether it was reached as a key of a dictionary."""
        if not self.is_known(value):
            return False
        dicts = (holder.before for holder in self._holders if isinstance(holder, holders.Dict))
        return any(value in each for each in dicts)

    def unstarted(self) -> Iterator[types.FunctionType]:
        """The functions that were reached, and whose code has not been added."""
        return (functions[0] for functions in self._unstarted.values())

    def add_roots(self, roots: Iterable[object]) -> None:
        self._waiting += [(root, UNNAMED) for root in roots]
        self._search()

    def add_code(self, code: types.CodeType, names: Names, scope: dict[str, Any] | None) -> None:
        """`scope` has the code's globals, if they matter."""
        attributes = (names.attributes | {code.co_name}) - self.names.attributes
        keys = names.keys - self.names.keys
        self.names.update(names)
        self.names.attributes.add(code.co_name)
        for spaces, added in ((self._attributes.values(), attributes), (self._groups, keys)):
            for space in spaces if added else ():
                self._follow(space, added)
        if scope is not None:
            self._add_globals(scope, names.globals)
            self._add_globals(sys.modules, names.imports)
        self._started.add(code)
        for function in self._unstarted.pop(code, ()):
            self._enter(function)
        self._search()

    def open_attributes(self, owners: Iterable[object], names: Names) -> None:
        """Guards all attributes of the owners, and of whatever was reached by one of the names."""
        named = names.mentioned
        opened = {id(owner) for owner in owners}
        opened.update(
            key for key in self._attributes if not named.isdisjoint(self._routes.labels(key))
        )
        for key in opened & self._attributes.keys():
            space = self._attributes[key]
            if not issubclass(type(self._seen[key]), types.ModuleType | type):
                space.is_open = True
                self._follow(space, set(space.before))
        self._search()

    def _add_globals(self, scope: dict[str, Any], names: set[Hashable]) -> None:
        if not names:
            return
        if id(scope) not in self._globals:
            self._globals[id(scope)] = Namespace(scope, set())
            self._holders.append(self._globals[id(scope)])
        space = self._globals[id(scope)]
        self._follow(space, names - space.names)
        space.names |= names

    def _follow(self, space: Namespace, names: set[Hashable]) -> None:
        # The fields of a dataclass are many, and are fixed with its class.
        for name in (space.before.keys() & names) - {"__dataclass_fields__"}:
            self._waiting.append((space.before[name], (name, None)))

    def _enter(self, function: types.FunctionType) -> None:
        defaults = function.__defaults__, function.__kwdefaults__
        self._description.functions.append((function, function.__code__, *defaults))
        self._waiting += [(each, UNNAMED) for each in defaults]
        self._visit_attributes(function)
        cells = function.__closure__ or ()
        for name, source in zip(function.__code__.co_freevars, cells, strict=True):
            cell = holders.Cell(source, name)
            self._holders.append(cell)
            self._waiting.append((cell.before, (name, None)))

    def _search(self) -> None:
        while self._waiting:
            value, route = self._waiting.pop()
            if type(value) in _SIMPLEST or value is sys.modules:
                continue
            self._routes.add(value, route)
            if id(value) not in self._seen:
                self._seen[id(value)] = value
                self._visit(value, route)

    def _visit(self, value: Any, route: Route) -> None:
        kind = type(value)
        if issubclass(kind, type):
            self._visit_class(value)
        elif issubclass(kind, Tensor):
            self._tensors.append(value)
            if value.__dict__:
                self._visit_attributes(value)
        elif kind is types.BuiltinFunctionType:
            if not isinstance(value.__self__, types.ModuleType):
                self._waiting.append((value.__self__, UNNAMED))
        elif kind is dict and self._is_parameter_group(route):
            self._groups.append(self._add_namespace(Namespace(value, self.names.keys)))
        else:
            self._visit_contents(value)
            if kind not in _SELDOM_WITH_ATTRIBUTES or getattr(value, "__dict__", None):
                self._visit_attributes(value)

    def _is_parameter_group(self, route: Route) -> bool:
        """A scheduler changes an optimiser's options, which matter only to code that names them."""
        return route[1] is not None and "param_groups" in self._routes.labels(route[1])

    def _visit_class(self, kind: type) -> None:
        if not kind.__flags__ & _IMMUTABLE_TYPE and kind is not Tensor:
            self._attributes[id(kind)] = self._add_namespace(Namespace(kind, self.names.attributes))
            # No code names a special method, and that of a decorated one has another name.
            decorated = (
                member
                for name, member in vars(kind).items()
                if type(member) is types.FunctionType and member.__closure__ and name[:2] == "__"
            )
            self._waiting += [(x, UNNAMED) for x in (*kind.__bases__, type(kind), *decorated)]

    def _add_namespace(self, space: Namespace) -> Namespace:
        self._holders.append(space)
        self._follow(space, space.names)
        return space

    def _visit_attributes(self, value: Any) -> None:
        if id(value) in self._attributes:
            return
        kind, names = type(value), self.names.attributes
        attributes = None
        if issubclass(kind, _local):
            declared = [x for x in dir(kind) if x[:2] != "__" and not callable(getattr(kind, x))]
            self._add_namespace(holders.Members(value, names, [*vars(value), *declared]))
            if not declared:
                self._add_container(holders.Contents(value, lambda local: tuple(vars(local))))
        elif kind.__dictoffset__:
            attributes = _dictionary_of(value)
            self._attributes[id(value)] = self._add_namespace(Namespace(attributes, names))
            if "_forward_hooks" in attributes:
                self._waiting.append((_C._global_hook_tables, UNNAMED))
        if kind.__flags__ & _IMMUTABLE_TYPE:
            return
        if hasattr(kind, "__slots__") and (slots := list(slots_of(kind))):
            self._attributes.setdefault(
                id(value), self._add_namespace(holders.Members(value, names, slots))
            )
        self._description.instances.append((value, kind, attributes))
        self._waiting.append((kind, UNNAMED))

    def _visit_contents(self, value: Any) -> None:
        kind = type(value)
        if issubclass(kind, (dict, list, tuple, set, deque)):
            self._visit_collection(value)
        elif kind is types.FunctionType:
            if value.__code__ in self._started:
                self._enter(value)
            else:
                self._unstarted[value.__code__].append(value)
        elif issubclass(kind, _WRAPPERS):
            self._waiting += [(part, UNNAMED) for part in gc.get_referents(value)]
        elif issubclass(kind, weakref.ref):
            self._waiting.append((weakref.ref.__call__(value), UNNAMED))
        elif kind is contextvars.ContextVar:
            self._add_container(holders.Contents(value, _value_of))
        elif kind in weakref.ProxyTypes:
            self._unguarded.append((value, "a weak proxy"))
        elif hasattr(kind, "__next__") and not issubclass(kind, io.IOBase):
            self._unguarded.append((value, "an iterator"))
        elif _is_numpy_generator(kind):
            self._generators.append((value, _state_of_generator(value)))
        elif not _C._is_plain_value(value):
            self._visit_buffer(value)

    def _visit_collection(self, value: Any) -> None:
        if len(value) > _MOST_ITEMS:
            self._unguarded.append((value, f"a {type(value).__name__} of {len(value)} items"))
        elif isinstance(value, dict):
            self._add_container(holders.Dict(value))
            # Its order is not that of its entries.
            if isinstance(value, OrderedDict) and len(value) > 1:
                self._add_container(holders.Contents(value, tuple))
        elif isinstance(value, list):
            self._add_container(holders.List(value))
        elif isinstance(value, tuple):
            self._add_items(value, enumerate(value))
        else:
            self._add_container(holders.Contents(value, tuple))

    def _visit_buffer(self, value: Any) -> None:
        try:
            with memoryview(value) as view:
                size = view.nbytes
        except TypeError:
            return
        except (ValueError, BufferError):
            self._unguarded.append((value, "an array that cannot be read"))
            return
        if size > _MOST_BYTES:
            self._unguarded.append((value, f"an array of {size} bytes"))
        else:
            self._add_container(holders.Contents(value, _bytes_of))

    def _add_container(self, container: Container) -> None:
        self._holders.append(container)
        self._add_items(container.source, container.items())

    def _add_items(self, source: object, items: Iterable[tuple[Hashable, object]]) -> None:
        self._waiting += [(item, (key, id(source))) for key, item in items]

    # After the call

    def obstacle(self) -> str:
        """What rules out a replay and completes "the function ...", or nothing."""
        for value, what in self._unguarded:
            if self._routes.is_read(value):
                return f"reads {self._routes.name_of(value)}, {what}, which cannot be guarded"
        if any(_state_of_generator(each) != state for each, state in self._generators):
            return "draws from NumPy's random numbers"
        for tensor in filter(_C._class_overrides, self._tensors):
            return f"reads {self._routes.name_of(tensor)}, whose class has a __torch_function__"
        return ""

    def describe(self, untraced: Names) -> tuple[Description, str]:
        """The guards, and what the call has changed that a replay would have to, or nothing.

        A replay repeats the code that `untraced` is about, which may change what it has not yet.
        """
        read, stores_tensor = [], False
        for holder in self._holders:
            if changed := holder.describe(self._description):
                read += self._read_among(holder, changed)
                stores_tensor |= self._holds_tensor(holder.additions(changed))
        for spaces, stored in (
            (self._attributes.values(), untraced.stored_attributes),
            (self._groups, untraced.stored_keys),
        ):
            if shared := stored & self.names.read:
                read += [f"`{name}`" for space in spaces for name in space.before.keys() & shared]
        if read:
            return self._description, f"changes {read[0]}, which it also reads"
        return self._description, "stores a tensor" * stores_tensor

    def _read_among(self, holder: Holder, changed: list[Hashable]) -> list[str]:
        if isinstance(holder, Container):
            is_read = any(self._routes.is_read(holder.source, key) for key in changed)
            return [self._routes.name_of(holder.source)] * is_read
        names = self.names
        return [
            f"`{name}`" for name in changed if name in names.read or name not in names.mentioned
        ]

    def _holds_tensor(self, values: Iterable[object], depth: int = 3) -> bool:
        """The trace misses one that is also a result, or is saved for the backward pass."""
        new = [x for x in values if not self.is_known(x) and not callable(x)]
        if any(issubclass(type(x), Tensor) for x in new):
            return True
        return depth > 0 and self._holds_tensor(gc.get_referents(*new), depth - 1)


def slots_of(kind: type) -> Iterator[str]:
    for base in kind.__mro__:
        if "__slots__" in vars(base):
            members = vars(base).items()
            yield from (name for name, x in members if type(x) is types.MemberDescriptorType)
