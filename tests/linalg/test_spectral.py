"""Eigenvalues and singular values, beyond the matrices of test_residuals.py."""

import itertools

import numpy as np
import pytest

import residuals
import rushlight as torch
from hard_matrices import sample
from matrix_cases import LAYOUTS, combinations, laid_out
from rushlight.autograd import gradcheck, gradgradcheck
from support import BLAS_DTYPES, to_device, to_numpy

# On a GPU: a thread, the QR iteration, divide and conquer, and that after a reduction in steps.
ORDERS = [3, 12, 70, 130]
ROUTES = combinations(BLAS_DTYPES, ORDERS, quick=[("float32", 3), ("float32", 70)])
OPERATORS = ["eigh", "eigvalsh", "svd", "svdvals"]


def hermitian(lower):
    below = np.tril(lower, -1)
    return (
        below
        + below.conj().swapaxes(-1, -2)
        + (lower * np.eye(lower.shape[-1])).real.astype(lower.dtype)
    )


def results(name, tensor, *arguments):
    found = getattr(torch.linalg, name)(tensor, *arguments)
    return [to_numpy(part) for part in (found if isinstance(found, tuple) else [found])]


def assert_accurate(name, a, tensor):
    with np.errstate(all="ignore"):
        for what, figures in getattr(residuals, name)(a, tensor):
            assert figures.max() < 30, f"{what} is {figures.max()} for member {figures.argmax()}"


def hard_bands(n, dtype):
    """Diagonals, and what is beside them, that stall iterations or defeat deflation."""
    info = np.finfo(dtype)
    rows, ones = np.arange(n), np.ones(n)
    steep = np.geomspace(1, float(info.tiny) ** 0.9, n)
    valley = np.maximum(steep, steep[::-1])
    return [
        (rows % 2, ones),
        (rows != n // 2, ones),
        (0 * ones, ones),
        (info.eps * ones, ones),
        (ones, info.eps * (1 + rows % 7)),
        (ones, np.sqrt(info.eps) * ones),
        (steep, steep),
        (steep[::-1], steep[::-1]),
        (steep, steep[::-1]),
        (valley, valley),
        (np.abs(rows % 11 - 5), np.where(rows % 11 == 10, np.sqrt(info.eps), 1)),
        (info.max / 4 * (-1) ** rows, info.max / 4 * ones),
    ]


@pytest.mark.parametrize(("dtype", "n"), ROUTES)
@pytest.mark.parametrize("name", OPERATORS)
def test_hard_bands(name, dtype, n, device):
    a = np.stack([np.diag(d) + np.diag(e[:-1], 1) for d, e in hard_bands(n, dtype)]).astype(dtype)
    if name.startswith("eig"):
        a = hermitian(a.swapaxes(1, 2))
    assert_accurate(name, a, to_device(a, device))


@pytest.mark.parametrize("name", OPERATORS)
def test_every_matrix_of_signs(name, device):
    a = np.array(list(itertools.product([-1, 0, 1], repeat=9)), "float32").reshape(-1, 3, 3)
    if name.startswith("eig"):
        a = hermitian(a)
    assert_accurate(name, a, to_device(a, device))


@pytest.mark.parametrize(("dtype", "n"), ROUTES)
def test_diagonal_matrices_keep_their_small_eigenvalues(dtype, n, device):
    values = (np.geomspace(1e-10, 3, n) * (-1) ** np.arange(n)).astype(dtype).real
    tensor = to_device(np.stack([np.diag(values)] * 12).astype(dtype), device)
    found, vectors = results("eigh", tensor)
    assert (found == np.sort(values)).all()
    assert (results("eigvalsh", tensor)[0] == np.sort(values)).all()
    assert (np.abs(vectors) == np.eye(n)[:, np.argsort(values)]).all()


@pytest.mark.parametrize(("dtype", "n"), ROUTES)
@pytest.mark.parametrize("name", OPERATORS)
def test_a_member_has_the_same_bits_beside_any_others(name, dtype, n, device):
    a = sample((12, n, n), dtype)
    others = a.copy()
    others[0], others[2], others[3] = np.eye(n), 0, np.nan
    others[4, -1, 0] = np.inf
    pairs = zip(*(results(name, to_device(x, device)) for x in (a, others)), strict=True)
    for first, second in pairs:
        assert np.array_equal(first[[1, 5, 11]], second[[1, 5, 11]])
        assert np.isnan(second[3:5]).all()


@pytest.mark.parametrize(
    ("dtype", "n"),
    combinations(
        BLAS_DTYPES, ORDERS, quick=[("complex64", 3), ("complex128", 12), ("float32", 70)]
    ),
)
@pytest.mark.parametrize("triangle", ["L", "u"])
def test_only_one_triangle_counts(triangle, dtype, n, device):
    a = hermitian(sample((2, n, n), dtype))
    ignored = np.tri(n, k=-1, dtype=bool)
    given = np.where(ignored.T if triangle == "L" else ignored, np.nan, a).astype(dtype)
    if a.dtype.kind == "c":
        given.imag[:, np.arange(n), np.arange(n)] = np.inf
    values, vectors = results("eigh", to_device(given, device), triangle)
    tolerance = 30 * n * np.finfo(dtype).eps
    np.testing.assert_allclose(a @ vectors, vectors * values[:, None], rtol=0, atol=tolerance)
    alone = results("eigvalsh", to_device(given, device), triangle)[0]
    np.testing.assert_allclose(alone, np.linalg.eigvalsh(a), rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("layout", "n"),
    combinations(LAYOUTS, ORDERS, quick=[("adjoint", 12), ("strided", 12)]),
)
@pytest.mark.parametrize("name", ["eigh", "svd"])
def test_layouts(name, layout, n, device):
    a = sample((5, n, n), "complex128")
    if name == "eigh":
        a = hermitian(a)
    assert_accurate(name, a, laid_out(a, layout, device))


@pytest.mark.parametrize(
    ("rows", "columns"),
    combinations([1, 3, 16, 17, 300], [1, 3, 9, 60], quick=[(3, 1)]),
)
def test_oblong_matrices(rows, columns, device):
    a = sample((20, rows, columns), "float32")
    a[1], a[2] = 0, 1
    for name in ("svd", "svdvals"):
        assert_accurate(name, a, to_device(a, device))


@pytest.mark.sweep
@pytest.mark.parametrize(("batch", "n"), [(3000, 12), (30000, 20), (2100, 128)])
@pytest.mark.parametrize("name", OPERATORS)
def test_large_batches(name, batch, n, device):
    """On a GPU these take the largest kernels for threads, several rounds, and several pieces."""
    a = hermitian(sample((10, n, n), "float32"))
    found = results(name, to_device(a, device).repeat(batch // 10, 1, 1))
    values = found[1 if name == "svd" else 0].reshape(-1, 10, n)
    exact = np.linalg.eigvalsh(a) if name.startswith("eig") else np.linalg.svd(a)[1]
    assert np.abs(values - exact).max() < 1e-5 * n
    if len(found) > 1:
        left, right = (found[0], found[2]) if name == "svd" else (found[1], found[1].swapaxes(1, 2))
        product = left * values.reshape(-1, 1, n) @ right
        assert np.abs(product.reshape(-1, 10, n, n) - a).max() < 1e-5 * n


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_a_batch_of_large_matrices_on_the_cpu(dtype):
    a = hermitian(sample((5, 401, 401), dtype))
    assert_accurate("eigh", a, torch.from_numpy(a))


def test_batch_dimensions_and_lazy_negation(device):
    z = sample((2, 1, 3, 3, 3), "complex64")
    tensor = to_device(z, device).conj().imag.expand(2, 2, 3, 3, 3)
    expected = np.linalg.eigvalsh(-z.imag).repeat(2, 1)
    np.testing.assert_allclose(to_numpy(torch.linalg.eigvalsh(tensor)), expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(2, 3, 0), (2, 0, 3), (0, 3, 3)])
def test_empty_matrices_have_a_full_basis(shape, device):
    u, values, vh = results("svd", torch.empty(shape, device=device))
    assert values.shape == (shape[0], min(shape[1:]))
    for basis, n in (u, shape[1]), (vh, shape[2]):
        assert np.array_equal(basis, np.broadcast_to(np.eye(n), (shape[0], n, n)))


def test_the_older_svd():
    a = sample((2, 4, 3), "complex128")
    found = torch.from_numpy(a).svd()
    np.testing.assert_allclose(to_numpy(found.U * found.S[:, None] @ found.V.mH), a, atol=1e-13)
    u, values, v = torch.svd(torch.from_numpy(a), compute_uv=False)
    assert (u.shape, v.shape) == ((2, 4, 4), (2, 3, 3))
    assert not u.any()
    assert not v.any()
    np.testing.assert_allclose(to_numpy(values), np.linalg.svd(a)[1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: torch.linalg.eigh(torch.ones(2, 3)), "linalg.eigh: .*square"),
        (
            lambda: torch.linalg.eigvalsh(torch.ones(2, 2), "both"),
            "linalg.eigvalsh: UPLO is 'both'",
        ),
        (lambda: torch.linalg.svdvals(torch.ones(3)), "linalg.svdvals: A has"),
        (lambda: torch.linalg.svd(torch.ones(2, 2).long()), "int64"),
        (
            lambda: torch.linalg.svd(torch.ones(2, 2), driver="gesvd"),
            "None for a tensor on the CPU",
        ),
        (lambda: torch.linalg.svd(torch.ones(2, 2, device="meta"), driver="qr"), "'gesvdj'"),
    ],
)
def test_errors(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()


def through_eigh(a):
    values, vectors = torch.linalg.eigh(a + a.mH)
    return values, vectors.abs(), vectors * values.exp() @ vectors.mH


def through_svd(a):
    u, values, vh = torch.linalg.svd(a)
    u, vh = u[:, : len(values)], vh[: len(values)]
    return values, u.abs(), vh.abs(), u @ vh, torch.linalg.svdvals(a)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(
    ("function", "shape"),
    [(through_eigh, (3, 3)), *((through_svd, s) for s in [(2, 2), (3, 2), (2, 3)])],
)
def test_two_derivatives(function, shape, dtype):
    a = torch.from_numpy(sample(shape, dtype)).requires_grad_()
    assert gradcheck(function, [a])
    assert gradgradcheck(function, [a])


@pytest.mark.parametrize(
    "values_of",
    [
        torch.linalg.eigvalsh,
        torch.linalg.svdvals,
        lambda a: torch.linalg.eigh(a)[0],
        lambda a: a.svd().S,
    ],
)
def test_equal_values_have_a_gradient(values_of, device):
    a = torch.eye(3, device=device, requires_grad=True)
    values_of(a).sum().backward()
    np.testing.assert_allclose(to_numpy(a.grad), np.eye(3), atol=1e-6)


@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_the_slope_of_the_nearest_rotation_at_any_scale(scale, device):
    stretches, weights = np.array([3.0, 2, 1]), sample((3, 3), "float32")
    a = to_device(np.diag(stretches * scale).astype("float32"), device).requires_grad_()
    u, _, vh = torch.linalg.svd(a)
    (u @ vh).backward(to_device(weights, device))
    expected = (weights - weights.T) / (stretches + stretches[:, None])
    np.testing.assert_allclose(to_numpy(a.grad) * scale, expected, atol=1e-6)


@pytest.mark.parametrize("vectors_of", [lambda a: torch.linalg.eigh(a)[1], lambda a: a.svd().U])
def test_a_loss_may_not_depend_on_the_phase(vectors_of):
    a = torch.from_numpy(sample((3, 3), "complex128")).requires_grad_()
    with pytest.raises(RuntimeError, match="phase"):
        vectors_of(a).imag.sum().backward()
