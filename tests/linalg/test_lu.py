"""LU factors, inverses and determinants, against SciPy and exact values."""

import itertools
import math

import numpy as np
import pytest
import scipy.linalg

import rushlight as torch
from hard_matrices import gaussian
from matrix_cases import combinations
from support import BLAS_DTYPES, to_device, to_numpy


def cases(quick, others):
    """Every dtype at the sizes of the `quick` cases and at the `others`."""
    sizes = dict.fromkeys([*(size for _, size in quick), *others])
    return combinations(BLAS_DTYPES, sizes, quick=quick)


# On a GPU: in threads, in teams and in blocks. On the CPU: in lanes, and in blocks if alone.
each_route = pytest.mark.parametrize(
    ("dtype", "n"),
    cases(
        [("float32", 3), ("complex128", 12), ("float32", 131)],
        [1, 2, 8, 10, 11, 17, 32, 33, 50, 64, 70, 128, 300],
    ),
)
TOGETHER_AND_ALONE = [np.s_[:], np.s_[-1:]]


def batch_of(shape, dtype):
    """Several groups and vectors, the last of them not full."""
    count = 70 if max(shape) <= 10 else 19 if max(shape) <= 70 else 2
    return gaussian(np.random.default_rng(shape), (count, *shape), dtype).astype(dtype)


def run(function, array, device, **keywords):
    result = function(to_device(array, device), **keywords)
    return tuple(map(to_numpy, result)) if isinstance(result, tuple) else to_numpy(result)


def assert_factors(factors, pivots, a):
    k = min(a.shape[-2:])
    for packed, exchanges, matrix in zip(factors.astype(complex), pivots, a.copy(), strict=True):
        for step, row in enumerate(exchanges - 1):
            matrix[[step, row]] = matrix[[row, step]]
        lower, upper = np.tril(packed[:, :k], -1) + np.eye(len(matrix), k), np.triu(packed[:k])
        bound = (k + 2) * np.finfo(a.dtype).eps * abs(lower) @ abs(upper)
        assert (abs(lower @ upper - matrix) <= bound).all()


def lapack_pivots(a):
    (getrf,) = scipy.linalg.get_lapack_funcs(["getrf"], [a])
    return np.array([getrf(matrix)[1] + 1 for matrix in a], "int32")


@pytest.mark.parametrize(
    ("dtype", "shape"),
    cases(
        [
            *(("float32", shape) for shape in [(3, 3), (131, 9), (131, 131), (131, 140)]),
            ("complex128", (12, 12)),
            ("complex128", (2100, 1)),
        ],
        [
            (1, 7),
            (7, 1),
            (5, 40),
            (10, 10),
            (33, 33),
            (70, 9),
            (70, 70),
            (64, 200),
            (200, 64),
            (1100, 40),
            (9000, 5),
        ],
    ),
)
def test_factors_have_lapacks_pivots(device, dtype, shape):
    a = batch_of(shape, dtype)
    for members in TOGETHER_AND_ALONE:
        factors, pivots = run(torch.linalg.lu_factor, a[members], device)
        assert_factors(factors, pivots, a[members])
        np.testing.assert_array_equal(pivots, lapack_pivots(a[members]), strict=True)


@each_route
def test_the_first_of_equal_pivots_wins_and_a_larger_one_by_any_margin(device, dtype, n):
    rng = np.random.default_rng(n)
    ties = rng.permutation(np.tril(np.ones((n, n))) * rng.choice([-1, 1], n))
    close = np.eye(n)
    close[:, 0] = 1 + np.finfo(dtype).eps * (np.arange(n) == n - 1)
    a = np.stack([ties, close]).astype(dtype)
    np.testing.assert_array_equal(run(torch.linalg.lu_factor, a, device)[1], lapack_pivots(a))


@each_route
def test_factors_without_pivoting(device, dtype, n):
    a = batch_of((n, n), dtype) + np.diag(np.linspace(1, 2 * n, n)).astype(dtype)
    for members in TOGETHER_AND_ALONE:
        factors, pivots = run(torch.linalg.lu_factor, a[members], device, pivot=False)
        assert (pivots == np.arange(1, n + 1)).all()
        assert_factors(factors, pivots, a[members])


@pytest.mark.parametrize("n", [3, 131])
def test_factors_that_do_not_exist_are_not_finite(device, n):
    a = np.eye(n, dtype="float32")[::-1].copy()
    with pytest.raises(torch.linalg.LinAlgError, match=r"pivot 1 is zero.*no pivoting"):
        run(torch.linalg.lu_factor, a, device, pivot=False)
    permutation, lower, _ = run(torch.linalg.lu, a, device, pivot=False)
    assert permutation.shape == (0,)
    assert not np.isfinite(lower).all()


@each_route
def test_elimination_goes_on_past_a_zero_column(device, dtype, n):
    a = batch_of((n, n), dtype)
    a[-1, :, [n // 2, n - 1]] = 0
    expected = [0] * (len(a) - 1) + [n // 2 + 1]
    for members in TOGETHER_AND_ALONE:
        factors, pivots, info = run(torch.linalg.lu_factor_ex, a[members], device)
        assert_factors(factors, pivots, a[members])
        assert info.tolist() == expected[members]
        assert run(torch.linalg.inv_ex, a[members], device)[1].tolist() == expected[members]
        sign, logarithm = run(torch.linalg.slogdet, a[members], device)
        assert (run(torch.det, a[members], device)[-1], sign[-1], logarithm[-1]) == (0, 0, -np.inf)
    for function in torch.linalg.lu_factor, torch.linalg.inv:
        with pytest.raises(torch.linalg.LinAlgError, match=f"batch element {len(a) - 1},"):
            run(function, a, device)


@pytest.mark.parametrize("n", [3, 131])
def test_pivots_whose_reciprocals_overflow(n):
    a = (batch_of((n, n), "float32") * 1e-39)[:1]
    factors, pivots = run(torch.linalg.lu_factor, a, "cpu")
    assert pivots[0, 0] == abs(a[0, :, 0]).argmax() + 1
    assert (abs(np.tril(factors, -1)) <= 1).all()


@each_route
def test_inverses_and_determinants(device, dtype, n):
    a = batch_of((n, n), dtype) / math.sqrt(n) + 3 * np.eye(n, dtype=dtype)[::-1]
    exact = a.astype(np.result_type(dtype, float))
    tolerance = 8 * n * np.finfo(dtype).eps
    for members in TOGETHER_AND_ALONE:
        # The second is stored by columns, and has the conjugate flag.
        stored = to_device(a[members].conj().swapaxes(1, 2), device)
        for tensor in to_device(a[members], device), stored.mH:
            inverse = to_numpy(tensor.inverse())
            assert (
                abs(inverse - np.linalg.inv(exact[members])).max() <= tolerance * abs(inverse).max()
            )
            sign, logarithm = np.linalg.slogdet(exact[members])
            found = torch.linalg.slogdet(tensor)
            np.testing.assert_allclose(to_numpy(found.sign), sign, atol=tolerance)
            np.testing.assert_allclose(to_numpy(found.logabsdet), logarithm, atol=tolerance)


@each_route
def test_a_determinant_is_exact_where_its_partial_products_leave_the_range(device, dtype, n):
    large = np.finfo(dtype).maxexp - 3
    exponents = np.repeat([large, -large, 0], [n // 2, n // 2, n % 2])
    unit = 1j if "complex" in dtype else -1
    a = np.stack([np.diag(np.exp2(exponents * way))[::-1] for way in (1, -1)]).astype(dtype)
    a[:, 0] *= unit
    expected = unit * (-1) ** (n // 2)
    assert run(torch.det, a, device).tolist() == [expected] * 2
    assert [part.tolist() for part in run(torch.slogdet, a, device)] == [[expected] * 2, [0, 0]]


@pytest.mark.parametrize("shape", [(300, 300), (400, 270), (270, 400)], ids=str)
def test_the_cpus_bands_give_the_same_bits_alone_and_in_a_batch(shape):
    a = batch_of(shape, "float64")
    factors, pivots = run(torch.linalg.lu_factor, a, "cpu")
    assert_factors(factors, pivots, a)
    np.testing.assert_array_equal(run(torch.linalg.lu_factor, a[1], "cpu")[0], factors[1])


@pytest.mark.sweep
def test_a_lone_matrix_with_long_columns(device):
    """On CUDA this is cuSOLVER's, which would drop the NaN."""
    a = batch_of((520, 520), "complex128")[:1]
    factors, pivots = run(torch.linalg.lu_factor, a, device)
    assert_factors(factors, pivots, a)
    np.testing.assert_allclose(run(torch.slogdet, a, device), np.linalg.slogdet(a), rtol=1e-10)
    np.testing.assert_allclose(run(torch.inverse, a, device), np.linalg.inv(a), atol=1e-10)
    a[0, 500, 3] = np.nan
    assert np.isnan(run(torch.det, a, device)).all()
    for function in torch.linalg.lu_factor_ex, torch.linalg.inv_ex:
        assert np.isnan(run(function, a, device)[0]).any()


def test_determinants_beyond_the_range_and_their_logarithms(device):
    diagonals = [[1e30] * 3, [-1e30] * 3, [1e-30] * 3, [1, 0, 1], [1, np.inf, 1], [1, 1, np.nan]]
    a = np.array([np.diag(diagonal) for diagonal in diagonals], "float32")
    determinants = [np.inf, -np.inf, 0, 0, np.inf, np.nan]
    np.testing.assert_array_equal(run(torch.det, a, device), determinants)
    logarithms = [90 * math.log(10), np.nan, -90 * math.log(10), -np.inf, np.inf, np.nan]
    np.testing.assert_allclose(run(torch.logdet, a, device), logarithms, rtol=2e-7)


@pytest.mark.parametrize(("left", "adjoint"), list(itertools.product([True, False], repeat=2)))
def test_lu_solve_broadcasts(device, left, adjoint):
    a, b = batch_of((3, 3), "complex64")[:2, None], batch_of((3, 4), "complex64")[:5]
    b = b if left else b.swapaxes(1, 2)
    factored = torch.linalg.lu_factor(to_device(a, device))
    x = to_numpy(torch.linalg.lu_solve(*factored, to_device(b, device), left=left, adjoint=adjoint))
    a = a.conj().swapaxes(-1, -2) if adjoint else a
    np.testing.assert_allclose(a @ x if left else x @ a, np.stack([b, b]), atol=1e-5)


@pytest.mark.parametrize("bad", [0, -1, 4, 2**31 - 1, -(2**31)])
def test_a_pivot_that_is_no_row(device, bad):
    factors = torch.eye(3, device=device)
    pivots = torch.tensor([2, bad, 3], dtype=torch.int32, device=device)
    with pytest.raises(RuntimeError, match=f"a pivot is {bad}; expected a row from 1 to 3"):
        torch.lu_solve(factors, factors, pivots).tolist()
    with pytest.raises(RuntimeError, match=f"a pivot is {bad};"):
        torch.lu_unpack(factors, pivots).P.tolist()


def cofactors(matrix):
    n = len(matrix)
    minor = lambda i, j: np.linalg.det(np.delete(np.delete(matrix, i, 0), j, 1))  # noqa: E731
    return np.array([[(-1) ** (i + j) * minor(i, j) for j in range(n)] for i in range(n)])


SINGULAR = [
    [[1, 2, 3], [4, 5, 6], [1, 2, 3]],
    [[1, 2, 3], [4, 5, 6], [7, 8, 9]],
    [[0, 2, 3], [0, 5, 6], [0, 8, 1]],
    [[0, 1, 0], [0, 0, 1], [0, 0, 0]],
    [[1, 2, 3], [2, 4, 6], [3, 6, 9]],
    np.zeros((3, 3)),
]


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("scale", [1, 1e-10, 1e15])
def test_the_slopes_of_a_determinant_are_its_cofactors(scale, create_graph):
    matrices = np.array([*SINGULAR, [[2, 1, 0], [1, 3, 1], [4, 1, 5]]], float)
    a = to_device((matrices * scale).astype("float32"), "cpu").requires_grad_()
    (slopes,) = torch.autograd.grad(a.det().sum(), a, create_graph=create_graph)
    expected = [cofactors(matrix) for matrix in matrices]
    np.testing.assert_allclose(to_numpy(slopes.detach()) / scale**2, expected, atol=1e-4)


@pytest.mark.parametrize("matrix", [SINGULAR[0], SINGULAR[2], np.eye(3)], ids=str)
def test_the_curvature_of_a_determinant(matrix):
    batch = torch.tensor(np.array([matrix, np.eye(3)], float), requires_grad=True)
    assert torch.autograd.gradgradcheck(torch.det, batch)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(
    ("function", "shape"),
    [
        *((lambda a: torch.linalg.lu(a)[1:], shape) for shape in [(3, 3), (4, 2), (2, 4)]),
        (lambda a: torch.linalg.lu_factor(a, pivot=False).LU, (3, 3)),
        (lambda a: torch.linalg.lu_solve(*a.lu(), a.sin(), left=False), (3, 3)),
        *((function, (3, 3)) for function in [torch.inverse, torch.det, torch.slogdet]),
    ],
)
def test_gradients(function, shape, dtype):
    a = to_device(batch_of(shape, dtype)[:2], "cpu").requires_grad_()
    assert torch.autograd.gradcheck(function, a)
    assert torch.autograd.gradgradcheck(function, a)


def test_tensors_as_matrices():
    a = batch_of((6, 6), "float32")[0].reshape(2, 3, 6)
    inverse = run(torch.linalg.tensorinv, a, "cpu")
    np.testing.assert_allclose(inverse, np.linalg.tensorinv(a), atol=1e-4)
    moved, b = np.moveaxis(a, 2, 0), a[..., 0] + a[..., 3]
    x = torch.linalg.tensorsolve(to_device(moved, "cpu"), to_device(b, "cpu"), dims=[0])
    np.testing.assert_allclose(to_numpy(x), [1, 0, 0, 1, 0, 0], atol=1e-4)


@pytest.mark.parametrize(
    "call",
    [
        lambda ones: torch.linalg.det(ones(2, 3)),
        lambda ones: torch.linalg.inv(ones(3)),
        lambda ones: torch.linalg.lu_factor(ones(2, 2).int()),
        lambda ones: torch.linalg.lu_solve(ones(2, 2), ones(2).long(), ones(2, 1)),
        lambda ones: torch.linalg.lu_solve(ones(2, 2), ones(3).int(), ones(2, 1)),
        lambda ones: torch.linalg.lu_solve(ones(2, 2), ones(2).int(), ones(3, 1)),
        lambda ones: torch.linalg.tensorinv(ones(2, 3), 1),
        lambda ones: torch.linalg.tensorinv(ones(1, 1), 3),
        lambda ones: torch.linalg.tensorsolve(ones(2, 2), ones(3)),
    ],
)
def test_wrong_arguments(call):
    with pytest.raises(RuntimeError, match=r"^linalg\.\w+: .*expected"):
        call(torch.ones)
