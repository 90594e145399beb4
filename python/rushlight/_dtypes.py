"""The dtypes, under all their names."""

from rushlight import _C

bool = _C.bool
uint8 = _C.uint8
uint16 = _C.uint16
uint32 = _C.uint32
uint64 = _C.uint64
int8 = _C.int8
int16 = short = _C.int16
int32 = int = _C.int32
int64 = long = _C.int64
bfloat16 = _C.bfloat16
float16 = half = _C.float16
float32 = float = _C.float32
float64 = double = _C.float64
complex64 = cfloat = _C.complex64
complex128 = cdouble = _C.complex128
