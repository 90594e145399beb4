"""Making sparse tensors of tensors, arrays or lists."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypedDict, TypeVar, Unpack

from rushlight import _C
from rushlight._C import Tensor, functions
from rushlight._devices import Device
from rushlight._members import overridable

__all__ = [
    "sparse_compressed_tensor",
    "sparse_coo_tensor",
    "sparse_csc_tensor",
    "sparse_csr_tensor",
]

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class _Options(TypedDict, total=False):
    dtype: _C.dtype | None
    layout: _C.layout | None
    device: Device
    pin_memory: bool
    requires_grad: bool
    check_invariants: bool | None


class check_sparse_tensor_invariants:
    """Whether constructors check the indices if `check_invariants` is None; at first they do.

    It is a context manager and a decorator, and holds for all threads.
    """

    _enabled = True

    def __init__(self, enable: bool = True) -> None:
        self._inside = enable
        self._outside: list[bool] = []

    @staticmethod
    def is_enabled() -> bool:
        """Whether indices are checked by default."""
        return check_sparse_tensor_invariants._enabled

    @staticmethod
    def enable() -> None:
        """Checks indices from now on."""
        check_sparse_tensor_invariants._enabled = True

    @staticmethod
    def disable() -> None:
        """Leaves indices unchecked from now on."""
        check_sparse_tensor_invariants._enabled = False

    def __enter__(self) -> None:
        self._outside.append(self.is_enabled())
        check_sparse_tensor_invariants._enabled = self._inside

    def __exit__(self, *exception: object) -> None:
        check_sparse_tensor_invariants._enabled = self._outside.pop()

    def __call__(self, function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        @functools.wraps(function)
        def within(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
            with type(self)(self._inside):
                return function(*args, **kwargs)

        return within


def _checks(check_invariants: bool | None) -> bool:
    if check_invariants is None:
        return check_sparse_tensor_invariants.is_enabled()
    return check_invariants


def _as_indices(data: Any) -> Tensor:
    return data if isinstance(data, Tensor) else _C.as_tensor(data, device="cpu")


def _as_values(data: Any, indices: Any, dtype: _C.dtype | None, device: Device) -> Tensor:
    if device is None and isinstance(indices, Tensor) and not isinstance(data, Tensor):
        device = indices.device
    return data if isinstance(data, Tensor) else _C.as_tensor(data, dtype=dtype, device=device)


@overridable
def sparse_coo_tensor(
    indices: Any = None,
    values: Any = None,
    size: Sequence[int] | None = None,
    *,
    dtype: _C.dtype | None = None,
    device: Device = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
    is_coalesced: bool | None = None,
) -> Tensor:
    """A tensor that has `values[i]` at the coordinates `indices[:, i]`, summed where those repeat.

    Without `size` its shape is the smallest that holds the entries. With a size alone it has none.
    """
    options: dict[str, Any] = {
        "dtype": dtype,
        "device": device,
        "pin_memory": pin_memory,
        "requires_grad": requires_grad,
    }
    if values is None:
        if (indices is None) == (size is None):
            raise TypeError("sparse_coo_tensor: expected indices and values, or only a size")
        return functions.zeros(indices if size is None else size, layout=_C.sparse_coo, **options)
    return functions._sparse_coo_tensor(
        _as_indices(indices),
        _as_values(values, indices, dtype, device),
        size,
        is_coalesced=bool(is_coalesced),
        check_invariants=_checks(check_invariants),
        **options,
    )


def _compressed(
    make: Callable[..., Tensor],
    starts: Any,
    indices: Any,
    values: Any,
    size: Any,
    options: _Options,
) -> Tensor:
    options["check_invariants"] = _checks(options.get("check_invariants"))
    stored = _as_values(values, starts, options.get("dtype"), options.get("device"))
    return make(_as_indices(starts), _as_indices(indices), stored, size, **options)


@overridable
def sparse_compressed_tensor(
    compressed_indices: Any,
    plain_indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    **options: Unpack[_Options],
) -> Tensor:
    """`sparse_csr_tensor` or `sparse_csc_tensor`, as `layout` says."""
    make = functions._sparse_compressed_tensor
    return _compressed(make, compressed_indices, plain_indices, values, size, options)


@overridable
def sparse_csr_tensor(
    crow_indices: Any,
    col_indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    **options: Unpack[_Options],
) -> Tensor:
    """A matrix, or a batch, whose row `i` has the entries from `crow_indices[i]` to the next.

    Within a row, `col_indices` must rise. Both are int32 or both int64.
    """
    make = functions._sparse_csr_tensor
    return _compressed(make, crow_indices, col_indices, values, size, options)


@overridable
def sparse_csc_tensor(
    ccol_indices: Any,
    row_indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    **options: Unpack[_Options],
) -> Tensor:
    """A matrix, or a batch, whose column `j` has the entries from `ccol_indices[j]` to the next.

    Within a column, `row_indices` must rise. Both are int32 or both int64.
    """
    make = functions._sparse_csc_tensor
    return _compressed(make, ccol_indices, row_indices, values, size, options)


def parts_of(tensor: Tensor) -> tuple[Tensor, ...]:
    """The index tensors and the values of a sparse tensor, as its constructor takes them."""
    if tensor.is_sparse:
        return tensor._indices(), tensor._values()
    if tensor.is_sparse_csr:
        return tensor.crow_indices(), tensor.col_indices(), tensor._values()
    return tensor.ccol_indices(), tensor.row_indices(), tensor._values()
