"""Further ways to make a tensor of data that exists."""

import os
import sys
from typing import Any

from rushlight import _C
from rushlight._C import Tensor
from rushlight._C.functions import empty
from rushlight._devices import Device, is_on
from rushlight._members import method
from rushlight.utils.dlpack import from_dlpack


def asarray(
    obj: Any,
    *,
    dtype: _C.dtype | None = None,
    device: Device = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """A tensor of a tensor, a storage, an array, a DLPack capsule, a buffer's bytes, or numbers.

    It shares their memory where it can. `copy=True` never does, and with `copy=False` it is a
    `ValueError` if it cannot. A tensor keeps its history unless `requires_grad` is false.
    """
    source = _shared(obj, dtype, may_copy=copy is not False)
    if source is None:
        if copy is False:
            raise ValueError(f"asarray: cannot share the memory of a {type(obj).__name__}")
        return _C.tensor(obj, dtype=dtype, device=device, requires_grad=bool(requires_grad))
    if requires_grad is False and source.requires_grad:
        source = source.detach()
    if device is None and source is not obj and source.is_cpu:
        device = _C.get_default_device()
    moves = device is not None and not is_on(source, _C.device(device))
    if copy is False and (moves or dtype not in (None, source.dtype)):
        raise ValueError(
            f"asarray: the data is {source.dtype} on {source.device}; "
            "another dtype or device needs a copy"
        )
    result = source.to(device if moves else None, dtype, copy=bool(copy))
    return result.requires_grad_() if requires_grad else result


def _shared(obj: Any, dtype: _C.dtype | None, may_copy: bool) -> Tensor | None:
    """A tensor on the object's memory, or None if it has none to share."""
    if isinstance(obj, Tensor):
        return obj
    if hasattr(obj, "_storage_as"):
        elements: Tensor = obj._elements
        # The bytes of a file may lie anywhere, and could then not be viewed as wider elements.
        return elements.clone() if may_copy and elements.data_ptr() % 8 else elements
    if numpy := sys.modules.get("numpy"):
        if isinstance(obj, numpy.ndarray):
            return _C.as_tensor(obj, device="cpu") if may_copy else _C.from_numpy(obj)
        if isinstance(obj, numpy.generic):
            return None
    if type(obj).__name__ == "PyCapsule" or hasattr(obj, "__dlpack__"):
        return from_dlpack(obj)
    try:
        buffer = memoryview(obj)
    except TypeError:
        return None
    return _C.frombuffer(buffer, dtype=dtype or _C.get_default_dtype())


def from_file(
    filename: str | os.PathLike[str],
    shared: bool | None = None,
    size: int = 0,
    *,
    dtype: _C.dtype | None = None,
) -> Tensor:
    """A CPU tensor of `size` elements, mapped from the start of a file.

    With `shared`, writes reach the file, which is created or lengthened as need be.
    """
    import mmap  # Here, so that importing the package stays quick.

    dtype = dtype or _C.get_default_dtype()
    if size <= 0:
        return empty(size, dtype=dtype, device="cpu")
    length = size * dtype.itemsize
    with open(filename, "a+b" if shared else "rb") as file:
        if (present := os.fstat(file.fileno()).st_size) < length:
            if not shared:
                raise RuntimeError(f"from_file: {filename} has {present} bytes; expected {length}")
            file.truncate(length)
        access = mmap.ACCESS_WRITE if shared else mmap.ACCESS_COPY
        return _C.frombuffer(mmap.mmap(file.fileno(), length, access=access), dtype=dtype)


@method("new_tensor")
def _new_tensor(
    self: Tensor,
    data: Any,
    *,
    dtype: _C.dtype | None = None,
    device: Device = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`tensor(data)`, by default with this tensor's dtype and device."""
    return _C.tensor(
        data,
        dtype=dtype or self.dtype,
        device=self.device if device is None else device,
        requires_grad=requires_grad,
        pin_memory=pin_memory,
    )
