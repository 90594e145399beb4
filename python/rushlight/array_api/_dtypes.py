"""Data types, and what the library offers on each device."""

import functools
from typing import NamedTuple, TypeAlias

import rushlight as torch
from rushlight import Tensor
from rushlight.array_api._array import Array, Device, as_array

_Kind: TypeAlias = torch.dtype | str | tuple[torch.dtype | str, ...]

_SIGNED = (torch.int8, torch.int16, torch.int32, torch.int64)
_UNSIGNED = (torch.uint8, torch.uint16, torch.uint32, torch.uint64)
_HALVES = (torch.float16, torch.bfloat16)  # They work, but the standard does not name them.
_REAL = (*_HALVES, torch.float32, torch.float64)
_COMPLEX = (torch.complex64, torch.complex128)
_KINDS = {
    "bool": (torch.bool,),
    "signed integer": _SIGNED,
    "unsigned integer": _UNSIGNED,
    "integral": (*_SIGNED, *_UNSIGNED),
    "real floating": _REAL,
    "complex floating": _COMPLEX,
    "numeric": (*_SIGNED, *_UNSIGNED, *_REAL, *_COMPLEX),
}


class FloatLimits(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: torch.dtype


class IntegerLimits(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: torch.dtype


def _dtype_of(source: torch.dtype | Tensor) -> torch.dtype:
    return source.dtype if isinstance(source, Tensor) else source


def astype(x: Tensor, dtype: torch.dtype, /, *, copy: bool = True, device: Device = None) -> Array:
    """The elements in another dtype, whatever the rules of promotion say."""
    if x.is_complex() and not isdtype(dtype, ("complex floating", "bool")):
        raise TypeError(f"astype: {dtype} would lose a part of {x.dtype}; take real() or imag()")
    return as_array(x.to(device, dtype, copy=bool(copy)))


def can_cast(from_: torch.dtype | Tensor, to: torch.dtype, /) -> bool:
    """Whether promotion leads from one dtype to the other, on an array's device."""
    if isinstance(from_, Tensor) and not torch.supports_dtype(from_.device, to):
        return False
    try:
        return torch.promote_types(_dtype_of(from_), to) == to
    except RuntimeError:  # No dtype holds both uint64 and a signed integer.
        return False


def finfo(type: torch.dtype | Tensor, /) -> FloatLimits:
    """The limits of a floating-point dtype, or of a complex one's parts."""
    info = torch.finfo(_dtype_of(type))
    dtype = getattr(torch, info.dtype)
    return FloatLimits(info.bits, info.eps, info.max, info.min, info.smallest_normal, dtype)


def iinfo(type: torch.dtype | Tensor, /) -> IntegerLimits:
    """The limits of an integer dtype."""
    info = torch.iinfo(_dtype_of(type))
    return IntegerLimits(info.bits, info.max, info.min, getattr(torch, info.dtype))


def isdtype(dtype: torch.dtype, kind: _Kind) -> bool:
    """Whether the dtype is of a kind such as "real floating", or of any of several."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, item) for item in kind)
    if not isinstance(kind, str):
        return dtype == kind
    if kind not in _KINDS:
        raise ValueError(f"isdtype: kind is {kind!r}; expected a dtype or one of {[*_KINDS]}")
    return dtype in _KINDS[kind]


def result_type(*arrays_and_dtypes: Tensor | torch.dtype | complex) -> torch.dtype:
    """The dtype in which arrays, dtypes and numbers are combined."""
    dtypes = [_dtype_of(x) for x in arrays_and_dtypes if isinstance(x, Tensor | torch.dtype)]
    if not arrays_and_dtypes:
        raise ValueError("result_type: expected at least one array, dtype or number")
    dtype = functools.reduce(torch.promote_types, dtypes, torch.bool)
    for number in arrays_and_dtypes:
        if not isinstance(number, Tensor | torch.dtype):
            dtype = torch.result_type(torch.empty(0, dtype=dtype, device="meta"), number)
    return dtype


class __array_namespace_info__:
    """What the library can do, and on which devices."""

    def capabilities(self) -> dict[str, bool | int]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> torch.device:
        return torch.empty(0).device

    def devices(self) -> tuple[torch.device, ...]:
        gpus = (
            torch.device(kind, index)
            for kind in ("cuda", "vulkan")
            for index in range(torch.get_device_module(kind).device_count())
        )
        return (torch.device("cpu"), *gpus)

    def default_dtypes(self, *, device: Device = None) -> dict[str, torch.dtype]:
        real = torch.get_default_dtype()
        return {
            "real floating": real,
            "complex floating": real.to_complex(),
            "integral": torch.int64,
            "indexing": torch.int64,
        }

    def dtypes(self, *, device: Device = None, kind: _Kind | None = None) -> dict[str, torch.dtype]:
        place = torch.get_default_device() if device is None else device
        return {
            str(dtype).removeprefix("torch."): dtype
            for dtype in (torch.bool, *_KINDS["numeric"])
            if dtype not in _HALVES
            and (kind is None or isdtype(dtype, kind))
            and torch.supports_dtype(place, dtype)
        }
