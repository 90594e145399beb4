"""Paths and file objects behind one way to read and one way to write."""

import contextlib
import ctypes
import io
import os
from collections.abc import Callable, Iterator
from typing import IO, Any, TypeAlias, TypeGuard

from rushlight import _C
from rushlight._C import Tensor

Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
FileLike: TypeAlias = Path | IO[bytes] | io.IOBase
Write: TypeAlias = Callable[[bytes], object]


def is_path(f: object) -> TypeGuard[Path]:
    return isinstance(f, str | bytes | os.PathLike)


def open_input(f: Any, mmap: bool | None) -> tuple[_C._InputFile, Callable[[int], object]]:
    """The bytes from a stream's position on, and a function that moves it past some of them."""
    if is_path(f):
        return _C._InputFile(f, None if mmap is None else bool(mmap)), lambda _: None
    if not hasattr(f, "read") or isinstance(f, io.TextIOBase):
        raise TypeError(f"load: f is a {type(f).__name__}; expected a path or a binary file")
    try:
        start = f.tell()
        f.seek(0, os.SEEK_END)
    except (AttributeError, io.UnsupportedOperation) as error:
        raise io.UnsupportedOperation(
            f"load: a {type(f).__name__} cannot seek; pass io.BytesIO(f.read())"
        ) from error

    def read(offset: int, count: int) -> bytes:
        f.seek(start + offset)
        return bytes(f.read(count))

    name = getattr(f, "name", None)
    label = name if is_path(name) and name else f"<{type(f).__name__}>"
    return _C._InputFile(label, f.tell() - start, read), lambda end: f.seek(start + end)


@contextlib.contextmanager
def open_output(f: Any) -> Iterator[Write]:
    """Writes to a file object, to a pipe or device, or atomically to a path."""
    if not is_path(f):
        if not hasattr(f, "write"):
            raise TypeError(f"save: f is a {type(f).__name__}; expected a path or a binary file")
        yield lambda data: _write_all(f, data)
        if hasattr(f, "flush"):
            f.flush()
    elif os.path.exists(f) and not os.path.isfile(f):
        with open(f, "wb") as device:
            yield device.write
    else:
        file = _C._AtomicOutputFile(f)
        try:
            yield file.write
            file.commit()
        finally:
            file.discard()


def _write_all(stream: Any, data: bytes) -> None:
    count = stream.write(data)
    # Only a file without a buffer may take a part.
    while isinstance(stream, io.RawIOBase) and count != len(data):
        data = data[count or 0 :]
        count = stream.write(data)


def chunks_of(vector: Tensor) -> Iterator[bytes]:
    """The memory of a contiguous tensor on any device, in pieces that stay in the cache."""
    host, step = vector.cpu(), 1 << 20
    for start in range(0, host.nbytes, step):
        yield ctypes.string_at(host.data_ptr() + start, min(step, host.nbytes - start))


class SequentialInput(io.RawIOBase):
    """An input file as one of Python's."""

    def __init__(self, file: _C._InputFile, position: int) -> None:
        self._file, self._position = file, position

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._file.size - self._position)
        buffer[:count] = self._file.read(self._position, count, "a pickle")
        self._position += count
        return count
