"""Products, sums and linear systems of sparse tensors, and their exchange with SciPy."""

import typing as _typing

from rushlight import _C, _sparse_creation
from rushlight._C.sparse import *
from rushlight._devices import Device as _Device
from rushlight._sparse_creation import (
    check_sparse_tensor_invariants as check_sparse_tensor_invariants,
)


def from_scipy(
    array: _typing.Any, *, dtype: _C.dtype | None = None, device: _Device = None
) -> _C.Tensor:
    """A copy of one of SciPy's sparse arrays or matrices.

    COO and CSC keep their layout, and other formats become CSR, with repeated entries summed.
    """
    if not hasattr(array, "tocsr"):
        raise TypeError(f"from_scipy: got {type(array).__name__}; expected a sparse array of SciPy")
    if array.format == "coo" or len(array.shape) != 2:
        coo = array.tocoo()
        rows = coo.coords if hasattr(coo, "coords") else (coo.row, coo.col)
        indices = _C.functions.stack([_C.tensor(row, dtype=_C.int64, device="cpu") for row in rows])
        values = _C.tensor(coo.data, dtype=dtype, device=device)
        return _sparse_creation.sparse_coo_tensor(indices, values, coo.shape, check_invariants=True)

    matrix = array.copy() if array.format == "csc" else array.tocsr(copy=True)
    # SciPy's own routines trust the indices.
    matrix.check_format(full_check=True)
    matrix.sum_duplicates()
    return _sparse_creation.sparse_compressed_tensor(
        _C.tensor(matrix.indptr, device="cpu"),
        _C.tensor(matrix.indices, device="cpu"),
        _C.as_tensor(matrix.data, dtype=dtype, device=device),
        matrix.shape,
        layout=_C.sparse_csc if matrix.format == "csc" else _C.sparse_csr,
        check_invariants=True,
    )


def to_scipy(input: _C.Tensor) -> _typing.Any:
    """A copy on the host as a `coo_array`, `csr_array` or `csc_array`, without its gradient."""
    import importlib  # Here, since nothing else needs SciPy.

    if input.layout == _C.strided or input.dense_dim() > 0:
        raise TypeError("to_scipy: input has dense dimensions; expected only sparse ones")
    scipy = importlib.import_module("scipy.sparse")
    *indices, values = (part.numpy(force=True).copy() for part in _sparse_creation.parts_of(input))
    if input.is_sparse:
        return scipy.coo_array((values, tuple(indices[0])), shape=tuple(input.shape))
    make = scipy.csr_array if input.is_sparse_csr else scipy.csc_array
    array = make((values, indices[1], indices[0]), shape=tuple(input.shape))
    array.check_format(full_check=True)
    return array
