"""Functions that make arrays."""

import sys
from typing import Any, Literal, TypeAlias

import rushlight as torch
from rushlight import Tensor
from rushlight.array_api._array import Array, Device, as_array

_DType: TypeAlias = torch.dtype | None
_Shape: TypeAlias = int | tuple[int, ...]

# The dtypes of a buffer, by its letters in the module `struct` and then by the size of an element.
_BUFFER_DTYPES = {
    "?": (torch.bool,),
    "bhilqn": (torch.int8, torch.int16, torch.int32, torch.int64),
    "BHILQN": (torch.uint8, torch.uint16, torch.uint32, torch.uint64),
    "efd": (torch.float16, torch.float32, torch.float64),
    "ZfZd": (torch.complex64, torch.complex128),
}
_NATIVE_ORDER = "@=" + ("<" if sys.byteorder == "little" else ">!")


def asarray(
    obj: Any, /, *, dtype: _DType = None, device: Device = None, copy: bool | None = None
) -> Array:
    """An array of an array, a buffer, a number or nested sequences; shared where it can be."""
    if isinstance(obj, list | tuple):
        beside = next((item for item in obj if isinstance(item, Tensor)), None)
        if beside is not None and copy is not False:
            place = beside.device if device is None else device
            obj = torch.stack([asarray(item, dtype=dtype, device=place) for item in obj])
    elif not isinstance(obj, Tensor) and not hasattr(obj, "dtype") and _has_buffer(obj):
        obj = _from_buffer(memoryview(obj), may_copy=copy is not False)
        device = torch.get_default_device() if device is None else device
    return as_array(torch.asarray(obj, dtype=dtype, device=device, copy=copy))


def _has_buffer(obj: Any) -> bool:
    try:
        return memoryview(obj) is not None
    except TypeError:
        return False


def _from_buffer(buffer: memoryview, may_copy: bool) -> Tensor:
    """With the buffer's own dtype and shape, where `torch.asarray` sees only bytes."""
    letters = buffer.format.lstrip(_NATIVE_ORDER)
    candidates = (dtypes for known, dtypes in _BUFFER_DTYPES.items() if letters in known)
    dtype = next((d for d in next(candidates, ()) if d.itemsize == buffer.itemsize), None)
    if dtype is None:
        raise TypeError(f"asarray: the buffer's format is {buffer.format!r}; expected numbers")
    shape = buffer.shape or ()
    if buffer.nbytes == 0:
        return torch.empty(shape, dtype=dtype, device="cpu")
    memory = bytearray(buffer) if may_copy and not buffer.c_contiguous else buffer
    return torch.frombuffer(memory, dtype=dtype).view(shape)


def from_dlpack(x: Any, /, *, device: Device = None, copy: bool | None = None) -> Array:
    """An array on the memory of any object that has `__dlpack__`."""
    if isinstance(x, Tensor):  # Vulkan's memory cannot travel through DLPack, and need not.
        return asarray(x, device=device, copy=copy)
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"from_dlpack: a {type(x).__name__} has no __dlpack__")
    return as_array(torch.from_dlpack(x, device=device, copy=copy))


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: _DType = None,
    device: Device = None,
) -> Array:
    """The values from `start` up to but not including `stop`; none if `step` leads away."""
    if stop is None:
        start, stop = 0, start
    if (step > 0 and stop < start) or (step < 0 and stop > start):
        if dtype is None and not all(hasattr(x, "__index__") for x in (start, stop, step)):
            dtype = torch.get_default_dtype()
        return empty(0, dtype=dtype or torch.int64, device=device)
    return as_array(torch.arange(start, stop, step, dtype=dtype, device=device))


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: _DType = None,
    device: Device = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced values from `start` to `stop`, which is left out without `endpoint`."""
    values = torch.linspace(start, stop, num + (not endpoint), dtype=dtype, device=device)
    return as_array(values.narrow(0, 0, num))


def empty(shape: _Shape, *, dtype: _DType = None, device: Device = None) -> Array:
    """An array whose elements are not initialised."""
    return as_array(torch.empty(shape, dtype=dtype, device=device))


def zeros(shape: _Shape, *, dtype: _DType = None, device: Device = None) -> Array:
    """An array of zeros."""
    return as_array(torch.zeros(shape, dtype=dtype, device=device))


def ones(shape: _Shape, *, dtype: _DType = None, device: Device = None) -> Array:
    """An array of ones."""
    return as_array(torch.ones(shape, dtype=dtype, device=device))


def full(
    shape: _Shape, fill_value: complex, *, dtype: _DType = None, device: Device = None
) -> Array:
    """An array with one value everywhere, whose kind decides the default dtype."""
    return as_array(torch.full(shape, fill_value, dtype=dtype, device=device))


def empty_like(x: Tensor, /, *, dtype: _DType = None, device: Device = None) -> Array:
    """`empty` with the shape, dtype and device of `x`."""
    return as_array(torch.empty_like(x, dtype=dtype, device=device))


def zeros_like(x: Tensor, /, *, dtype: _DType = None, device: Device = None) -> Array:
    """`zeros` with the shape, dtype and device of `x`."""
    return as_array(torch.zeros_like(x, dtype=dtype, device=device))


def ones_like(x: Tensor, /, *, dtype: _DType = None, device: Device = None) -> Array:
    """`ones` with the shape, dtype and device of `x`."""
    return as_array(torch.ones_like(x, dtype=dtype, device=device))


def full_like(
    x: Tensor, /, fill_value: complex, *, dtype: _DType = None, device: Device = None
) -> Array:
    """`full` with the shape, dtype and device of `x`."""
    return as_array(torch.full_like(x, fill_value, dtype=dtype, device=device))


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: _DType = None,
    device: Device = None,
) -> Array:
    """A matrix of zeros with ones on the diagonal `k` places above the main one."""
    matrix = zeros((n_rows, n_rows if n_cols is None else n_cols), dtype=dtype, device=device)
    matrix.diagonal(k).fill_(1)
    return matrix


def meshgrid(*arrays: Tensor, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """For each vector, an array of its coordinate at every point of their grid."""
    grids = torch.meshgrid(arrays, indexing=indexing) if arrays else ()
    return tuple(as_array(grid.clone(memory_format=torch.contiguous_format)) for grid in grids)


def tril(x: Tensor, /, *, k: int = 0) -> Array:
    """Each matrix with zeros above its diagonal `k`."""
    return as_array(torch.tril(x, k))


def triu(x: Tensor, /, *, k: int = 0) -> Array:
    """Each matrix with zeros below its diagonal `k`."""
    return as_array(torch.triu(x, k))
