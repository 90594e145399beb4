"""The two kinds of file that `torch.save` has written: a zip archive, and pickles in a row."""

import abc
import contextlib
import io
import pickle
import struct
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO, Any, cast

from rushlight import _C
from rushlight._C import Tensor
from rushlight.serialization._allowed import permitted
from rushlight.serialization._budget import Budget
from rushlight.serialization._locations import Placer
from rushlight.serialization._pickler import DEVICE_IN_KEY, Pickler
from rushlight.serialization._rebuilding import UNTYPED, StorageClass
from rushlight.serialization._streams import SequentialInput, Write, chunks_of
from rushlight.serialization._unpickler import Reference, Refused, Restricted, Survey
from rushlight.storage import TypedStorage, UntypedStorage

# Only a compressed pickle can be larger than its file, and each of its bytes can ask for an object.
_PICKLE_ALLOWANCE, _PICKLE_RATIO = 2 << 20, 32


class UnreadableError(ValueError, RuntimeError):
    """A `ValueError` as for the other formats, and a `RuntimeError` as in PyTorch."""


def _shown(error: Exception) -> str:
    """Its message, which may quote any amount of the file, fit for a terminal."""
    text = str(error)
    shown = (letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text[:2000])
    return "".join(shown) + ("..." if len(text) > 2000 else "")


@contextlib.contextmanager
def naming(file: _C._InputFile) -> Iterator[None]:
    """Puts the file's name into errors. A damaged pickle can raise nearly any."""
    try:
        yield
    except (OSError, MemoryError, _C.OutOfMemoryError):
        raise
    except Refused as error:
        raise pickle.UnpicklingError(f"load: '{file.name}' is refused: {_shown(error)}") from None
    except Exception as error:
        cause = _shown(error)
        if not isinstance(error, ValueError | RuntimeError | EOFError):
            cause = f"its pickle is damaged ({type(error).__name__}: {cause})"
        if not cause.startswith("load: "):
            cause = f"load: cannot read '{file.name}': {cause}"
        raise UnreadableError(cause) from error


class Checkpoint(abc.ABC):
    """A pickle, and the storages that it refers to by key."""

    pickled: bytes
    # The offset behind the checkpoint.
    end: int

    @abc.abstractmethod
    def read_storage(self, key: str, count: int, dtype: _C.dtype) -> Tensor: ...

    def survey(self) -> Survey:
        survey = Survey(io.BytesIO(self.pickled), len(self.pickled))
        survey.load()
        return survey

    def load(self, place: Placer, options: dict[str, Any]) -> Any:
        placed: dict[str, Tensor] = {}

        def load_storage(reference: Reference, budget: Budget) -> TypedStorage | UntypedStorage:
            kind, key, location, count = reference
            if not isinstance(kind, StorageClass):
                raise TypeError(f"the class of storage {key!r} is a {type(kind).__name__}")
            if key not in placed:
                content = self.read_storage(key, count, kind.dtype)
                budget.add_storage(content.nbytes)
                placed[key] = place(content, _saved_device(key, location))
            return (UntypedStorage if kind is UNTYPED else TypedStorage)._behind(
                placed[key], kind.dtype
            )

        return Restricted(self.pickled, load_storage, **options).load()


def _saved_device(key: str, location: str) -> str:
    index = key.partition(f"{DEVICE_IN_KEY}vulkan")[2]
    has_device = index.isdecimal() and int(index) < _C._device_count(_C.device("vulkan"))
    return f"vulkan:{index}" if has_device else location


def folder_in(archive: _C._ZipReader) -> str | None:
    """The folder that `torch.save` puts everything into, if it wrote the archive."""
    pickles = (name for name in archive.names() if name.partition("/")[2] == "data.pkl")
    return next((name.removesuffix("data.pkl") for name in pickles), None)


class _Archive(Checkpoint):
    def __init__(self, file: _C._InputFile) -> None:
        self._archive, self.end = _C._ZipReader(file), file.size
        self._folder = folder_in(self._archive)
        names = self._archive.names()
        if self._folder is None:
            raise ValueError("it has no data.pkl; expected a file of torch.save")
        if f"{self._folder}constants.pkl" in names:
            raise ValueError("it holds TorchScript; save the module's state_dict() in PyTorch")
        if f"{self._folder}byteorder" in names and self._read("byteorder") != b"little":
            raise ValueError(
                "it is big-endian; load it in PyTorch on this machine and save it again"
            )
        self.pickled = self._read("data.pkl")

    def _read(self, name: str) -> bytes:
        path, limit = f"{self._folder}{name}", _PICKLE_ALLOWANCE + _PICKLE_RATIO * self.end
        if (size := self._archive.size_of(path)) > limit:
            raise ValueError(
                f"its {name} would inflate to {size} bytes; "
                f"expected at most {limit}, or an archive without compression"
            )
        return b"".join(chunks_of(self._archive.read(path, may_borrow=False)))

    def read_storage(self, key: str, count: int, dtype: _C.dtype) -> Tensor:
        name = f"{self._folder}data/{key}"
        if (size := self._archive.size_of(name)) != count * dtype.itemsize:
            raise ValueError(f"{name!r} has {size} bytes; expected {count} elements of {dtype}")
        return self._archive.read(name)


class _Sequence(Checkpoint):
    """The format before PyTorch 1.6. Five pickles hold a magic number, a version, facts about the
    machine, the object and the storages' keys. Each storage follows, behind its count of elements.
    """

    MAGIC = 0x1950A86A20F9469CFC6C

    def __init__(self, file: _C._InputFile) -> None:
        self._file, self.end = file, 0
        start = file.read(0, max(min(file.size, 24), 2), "its start")
        try:
            is_known = start.startswith(pickle.PROTO) and self._next()[0] == self.MAGIC
        except (KeyError, IndexError):
            is_known = False
        if not is_known:
            raise ValueError(
                f"it starts with {start!r}; "
                "expected a file of torch.save, .safetensors, .npy or .npz"
            )
        self._next()
        if not self._next()[0]["little_endian"]:
            raise ValueError("it is big-endian")
        offset = self.end
        storages = self._next()[1].storages
        self.pickled = file.read(offset, self.end - offset, "the pickle")
        self._locate(self._next()[0], storages)

    def _next(self) -> tuple[Any, Survey]:
        stream = io.BufferedReader(SequentialInput(self._file, self.end))
        survey = Survey(stream, self._file.size)
        value, self.end = survey.load(), stream.tell()
        return value, survey

    def _locate(self, keys: list[str], references: dict[str, Reference]) -> None:
        self._extents: dict[str, tuple[int, int]] = {}
        known = permitted()
        for key in keys:
            if not isinstance(key, str) or key in self._extents:
                raise ValueError("its list of storages is damaged")
            name = references[key].kind.name
            if not isinstance(known.get(name), StorageClass):
                raise ValueError(f"it holds a {name}, whose dtype rushlight lacks")
            count = int.from_bytes(self._file.read(self.end, 8, f"storage {key!r}"), "little")
            size = count * known[name].dtype.itemsize
            self._extents[key] = self.end + 8, size
            self.end += 8 + size
            if self.end > self._file.size:
                raise ValueError(f"it is truncated: storage {key!r} needs {size} bytes")

    def read_storage(self, key: str, count: int, dtype: _C.dtype) -> Tensor:
        offset, size = self._extents[key]
        if size != count * dtype.itemsize:
            raise ValueError(
                f"storage {key!r} has {size} bytes; expected {count} elements of {dtype}"
            )
        # The bytes of an untyped storage may stand for wider elements, which must be aligned.
        if dtype == _C.uint8 and offset % 16:
            return self._file.read_vector(offset, count, dtype, f"storage {key!r}").clone()
        return self._file.read_vector(offset, count, dtype, f"storage {key!r}")


def open_checkpoint(file: _C._InputFile) -> Checkpoint:
    return _Archive(file) if file.format() == "zip" else _Sequence(file)


class _Counter:
    """An output that cannot seek, so that `zipfile` writes straight on, with offsets from here."""

    def __init__(self, write: Write) -> None:
        self._write, self._position = write, 0

    def write(self, data: bytes) -> int:
        self._write(bytes(data))
        self._position += len(data)
        return len(data)

    def drop_the_rest(self) -> None:
        self._write = lambda _: None

    def tell(self) -> int:
        return self._position

    def flush(self) -> None:
        pass


def write(obj: object, output: Write, protocol: int) -> None:
    """Writes the zip format."""
    pickled = io.BytesIO()
    pickler = Pickler(pickled, protocol)
    pickler.dump(obj)
    counter = _Counter(output)

    def add(name: str, chunks: Iterable[bytes], size: int = 0) -> None:
        member, is_large = zipfile.ZipInfo(f"archive/{name}"), size >= 2**30
        # The header ends in an extra field that readers skip, whose length aligns what follows.
        gap = -(counter.tell() + 30 + len(member.filename) + 20 * is_large + 4) % 64
        member.extra = struct.pack(f"<2sH{gap}x", b"FB", gap)
        with archive.open(member, "w", force_zip64=is_large) as content:
            content.writelines(chunks)

    with zipfile.ZipFile(cast(IO[bytes], counter), "w") as archive:
        try:
            add("data.pkl", [pickled.getvalue()], pickled.tell())
            add("byteorder", [b"little"])
            for record in pickler.records.values():
                add(f"data/{record.key}", chunks_of(record.content), record.content.nbytes)
            add("version", [b"3\n"])
        except BaseException:
            # With a directory at its end, a part of the archive would pass for a whole one.
            counter.drop_the_rest()
            raise
