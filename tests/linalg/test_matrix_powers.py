"""The exponential, powers, and chains of products."""

import mpmath
import numpy as np
import pytest

import rushlight as torch
from matrix_cases import combinations, laid_out, normal
from support import BLAS_DTYPES, to_device, to_numpy


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def exponentials(matrices):
    with mpmath.workdps(30):
        return np.array(
            [mpmath.expm(mpmath.matrix(a.tolist())).tolist() for a in matrices], complex
        )


def largest(a):
    return np.abs(a).max((-2, -1))


@pytest.mark.parametrize(
    ("dtype", "n"),
    combinations(BLAS_DTYPES, [1, 5], quick=[("float32", 5), ("float32", 1)]),
)
def test_each_exponential_is_as_accurate_as_its_own_norm_allows(dtype, n, device, rng):
    scales = np.array([0, 1e-20, 1e-3, 0.15, 0.3, 2, 10, 1, 1])
    a = (normal(rng, (9, n, n), dtype) * scales[:, None, None]).astype(dtype)
    a[-2:, -1, 0] = np.nan, np.inf
    found = to_numpy(torch.linalg.matrix_exp(laid_out(a, "adjoint", device)))
    assert not np.isfinite(found[-2:].real).any()
    exact = exponentials(a[:-2])
    allowed = 4 * np.finfo(dtype).eps * (1 + np.abs(a[:-2]).sum(-2).max(-1))
    assert (largest(found[:-2] - exact) <= allowed * largest(exact)).all()


def test_an_exponential_in_double_precision(rng):
    test_each_exponential_is_as_accurate_as_its_own_norm_allows("complex128", 5, "cpu", rng)


E = np.e
EXPONENTIALS = [
    ([[1, 1e8], [0, -1]], [[E, 1e8 * np.sinh(1)], [0, 1 / E]]),
    ([[0, 1e30], [0, 0]], [[1, 1e30], [0, 1]]),
    ([[-3e38, 0], [-3e38, -3e38]], [[0, 0], [0, 0]]),
    ([[-50, 0], [0, 80]], [[E**-50, 0], [0, E**80]]),
    ([[0, 30], [-30, 0]], [[np.cos(30), np.sin(30)], [-np.sin(30), np.cos(30)]]),
]


def test_exponentials_at_the_ends_of_the_range(device):
    a, exact = np.array(EXPONENTIALS).swapaxes(0, 1)
    np.testing.assert_allclose(to_numpy(to_device(a.astype("f"), device).matrix_exp()), exact, 3e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_an_exponential_in_a_half_type_is_rounded_once(dtype, device, rng):
    a = to_device(normal(rng, (4, 4), "float32"), device).to(dtype)
    found = torch.matrix_exp(a)
    assert found.dtype == dtype
    exact = exponentials([to_numpy(a)])[0]
    np.testing.assert_allclose(to_numpy(found), exact, torch.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_derivatives_of_the_exponential(dtype, rng):
    scales = np.array([0, 0.1, 2])[:, None, None]
    a = torch.from_numpy(normal(rng, (3, 2, 2), dtype) * scales).requires_grad_()
    assert torch.autograd.gradcheck(torch.matrix_exp, a)
    assert torch.autograd.gradgradcheck(torch.matrix_exp, a)


@pytest.mark.parametrize("power", [0, 1, 2, 7, 12, -1, -5])
def test_powers(power, device, rng):
    a = (normal(rng, (2, 3, 3), "complex64") / 4 + np.eye(3)).astype("complex64")
    tensor = to_device(a, device)
    found = torch.linalg.matrix_power(tensor, power)
    assert found.data_ptr() != tensor.data_ptr()
    exact = np.linalg.matrix_power(a.astype(complex), power)
    assert (largest(to_numpy(found) - exact) < 1e-5 * largest(exact)).all()


def test_powers_of_integers_and_the_extreme_powers():
    assert torch.tensor([[1, 1], [1, 0]]).matrix_power(90)[0, 1] == 2880067194370816120
    swap = torch.tensor([[0.0, 1], [1, 0]])
    assert torch.equal(swap.matrix_power(2**63 - 1), swap)
    assert torch.equal(swap.matrix_power(-(2**63)), torch.eye(2))
    with pytest.raises(torch.linalg.LinAlgError):
        torch.ones(2, 2).matrix_power(-1)


@pytest.mark.parametrize("first", [(3,), (2, 3)])
@pytest.mark.parametrize("last", [(5,), (5, 1)])
def test_multi_dot_takes_vectors_at_its_ends(first, last, device, rng):
    arrays = [rng.integers(-9, 9, shape).astype("f") for shape in (first, (3, 4), (4, 5), last)]
    found = torch.linalg.multi_dot([to_device(array, device) for array in arrays])
    np.testing.assert_array_equal(to_numpy(found), np.linalg.multi_dot(arrays), strict=True)


def test_multi_dot_avoids_a_product_that_no_memory_holds():
    column = torch.ones(1_000_000, 1)
    assert torch.linalg.multi_dot([column, column.T, column, column.T, column])[0] == 1e12


@pytest.mark.parametrize(
    ("shapes", "message"),
    [([(2, 2)], "at least 2"), ([(2, 2), (2,), (2, 2)], "tensor 1"), ([(2, 3), (2,)], "2 rows")],
)
def test_multi_dot_names_the_tensor_that_does_not_fit(shapes, message):
    with pytest.raises(RuntimeError, match=message):
        torch.linalg.multi_dot([torch.ones(shape) for shape in shapes])
