"""Batches of the matrices on which factorisations fail, after LAPACK Working Note 41.

Each function gives a dict from a description to a matrix of that dtype.
"""

import functools

import numpy as np


def _wide(dtype):
    return np.result_type(dtype, np.float64)


def gaussian(rng, shape, dtype):
    values = rng.standard_normal(shape)
    return values + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else values


def sample(shape, dtype):
    """Normal numbers, the same each time for a shape."""
    return gaussian(np.random.default_rng(shape), shape, dtype).astype(dtype)


def _unitary(rng, rows, columns, dtype):
    return np.linalg.qr(gaussian(rng, (rows, columns), dtype))[0]


def _falling(count, dtype):
    """From 1 down to the least that still leaves a correct digit."""
    return np.geomspace(1, 10 * np.finfo(dtype).eps, count)


def _at_the_ends_of_the_range(matrix, dtype):
    info = np.finfo(dtype)
    small = float(info.tiny) / float(info.eps)
    unit = matrix / np.abs(matrix).max(initial=info.eps)
    return {"near underflow": unit * small, "near overflow": unit / small}


def _rounded(matrices, dtype):
    return {name: matrix.astype(dtype) for name, matrix in matrices.items()}


@functools.lru_cache(maxsize=4)
def full_rank(rows, columns, dtype):
    rng = np.random.default_rng([rows, columns])
    k = min(rows, columns)
    left, right = _unitary(rng, rows, k, dtype), _unitary(rng, columns, k, dtype).T
    random = gaussian(rng, (rows, columns), dtype)
    # Without pivoting, the first step divides by almost nothing.
    off_diagonal = np.roll(np.eye(rows, columns), 1, axis=0) + 1e-9 * random
    matrices = {
        "random": random,
        "ill-conditioned": left * _falling(k, dtype) @ right,
        "equal singular values": left @ right,
        "in need of pivoting": off_diagonal,
        "with graded rows": random * rng.permutation(np.geomspace(1, 1e-6, rows))[:, None],
        "diagonal": np.eye(rows, columns) * random,
        **_at_the_ends_of_the_range(left * np.linspace(1, 2, k) @ right, dtype),
    }
    return _rounded(matrices, dtype)


def any_rank(rows, columns, dtype):
    rng = np.random.default_rng([rows, columns, 1])
    half = min(rows, columns) // 2
    with_gap = gaussian(rng, (rows, columns), dtype)
    with_gap[:, columns // 2 :][:, :1] = 0
    matrices = {
        "of half rank": gaussian(rng, (rows, half), dtype) @ gaussian(rng, (half, columns), dtype),
        "with a zero column": with_gap,
        "all ones": np.ones((rows, columns)),
        "zero": np.zeros((rows, columns)),
    }
    return full_rank(rows, columns, dtype) | _rounded(matrices, dtype)


def _with_eigenvalues(n, dtype):
    basis = _unitary(np.random.default_rng([n, 2]), n, n, dtype)

    def make(values):
        matrix = basis * values @ basis.conj().T
        return (matrix + matrix.conj().T) / 2

    return make


@functools.lru_cache(maxsize=2)
def positive_definite(n, dtype):
    make = _with_eigenvalues(n, dtype)
    spread = make(np.linspace(1, 2, n))
    grades = np.geomspace(1, 1e-6, n)
    matrices = {
        "well-conditioned": spread,
        "ill-conditioned": make(_falling(n, dtype)),
        "repeated eigenvalues": make(1 + np.arange(n) % 3),
        "graded": spread * np.outer(grades, grades),
        "identity": np.eye(n),
        **_at_the_ends_of_the_range(spread, dtype),
    }
    return _rounded(matrices, dtype)


def hermitian(n, dtype):
    make = _with_eigenvalues(n, dtype)
    random = gaussian(np.random.default_rng([n, 3]), (n, n), dtype)
    beside_diagonal = np.eye(n, k=1) + np.eye(n, k=-1)
    matrices = {
        "random": random + random.conj().T,
        "opposite eigenvalues": make((-1.0) ** np.arange(n)),
        "clustered eigenvalues": make(1 + np.finfo(dtype).eps * np.arange(n)),
        "of half rank": make(np.arange(n) % 2 * np.linspace(-1, 1, n)),
        "Wilkinson's": np.diag(np.abs(np.arange(n) - (n - 1) / 2)) + beside_diagonal,
        "with a zero diagonal": beside_diagonal,
        "all ones": np.ones((n, n)),
        "zero": np.zeros((n, n)),
    }
    return positive_definite(n, dtype) | _rounded(matrices, dtype)


def lower_triangular(n, dtype):
    """Factors, since a random triangle's inverse overflows."""
    factors = {
        name: np.linalg.qr(matrix.astype(_wide(dtype)), "r").T
        for name, matrix in full_rank(n, n, dtype).items()
    }
    return _rounded(factors, dtype)
