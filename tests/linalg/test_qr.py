"""QR has LAPACK's reflectors on every route; test_residuals.py has the hard matrices."""

import functools

import numpy as np
import pytest
import scipy.linalg

import rushlight as torch
from hard_matrices import sample
from support import BLAS_DTYPES, cpu_threads, to_device, to_numpy

# Batch, rows, columns. On a GPU: a thread, a team, panels across subgroups, and high panels.
# On the CPU: lanes, and LAPACK with one block and with several.
QUICK = [
    ("float32", (70, 5, 3)),
    ("complex64", (3, 2, 4)),
    ("complex64", (19, 11, 2)),
    ("float32", (1, 150, 135)),
    ("float32", (2, 4200, 2)),
]
SHAPES = [
    (1, 1, 1),
    (3, 9, 1),
    (3, 1, 9),
    (17, 33, 20),
    (3, 45, 45),
    (2, 40, 700),
    (2, 600, 70),
    (1, 4500, 70),
]
SHAPES += [(2, 4200, 3), (1, 70000, 33), (1, 1100, 1100)]
CASES = QUICK + [
    pytest.param(dtype, shape, marks=pytest.mark.sweep) for dtype in BLAS_DTYPES for shape in SHAPES
]


def lapack_qr(a):
    wide = a.astype(np.result_type(a.dtype, np.float64))
    results = [scipy.linalg.qr(matrix, mode="raw")[0] for matrix in wide]
    return map(np.stack, zip(*results, strict=True))


def reflected(factors, tau, c, adjoint=False):
    c = c.astype(factors.dtype)
    steps = range(tau.shape[-1])
    for i in steps if adjoint else reversed(steps):
        v = factors[:, i:, i, None].copy()
        v[:, 0] = 1
        weight = (tau.conj() if adjoint else tau)[:, i, None, None]
        c[:, i:] -= weight * v * (v.conj().swapaxes(1, 2) @ c[:, i:])
    return c


def assert_close(tensor, expected):
    actual = to_numpy(tensor)
    tolerance = 500 * np.finfo(actual.dtype).eps * max(np.abs(expected).max(), 1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def with_clear_signs(a):
    """A diagonal that rounding cannot move across zero, on which a reflector's sign depends."""
    signs = np.resize([1, -1, -1], a.shape[-1])
    return (a + 3 * np.sqrt(max(a.shape[1:])) * signs * np.eye(*a.shape[1:])).astype(a.dtype)


@pytest.mark.parametrize(("dtype", "shape"), CASES, ids=str)
def test_factors_are_lapacks(dtype, shape, device):
    a = with_clear_signs(sample(shape, dtype))
    factors, tau = lapack_qr(a)
    k = tau.shape[-1]
    found = torch.geqrf(to_device(a, device))
    assert_close(found.a.tril(-1), np.tril(factors, -1))
    assert_close(found.tau, tau)
    q, r = torch.linalg.qr(to_device(a.conj().swapaxes(1, 2), device).mH)
    assert_close(r, np.triu(factors[:, :k]))
    assert_close(q, np.linalg.qr(a.astype(factors.dtype))[0])


@pytest.mark.parametrize(("dtype", "shape"), CASES, ids=str)
def test_products_with_reflectors(dtype, shape, device):
    factors, tau = lapack_qr(sample(shape, dtype))
    tau[:, 1::3] = 0
    c = sample((*shape[:2], 3), dtype)
    v, t, other = (to_device(x.astype(dtype), device) for x in (factors, tau, c))
    for adjoint in False, True:
        expected = reflected(factors, tau, c, adjoint)
        assert_close(torch.ormqr(v, t, other, transpose=adjoint), expected)
        assert_close(v.ormqr(t, other.mH, left=False, transpose=not adjoint).mH, expected)

    k = tau.shape[-1]
    identity = np.tile(np.eye(shape[1], k), (shape[0], 1, 1))
    fewer = min(k // 2, 40)
    expected = reflected(factors, tau[:, :fewer], identity)
    assert_close(torch.linalg.householder_product(v[..., :k], t[:, :fewer]), expected)


@pytest.mark.parametrize(("dtype", "shape"), QUICK, ids=str)
def test_a_triangle_is_left_alone(dtype, shape, device):
    a = np.triu(sample(shape, dtype).real).astype(dtype)
    factors, tau = torch.geqrf(to_device(a, device))
    np.testing.assert_array_equal(to_numpy(factors), a)
    assert not tau.any()


@pytest.mark.parametrize("shape", [(3, 2, 4), (19, 11, 2)], ids=str)
def test_each_column_and_each_remainder_has_its_own_scale(shape, device):
    a = with_clear_signs(sample(shape, "complex64"))
    scales = np.resize([2.0**110, 2.0**-90, 1], shape[-1]).astype("float32")
    factors, tau = lapack_qr(a)
    scaled = torch.geqrf(to_device(a * scales, device))
    assert_close(scaled.tau, tau)
    assert_close(scaled.a.triu() / to_device(scales, device), np.triu(factors))

    a[:, 1:] *= 1e-28
    a[:, 1:, 0] = 0
    assert_close(torch.geqrf(to_device(a, device)).tau, list(lapack_qr(a))[1])


@functools.cache
def factored_by_numpy(shape):
    a = with_clear_signs(sample(shape, "complex128"))
    return a, *np.linalg.qr(a)


@pytest.mark.parametrize("shape", [(1, 500, 450), (1, 100, 700), (1, 2500, 100)], ids=str)
@pytest.mark.parametrize("threads", [1, 2, 5])
def test_threads_share_one_matrix(shape, threads):
    a, q, r = factored_by_numpy(shape)
    with cpu_threads(threads):
        tensor = torch.tensor(a)
        found = torch.linalg.qr(tensor)
        turned = torch.ormqr(*tensor.geqrf(), tensor.mH, left=False).mH
    assert_close(found.Q, q)
    assert_close(found.R, r)
    assert_close(turned[:, : r.shape[1]], r)


def test_empty_matrices_have_an_identity_for_q(device):
    q, r = torch.linalg.qr(torch.empty(2, 3, 0, device=device), "complete")
    assert q.tolist() == [np.eye(3).tolist()] * 2
    assert r.shape == (2, 3, 0)
    assert torch.linalg.qr(torch.empty(0, 4, 3, device=device), "r").R.shape == (0, 3, 3)
    c = torch.arange(6.0, device=device).view(3, 2)
    assert torch.ormqr(c[:, :0], c[0, :0], c).tolist() == c.tolist()


def leaf(shape):
    return torch.from_numpy(sample(shape, "complex128")).requires_grad_()


def check_derivatives(function, *inputs):
    assert torch.autograd.gradcheck(function, inputs)
    assert torch.autograd.gradgradcheck(function, inputs)


@pytest.mark.parametrize("shape", [(3, 2), (2, 2), (2, 3)], ids=str)
@pytest.mark.parametrize("part", [slice(2), 0, 1], ids=["both", "Q", "R"])
def test_derivatives_of_qr(shape, part):
    check_derivatives(lambda a: torch.linalg.qr(a)[part], leaf(shape))


def test_derivatives_where_a_reflector_is_singular_or_trivial():
    v = leaf((3, 3))
    singular = 1 / (1 + v[1:, 0].abs().square().sum().item())
    tau = torch.tensor([singular, 0, 0.3 + 1j], dtype=v.dtype, requires_grad=True)
    check_derivatives(lambda v, tau: torch.linalg.householder_product(v, tau[:2]), v, tau)
    check_derivatives(lambda *x: torch.ormqr(*x, transpose=True), v, tau, leaf((3, 1)))
    check_derivatives(lambda *x: torch.ormqr(*x, left=False, transpose=True), v, tau, leaf((1, 3)))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: torch.linalg.qr(a, "full"), RuntimeError, "mode is 'full'"),
        (lambda a: torch.linalg.qr(a[0]), RuntimeError, "at least 2"),
        (lambda a: torch.linalg.qr(a, "r").R.sum().backward(), RuntimeError, "mode 'r'"),
        (lambda a: torch.linalg.qr(a, "complete").Q.sum().backward(), RuntimeError, "3 rows"),
        (lambda a: a.geqrf().tau.sum().backward(), NotImplementedError, "no derivative"),
        (lambda a: torch.orgqr(a.T, a[0]), RuntimeError, "no more columns than rows"),
        (lambda a: torch.orgqr(a, a[:, 0]), RuntimeError, "at most 2"),
        (lambda a: torch.orgqr(a, a), RuntimeError, "a vector for each matrix"),
        (lambda a: torch.ormqr(a, a[0], a, left=False), RuntimeError, "expected 3 columns"),
        (lambda a: torch.ormqr(a, a[0, :1], a), RuntimeError, "a last size of 2"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.ones(3, 2, requires_grad=True))
