"""Sparse tensors whose dense values NumPy knows."""

import numpy as np
import pytest
import scipy.sparse

import rushlight as torch
from support import to_device, to_numpy

LAYOUTS = [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc]
each_layout = pytest.mark.parametrize("layout", LAYOUTS, ids=["coo", "csr", "csc"])


def whole_numbers(shape, dtype="float32", density=1.0, seed=0):
    """Their sums and products are exact in any order."""
    random = np.random.default_rng(seed)
    numbers = random.integers(1, 5, shape) * random.choice([-1, 1], shape)
    if np.dtype(dtype).kind == "c":
        numbers = numbers + 1j * random.integers(-4, 5, shape)
    return np.asarray(numbers * (random.random(shape) < density)).astype(dtype)


def from_matrix(matrix, layout, device, index_dtype="int64"):
    """Made of SciPy's parts. In the COO layout each entry comes twice, and out of order."""
    if layout == torch.sparse_coo:
        coo = scipy.sparse.coo_array(matrix)
        indices = np.tile([coo.row, coo.col], 2)[:, ::-1]
        values = np.concatenate([coo.data - np.ones_like(coo.data), np.ones_like(coo.data)])[::-1]
        return torch.sparse_coo_tensor(indices, to_device(values, device), matrix.shape)
    make = scipy.sparse.csr_array if layout == torch.sparse_csr else scipy.sparse.csc_array
    parts = make(matrix)
    return torch.sparse_compressed_tensor(
        parts.indptr.astype(index_dtype),
        parts.indices.astype(index_dtype),
        to_device(parts.data, device),
        matrix.shape,
        layout=layout,
    )


def assert_equal(tensor, expected, layout=None):
    assert layout is None or tensor.layout == layout
    np.testing.assert_array_equal(to_numpy(tensor.detach().to_dense()), expected, strict=True)
