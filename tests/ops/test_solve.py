"""linalg.solve and solve_ex: backward errors in higher precision, and singular members."""

import numpy as np
import pytest
import scipy.linalg
from sklearn.datasets import load_digits

import rushlight as torch
from matrix_cases import LAYOUTS, combinations, laid_out, normal, widen
from support import BLAS_DTYPES, require, to_device, to_numpy

# Sizes for each way of solving, on every device.
SIZES = [3, 8, 12, 19, 131]
QUICK = [
    *((dtype, 3) for dtype in BLAS_DTYPES),
    ("float32", 8),
    ("complex64", 8),
    ("float32", 12),
    ("float64", 12),
    ("complex64", 19),
    ("float32", 131),
]


# A large matrix by itself takes another way on CUDA.
TOGETHER_AND_ALONE = [np.s_[:], np.s_[:1], np.s_[1:]]


def each_way(sizes=SIZES):
    quick = [case for case in QUICK if case[1] in sizes]
    return pytest.mark.parametrize(("dtype", "n"), combinations(BLAS_DTYPES, sizes, quick=quick))


@pytest.fixture
def rng():
    return np.random.default_rng(11)


def backward_error(x, a, b):
    """In epsilons, the largest change to a system that a column of x needs to solve it exactly."""
    assert x.dtype == a.dtype
    eps = np.finfo(a.dtype).eps
    a, x, b = widen(a), widen(x), widen(b)
    residual = abs(a @ x - b).max(axis=-2)
    size = abs(a).sum(axis=-1).max(axis=-1)[..., None] * abs(x).max(axis=-2) + abs(b).max(axis=-2)
    return (residual / size).max() / eps


def assert_solves(x, a, b):
    assert backward_error(x, a, b) <= 4


def solve(a, b, device):
    return to_numpy(torch.linalg.solve(to_device(a, device), to_device(b, device)))


def solve_ex(a, b, device):
    return map(to_numpy, torch.linalg.solve_ex(to_device(a, device), to_device(b, device)))


def systems(rng, dtype, batch, n, k=1):
    return normal(rng, (batch, n, n), dtype), normal(rng, (batch, n, k), dtype)


def batch_for(n):
    """Several groups and vectors, the last of them not full."""
    return 141 if n <= 8 else 19 if n <= 40 else 3


@each_way([1, 2, 3, 6, 7, 8, 10, 11, 12, 16, 19, 32, 33, 64, 65, 128, 131])
def test_backward_error(rng, device, dtype, n):
    a, b = systems(rng, dtype, batch_for(n), n)
    assert_solves(solve(a, b, device), a, b)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", BLAS_DTYPES)
@pytest.mark.parametrize("sizes", [range(n, n + 16) for n in range(1, 145, 16)], ids=str)
def test_backward_error_at_every_size(rng, device, dtype, sizes):
    for n in sizes:
        for batch, k in [(1, 1), (17, 5)]:
            a, b = systems(rng, dtype, batch, n, k)
            assert_solves(solve(a, b, device), a, b)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", BLAS_DTYPES)
@pytest.mark.parametrize("n", [257, 600])
def test_large_systems_are_as_accurate_as_with_scipy(rng, device, dtype, n):
    # Entries grow during elimination, so at these sizes LAPACK too exceeds four epsilons.
    a, b = systems(rng, dtype, 3, n, 5)
    reference = np.array([scipy.linalg.solve(*system) for system in zip(a, b, strict=True)])
    for members in TOGETHER_AND_ALONE:
        x = solve(a[members], b[members], device)
        assert backward_error(x, a[members], b[members]) <= 2 * backward_error(reference, a, b)


@pytest.mark.parametrize(
    ("dtype", "n"),
    combinations(BLAS_DTYPES, [*SIZES, 40], quick=[("complex64", 3), ("float32", 12)]),
)
def test_many_right_hand_sides(rng, device, dtype, n):
    for batch, k in [(9, 13), (1, 4099)]:
        a, b = systems(rng, dtype, batch, n, k)
        assert_solves(solve(a, b, device), a, b)


@pytest.mark.parametrize("layout", LAYOUTS[1:])
@pytest.mark.parametrize(
    ("dtype", "n"),
    combinations(BLAS_DTYPES, SIZES, quick=[("complex64", 3), ("complex64", 19), ("float32", 131)]),
)
def test_layouts(rng, device, dtype, n, layout):
    a, b = systems(rng, dtype, batch_for(n), n)
    left, right = laid_out(a, layout, device), laid_out(b, layout, device)
    assert_solves(to_numpy(torch.linalg.solve(left, right)), a, b)
    np.testing.assert_array_equal(to_numpy(left), a)
    np.testing.assert_array_equal(to_numpy(right), b)


@pytest.mark.parametrize("n", [3, 12])
@pytest.mark.parametrize(("left", "right"), [((), (4,)), ((4,), ()), ((2, 1), (3,))], ids=str)
def test_batches_broadcast(rng, device, n, left, right):
    a, b = normal(rng, (*left, n, n), "float32"), normal(rng, (*right, n, 5), "float32")
    x = solve(a, b, device)
    assert x.shape == (*np.broadcast_shapes(left, right), n, 5)
    assert_solves(x, a, b)


@pytest.mark.parametrize("b_shape", [(3,), (5, 3)], ids=str)
def test_vectors_on_the_right(rng, device, b_shape):
    a, b = normal(rng, (5, 3, 3), "float32"), normal(rng, b_shape, "float32")
    x = solve(a, b, device)
    assert x.shape == (5, 3)
    assert_solves(x[..., None], a, b[..., None])


@each_way()
def test_badly_scaled_systems(rng, device, dtype, n):
    a, b = systems(rng, dtype, 2, n)
    extreme = 1e30 if np.finfo(dtype).bits == 32 else 1e300
    scales = np.array([extreme, 1 / extreme], dtype)[:, None, None]
    a, b = a * scales, b * scales
    for members in TOGETHER_AND_ALONE:
        assert_solves(solve(a[members], b[members], device), a[members], b[members])


@each_way([3, 12, 19])
def test_pivots_at_the_ends_of_the_range(device, dtype, n):
    limits = np.finfo(dtype)
    diagonal = np.resize([0.9 * limits.max, 1.5 * limits.tiny, 1], n).astype(dtype)
    if "complex" in dtype:
        diagonal.imag = -diagonal.real
    x = solve(np.tile(np.diag(diagonal), (17, 1, 1)), diagonal, device)
    np.testing.assert_array_equal(x, np.ones((17, n)))


@each_way()
def test_a_permutation_is_undone_exactly(rng, device, dtype, n):
    a = np.array([rng.permutation(np.eye(n, dtype=dtype)) for _ in range(batch_for(n))])
    b = normal(rng, (len(a), n, 1), dtype)
    np.testing.assert_array_equal(solve(a, b, device), a.swapaxes(1, 2) @ b)


@each_way()
def test_zero_columns_are_found_in_order(rng, device, dtype, n):
    a, b = systems(rng, dtype, 5, n)
    a[0] = 0
    a[2, :, [1, n - 1]] = 0
    a[4, :, n - 1] = 0
    x, info = solve_ex(a, b, device)
    np.testing.assert_array_equal(info, np.array([1, 0, 2, 0, n], "int32"), strict=True)
    assert_solves(x[1::2], a[1::2], b[1::2])
    _, alone = solve_ex(a[2], b[2], device)
    assert alone == 2


@each_way([2, 3, 8, 12, 19, 32])
@pytest.mark.parametrize("factor", [1, -2])
def test_a_repeated_row_is_singular(rng, device, dtype, n, factor):
    a, b = systems(rng, dtype, 200, n)
    for matrix in a:
        source, target = rng.choice(n, 2, replace=False)
        matrix[target] = factor * matrix[source]
    _, info = solve_ex(a, b, device)
    np.testing.assert_array_equal(info, n)


@pytest.mark.parametrize("dtype", BLAS_DTYPES)
def test_a_single_singular_matrix_raises(device, dtype):
    with pytest.raises(torch.linalg.LinAlgError, match="singular"):
        solve(np.array([[1, 2], [2, 4]], dtype), np.ones(2, dtype), device)


@each_way()
def test_the_error_names_the_first_singular_member(rng, device, dtype, n):
    a, b = systems(rng, dtype, 15, n)
    a[[12, 14], 1] = 0
    with pytest.raises(torch.linalg.LinAlgError, match=r"[Bb]atch element 12\b"):
        solve(a, b, device)
    assert_solves(solve(a[:12], b[:12], device), a[:12], b[:12])


@each_way()
def test_members_that_are_not_finite_spoil_no_others(rng, device, dtype, n):
    a, b = systems(rng, dtype, 7, n)
    a[1] = np.nan
    a[3, n // 2, 1] = np.nan
    a[5] = np.inf
    x, _ = solve_ex(a, b, device)
    assert np.isnan(x[1::2]).any(axis=(1, 2)).all()
    assert_solves(x[::2], a[::2], b[::2])
    for member in (1, 3, 5):
        alone, _ = solve_ex(a[member], b[member], device)
        assert np.isnan(alone).any()


@pytest.mark.parametrize("shape", [(0, 3, 2), (2, 0, 2), (2, 3, 0)], ids=str)
def test_empty_sizes(rng, device, shape):
    x, info = solve_ex(*systems(rng, "float32", *shape), device)
    assert x.shape == shape
    np.testing.assert_array_equal(info, np.zeros(shape[0], "int32"), strict=True)


@pytest.mark.parametrize(
    "shapes",
    [[(3,), (3,)], [(2, 3), (2, 1)], [(3, 3), (2, 1)], [(3, 3), ()], [(2, 3, 3), (4, 3, 1)]],
    ids=str,
)
def test_wrong_shapes(device, shapes):
    with pytest.raises(RuntimeError, match=r"^linalg\.solve: "):
        torch.linalg.solve(*(torch.ones(shape, device=device) for shape in shapes))


@pytest.mark.parametrize(
    ("left", "right"), [("float32", "complex64"), ("int32", "int32"), ("float16", "float16")]
)
def test_wrong_dtypes(device, left, right):
    a, b = (torch.ones(2, 2, dtype=require(device, name), device=device) for name in (left, right))
    with pytest.raises(RuntimeError, match=rf"^linalg\.solve: .*{right}"):
        torch.linalg.solve(a, b)


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.sweep)])
def test_covariances_of_the_digits(device, dtype):
    images, labels = load_digits(return_X_y=True)
    classes = [images[labels == digit] for digit in range(10)]
    means = np.array([rows.mean(axis=0) for rows in classes])[..., None].astype(dtype)
    covariances = np.array([np.cov(rows.T) for rows in classes]).astype(dtype)

    # The first pixel is blank in every image, so a covariance needs a ridge to be solved with.
    _, info = solve_ex(covariances, means, device)
    np.testing.assert_array_equal(info, 1)

    ridged = covariances + np.eye(64, dtype=dtype)
    weights = solve(ridged, means, device)
    assert_solves(weights, ridged, means)
    for matrix, mean, found in zip(ridged.astype(float), means.astype(float), weights, strict=True):
        expected = scipy.linalg.solve(matrix, mean, assume_a="pos")
        bound = np.finfo(dtype).eps * np.linalg.cond(matrix) * np.linalg.norm(expected)
        assert np.linalg.norm(found - expected) <= bound
