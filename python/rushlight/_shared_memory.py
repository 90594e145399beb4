"""Memory that processes share: an unnamed file, whose descriptor `multiprocessing` passes on."""

import ctypes
import mmap
import os
import weakref
from multiprocessing.reduction import DupFd, ForkingPickler
from typing import Any

from rushlight import _C
from rushlight._C import Tensor
from rushlight._C.functions import _whole_storage
from rushlight.nn.parameter import Parameter

# The module mmap would hold a second descriptor for each tensor.
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]


class _Mapping:
    """Takes over a file's descriptor, and lives as long as a tensor on its memory."""

    def __init__(self, descriptor: int, size: int) -> None:
        self.descriptor, self.size = descriptor, size
        weakref.finalize(self, os.close, descriptor).atexit = False
        access = mmap.PROT_READ | mmap.PROT_WRITE
        self.address = _libc.mmap(None, size, access, mmap.MAP_SHARED, descriptor, 0)
        if self.address == -1:
            raise OSError(ctypes.get_errno(), f"share_memory_: cannot map {size} bytes")
        weakref.finalize(self, _libc.munmap, self.address, size).atexit = False
        _mappings[self.address] = self

    def elements(self, dtype: _C.dtype) -> Tensor:
        memory: Any = (ctypes.c_char * self.size).from_address(self.address)
        memory.owner = self
        return _C.frombuffer(memory, dtype=dtype, count=self.size // dtype.itemsize)

    def __reduce__(self) -> tuple[Any, ...]:
        return _received_mapping, (DupFd(self.descriptor), self.size)


_mappings: weakref.WeakValueDictionary[int, _Mapping] = weakref.WeakValueDictionary()


def _received_mapping(handle: Any, size: int) -> _Mapping:
    return _Mapping(handle.detach(), size)


def mapping_of(tensor: Tensor) -> _Mapping | None:
    is_plain = tensor.is_cpu and tensor.layout == _C.strided
    return _mappings.get(_whole_storage(tensor, _C.uint8).data_ptr()) if is_plain else None


def shared_copy(tensor: Tensor) -> Tensor:
    """The same view of a copy of the whole storage."""
    values = tensor.detach().resolve_conj().resolve_neg()
    old, descriptor = _whole_storage(values, values.dtype), os.memfd_create("tensor")
    os.ftruncate(descriptor, old.nbytes)
    new = _Mapping(descriptor, old.nbytes).elements(old.dtype).copy_(old)
    return new.as_strided(values.shape, values.stride(), values.storage_offset())


def _received_tensor(
    cls: type[Tensor], mapping: _Mapping, dtype: _C.dtype, view: Any, requires_grad: bool
) -> Tensor:
    return Tensor._make_subclass(cls, mapping.elements(dtype).as_strided(*view), requires_grad)


def _reduce(tensor: Tensor) -> Any:
    if (mapping := mapping_of(tensor)) is None or tensor.is_conj() or tensor.is_neg():
        return tensor.__reduce__()
    view = tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
    arguments = type(tensor), mapping, tensor.dtype, view, tensor.requires_grad
    return _received_tensor, arguments, tensor.__getstate__()


for _kind in (Tensor, Parameter):
    ForkingPickler.register(_kind, _reduce)
