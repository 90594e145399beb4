"""The linear algebra that is part of the main namespace."""

from collections.abc import Sequence

import rushlight as torch
from rushlight import Tensor
from rushlight.array_api._arithmetic import promoted
from rushlight.array_api._array import Array, as_array, position


def matmul(x1: Tensor, x2: Tensor, /) -> Array:
    """The matrix product, of stacks of matrices too."""
    return as_array(torch.matmul(*promoted(x1, x2)))


def matrix_transpose(x: Tensor, /) -> Array:
    """The transpose of each matrix in a stack."""
    return as_array(x).mT


def tensordot(
    x1: Tensor, x2: Tensor, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Array:
    """Sums products over pairs of axes, or over the last `axes` of `x1` and the first of `x2`."""
    x1, x2 = promoted(x1, x2)
    first, second = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    sizes = [
        [x.shape[position(i, x.ndim)] for i in dims] for x, dims in ((x1, first), (x2, second))
    ]
    if sizes[0] != sizes[1]:  # PyTorch would broadcast a size of 1.
        raise ValueError(
            f"tensordot: the axes have sizes {sizes[0]} and {sizes[1]}; expected equal"
        )
    return as_array(torch.tensordot(x1, x2, ([*first], [*second])))


def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Array:
    """The dot products of the conjugate of `x1` with `x2` along an axis; the others broadcast."""
    left, right = (x.movedim(position(axis, x.ndim), -1) for x in promoted(x1, x2))
    if left.shape[-1] != right.shape[-1]:
        raise ValueError(
            f"vecdot: the axis has sizes {left.shape[-1]} and {right.shape[-1]}; expected equal"
        )
    return as_array(torch.mul(left.conj(), right).sum(-1, dtype=left.dtype))
