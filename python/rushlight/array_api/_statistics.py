"""Reductions, running totals and differences."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import rushlight as torch
from rushlight import Tensor
from rushlight.array_api._array import Array, Axes, as_array, only_axis, position, positions
from rushlight.array_api._dtypes import isdtype

_Axis: TypeAlias = Axes | None
_DType: TypeAlias = torch.dtype | None


def reduced(
    operator: Callable[..., Tensor], x: Tensor, axis: _Axis, keepdims: bool, **keywords: Any
) -> Array:
    dims = positions(axis, x.ndim)
    if not dims:  # To PyTorch, no dimensions mean all.
        x, dims, keepdims = x.unsqueeze(0), (0,), False
    return as_array(operator(x, dim=dims, keepdim=bool(keepdims), **keywords))


def _total_dtype(x: Tensor, dtype: _DType) -> _DType:
    """PyTorch's totals of unsigned integers are signed."""
    return torch.uint64 if dtype is None and isdtype(x.dtype, "unsigned integer") else dtype


def _inexact(x: Tensor) -> Tensor:
    return x.to(torch.result_type(x, 1.0))


def all(x: Tensor, /, *, axis: _Axis = None, keepdims: bool = False) -> Array:
    """Whether no element is zero."""
    return reduced(torch.all, x.to(torch.bool), axis, keepdims)


def any(x: Tensor, /, *, axis: _Axis = None, keepdims: bool = False) -> Array:
    """Whether some element is not zero."""
    return reduced(torch.any, x.to(torch.bool), axis, keepdims)


def count_nonzero(x: Tensor, /, *, axis: _Axis = None, keepdims: bool = False) -> Array:
    """The number of elements that are not zero."""
    return reduced(torch.sum, x.to(torch.bool), axis, keepdims)


def max(x: Tensor, /, *, axis: _Axis = None, keepdims: bool = False) -> Array:
    """The largest element, or NaN if there is one."""
    return reduced(torch.amax, x, axis, keepdims)


def min(x: Tensor, /, *, axis: _Axis = None, keepdims: bool = False) -> Array:
    """The smallest element, or NaN if there is one."""
    return reduced(torch.amin, x, axis, keepdims)


def sum(x: Tensor, /, *, axis: _Axis = None, dtype: _DType = None, keepdims: bool = False) -> Array:
    """The sum. By default, integers are added in 64 bits with their own signedness."""
    return reduced(torch.sum, x, axis, keepdims, dtype=_total_dtype(x, dtype))


def _product(x: Tensor, dim: tuple[int, ...], keepdim: bool, dtype: _DType) -> Tensor:
    for each in sorted(dim, reverse=True):
        x = x.prod(each, keepdim, dtype=dtype)
    return x


def prod(
    x: Tensor, /, *, axis: _Axis = None, dtype: _DType = None, keepdims: bool = False
) -> Array:
    """The product, in the dtype that `sum` would use."""
    return reduced(_product, x, axis, keepdims, dtype=_total_dtype(x, dtype))


def mean(x: Tensor, /, *, axis: _Axis = None, keepdims: bool = False) -> Array:
    """The arithmetic mean."""
    return reduced(torch.mean, _inexact(x), axis, keepdims)


def _spread(
    operator: Callable[..., Tensor], x: Tensor, axis: _Axis, correction: float, keepdims: bool
) -> Array:
    result = reduced(operator, _inexact(x), axis, keepdims, correction=correction)
    # Without a degree of freedom PyTorch divides by zero, which may give infinity.
    is_undefined = math.prod(x.shape[dim] for dim in positions(axis, x.ndim)) <= correction
    return as_array(torch.full_like(result, math.nan)) if is_undefined else result


def var(
    x: Tensor, /, *, axis: _Axis = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The sum of squared deviations, divided by their number less `correction`."""
    return _spread(torch.var, x, axis, correction, keepdims)


def std(
    x: Tensor, /, *, axis: _Axis = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The square root of `var`."""
    return _spread(torch.std, x, axis, correction, keepdims)


def _accumulate(
    operator: Callable[..., Tensor], x: Tensor, axis: int | None, dtype: _DType, first: int | None
) -> Array:
    dim = only_axis(x, axis)
    totals = operator(x, dim, dtype=_total_dtype(x, dtype))
    if first is None:
        return as_array(totals)
    initial = totals.new_full((*x.shape[:dim], 1, *x.shape[dim + 1 :]), first)
    return as_array(torch.cat((initial, totals), dim))


def cumulative_sum(
    x: Tensor, /, *, axis: int | None = None, dtype: _DType = None, include_initial: bool = False
) -> Array:
    """The running sums along an axis, after a zero with `include_initial`."""
    return _accumulate(torch.cumsum, x, axis, dtype, 0 if include_initial else None)


def cumulative_prod(
    x: Tensor, /, *, axis: int | None = None, dtype: _DType = None, include_initial: bool = False
) -> Array:
    """The running products along an axis, after a one with `include_initial`."""
    return _accumulate(torch.cumprod, x, axis, dtype, 1 if include_initial else None)


def diff(
    x: Tensor,
    /,
    n: int = 1,  # The standard has it as a keyword only, but scikit-learn 1.9 gives it by position.
    *,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Array:
    """The differences of neighbours along an axis, taken `n` times."""
    dim = position(axis, x.ndim)
    parts = [part for part in (prepend, x, append) if part is not None]
    return as_array(torch.diff(torch.cat(parts, dim) if len(parts) > 1 else x, n, dim))
