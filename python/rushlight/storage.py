"""The memory that a tensor and its views share."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

from rushlight import _C
from rushlight._C import Tensor
from rushlight._C.functions import _whole_storage, empty
from rushlight._creation import from_file
from rushlight._devices import Device
from rushlight._members import method
from rushlight.utils.dlpack import from_dlpack

__all__ = ["TypedStorage", "UntypedStorage"]


class _Storage:
    """A storage, held through a vector on it whose dtype is that of the storage's elements."""

    def __init__(self, source: int | Sequence[Any], dtype: _C.dtype, device: Device) -> None:
        if isinstance(source, int):
            self._holder = empty(source, dtype=dtype, device=device)
        else:
            self._holder = _C.tensor([*source], dtype=dtype, device=device)

    @classmethod
    def _behind(cls, tensor: Tensor, dtype: _C.dtype) -> Self:
        storage = cls.__new__(cls)
        with _C.DisableTorchFunction():
            storage._holder = _whole_storage(tensor, dtype)
        return storage

    def _storage_as(self, dtype: _C.dtype) -> Tensor:
        """The memory as a vector. It is made anew each time, since a storage can grow."""
        return _whole_storage(self._holder, dtype)

    @property
    def _elements(self) -> Tensor:
        return self._storage_as(self._holder.dtype)

    @property
    def device(self) -> _C.device:
        return self._holder.device

    @property
    def is_cuda(self) -> bool:
        return self._holder.is_cuda

    def size(self) -> int:
        """The number of elements."""
        return len(self._elements)

    def element_size(self) -> int:
        """The bytes in one element."""
        return self._holder.itemsize

    def nbytes(self) -> int:
        """The bytes in all elements."""
        return self._elements.nbytes

    def data_ptr(self) -> int:
        """The address of the first byte, on the storage's device."""
        return self._elements.data_ptr()

    def untyped(self) -> "UntypedStorage":
        """The same memory as bytes."""
        return UntypedStorage._behind(self._holder, _C.uint8)

    def tolist(self) -> Any:
        """The elements as Python numbers."""
        return self._elements.tolist()

    def fill_(self, value: complex) -> Self:
        """Sets every element."""
        self._elements.fill_(value)
        return self

    def copy_(self, source: "_Storage", non_blocking: bool = False) -> Self:
        """Overwrites the elements with those of a storage of the same size, from any device."""
        if len(source) != len(self):
            raise RuntimeError(
                f"copy_: the source has {len(source)} elements; expected {len(self)}"
            )
        self._elements.copy_(source._elements, non_blocking)
        return self

    def resize_(self, size: int) -> Self:
        """Grows the storage. It cannot shrink, which would leave its tensors without elements."""
        if size < len(self):
            raise RuntimeError(f"resize_: size is {size}; expected at least {len(self)}")
        self._elements.resize_(size)
        return self

    def clone(self) -> Self:
        """A copy on the same device."""
        return self._behind(self._elements.clone(), self._holder.dtype)

    def to(self, *, device: Device, non_blocking: bool = False) -> Self:
        """The storage on a device: a copy, unless it is there already."""
        return self._behind(self._elements.to(device, None, non_blocking), self._holder.dtype)

    def pin_memory(self, device: Device = None) -> Self:
        """As `Tensor.pin_memory`."""
        return self._behind(self._elements.pin_memory(), self._holder.dtype)

    def is_pinned(self, device: Device = None) -> bool:
        """As `Tensor.is_pinned`."""
        return self._holder.is_pinned()

    def cpu(self) -> Self:
        """The storage on the CPU."""
        return self.to(device="cpu")

    def cuda(self, device: Device = None, non_blocking: bool = False) -> Self:
        """The storage on a CUDA device, by default the current one."""
        return self._behind(self._elements.cuda(device, non_blocking), self._holder.dtype)

    def __len__(self) -> int:
        return self.size()

    def __iter__(self) -> Iterator[Any]:
        yield from self.tolist()

    def __getitem__(self, index: int) -> Any:
        return self._elements.select(0, index).item()

    def __setitem__(self, index: int | slice, value: complex) -> None:
        self._elements[index] = value

    def __getstate__(self) -> dict[str, Tensor]:
        return {"_holder": self._elements}

    def __copy__(self) -> Self:
        return self.clone()

    def __repr__(self) -> str:
        return f"[torch.storage.{type(self).__name__}(device={self.device}) of size {len(self)}]"


class UntypedStorage(_Storage):
    """Bytes on one device: `source` uninitialised ones, or those of a sequence."""

    def __init__(self, source: int | Sequence[int] = 0, /, *, device: Device = None) -> None:
        super().__init__(source, _C.uint8, device)

    @classmethod
    def from_file(cls, filename: str, shared: bool = False, nbytes: int = 0) -> Self:
        """The first bytes of a file, mapped. With `shared`, writes reach the file."""
        return cls._behind(from_file(filename, shared, nbytes, dtype=_C.uint8), _C.uint8)

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return super().__getitem__(index)
        if index.step not in (None, 1):
            raise RuntimeError(f"a slice of a storage has step {index.step}; expected 1")
        # The exchange makes a storage that holds just these bytes.
        return self._behind(from_dlpack(self._elements[index], copy=False), _C.uint8)


class TypedStorage(_Storage):
    """A storage that is read as elements of one dtype."""

    def __init__(
        self,
        source: int | Sequence[Any] = 0,
        /,
        *,
        dtype: _C.dtype | None = None,
        device: Device = None,
    ) -> None:
        super().__init__(source, dtype or _C.get_default_dtype(), device)

    @property
    def dtype(self) -> _C.dtype:
        return self._holder.dtype

    def _storage_as(self, dtype: _C.dtype) -> Tensor:
        if dtype != self.dtype:
            raise RuntimeError(
                f"the storage holds {self.dtype}; expected {dtype}, or its untyped()"
            )
        return super()._storage_as(dtype)


def is_storage(obj: object, /) -> bool:
    """Whether `obj` is a storage."""
    return isinstance(obj, _Storage)


@method("untyped_storage")
def _untyped_storage(self: Tensor) -> UntypedStorage:
    """All the memory behind the tensor, as bytes."""
    return UntypedStorage._behind(self, _C.uint8)


@method("storage")
def _typed_storage(self: Tensor) -> TypedStorage:
    """All the memory behind the tensor, as elements of its dtype."""
    return TypedStorage._behind(self, self.dtype)


@method("set_")
def _set(
    self: Tensor,
    source: Tensor | _Storage | None = None,
    storage_offset: int = 0,
    size: Sequence[int] | None = None,
    stride: Sequence[int] | None = None,
) -> Tensor:
    """Makes the tensor share the elements of a tensor or a storage, or have none.

    With `size`, it lies `storage_offset` elements into the source, whose storage grows if need be.
    """
    if isinstance(source, _Storage):
        source = source._storage_as(self.dtype)
    elif source is None:
        source = self.new()
    if _C.is_grad_enabled() and (self.requires_grad or source.requires_grad):
        raise RuntimeError("set_: a tensor requires grad; set_ has no derivative, so use no_grad()")
    if (source.dtype, source.device) != (self.dtype, self.device):
        raise RuntimeError(
            f"set_: the source is {source.dtype} on {source.device}; "
            f"expected {self.dtype} on {self.device}"
        )
    if size is not None:
        source = _placed(source.detach(), source.storage_offset() + storage_offset, size, stride)
    elif storage_offset != 0 or stride is not None:
        raise TypeError("set_: storage_offset and stride need a size")
    self.data = source
    return self


def _placed(
    source: Tensor, offset: int, size: Sequence[int], stride: Sequence[int] | None
) -> Tensor:
    """`as_strided`, on a storage that has been made large enough."""
    stride = stride or empty(size, device="meta").stride()
    if 0 not in size and len(size) == len(stride):
        end = offset + 1 + sum((n - 1) * step for n, step in zip(size, stride, strict=True))
        _whole_storage(source, source.dtype).resize_(max(end, 0))
    return source.as_strided(size, stride, offset)


@method("is_shared")
def _is_shared(self: Tensor) -> bool:
    """Whether `share_memory_` has moved the tensor's storage."""
    from rushlight import _shared_memory  # Here, to keep the package's import short.

    return _shared_memory.mapping_of(self) is not None


@method("share_memory_")
def _share_memory(self: Tensor) -> Tensor:
    """Moves a CPU tensor to memory that other processes share with it. Its views stay behind."""
    from rushlight import _shared_memory

    if self.is_cpu and self.numel() > 0 and not _is_shared(self):
        self.data = _shared_memory.shared_copy(self)
    return self
