"""The older spelling of `linalg.lu_factor`, whose number of results depends on an argument."""

from collections.abc import Sequence

from rushlight._C import Tensor, linalg
from rushlight._members import method, overridable


@overridable
def lu(
    A: Tensor, pivot: bool = True, get_infos: bool = False, out: Sequence[Tensor] | None = None
) -> Sequence[Tensor]:
    """The factors and pivots of `linalg.lu_factor_ex`, and with `get_infos` also its `info`."""
    count = 3 if get_infos else 2
    if out is not None and (not isinstance(out, tuple | list) or len(out) != count):
        raise TypeError(f"lu: out is {out!r:.40}; expected a tuple or list of {count} tensors")
    results = tuple(linalg.lu_factor_ex(A, pivot=pivot))[:count]
    if out is None:
        return results
    for destination, result in zip(out, results, strict=True):
        destination.resize_as_(result).copy_(result)
    return out


@method("lu")
def _lu(self: Tensor, pivot: bool = True, get_infos: bool = False) -> Sequence[Tensor]:
    """See `rushlight.lu`."""
    return lu(self, pivot, get_infos)
