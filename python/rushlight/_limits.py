"""The ranges of the dtypes."""

import math
from typing import Any

from rushlight import _C

_DType = _C.dtype | type[bool | int | float | complex]

# The bits after the binary point, and the largest exponent.
_FORMATS = {
    _C.float16: (10, 15),
    _C.bfloat16: (7, 127),
    _C.float32: (23, 127),
    _C.float64: (52, 1023),
}


def _resolved(dtype: _DType) -> _C.dtype:
    """Python's number types stand for dtypes, here as everywhere."""
    return _C.promote_types(dtype, dtype)


class _Limits:
    def __init__(self, dtype: _C.dtype) -> None:
        self.dtype = str(dtype).removeprefix("torch.")
        self.bits = 8 * dtype.itemsize

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Limits) and self.dtype == other.dtype

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __repr__(self) -> str:
        limits = (f"{k}={v:g}, " for k, v in vars(self).items() if k not in ("dtype", "bits"))
        return f"{type(self).__name__}({''.join(limits)}dtype={self.dtype})"


class finfo(_Limits):
    """The limits of a floating-point dtype, of a complex one's parts, or of the default dtype."""

    def __init__(self, type: _DType | None = None) -> None:
        dtype = _C.get_default_dtype() if type is None else _resolved(type).to_real()
        if dtype not in _FORMATS:
            raise TypeError(f"finfo: got {dtype}; expected a floating-point dtype, or use iinfo")
        fraction_bits, max_exponent = _FORMATS[dtype]
        largest = math.ldexp(2 - 2.0**-fraction_bits, max_exponent)
        self._describe(dtype, fraction_bits, 2.0 ** (1 - max_exponent), largest)

    def _describe(self, dtype: Any, fraction_bits: int, tiny: float, largest: float) -> None:
        super().__init__(dtype)
        self.resolution = float(f"1e-{int(fraction_bits * math.log10(2))}")
        self.min, self.max = -largest, largest
        self.eps = 2.0**-fraction_bits
        self.smallest_normal = self.tiny = tiny


class iinfo(_Limits):
    """The limits of an integer dtype."""

    def __init__(self, type: _DType) -> None:
        dtype = _resolved(type)
        if dtype == _C.bool or dtype.to_real().is_floating_point:
            raise TypeError(f"iinfo: got {dtype}; expected an integer dtype")
        super().__init__(dtype)
        self.min = -(1 << (self.bits - 1)) if dtype.is_signed else 0
        self.max = self.min + (1 << self.bits) - 1
