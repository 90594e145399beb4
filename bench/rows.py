"""The work that is timed. Both libraries run the same source on the same values."""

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
    targets: tuple[float, float, float]
    # The arithmetic for a size, where that and not memory is the limit.
    flops: Callable[[int], float] | None = None


def real(*shape: int) -> Array:
    return np.random.default_rng([len(shape), *shape]).standard_normal(shape, dtype=np.float32)


def complex_(*shape: int) -> Array:
    return real(*shape, 2).view(np.complex64)[..., 0]


def systems(count: int, n: int) -> list[Array]:
    """Well-conditioned, so that results can be compared, and shuffled, so that LU must pivot."""
    matrices = real(count, n, n) + np.eye(n, dtype=np.float32) * (3 * n**0.5)
    order = np.random.default_rng(n).permuted(np.tile(np.arange(n), (count, 1)), axis=1)
    return [np.take_along_axis(matrices, order[..., None], axis=1), real(count, n, 1)]


LARGE_CPU = (10_000_000, 9_876_543)
LARGE_GPU = (64_000_000, 63_456_789)
SQUARE_CPU = (3200, 3137)
SQUARE_GPU = (8000, 7963, 8333)

ROWS = [
    Row(
        "a + b, 3 elements",
        lambda size: [real(size), real(size) + 1],
        lambda torch, a, b: lambda: a + b,
        (3,),
        (3,),
        targets=(4, 1.7, 1.7),
    ),
    Row(
        "sinh",
        lambda size: [real(size)],
        lambda torch, x: lambda: torch.sinh(x),
        LARGE_CPU,
        LARGE_GPU,
        targets=(10, 0.95, 0.95),
    ),
    Row(
        "acosh, complex64",
        lambda size: [complex_(size)],
        lambda torch, z: lambda: torch.acosh(z),
        LARGE_CPU,
        LARGE_GPU,
        targets=(10, 2, 1.5),
    ),
    *(
        Row(
            f"linalg.solve, n = {n}",
            lambda count, n=n: systems(count, n),  # type: ignore[misc]
            lambda torch, a, b: lambda: torch.linalg.solve(a, b),
            cpu_counts,
            gpu_counts,
            targets=(6, 5, 3),
        )
        for n, cpu_counts, gpu_counts in [
            (8, (10_000, 9_873), (100_000, 98_765)),
            (7, (10_000,), (100_000,)),
            (9, (10_000,), (100_000,)),
        ]
    ),
    Row(
        "addmm, complex64",
        lambda n: [complex_(n), complex_(n, n), complex_(n, n).T.copy()],
        lambda torch, c, a, b: lambda: torch.addmm(c, a, b, beta=0.5 - 1j, alpha=2 + 1j),
        (1024, 1001),
        (4096, 4001),
        targets=(0.7, 0.95, 0.5),
        flops=lambda n: 8 * n**3,
    ),
    Row(
        "a + b.T",
        lambda n: [real(n, n), real(n, n) + 1],
        lambda torch, a, b: lambda: a + b.T,
        SQUARE_CPU,
        SQUARE_GPU,
        targets=(2.5, 1.8, 1.7),
    ),
    Row(
        "sum",
        lambda size: [real(size) + 1],
        lambda torch, x: lambda: x.sum(),
        LARGE_CPU,
        LARGE_GPU,
        targets=(0.95, 0.95, 0.95),
    ),
    Row(
        "softmax, first dimension",
        lambda n: [real(n, n)],
        lambda torch, x: lambda: torch.softmax(x, 0),
        SQUARE_CPU,
        SQUARE_GPU,
        targets=(3, 10, 10),
    ),
    Row(
        "softmax, last dimension",
        lambda n: [real(n, n)],
        lambda torch, x: lambda: torch.softmax(x, -1),
        SQUARE_CPU,
        SQUARE_GPU,
        targets=(2, 1.3, 1.2),
    ),
    Row(
        "cumsum, first dimension",
        lambda n: [real(n, n)],
        lambda torch, x: lambda: torch.cumsum(x, 0),
        SQUARE_CPU,
        SQUARE_GPU,
        targets=(6, 6, 6),
    ),
]
