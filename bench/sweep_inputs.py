"""The tensors of the sweep, by the names that its cases use. Matrices are n by n."""

from collections.abc import Callable

import numpy as np

from bench.row import Array


def _normal(seed: int, *shape: int) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def _uniform(seed: int, low: float, high: float, *shape: int) -> Array:
    return low + (high - low) * np.random.default_rng(seed).random(shape, dtype=np.float32)


def _integers(seed: int, low: int, high: int, *shape: int) -> Array:
    return np.random.default_rng(seed).integers(low, high, shape)


def _permutation(count: int) -> Array:
    return np.random.default_rng(count).permutation(count)


INPUTS: dict[str, Callable[[int], Array]] = {
    "x": lambda n: _normal(1, n, n),
    "y": lambda n: _normal(2, n, n),
    "unit": lambda n: _uniform(3, 0.01, 0.99, n, n),
    "pos": lambda n: _uniform(4, 1.1, 9, n, n),
    "near_one": lambda n: _uniform(5, 0.999, 1.001, n, n),
    "z": lambda n: _normal(6, n, n, 2).view(np.complex64)[..., 0],
    "pairs": lambda n: _normal(6, n, n, 2),
    "triples": lambda n: _normal(7, n * n // 3, 3),
    "batch": lambda n: _normal(8, 4, n // 2, n // 2),
    "points": lambda n: _normal(9, n, min(n, 32)),
    "row": lambda n: _normal(10, n),
    "flat": lambda n: _normal(11, n * n),
    "blank": lambda n: _normal(23, n, n),
    "one": lambda n: _normal(12, 1),
    "edges": lambda n: np.sort(_normal(13, n)),
    "mask": lambda n: _integers(14, 0, 2, n, n) == 1,
    "other_mask": lambda n: _integers(15, 0, 2, n, n) == 1,
    "i": lambda n: _integers(16, 1, 1000, n, n),
    "j": lambda n: _integers(17, 1, 20, n, n),
    "columns": lambda n: _integers(18, 0, n, n, n),
    "order": _permutation,
    "orders": lambda n: (_permutation(n) + _integers(19, 0, n, n, 1)) % n,
    "rows": lambda n: _integers(20, 0, n, n),
    "counts": lambda n: _integers(21, 0, 3, n),
    "labels": lambda n: _integers(22, 0, n, n * n),
    "places": lambda n: (np.arange(n * n) * 1_000_003) % (n * n),
}
