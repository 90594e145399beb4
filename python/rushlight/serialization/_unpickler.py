"""Reads pickles without importing or calling anything that was not allowed beforehand."""

import _compat_pickle
import io
import pickle
from collections import deque
from collections.abc import Callable
from typing import IO, Any, ClassVar, NamedTuple, Self

from rushlight.serialization import _calls
from rushlight.serialization._allowed import ALWAYS, added, name_of, permitted, saved_module
from rushlight.serialization._budget import Budget, check_nesting
from rushlight.serialization._rebuilding import PARAMETER_CLASS, parameter_class

_STANDARD: Any = pickle._Unpickler.dispatch
_MAX_NAME_LENGTH = 1000


class Refused(pickle.UnpicklingError):
    """The pickle asks for something that is not allowed."""


class Reference(NamedTuple):
    """What a pickle says of a storage."""

    kind: Any
    key: str
    location: str
    length: int


class _Bounded:
    """A stream that refuses a length which it cannot serve, before memory is taken for it."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self._size, self.readline = stream, size, stream.readline

    def read(self, count: int) -> bytes:
        data = self._stream.read(count) if count <= self._size else b""
        if len(data) < count:
            raise EOFError("it is truncated: a pickle in it ends early")
        return data


class _Unpickler(pickle._Unpickler):
    """Checks each instruction that calls, changes or hashes an object, before Python runs it.

    The unpickler that is written in C has no place for such checks.
    """

    stack: list[Any]
    metastack: list[list[Any]]
    memo: dict[int, Any]
    read: Callable[[int], bytes]
    readline: Callable[[], bytes]

    def __init__(self, stream: IO[bytes], size: int, **options: Any) -> None:
        super().__init__(_Bounded(stream, size), **{"encoding": "utf-8", **options})
        self.budget = Budget(size)
        # What the user's classes and functions have made, by address. It answers for itself.
        self._foreign: dict[int, object] = {}

    def resolve(self, name: str) -> Any:
        raise NotImplementedError

    def load_storage(self, reference: Reference) -> Any:
        raise NotImplementedError

    def call(self, function: Any, arguments: tuple[Any, ...]) -> Any:
        self.check_foreign(function)
        return self._adopt(function(*arguments))

    def check_foreign(self, function: Any) -> None:
        """Refuses a function that may not be given whatever arguments the pickle has."""

    def find_class(self, module: str, name: str) -> Any:
        if len(module) + len(name) > _MAX_NAME_LENGTH:
            raise ValueError(f"it has a name of more than {_MAX_NAME_LENGTH} characters")
        # Old protocols have Python 2's names.
        module, name = _compat_pickle.NAME_MAPPING.get((module, name), (module, name))
        module = _compat_pickle.IMPORT_MAPPING.get(module, module)
        return self.resolve(f"{saved_module(module)}.{name}")

    def get_extension(self, code: int) -> None:
        raise Refused(f"it names an object by the number {code}, from `copyreg.add_extension`")

    def persistent_load(self, pid: Any) -> Any:
        match pid if isinstance(pid, tuple) and len(pid) <= 6 else None:
            case (str("storage"), kind, str(key), str(location), int(length), *view):
                if any(part is not None for part in view):
                    raise ValueError("it refers to a part of a storage; expected a whole one")
                self.budget.spend((len(key) + len(location)) // 8)
                return self.load_storage(Reference(kind, key, location, length))
            # The old format has the source of each module's class, which is not needed.
            case (str("module"), type() as cls, _, _):
                return cls
        raise ValueError("it refers to something that is no storage")

    def _adopt(self, made: object) -> object:
        if not isinstance(made, type):
            self._foreign[id(made)] = made
        return made

    def _pop_arguments(self) -> tuple[Any, ...]:
        arguments = self.stack.pop()
        if not isinstance(arguments, tuple):
            raise TypeError("the arguments of a call are not in a tuple")
        self.budget.spend(len(arguments))
        return arguments

    def _reduce(self) -> None:
        arguments = self._pop_arguments()
        self.stack[-1] = self.call(self.stack[-1], arguments)

    def _new_object(self, keywords: dict[str, Any] | None = None) -> None:
        arguments, cls = self._pop_arguments(), self.stack[-1]
        self.check_foreign(cls)
        self.stack[-1] = self._adopt(cls.__new__(cls, *arguments, **keywords or {}))

    def _new_object_with_keywords(self) -> None:
        keywords = self.stack.pop()
        if not isinstance(keywords, dict):
            raise TypeError("the keywords of a call are not in a dict")
        self.budget.spend_on_keys(keywords)
        self._new_object(keywords)

    def _instantiate(self, cls: Any, arguments: list[Any]) -> None:
        self.check_foreign(cls)
        super()._instantiate(cls, arguments)  # type: ignore[misc]
        self._adopt(self.stack[-1])

    def _check_change(self, target: object, kinds: Any, items: list[Any]) -> None:
        # A tensor or a list would take a slice for a key, and a class is shared by all.
        if not isinstance(target, kinds) and id(target) not in self._foreign:
            raise Refused(f"it would change a {type(target).__name__} as no pickler does")
        self.budget.note_content(target, items)

    def _build(self) -> None:
        target, state = self.stack[-2:]
        self._check_change(target, dict, [])
        if id(target) not in self._foreign:
            # Such as `_metadata` of a state dict. An attribute `keys` would be called later.
            if not isinstance(state, dict):
                raise TypeError("the attributes of a dict are not in a dict")
            self.budget.spend_on_keys(state)
            if any(name.startswith("__") or hasattr(type(target), name) for name in state):
                raise Refused(f"it would replace a method of a {type(target).__name__}")
        _STANDARD[pickle.BUILD[0]](self)

    def _load_bytearray(self) -> None:
        self.stack.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    def _put(self) -> None:
        # Larger numbers could all have one hash.
        if not 0 <= (index := int(self.readline())) < 2**32:
            raise ValueError("its pickle numbers an object beyond 32 bits")
        self.memo[index] = self.stack[-1]

    def _refuse_buffer(self) -> None:
        raise Refused("it needs a buffer from outside the file")

    @staticmethod
    def _filling(opcode: bytes, kinds: Any, count: int | None, keys: slice) -> dict[int, Any]:
        """An instruction that puts `count` items, or those behind the mark, into a container.

        Without `kinds` it makes the container. `keys` picks the items that are hashed.
        """

        def fill(self: "_Unpickler") -> None:
            items = self.stack if count is None else self.stack[-count:]
            if kinds is not None:
                target = self.metastack[-1][-1] if count is None else self.stack[-count - 1]
                self._check_change(target, kinds, items)
            self.budget.spend_on_keys(items[keys])
            _STANDARD[opcode[0]](self)

        return {opcode[0]: fill}

    _NONE, _ALL, _ALTERNATE = slice(0), slice(None), slice(None, None, 2)
    dispatch: ClassVar[Any] = {
        **_STANDARD,
        **_filling(pickle.APPEND, (list, deque), 1, _NONE),
        **_filling(pickle.APPENDS, (list, deque), None, _NONE),
        **_filling(pickle.SETITEM, dict, 2, _ALTERNATE),
        **_filling(pickle.SETITEMS, dict, None, _ALTERNATE),
        **_filling(pickle.ADDITEMS, set, None, _ALL),
        **_filling(pickle.DICT, None, None, _ALTERNATE),
        **_filling(pickle.FROZENSET, None, None, _ALL),
        pickle.REDUCE[0]: _reduce,
        pickle.NEWOBJ[0]: _new_object,
        pickle.NEWOBJ_EX[0]: _new_object_with_keywords,
        pickle.BUILD[0]: _build,
        pickle.BYTEARRAY8[0]: _load_bytearray,
        pickle.PUT[0]: _put,
        pickle.NEXT_BUFFER[0]: _refuse_buffer,
        pickle.READONLY_BUFFER[0]: _refuse_buffer,
    }


class Restricted(_Unpickler):
    """Builds the saved object, with the storages that `load_storage` gives."""

    def __init__(
        self, content: bytes, load_storage: Callable[[Reference, Budget], Any], **options: Any
    ) -> None:
        super().__init__(io.BytesIO(content), len(content), **options)
        self._permitted, self._load_storage = permitted(), load_storage
        self._built_in = {*map(id, ALWAYS.values())} - {*map(id, added().values())}

    def load(self) -> Any:
        check_nesting(loaded := super().load())
        return loaded

    def load_storage(self, reference: Reference) -> Any:
        return self._load_storage(reference, self.budget)

    def call(self, function: Any, arguments: tuple[Any, ...]) -> Any:
        if _calls.signature_of(function) is None:
            return super().call(function, arguments)
        return _calls.call(function, arguments, self.budget)

    def check_foreign(self, function: Any) -> None:
        # Files only name `list` or `Tensor`, as a value or as the factory of a `defaultdict`.
        if id(function) in self._built_in or _calls.signature_of(function) is not None:
            raise Refused(f"it calls {name_of(function)} as no pickler does")

    def resolve(self, name: str) -> Any:
        if name in self._permitted:
            return self._permitted[name]
        if name == PARAMETER_CLASS:
            return parameter_class()
        raise Refused(
            f"it needs {name}, which is not allowed. Loading never runs code from a file, whatever "
            "weights_only says. If the file holds a module, save its state_dict() instead and pass "
            "that to load_state_dict. If you trust the file, allow what it needs with "
            "torch.serialization.add_safe_globals([...]) or `with safe_globals([...])`; "
            "get_unsafe_globals_in_checkpoint(f) lists it"
        )


class _Inert:
    """Takes the place of any object, and ignores what a pickle does to it."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        return super().__new__(cls)

    def _ignore(self, *arguments: Any, **keywords: Any) -> "_Inert":
        return _Inert()

    __call__ = __setstate__ = __setitem__ = append = extend = add = _ignore


class Survey(_Unpickler):
    """Passes over a pickle, and notes the globals and the storages that it names."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        super().__init__(stream, size, encoding="latin1")
        self.classes: dict[str, type] = {}
        self.storages: dict[str, Reference] = {}

    def load_storage(self, reference: Reference) -> Any:
        self.storages.setdefault(reference.key, reference)
        return _Inert()

    def resolve(self, name: str) -> Any:
        if name not in self.classes:
            # A class takes far more memory than its name.
            self.budget.spend(100)
            self.classes[name] = type("Inert", (_Inert,), {"name": name})
        return self.classes[name]
