"""Names for use in annotations."""

from typing import TypeAlias

from rushlight import _C
from rushlight._C import Size as Size
from rushlight._C import Tensor as Tensor
from rushlight.storage import TypedStorage, UntypedStorage

Number: TypeAlias = int | float | bool
Device: TypeAlias = _C.device | str | int | None
Storage: TypeAlias = TypedStorage | UntypedStorage

# PyTorch's own signatures use these, and so code that was copied from them.
_bool: TypeAlias = bool
_int: TypeAlias = int
_float: TypeAlias = float
_device: TypeAlias = _C.device
_dtype: TypeAlias = _C.dtype
_layout: TypeAlias = _C.layout
_size: TypeAlias = Size | list[int] | tuple[int, ...]
