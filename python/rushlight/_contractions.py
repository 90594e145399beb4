"""The Python spellings of `einsum` and `tensordot`, whose arguments take several forms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rushlight._C import Tensor, functions
from rushlight._members import overridable

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


@overridable
def einsum(*args: Any) -> Tensor:
    """The sums of products that subscripts describe.

    `einsum("ij,jk->ik", a, b)` is a matrix product, and so is
    `einsum(a, [0, 1], b, [1, 2], [0, 2])`. Subscripts that the result lacks are summed over. If the
    result is left out, it has those that appear once, in alphabetical order. `...` stands for any
    number of dimensions, and sizes of 1 broadcast.
    """
    if len(args) < 2:
        raise ValueError(
            f"einsum: got {len(args)} arguments; expected an equation and its operands, or operands"
            " that are each followed by their subscripts"
        )
    if isinstance(args[0], Tensor):
        equation = ",".join(map(_spell, args[1::2]))
        if len(args) % 2:
            equation += "->" + _spell(args[-1])
        return functions._einsum(equation, args[:-1:2])
    listed = len(args) == 2 and isinstance(args[1], list | tuple)
    return functions._einsum(args[0], args[1] if listed else args[1:])


def _spell(subscripts: Sequence[Any]) -> str:
    for subscript in subscripts:
        if subscript is not ... and not (
            hasattr(subscript, "__index__") and 0 <= subscript < len(_LETTERS)
        ):
            raise ValueError(f"einsum: a subscript is {subscript!r}; expected 0 to 51, or ...")
    return "".join("..." if subscript is ... else _LETTERS[subscript] for subscript in subscripts)


@overridable
def tensordot(
    a: Tensor,
    b: Tensor,
    dims: int | Sequence[Sequence[int]] | Tensor = 2,
    out: Tensor | None = None,
) -> Tensor:
    """The sums of products over the last `dims` dimensions of `a` and the first of `b`.

    `dims` may also be two lists, of the dimensions of `a` and of their partners in `b`.
    """
    given: Any = dims
    if isinstance(dims, Tensor) and dims.numel() == 1:
        given = dims.item()
    elif isinstance(dims, Tensor) and dims.shape[:1] == (2,) and dims.dim() <= 2:
        given = dims.tolist()
    if isinstance(given, list | tuple) and len(given) == 2:
        return functions._tensordot(a, b, given[0], given[1], out=out)
    if not isinstance(given, int) or not 0 <= given <= min(a.dim(), b.dim()):
        raise RuntimeError(
            f"tensordot: dims is {given!r}; expected two lists of dimensions, or a count from 0 to"
            f" {min(a.dim(), b.dim())}"
        )
    return functions._tensordot(a, b, [*range(-given, 0)], [*range(given)], out=out)
