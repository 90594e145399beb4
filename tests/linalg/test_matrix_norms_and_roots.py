"""Norms, condition numbers, square roots and polar factors against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.linalg

import rushlight as torch
from hard_matrices import sample
from support import to_device, to_numpy

ORDERS = ["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]
# Each dtype has its own GPU kernels to compile.
DTYPES = ["float32", pytest.param("complex64", marks=pytest.mark.sweep)]


def assert_close(tensor, expected, tolerance=2e-5):
    np.testing.assert_allclose(to_numpy(tensor), expected, rtol=tolerance, atol=tolerance)
    assert tensor.shape == expected.shape


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_norms_over_any_two_dimensions_at_any_scale(order, dtype, device):
    a = sample((3, 2, 3), dtype)
    for dim, keepdim, scale in [((2, 0), True, 1e30), ((0, -1), False, 1e-30)]:
        found = torch.linalg.norm(to_device(a * scale, device), order, dim, keepdim)
        assert_close(found / scale, np.linalg.norm(a, order, dim, keepdim))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_condition_of_regular_singular_and_nan_members(order, dtype, device):
    regular = sample((3, 3), dtype)
    a = np.stack([regular, np.diag([1, 0, 2]), regular * np.nan]).astype(dtype)
    expected = np.array([np.linalg.cond(regular, order), 0 if order == -2 else np.inf, np.nan])
    assert_close(torch.linalg.cond(to_device(a, device), order), expected)


def test_older_names_of_norms():
    a = torch.tensor([[3.0, 0], [0, -4]])
    assert [a.norm("nuc"), torch.nuclear_norm(a), torch.frobenius_norm(a, (0, 1))] == [7, 7, 5]
    assert torch.nuclear_norm(a[None], (2, 0), keepdim=True).tolist() == [[[3], [4]]]


@pytest.mark.parametrize("dtype", DTYPES)
def test_polar_factors(dtype, device):
    a = sample((3, 3), dtype)
    for found, expected in zip(
        torch.linalg.polar(to_device(a, device)), scipy.linalg.polar(a), strict=True
    ):
        assert_close(found, expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_square_root_of_definite_semidefinite_and_indefinite(dtype, device):
    b = sample((3, 3), dtype)
    definite = b @ b.conj().T
    of_rank_one = np.outer(b[0], b[0].conj())
    a = np.stack([np.tril(definite), of_rank_one, np.diag(np.float32([1, 2, -1]))])
    roots = torch.linalg.matrix_sqrth(to_device(a, device))
    assert_close(roots[0], scipy.linalg.sqrtm(definite))
    assert_close(roots[1] @ roots[1], of_rank_one)
    assert roots[2].isnan().all()


@pytest.mark.parametrize(
    ("function", "point"),
    [
        (torch.linalg.polar, np.eye(3, 2, dtype=complex)),
        (torch.linalg.polar, sample((2, 2), "complex128")),
        (lambda a: torch.linalg.matrix_sqrth(a + a.mH), np.eye(2, dtype=complex)),
        (lambda a: torch.linalg.matrix_sqrth(a @ a.mH), sample((2, 2), "complex128")),
    ],
)
def test_derivatives_also_at_repeated_values(function, point):
    inputs = [torch.from_numpy(point).requires_grad_()]
    assert torch.autograd.gradcheck(function, inputs)
    assert torch.autograd.gradgradcheck(function, inputs)


def test_vecdot_of_half_terms_that_overflow(device):
    x = to_device(np.float16([[300, 300, 1], [1, 2, 3]]), device)
    y = to_device(np.float16([300, -300, 2]), device)
    assert torch.linalg.vecdot(x, y).tolist() == [2, -294]
    assert torch.linalg.vecdot(x.T, y[:, None], dim=0).tolist() == [2, -294]
