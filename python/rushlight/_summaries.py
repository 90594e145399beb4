"""Operators whose results depend on their flags, or are not all tensors."""

from collections.abc import Sequence
from typing import Any, cast

from rushlight import return_types
from rushlight._C import Tensor
from rushlight._C.functions import (
    _histogramdd_bin_edges,
    _histogramdd_from_bin_tensors,
    _unique_runs,
)
from rushlight._members import method, overridable

__all__ = ["histogramdd", "unique", "unique_consecutive"]

_MOST_DIMS = 64


def _unique(input: Tensor, sorts: bool, inverse: bool, counts: bool, dim: int | None) -> Any:
    values, *others = _unique_runs(input, sorts, inverse, counts, dim)
    if inverse and counts:
        return values, *others
    return (values, others[1 if counts else 0]) if inverse or counts else values


@overridable
@method("unique")
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or slices along `dim`, always in ascending order.

    If asked, a tuple adds which of them each element is, and how often each occurs. No NaN equals
    another.
    """
    return _unique(input, True, return_inverse, return_counts, dim)


@overridable
@method("unique_consecutive")
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """The first of each run of equal elements, or of equal slices along `dim`.

    If asked, a tuple adds the run that each element is in, and the length of each run.
    """
    return _unique(input, False, return_inverse, return_counts, dim)


@overridable
def histogramdd(
    input: Tensor,
    bins: int | Sequence[int] | Sequence[Tensor],
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> return_types.histogramdd:
    """`histogram` for points whose coordinates lie along the last dimension.

    `bins` has the edges or the count of equal bins for each coordinate, or one count for all.
    `range` has the two ends for each coordinate in turn.
    """
    if not isinstance(bins, Sequence):
        coordinates = input.shape[-1] if input.ndim else 0
        if coordinates > _MOST_DIMS:
            raise RuntimeError(
                f"histogramdd: input has {coordinates} coordinates; expected at most {_MOST_DIMS}"
            )
        bins = [bins] * coordinates
    if any(isinstance(entry, Tensor) for entry in bins):
        edges = tuple(cast("Sequence[Tensor]", bins))
    else:
        edges = _histogramdd_bin_edges(input, cast("Sequence[int]", bins), range=range)
    hist = _histogramdd_from_bin_tensors(input, edges, weight=weight, density=density)
    return return_types.histogramdd(hist, edges)
