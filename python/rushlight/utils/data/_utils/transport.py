"""Carries a batch to another process in an unnamed file in memory.

Only the file's descriptor goes through the pipe, so a worker never waits for its batch to be read,
and nothing is left behind if it dies. The file has the elements of the tensors, then the pickle,
then the pickle's position.
"""

import ctypes
import functools
import io
import os
import pickle
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import Any, BinaryIO

from rushlight import _C
from rushlight._C import Tensor
from rushlight._C.functions import empty

_POSITION_BYTES = 8


def _memory_of(tensor: Tensor) -> Any:
    return (ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr())


def _read_tensor(
    file: io.BufferedReader, position: int, shape: tuple[int, ...], dtype: _C.dtype
) -> Tensor:
    """Into memory of its own: a mapping would hold a descriptor for as long as the batch lives."""
    tensor = empty(shape, dtype=dtype, device="cpu")
    file.seek(position)
    file.readinto(_memory_of(tensor))
    return tensor


class _Writer(pickle.Pickler):
    def __init__(self, text: BinaryIO, elements: BinaryIO) -> None:
        super().__init__(text, pickle.HIGHEST_PROTOCOL)
        self._elements = elements

    def reducer_override(self, obj: Any) -> Any:
        is_plain = type(obj) is Tensor and obj.is_cpu and obj.layout == _C.strided
        if not is_plain or obj.requires_grad or vars(obj):
            return NotImplemented
        values, position = obj.resolve_conj().resolve_neg().contiguous(), self._elements.tell()
        self._elements.write(_memory_of(values))
        return _read_tensor, (position, tuple(obj.shape), obj.dtype)


class _Reader(pickle.Unpickler):
    def __init__(self, text: BinaryIO, elements: io.BufferedReader) -> None:
        super().__init__(text)
        self._read_tensor = functools.partial(_read_tensor, elements)

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._read_tensor if found is _read_tensor else found


def send(connection: Connection, value: Any) -> None:
    """Sends nothing if the value cannot be pickled."""
    with open(os.memfd_create("batch"), "wb") as file:
        _Writer(text := io.BytesIO(), file).dump(value)
        position = file.tell()
        file.write(text.getbuffer())
        file.write(position.to_bytes(_POSITION_BYTES))
        file.flush()
        reduction.send_handle(connection, file.fileno(), os.getppid())


def receive(connection: Connection) -> io.BufferedReader:
    """The file for `read`."""
    return open(reduction.recv_handle(connection), "rb")


def read(file: io.BufferedReader) -> Any:
    file.seek(-_POSITION_BYTES, os.SEEK_END)
    file.seek(int.from_bytes(file.read()))
    return _Reader(io.BytesIO(file.read()), file).load()
