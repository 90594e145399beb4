"""What the argument parser accepts, for use in the stubs. There is no such module at run time."""

from typing import SupportsComplex, SupportsFloat, SupportsIndex, TypeAlias

from rushlight._C import device, dtype, layout, memory_format

Int: TypeAlias = SupportsIndex
Real: TypeAlias = SupportsIndex | SupportsFloat
Number: TypeAlias = complex | SupportsIndex | SupportsFloat | SupportsComplex
DType: TypeAlias = dtype | type[bool | int | float | complex]
Device: TypeAlias = device | str | int
Layout: TypeAlias = layout
MemoryFormat: TypeAlias = memory_format
