"""The standard's array object."""

import math
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import rushlight as torch
from rushlight import _C, Tensor
from rushlight.array_api import _arithmetic, _keys

Axes: TypeAlias = int | tuple[int, ...]
Device: TypeAlias = torch.device | str | None
Operand: TypeAlias = Tensor | complex


class _Count(int):
    """The standard's `x.size`, which can still be called like PyTorch's `x.size(dim)`."""

    shape: torch.Size

    def __call__(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]


def _as_operand(other: object) -> Operand | None:
    """NumPy's scalars count as numbers, and its arrays as arrays."""
    if isinstance(other, Tensor | int | float | complex):
        return other
    if type(other).__module__ != "numpy" or not hasattr(other, "ndim"):
        return None
    tensor = torch.as_tensor(other, device="cpu")
    return tensor if tensor.ndim > 0 else tensor.item()


def _operator(function: Callable[[Any, Any], Tensor]) -> Any:
    def operator(self: Tensor, other: Any, /) -> Any:
        if (other := _as_operand(other)) is None:
            return NotImplemented
        return as_array(function(*_arithmetic.promoted(self, other)))

    return operator


def _operators(function: Callable[[Any, Any], Tensor]) -> tuple[Any, Any]:
    """An operator and its reflection."""
    return _operator(function), _operator(lambda right, left: function(left, right))


def _in_place(function: Callable[[Any, Any], Tensor]) -> Any:
    """For the operators whose values are not PyTorch's."""

    def operator(self: Tensor, other: Any, /) -> Any:
        if (other := _as_operand(other)) is None:
            return NotImplemented
        result = function(*_arithmetic.promoted(self, other))
        if result.shape != self.shape or not torch.can_cast(result.dtype, self.dtype):
            raise ValueError(
                f"the result is {result.dtype} of shape {tuple(result.shape)}; "
                f"expected it to fit in place of {self.dtype} of shape {tuple(self.shape)}"
            )
        return self.copy_(result)

    return operator


class Array(Tensor):
    """A tensor whose attributes, operators and indexing follow the standard.

    It shares the memory and the gradients of the tensor that it was made from. PyTorch's functions
    and methods take it as they take any tensor, and return plain ones.
    """

    __slots__ = ()
    __module__ = "rushlight.array_api"
    __torch_function__ = _C._disabled_torch_function_impl  # type: ignore[assignment]
    __hash__ = Tensor.__hash__

    @property
    def size(self) -> _Count:  # type: ignore[override]
        """The number of elements."""
        count = _Count(self.numel())
        count.shape = self.shape
        return count

    @property
    def T(self) -> "Array":
        """The transpose of a matrix."""
        if self.ndim != 2:
            raise ValueError(f"T: the array has {self.ndim} dimensions; expected 2, or use mT")
        return self.mT

    @property
    def mT(self) -> "Array":
        """The transpose of each matrix in a stack."""
        if self.ndim < 2:
            raise ValueError(f"mT: the array has {self.ndim} dimensions; expected at least 2")
        return as_array(self.transpose(-2, -1))

    def to_device(self, device: torch.device | str | int, /, *, stream: object = None) -> "Array":
        """The array on a device."""
        return as_array(super().to_device(device, stream=stream))

    def __getitem__(self, key: Any, /) -> "Array":
        return as_array(_keys.read(self, key))

    def __setitem__(self, key: Any, value: Any, /) -> None:
        _keys.write(self, key, value)

    def _real_number(self) -> Self:
        if self.is_complex():
            raise TypeError(f"an array of {self.dtype} is no real number; take its real() or abs()")
        return self

    def __int__(self) -> int:
        return Tensor.__int__(self._real_number())

    def __float__(self) -> float:
        return Tensor.__float__(self._real_number())

    def __complex__(self) -> complex:
        number = Tensor.__complex__(self)
        is_real_nan = math.isnan(number.real) and not self.is_complex()
        return complex(math.nan, math.nan) if is_real_nan else number

    def __pos__(self) -> "Array":
        return as_array(_arithmetic.positive(self))

    def __neg__(self) -> "Array":
        return as_array(self.neg())

    def __abs__(self) -> "Array":
        return as_array(self.abs())

    def __invert__(self) -> "Array":
        return as_array(self.bitwise_not())

    __add__, __radd__ = _operators(torch.add)
    __sub__, __rsub__ = _operators(torch.sub)
    __mul__, __rmul__ = _operators(torch.mul)
    __truediv__, __rtruediv__ = _operators(torch.div)
    __floordiv__, __rfloordiv__ = _operators(_arithmetic.floor_divide)
    __mod__, __rmod__ = _operators(torch.remainder)
    __pow__, __rpow__ = _operators(_arithmetic.power)
    __matmul__, __rmatmul__ = _operators(torch.matmul)
    __and__, __rand__ = _operators(torch.bitwise_and)
    __or__, __ror__ = _operators(torch.bitwise_or)
    __xor__, __rxor__ = _operators(torch.bitwise_xor)
    __lshift__, __rlshift__ = _operators(torch.bitwise_left_shift)
    __rshift__, __rrshift__ = _operators(torch.bitwise_right_shift)
    __ifloordiv__ = _in_place(_arithmetic.floor_divide)
    __ipow__ = _in_place(_arithmetic.power)
    __imatmul__ = _in_place(torch.matmul)
    __eq__ = _operator(torch.eq)
    __ne__ = _operator(torch.ne)
    __lt__ = _operator(torch.lt)
    __le__ = _operator(torch.le)
    __gt__ = _operator(torch.gt)
    __ge__ = _operator(torch.ge)


def as_array(tensor: Tensor) -> Array:
    return tensor if isinstance(tensor, Array) else Tensor.as_subclass(tensor, Array)


def position(axis: int, ndim: int) -> int:
    """An axis counted from the front. Unlike in PyTorch, a 0-d array has none."""
    if not -ndim <= axis < ndim:
        raise IndexError(f"axis {axis} is out of range for {ndim} dimensions")
    return axis % ndim


def positions(axis: Axes | None, ndim: int) -> tuple[int, ...]:
    """The same for one axis, for several, or for all if it is None."""
    if axis is None:
        return tuple(range(ndim))
    given = axis if isinstance(axis, tuple | list) else (axis,)
    found = tuple(position(item, ndim) for item in given)
    if len(set(found)) < len(found):
        raise ValueError(f"the axes are {axis}; expected each at most once")
    return found


def only_axis(x: Tensor, axis: int | None) -> int:
    """The position of an axis that may be left out for a vector."""
    if axis is None and x.ndim > 1:
        raise ValueError(f"the array has {x.ndim} dimensions; expected an axis")
    return position(axis or 0, x.ndim)
