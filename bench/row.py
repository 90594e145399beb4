"""What a row of the benchmark is. Both libraries run the same source on the same values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Row:
    name: str
    # The input arrays for a size.
    inputs: Callable[[int], list[Array]]
    # Given the library and the input tensors, the function to time.
    work: Callable[..., Callable[[], Any]]
    cpu_sizes: tuple[int, ...]
    gpu_sizes: tuple[int, ...]
    # The least ratio of PyTorch's time to ours that is aimed for on cpu, cuda and vulkan.
    targets: tuple[float, float, float | None]
    # The arithmetic for a size, where that and not memory is the limit.
    flops: Callable[[int], float] | None = None
    # The bytes that are read beside the inputs, such as a model's weights.
    held_bytes: int = 0
    # The part of a result on which the libraries must agree, and how closely in norm.
    compared: Callable[[Any], Any] = lambda result: result
    tolerance: float = 1e-5


def real(*shape: int) -> Array:
    """Normal numbers, which repeat after a prime number of them, since drawing more takes long."""
    count = min(math.prod(shape), 4_000_037)
    generator = np.random.default_rng([len(shape), *shape])
    return np.resize(generator.standard_normal(count, dtype=np.float32), shape)


def complex_(*shape: int) -> Array:
    return real(*shape, 2).view(np.complex64)[..., 0]


def systems(count: int, n: int, make: Callable[..., Array] = real) -> list[Array]:
    """Well-conditioned, so that results can be compared, and shuffled, so that LU must pivot."""
    matrices = make(count, n, n) + np.eye(n, dtype=np.float32) * (3 * n**0.5)
    order = np.random.default_rng(n).permuted(np.tile(np.arange(n), (count, 1)), axis=1)
    return [np.take_along_axis(matrices, order[..., None], axis=1), make(count, n, 1)]


def positive_definite(count: int, n: int) -> list[Array]:
    """The diagonal outweighs the random part, whose norm is near 3 times the root of n."""
    matrices = real(count, n, n)
    return [matrices + matrices.swapaxes(1, 2) + np.eye(n, dtype=np.float32) * (5 * n**0.5 + 9)]
