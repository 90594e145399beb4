"""Slices, joins, norms, softmax and diagonals of sparse tensors, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.sparse
import scipy.special
from sparse_samples import assert_equal, each_layout, from_matrix, whole_numbers

import rushlight as torch
from support import to_device, to_numpy

MATRIX = whole_numbers((5, 4), density=0.6)
PICKS = np.array([3, 0, -1, 3, 1])


def check_slices_and_joins(x, array):
    for dim in range(-1, array.ndim):
        assert_equal(x.select(dim, -2), array.take(-2, dim))
        assert_equal(x.narrow_copy(dim, -3, 2), array.take([-3, -2], dim))
        for picks in (PICKS, PICKS[:0]):
            assert_equal(x.index_select(dim, to_device(picks, x.device)), array.take(picks, dim))
        assert_equal(torch.cat([x, -x, x], dim), np.concatenate([array, -array, array], dim))
        assert_equal(torch.stack([x, -x], dim), np.stack([array, -array], dim))
    assert_equal(x[2, 1], array[2, 1])
    assert_equal(x, array)


@each_layout
def test_slices_and_joins(device, layout):
    x = from_matrix(MATRIX, layout, device)
    check_slices_and_joins(x, MATRIX)
    assert_equal(torch.cat([x, x], 1), np.hstack([MATRIX, MATRIX]), layout)


@pytest.mark.parametrize("density", [0, 0.3])
@pytest.mark.parametrize("sparse_dim", [1, 2, 3])
def test_slices_and_joins_with_dense_dimensions(sparse_dim, density):
    array = whole_numbers((4, 5, 4), density=density)
    check_slices_and_joins(torch.tensor(array).to_sparse(sparse_dim), array)


@pytest.mark.parametrize(
    "use",
    [
        "x.select(0,5)",
        "x.narrow_copy(0,4,2)",
        "x.index_select(1,torch.tensor([4]))",
        "x.unsqueeze(3)",
        "x.index_select(1,torch.ones(1))",
        "torch.cat([x,x.T])",
        "torch.stack([x,x.T])",
        "torch.cat([x,x[0]])",
        "torch.sparse.softmax(x.long(),0)",
        "torch.sparse.spdiags(torch.eye(2),torch.tensor([1,1]),(2,2))",
        "torch.sparse.spdiags(torch.eye(2),torch.tensor([1]),(2,2))",
    ],
)
def test_bad_arguments(use):
    with pytest.raises((IndexError, RuntimeError), match=r"^[\w.]+: "):
        eval(use, {"torch": torch, "x": torch.tensor(MATRIX).to_sparse()})


@each_layout
@pytest.mark.parametrize("order", [0, 1, 2, np.inf, -np.inf])
def test_norms_count_the_zeros(layout, order):
    length = from_matrix(MATRIX, layout, "cpu").norm(order)
    assert length.item() == pytest.approx(np.linalg.norm(MATRIX.ravel(), order))


@each_layout
@pytest.mark.parametrize("dim", [0, -1])
def test_softmax_leaves_out_what_is_not_stored(device, layout, dim):
    scores = (MATRIX + 500 * (MATRIX != 0)).astype("float32")
    expected = scipy.special.log_softmax(np.where(scores != 0, scores, -1e9), dim)
    x = from_matrix(scores, layout, device)
    for name, values in (("log_softmax", expected), ("softmax", np.exp(expected))):
        result = getattr(torch.sparse, name)(x, dim)
        assert result.layout == layout
        np.testing.assert_allclose(to_numpy(result.to_dense()), values * (scores != 0), atol=2e-6)


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_gradient_of_softmax(dim):
    def function(values):
        x = torch.sparse_coo_tensor([[0, 0, 1, 1], [0, 1, 1, 1]], values)
        return torch.sparse.softmax(x, dim).to_dense()

    values = torch.tensor(whole_numbers((4, 2), "float64") / 3, requires_grad=True)
    assert torch.autograd.gradcheck(function, values)


@each_layout
@pytest.mark.parametrize("shape", [(4, 4), (3, 6), (6, 2), (0, 3)])
def test_diagonals(device, layout, shape):
    bands, offsets = whole_numbers((4, 4)), np.array([2, -1, 0, 9])
    x = torch.sparse.spdiags(to_device(bands, device), to_device(offsets, device), shape, layout)
    assert_equal(x, scipy.sparse.dia_array((bands, offsets), shape).toarray(), layout)
