"""Scaled residuals in the manner of LAPACK's tests, which pass under 30.

Each function takes a batch of matrices as an array and as a tensor, and yields what it measured
with the figure for each member.
"""

import numpy as np

import rushlight as torch
from hard_matrices import gaussian
from support import to_device, to_numpy


def _wide(values):
    array = values if isinstance(values, np.ndarray) else to_numpy(values)
    return array.astype(np.result_type(array.dtype, np.float64))


def _norm(matrices):
    return np.abs(matrices).sum(-2).max(-1, initial=0)


def _adjoint(matrices):
    return matrices.conj().swapaxes(-1, -2)


def _in_roundings(error, scale, a):
    """Where the scale is zero, any error is too much."""
    return np.where(error == 0, 0, error / scale) / (np.finfo(a.dtype).eps / 2)


def _order(a):
    return max(*a.shape[-2:], 1)


def _misfit(product, a):
    return _in_roundings(_norm(product - a), _norm(_wide(a)), a) / _order(a)


def _departure_from_orthonormal(columns, a):
    gram = _adjoint(columns) @ columns
    return _in_roundings(_norm(gram - np.eye(gram.shape[-1])), 1, a) / _order(a)


def _unless(holds):
    """An exact property as a residual."""
    return np.where(holds.all(axis=tuple(range(1, holds.ndim))), 0, np.inf)


def _value_error(values, exact, a):
    largest = np.abs(exact).max(-1, initial=0)
    return _in_roundings(np.abs(values - exact).max(-1, initial=0), largest, a) / _order(a)


def _solution(a, tensor, solver):
    """The right-hand sides have the matrix's scale, so that the solution is in range."""
    n = a.shape[-1]
    for count in (1, 3):
        known = gaussian(np.random.default_rng(n), (n, count), a.dtype)
        b = (a @ known).astype(a.dtype)
        x = _wide(solver(to_device(b, tensor.device)))
        error = _norm(_wide(a) @ x - b)
        yield f"A X - B, {count} wide", _in_roundings(error, _norm(_wide(a)) * _norm(x), a)


def solve(a, tensor):
    yield from _solution(a, tensor, lambda b: torch.linalg.solve_ex(tensor, b).result)


def lu_solve(a, tensor):
    factors, pivots, _ = torch.linalg.lu_factor_ex(tensor)
    yield from _solution(a, tensor, lambda b: torch.linalg.lu_solve(factors, pivots, b))


def solve_triangular(a, tensor):
    solver = torch.linalg.solve_triangular
    yield from _solution(a, tensor, lambda b: solver(tensor, b, upper=False))
    yield from _solution(_adjoint(a), tensor, lambda b: solver(tensor.mH, b, upper=True))


def ldl_solve(a, tensor):
    factors, pivots, _ = torch.linalg.ldl_factor_ex(tensor, hermitian=True)
    solver = torch.linalg.ldl_solve
    yield from _solution(a, tensor, lambda b: solver(factors, pivots, b, hermitian=True))


def inv(a, tensor):
    inverse = _wide(torch.linalg.inv_ex(tensor).inverse)
    # A stable method keeps the residual small on one side only.
    error = np.minimum(*(_norm(p - np.eye(a.shape[-1])) for p in (a @ inverse, inverse @ a)))
    yield "A inv(A) - I", _in_roundings(error, _norm(_wide(a)) * _norm(inverse), a) / _order(a)


def lu(a, tensor):
    permutation, lower, upper = map(_wide, torch.linalg.lu(tensor))
    yield "P L U - A", _misfit(permutation @ lower @ upper, a)
    yield "triangles", _unless(lower == np.tril(lower)) + _unless(upper == np.triu(upper))
    # LAPACK compares complex pivots by the sum of their parts' magnitudes.
    yield "pivoting", _unless(np.abs(lower) <= (1.42 if np.iscomplexobj(a) else 1.002))


def cholesky(a, tensor):
    lower, info = torch.linalg.cholesky_ex(tensor)
    lower = _wide(lower)
    yield "L L^H - A", _misfit(lower @ _adjoint(lower), a)
    yield "triangle", _unless(lower == np.tril(lower))
    yield "info", _unless(to_numpy(info) == 0)


def qr(a, tensor):
    for mode in ("reduced", "complete"):
        q, r = map(_wide, torch.linalg.qr(tensor, mode))
        yield f"{mode} Q R - A", _misfit(q @ r, a)
        yield f"{mode} Q^H Q - I", _departure_from_orthonormal(q, a)
        yield f"{mode} triangle", _unless(r == np.triu(r))


def eigh(a, tensor):
    values, vectors = map(_wide, torch.linalg.eigh(tensor))
    yield "V W V^H - A", _misfit(vectors * values[:, None] @ _adjoint(vectors), a)
    yield "V^H V - I", _departure_from_orthonormal(vectors, a)
    yield "order", _unless(np.diff(values) >= 0)


def eigvalsh(a, tensor):
    exact = np.linalg.eigvalsh(_wide(a))
    yield "values", _value_error(_wide(torch.linalg.eigvalsh(tensor)), exact, a)


def eig(a, tensor):
    values, vectors = map(_wide, torch.linalg.eig(tensor))
    error = _norm(a @ vectors - vectors * values[:, None])
    yield "A V - V W", _in_roundings(error, _norm(_wide(a)) * _norm(vectors), a) / _order(a)


def svd(a, tensor):
    k = min(a.shape[-2:])
    for full in (False, True) if a.shape[-2] != a.shape[-1] else (True,):
        u, values, vh = map(_wide, torch.linalg.svd(tensor, full))
        yield "U S V^H - A", _misfit(u[..., :k] * values[:, None] @ vh[:, :k], a)
        yield "U^H U - I", _departure_from_orthonormal(u, a)
        yield "V^H V - I", _departure_from_orthonormal(_adjoint(vh), a)
        yield "order", _unless(np.diff(values) <= 0) + _unless(values >= 0)


def svdvals(a, tensor):
    exact = np.linalg.svd(_wide(a), compute_uv=False)
    yield "values", _value_error(_wide(torch.linalg.svdvals(tensor)), exact, a)
