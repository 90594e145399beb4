"""`nonzero`, whose kind of result depends on an argument."""

from typing import Literal, overload

from rushlight._C import Tensor
from rushlight._C.functions import _nonzero, _nonzero_numpy
from rushlight._members import method, overridable


@overload
def nonzero(
    input: Tensor, *, out: Tensor | None = None, as_tuple: Literal[False] = False
) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
@overridable
@method("nonzero")
def nonzero(
    input: Tensor, *, out: Tensor | None = None, as_tuple: bool = False
) -> Tensor | tuple[Tensor, ...]:
    """The coordinates of the elements that are not zero, in row-major order.

    They are the rows of a matrix, or with `as_tuple` a vector for each dimension. Waits for the
    device.
    """
    if not as_tuple:
        return _nonzero(input) if out is None else _nonzero(input, out=out)
    if out is not None:
        raise RuntimeError("nonzero: out is given with as_tuple=True; expected only one of them")
    return _nonzero_numpy(input)
