"""Reads pickles without importing or calling anything that was not allowed beforehand."""

import _compat_pickle
import io
import pickle
from collections.abc import Callable
from typing import IO, Any, ClassVar, Self

from rushlight.serialization._allowed import permitted, saved_module
from rushlight.serialization._rebuilding import PARAMETER_CLASS, parameter_class


class Refused(pickle.UnpicklingError):
    """The pickle asks for something that is not allowed."""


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
    """The unpickler that is written in C cannot be kept from changing the classes that it names."""

    stack: list[Any]
    read: Callable[[int], bytes]

    def __init__(self, stream: IO[bytes], size: int, **options: Any) -> None:
        super().__init__(_Bounded(stream, size), **{"encoding": "utf-8", **options})
        self._named: list[Any] = []

    def resolve(self, name: str) -> Any:
        raise NotImplementedError

    def find_class(self, module: str, name: str) -> Any:
        # Old protocols have Python 2's names.
        module, name = _compat_pickle.NAME_MAPPING.get((module, name), (module, name))
        module = _compat_pickle.IMPORT_MAPPING.get(module, module)
        self._named.append(self.resolve(f"{saved_module(module)}.{name}"))
        return self._named[-1]

    def get_extension(self, code: int) -> None:
        raise Refused(f"it names an object by the number {code}, from `copyreg.add_extension`")

    def _build(self) -> None:
        target = self.stack[-2]
        if isinstance(target, type) or any(target is shared for shared in self._named):
            raise Refused(f"it would change {target!r}")
        _STANDARD[pickle.BUILD[0]](self)

    def _load_bytearray(self) -> None:
        self.stack.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    dispatch: ClassVar[Any] = {
        **pickle._Unpickler.dispatch,
        pickle.BUILD[0]: _build,
        pickle.BYTEARRAY8[0]: _load_bytearray,
    }


_STANDARD: Any = pickle._Unpickler.dispatch


class Restricted(_Unpickler):
    """Builds the saved object. `load_storage` is given what the pickle says of each storage."""

    def __init__(self, content: bytes, load_storage: Callable[[Any], Any], **options: Any) -> None:
        super().__init__(io.BytesIO(content), len(content), **options)
        self._permitted, self._load_storage = permitted(), load_storage

    def persistent_load(self, pid: Any) -> Any:
        return self._load_storage(pid)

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
        self.names: set[str] = set()
        self.storages: list[Any] = []

    def persistent_load(self, pid: Any) -> Any:
        self.storages.append(pid)
        return _Inert()

    def resolve(self, name: str) -> Any:
        self.names.add(name)
        return type("Inert", (_Inert,), {"name": name})
