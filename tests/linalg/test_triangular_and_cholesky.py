"""Triangular systems and Cholesky's factorisation, on each route and at its edges."""

import itertools

import numpy as np
import pytest

import rushlight as torch
from matrix_cases import LAYOUTS, combinations, laid_out, normal
from support import BLAS_DTYPES, cpu_threads, to_device, to_numpy

FLAGS = [False, True]


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def assert_close(tensor, expected):
    found = to_numpy(tensor)
    tolerance = 40 * np.finfo(found.dtype).eps * np.abs(expected).max(initial=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False)


def wide(a):
    return a.astype(np.result_type(a.dtype, float))


def lower_factor(rng, shape, dtype):
    """Well conditioned, with a positive diagonal or with ones in its place."""
    n = shape[-1]
    diagonal = np.eye(n) * rng.uniform(1, 2, shape)
    return (np.tril(normal(rng, shape, dtype), -1) / max(n, 2) + diagonal).astype(dtype)


def only_triangle(a, upper, unit=False):
    """With NaN wherever it is not to be read."""
    read = np.tri(a.shape[-1], k=-unit, dtype=bool)
    return np.where(read.T if upper else read, a, np.nan).astype(a.dtype)


def check_substitution(lower, b, device, upper, left, unit, layout="plain"):
    a = lower * np.exp(0.5j).astype(b.dtype) if np.iscomplexobj(b) else lower
    a = adjoint(a) if upper else a
    meant = np.where(unit & np.eye(a.shape[-1], dtype=bool), 1, wide(a))
    b = b if left else adjoint(b)
    x = torch.linalg.solve_triangular(
        laid_out(only_triangle(a, upper, unit), layout, device),
        laid_out(b, layout, device),
        upper=upper,
        left=left,
        unitriangular=unit,
    )
    assert_close(x, np.linalg.inv(meant) @ b if left else b @ np.linalg.inv(meant))


# Members, rows and right-hand sides.
SYSTEMS = [
    *[(300, n, k) for n, k in [(1, 1), (3, 2), (8, 1), (5, 8), (9, 9)]],
    *[(19, n, k) for n in (7, 16, 17, 32, 33, 64, 65) for k in (1, 6, 9, 40)],
    *[(batch, n, k) for batch in (1, 3) for n, k in [(129, 1), (140, 3), (150, 131), (300, 1)]],
]
QUICK_SYSTEMS = [
    ("complex64", (300, 3, 2)),
    ("float64", (19, 7, 9)),
    ("complex64", (19, 17, 9)),
    ("float32", (3, 140, 3)),
]


@pytest.mark.parametrize(
    ("dtype", "sizes"), combinations(BLAS_DTYPES, SYSTEMS, quick=QUICK_SYSTEMS)
)
def test_substitution_reads_only_its_triangle(dtype, sizes, device, rng):
    batch, n, k = sizes
    lower, b = lower_factor(rng, (batch, n, n), dtype), normal(rng, (batch, n, k), dtype)
    for upper, left, unit in itertools.product(FLAGS, repeat=3):
        check_substitution(lower, b, device, upper, left, unit)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("n", "k"), [(5, 1), (70, 1), (40, 9)])
def test_substitution_in_any_layout(layout, n, k, device, rng):
    lower, b = lower_factor(rng, (2, n, n), "complex64"), normal(rng, (2, n, k), "complex64")
    for upper, left in itertools.product(FLAGS, repeat=2):
        check_substitution(lower, b, device, upper, left, False, layout)


@pytest.mark.parametrize(
    ("of_a", "of_b", "n", "k"),
    [
        ((), (40,), 5, 1),
        ((), (3, 3), 40, 1),
        ((1,), (3,), 5, 2),
        ((3,), (), 5, 1),
        ((2, 1), (3,), 5, 2),
        ((0,), (), 5, 2),
        ((2,), (), 0, 2),
        ((2,), (), 5, 0),
    ],
)
def test_batches_broadcast(of_a, of_b, n, k, device, rng):
    lower = lower_factor(rng, (*of_a, n, n), "complex64")
    b = normal(rng, (*of_b, n, k), "complex64")
    for upper, left in itertools.product(FLAGS, repeat=2):
        check_substitution(lower, b, device, upper, left, False)
    x = torch.cholesky_solve(to_device(b, device), to_device(lower, device))
    assert_close(x, np.linalg.inv(wide(lower) @ adjoint(lower)) @ b)


def test_lazily_negated_inputs_and_outputs_on_inputs(device, rng):
    lower, b = lower_factor(rng, (4, 4), "float32"), normal(rng, (4, 4), "float32")

    def negated(a):
        return to_device((-1j * a).astype("complex64"), device).conj().imag

    assert negated(b).is_neg()
    x = torch.linalg.solve_triangular(negated(lower), negated(b), upper=False)
    assert_close(x, np.linalg.solve(lower, b))
    sides, matrix = to_device(b, device), to_device(lower @ lower.T, device)
    torch.linalg.cholesky(matrix, out=matrix)
    assert_close(matrix, lower)
    torch.linalg.solve_triangular(matrix, sides, upper=False, out=sides)
    assert_close(sides, np.linalg.solve(lower, b))


def test_the_older_triangular_solve(device, rng):
    a, b = normal(rng, (3, 3), "complex64") + 4 * np.eye(3, dtype="f"), normal(rng, (2, 3, 4), "F")
    result = to_device(b, device).triangular_solve(to_device(a, device), transpose=True)
    assert_close(result.solution, np.linalg.solve(np.triu(a).T, b))
    np.testing.assert_array_equal(to_numpy(result.cloned_coefficient), [a, a])


# Members and rows.
FACTORS = [
    *[(300, n) for n in (1, 2, 3, 6, 8, 10, 11)],
    *[(19, n) for n in (5, 16, 17, 24, 25, 32, 33, 48, 49, 64, 65, 96, 97, 129, 192, 193)],
    *[(batch, n) for batch in (1, 3) for n in (40, 130, 300, 400)],
]
QUICK_FACTORS = [
    ("complex64", (300, 3)),
    ("float64", (19, 5)),
    ("complex64", (19, 17)),
    ("float32", (3, 130)),
]
each_factor = pytest.mark.parametrize(
    ("dtype", "sizes"), combinations(BLAS_DTYPES, FACTORS, quick=QUICK_FACTORS)
)


@each_factor
def test_cholesky_reads_only_its_triangle(dtype, sizes, device, rng):
    batch, n = sizes
    lower = wide(lower_factor(rng, (batch, n, n), dtype))
    a = (lower @ adjoint(lower)).astype(dtype)
    if np.iscomplexobj(a):
        a.imag[:, range(n), range(n)] = 7
    for upper, layout in [(False, "plain"), (True, "plain"), (False, "adjoint"), (True, "strided")]:
        factor = torch.linalg.cholesky(
            laid_out(only_triangle(a, upper), layout, device), upper=upper
        )
        assert_close(factor, adjoint(lower) if upper else lower)
        assert not (factor.tril(-1) if upper else factor.triu(1)).any()


@each_factor
def test_a_failure_is_named_and_leaves_nan_from_its_row_on(dtype, sizes, device, rng):
    batch, n = sizes
    lower = wide(lower_factor(rng, (batch, n, n), dtype))
    member = batch // 2
    for row, column, value in [(0, 0, 0), (n // 2, n // 2, -1), (n - 1, n // 3, np.nan)]:
        a = (lower @ adjoint(lower)).astype(dtype)
        a[member, row, column] = value
        factor, info = torch.linalg.cholesky_ex(to_device(a, device))
        assert info.tolist() == [row + 1 if i == member else 0 for i in range(batch)]
        spoiled = to_numpy(factor.isnan())
        assert spoiled[member].diagonal()[row:].all()
        assert spoiled.sum() == np.tril(spoiled[member])[row:].sum()
        assert_close(factor.masked_fill(factor.isnan(), 0), lower * ~spoiled)
        with pytest.raises(torch.linalg.LinAlgError, match=rf"element {member}\b.* {row + 1} "):
            torch.linalg.cholesky(to_device(a, device))


def test_the_tiles_and_strips_that_only_the_cpu_has(rng):
    with cpu_threads(4):
        test_cholesky_reads_only_its_triangle("complex64", (2, 400), "cpu", rng)
        test_a_failure_is_named_and_leaves_nan_from_its_row_on("float32", (1, 400), "cpu", rng)
        test_solving_and_inverting_with_a_factor(True, "complex64", 257, "cpu", rng)
        test_substitution_reads_only_its_triangle("complex64", (2, 150, 131), "cpu", rng)
        test_substitution_in_any_layout("adjoint", 300, 33, "cpu", rng)
        test_batches_broadcast((), (900,), 50, 1, "cpu", rng)


@pytest.mark.parametrize("upper", FLAGS)
@pytest.mark.parametrize(
    ("dtype", "n"), combinations(BLAS_DTYPES, [1, 5, 129], quick=[("complex64", 5)])
)
def test_solving_and_inverting_with_a_factor(upper, dtype, n, device, rng):
    lower, b = lower_factor(rng, (2, n, n), dtype), normal(rng, (2, n, 3), dtype)
    factor = to_device(only_triangle(adjoint(lower) if upper else lower, upper), device)
    expected = np.linalg.inv(wide(lower) @ adjoint(lower))
    assert_close(to_device(b, device).cholesky_solve(factor, upper), expected @ b)
    inverse = factor.cholesky_inverse(upper)
    assert_close(inverse, expected)
    assert torch.equal(inverse, inverse.mH)
    factor[1, n // 2, n // 2] = 0
    with pytest.raises(torch.linalg.LinAlgError, match=rf"element 1, .* {n // 2 + 1} is zero"):
        factor.cholesky_inverse(upper)


def triangle(a, upper):
    return a.triu() if upper else a.tril()


DIFFERENTIABLE = {
    "left": lambda a, b, upper: torch.linalg.solve_triangular(a, b, upper=upper),
    "right": lambda a, b, upper: torch.linalg.solve_triangular(
        a, b.mT, upper=upper, left=False, unitriangular=True
    ),
    "cholesky": lambda a, b, upper: torch.linalg.cholesky(a + a.mH, upper=upper) @ b,
    "solve": lambda a, b, upper: torch.cholesky_solve(b, triangle(a, upper), upper),
    "inverse": lambda a, b, upper: torch.cholesky_inverse(triangle(a, upper), upper) @ b,
}


@pytest.mark.parametrize("upper", FLAGS)
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_first_and_second_derivatives(name, upper, rng):
    a = torch.from_numpy(normal(rng, (3, 3), "complex128") + 6 * np.eye(3)).requires_grad_()
    b = torch.from_numpy(normal(rng, (2, 3, 2), "complex128")).requires_grad_()
    for check in torch.autograd.gradcheck, torch.autograd.gradgradcheck:
        assert check(lambda a, b: DIFFERENTIABLE[name](a, b, upper), (a, b))


def test_the_slope_of_an_inverse_whose_square_overflows(device):
    factor = torch.tensor([[1e-11]], device=device)
    factor.requires_grad_().cholesky_inverse().backward()
    assert factor.grad.item() == pytest.approx(-2e33, rel=1e-5)


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ((3,), (3, 1), "input has shape"),
        ((3, 2), (3, 1), "square"),
        ((3, 3), (3,), "B has shape"),
        ((3, 3), (2, 3), "3 rows"),
        ((2, 3, 3), (3, 3, 1), "broadcast"),
    ],
)
def test_shapes_that_do_not_fit(a, b, message):
    with pytest.raises(RuntimeError, match=message):
        torch.linalg.solve_triangular(torch.ones(a), torch.ones(b), upper=True)
