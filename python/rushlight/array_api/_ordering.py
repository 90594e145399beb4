"""Searching, sorting and sets."""

from collections.abc import Callable
from typing import Literal, NamedTuple, overload

import rushlight as torch
from rushlight import Tensor
from rushlight.array_api._arithmetic import as_tensors, promoted
from rushlight.array_api._array import Array, Operand, as_array, position
from rushlight.array_api._keys import as_indices


def _locate(operator: Callable[..., Tensor], x: Tensor, axis: int | None, keepdims: bool) -> Array:
    values = x.to(torch.uint8) if x.dtype == torch.bool else x
    if axis is None:
        return as_array(operator(values).view([1] * x.ndim if keepdims else []))
    return as_array(operator(values, position(axis, x.ndim), bool(keepdims)))


def argmax(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """Where the first of the largest elements is, along an axis or in row-major order."""
    return _locate(torch.argmax, x, axis, keepdims)


def argmin(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """Where the first of the smallest elements is, along an axis or in row-major order."""
    return _locate(torch.argmin, x, axis, keepdims)


def nonzero(x: Tensor, /) -> tuple[Array, ...]:
    """For each axis, the indices of the elements that are not zero."""
    if x.ndim == 0:
        raise ValueError("nonzero: the array has no dimension; expected at least one")
    return tuple(map(as_array, torch.nonzero(x).unbind(1)))


def searchsorted(
    x1: Tensor,
    x2: Operand,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Tensor | None = None,
) -> Array:
    """Where each value of `x2` would go in the ascending vector `x1`."""
    order = None if sorter is None else as_indices(sorter)
    return as_array(torch.searchsorted(*as_tensors(x1, x2), side=side, sorter=order))


@overload
def where(condition: Tensor, x1: Operand, x2: Operand, /) -> Array: ...
@overload
def where(condition: Tensor, /) -> tuple[Array, ...]: ...
def where(
    condition: Tensor, x1: Operand | None = None, x2: Operand | None = None, /
) -> Array | tuple[Array, ...]:
    """The elements of `x1` where the condition holds, and those of `x2` elsewhere."""
    if x1 is None and x2 is None:  # Not in the standard, but scikit-learn 1.9 relies on it.
        return nonzero(condition)
    return as_array(torch.where(condition.to(torch.bool), *promoted(x1, x2)))


def sort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The elements in order along an axis. It is always stable."""
    return as_array(x.sort(position(axis, x.ndim), descending).values)


def argsort(
    x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Array:
    """The indices that `sort` takes the elements from."""
    return as_array(x.argsort(position(axis, x.ndim), descending))


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


class _Runs:
    """An array's elements in sorted order, cut into runs of equal ones. A NaN equals none."""

    def __init__(self, x: Tensor) -> None:
        self._shape = x.shape
        flat = x.flatten().as_subclass(Tensor)
        if flat.is_complex():
            by_imaginary = flat.imag.argsort()
            self._order = by_imaginary[flat.real[by_imaginary].argsort()]
            self._sorted = flat[self._order]
        else:
            self._sorted, self._order = flat.sort()
        self._is_first = torch.ones_like(flat, dtype=torch.bool)
        self._is_first[1:] = self._sorted[1:] != self._sorted[:-1]
        self._starts = self._is_first.nonzero().flatten()

    def values(self) -> Array:
        return as_array(self._sorted[self._starts])

    def first_indices(self) -> Array:
        return as_array(self._order[self._starts])

    def inverse_indices(self) -> Array:
        run_numbers = self._is_first.cumsum(0) - 1
        inverse = torch.empty_like(self._order).scatter_(0, self._order, run_numbers)
        return as_array(inverse.view(self._shape))

    def counts(self) -> Array:
        return as_array(self._starts.diff(append=self._starts.new_full((1,), len(self._order))))


def unique_values(x: Tensor, /) -> Array:
    """The distinct elements."""
    return _Runs(x).values()


def unique_counts(x: Tensor, /) -> UniqueCountsResult:
    """The distinct elements, and how often each occurs."""
    runs = _Runs(x)
    return UniqueCountsResult(runs.values(), runs.counts())


def unique_inverse(x: Tensor, /) -> UniqueInverseResult:
    """The distinct elements, and for each element of `x` its index among them."""
    runs = _Runs(x)
    return UniqueInverseResult(runs.values(), runs.inverse_indices())


def unique_all(x: Tensor, /) -> UniqueAllResult:
    """The distinct elements, where each first occurs, the inverse indices and the counts."""
    runs = _Runs(x)
    return UniqueAllResult(
        runs.values(), runs.first_indices(), runs.inverse_indices(), runs.counts()
    )


def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Array:
    """Whether each element of `x1` equals one of `x2`, or with `invert` none."""
    elements, tests = as_tensors(x1, x2)
    if elements.is_complex() or elements.dtype == torch.bool:
        # PyTorch takes neither, so each value is replaced by the number of its run.
        numbers = _Runs(torch.cat((elements.flatten(), tests.flatten()))).inverse_indices()
        elements, tests = (
            numbers[: elements.numel()].view(elements.shape),
            numbers[elements.numel() :],
        )
    return as_array(torch.isin(elements, tests, invert=invert))
