"""LDL factors and general eigenvalues, which LAPACK finds on the host."""

import numpy as np
import pytest
import scipy.linalg

import rushlight as torch
from matrix_cases import laid_out, normal
from support import BLAS_DTYPES, to_device, to_numpy


@pytest.fixture
def rng():
    return np.random.default_rng(8)


def indefinite(rng, shape, dtype, hermitian):
    """Its zero diagonal needs blocks of 2 by 2."""
    lower = np.tril(normal(rng, shape, dtype), -1)
    return lower + (lower.conj() if hermitian else lower).swapaxes(-1, -2)


@pytest.mark.parametrize("hermitian", [False, True])
@pytest.mark.parametrize("dtype", BLAS_DTYPES)
@pytest.mark.parametrize("n", [4, 90])
def test_ldl_solves_indefinite_systems(hermitian, dtype, n, device, rng):
    a, b = indefinite(rng, (2, 1, n, n), dtype, hermitian), normal(rng, (3, n, 2), dtype)
    lower = np.where(np.tri(n), a, np.nan).astype(dtype)
    factors, pivots = torch.linalg.ldl_factor(
        laid_out(lower, "adjoint", device), hermitian=hermitian
    )
    assert (pivots < 0).any()
    assert not factors.triu(1).any()
    x = torch.linalg.ldl_solve(factors, pivots.long(), to_device(b, device), hermitian=hermitian)
    assert x.device == factors.device == pivots.device == to_device(b, device).device
    x = to_numpy(x)
    assert np.abs(a @ x - b).max() < 30 * n * np.finfo(dtype).eps * np.abs(x).max()


def test_ldl_of_singular_and_non_finite_members(device):
    a = to_device(
        np.array([[[4, 0], [2, 3]], [[1, 0], [1, 1]], [[1, 0], [np.inf, 1]]], "f"), device
    )
    factors, _, info = torch.linalg.ldl_factor_ex(a)
    assert info.tolist() == [0, 2, 0]
    assert factors[0].tolist() == [[4, 0], [0.5, 2]]
    assert factors[2].diagonal().isnan().all()
    with pytest.raises(torch.linalg.LinAlgError, match="batch element 1, where pivot 2"):
        torch.linalg.ldl_factor(a)


@pytest.mark.parametrize(
    "pivots",
    [[0, 2, 3], [1, 2, 4], [1, 2, -3], [-1, 2, 3], [-2, -3, 3], [-4, -4, 3], [1, 2, 2**32 + 3]],
)
def test_bad_pivots_are_refused(pivots):
    with pytest.raises(RuntimeError, match="expected those of ldl_factor"):
        torch.linalg.ldl_solve(torch.eye(3), torch.tensor(pivots), torch.ones(3, 1))


@pytest.mark.parametrize("hermitian", [False, True])
def test_ldl_has_a_derivative_only_for_the_right_hand_sides(hermitian, rng):
    a = torch.from_numpy(indefinite(rng, (4, 4), "complex128", hermitian))
    b = torch.from_numpy(normal(rng, (4, 2), "complex128")).requires_grad_()
    factors = torch.linalg.ldl_factor(a, hermitian=hermitian)
    assert torch.autograd.gradcheck(
        lambda b: torch.linalg.ldl_solve(*factors, b, hermitian=hermitian), b
    )
    with pytest.raises(NotImplementedError, match="derivative"):
        torch.linalg.ldl_factor(a.requires_grad_()).LD.real.sum().backward()


@pytest.mark.parametrize("dtype", BLAS_DTYPES)
@pytest.mark.parametrize("n", [1, 6, 40])
def test_eigenvalues_beside_non_finite_members(dtype, n, device, rng):
    a = normal(rng, (4, n, n), dtype)
    a[1, 0, -1], a[2, -1, 0] = np.nan, np.inf
    tensor = laid_out(a, "conjugate", device)
    values, vectors = map(to_numpy, torch.linalg.eig(tensor))
    alone = to_numpy(torch.linalg.eigvals(tensor))
    assert all(np.isnan(result[1:3]).all() for result in (values, vectors, alone))
    tolerance = 100 * n * np.finfo(dtype).eps
    for i in (0, 3):
        assert np.abs(a[i] @ vectors[i] - vectors[i] * values[i]).max() < tolerance
        assert np.abs(np.linalg.norm(vectors[i], axis=0) - 1).max() < tolerance
        assert np.abs(alone[i][:, None] - scipy.linalg.eigvals(a[i])).min(0).max() < tolerance


def of_vectors(a):
    values, vectors = torch.linalg.eig(a)
    return vectors.abs() * values.unsqueeze(-2)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("function", [torch.linalg.eigvals, of_vectors])
def test_derivatives_of_eig(dtype, function, rng):
    a = torch.from_numpy(normal(rng, (2, 3, 3), dtype)).requires_grad_()
    assert torch.autograd.gradcheck(function, a)
    assert torch.autograd.gradgradcheck(function, a)


def test_a_loss_that_depends_on_a_phase_is_refused(rng):
    a = torch.from_numpy(normal(rng, (3, 3), "complex128")).requires_grad_()
    with pytest.raises(RuntimeError, match="phase"):
        torch.linalg.eig(a).eigenvectors.imag.sum().backward()
