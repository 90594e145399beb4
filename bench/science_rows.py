"""Linear algebra, Fourier transforms and sparse products."""

import dataclasses
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from bench.row import Array, Row, complex_, positive_definite, real, systems

Targets = tuple[float, float, float | None]
Work = Callable[..., Callable[[], Any]]


def calling(name: str, **keywords: Any) -> Work:
    function = operator.attrgetter(name)

    def work(torch: Any, *tensors: Any) -> Callable[[], Any]:
        call = function(torch)
        return lambda: call(*tensors, **keywords)

    return work


def batched(
    name: str,
    inputs: Callable[[int, int], list[Array]],
    work: Work,
    orders: tuple[int, ...],
    counts: tuple[int, int],
    targets: Targets,
) -> list[Row]:
    """A row for each order, whose size is the number of matrices; 2,000 of them differ."""

    def row(n: int) -> Row:
        def repeated(count: int) -> list[Array]:
            return [np.resize(each, (count, *each.shape[1:])) for each in inputs(2000, n)]

        cpu_count, gpu_count = (count if n == orders[0] else count - 123 for count in counts)
        return Row(f"{name}, n = {n}", repeated, work, (cpu_count,), (gpu_count,), targets)

    return [row(n) for n in orders]


def addmm(dtype: str, targets: Targets) -> Row:
    return Row(
        f"addmm, {dtype}",
        lambda n: [a.astype(dtype) for a in (complex_(n), complex_(n, n), complex_(n, n).T.copy())],
        calling("addmm", beta=0.5 - 1j, alpha=2 + 1j),
        (1024, 1001),
        (4096, 4001),
        targets,
        flops=lambda n: 8 * n**3,
    )


def general(count: int, n: int) -> list[Array]:
    return [real(count, n, n)]


NEAR_8 = (8, 7, 9)
MANY = (10_000, 100_000)
SOLVE = calling("linalg.solve")

LINALG = [
    addmm("complex64", (1, 2, 0.75)),
    addmm("complex128", (1, 1, None)),
    Row(
        "a @ b, float16",
        lambda n: [a.astype(np.float16) for a in (real(n, n), real(n, n).T.copy())],
        calling("mm"),
        (),
        (4096, 4001),
        (0.7, 0.9, None),
        compared=lambda result: result.float(),
        tolerance=1e-3,
    ),
    *batched(
        "a @ a.mH, complex64",
        lambda count, n: [complex_(count, n, n)],
        lambda torch, a: lambda: a @ a.mH,
        NEAR_8,
        MANY,
        (3, 5, 4),
    ),
    *batched("solve", systems, SOLVE, NEAR_8, MANY, (6, 5, 3)),
    *batched(
        "solve, complex64",
        lambda count, n: systems(count, n, complex_),
        SOLVE,
        NEAR_8,
        MANY,
        (6, 6, 4),
    ),
    *batched("solve", systems, SOLVE, (32, 31, 33), MANY, (4, 5, 3)),
    *batched("solve", systems, SOLVE, (64, 63, 65), (1000, 5000), (1.5, 5, 3)),
    *(
        dataclasses.replace(row, compared=lambda result: result[0] @ result[1])
        for row in batched("qr", general, calling("linalg.qr"), NEAR_8, (2000, 2000), (4, 100, 100))
    ),
    *batched("svdvals", general, calling("linalg.svdvals"), NEAR_8, (2000, 20_000), (5, 5, 4)),
    *batched(
        "eigvalsh", positive_definite, calling("linalg.eigvalsh"), NEAR_8, (2000, 20_000), (4, 3, 2)
    ),
]


def one_matrix(
    name: str,
    inputs: Callable[[int, int], list[Array]],
    flops_per_cube: float,
    compared: Callable[[Any], Any] = lambda result: result,
    gpu_size: int = 4000,
    **keywords: Any,
) -> Row:
    return Row(
        f"{name} of one matrix",
        lambda n: [array[0] for array in inputs(1, n)],
        calling(f"linalg.{name}", **keywords),
        (1000,),
        (gpu_size,),
        (0.7, 0.9, None),
        flops=lambda n: flops_per_cube * n**3,
        compared=compared,
        tolerance=1e-3,
    )


def invertible(count: int, n: int) -> list[Array]:
    return systems(count, n)[:1]


def triangular_systems(count: int, n: int) -> list[Array]:
    return [np.triu(positive_definite(count, n)[0]), real(count, n, n)]


# The operation counts are those of Golub and Van Loan, Matrix Computations.
FACTORISATIONS = [
    one_matrix("lu_factor", invertible, 2 / 3, lambda result: result[0]),
    one_matrix("solve", systems, 2 / 3),
    one_matrix("inv", invertible, 2),
    one_matrix("cholesky", positive_definite, 1 / 3),
    one_matrix("solve_triangular", triangular_systems, 1, upper=True),
    one_matrix("qr", general, 8 / 3, lambda result: result[1].abs()),
    one_matrix("eigh", positive_definite, 9, lambda result: result[0], gpu_size=2000),
    one_matrix("svd", general, 21, lambda result: result[1], gpu_size=1000),
]


def half_spectra(*shape: int) -> Array:
    """Those of real signals. PyTorch's CUDA makes something else of others."""
    spectra = complex_(*shape).copy()
    spectra.imag[..., [0, -1]] = 0
    return spectra


def transform(name: str, shape: tuple[int, ...], label: str) -> Row:
    """Its size is the number of transforms."""
    makers: dict[str, Callable[..., Array]] = {"rfft": real, "rfftn": real, "irfft": half_spectra}
    make = makers.get(name, complex_)
    length = math.prod(shape)
    keywords = {"dim": tuple(range(1, len(shape) + 1))} if name.endswith("n") else {}
    return Row(
        f"{name}, {label}",
        lambda count: [make(count, *shape)],
        calling(f"fft.{name}", **keywords),
        (max(1, (1 << 21) // length),),
        ((1 << 24) // length,),
        (0.5, 0.9, None),
        flops=lambda count: (2.5 if make is real else 5) * count * length * math.log2(length),
    )


TRANSFORMS = [
    *(transform("fft", (n,), f"length {n:,}") for n in (64, 1000, 1009, 4096, 10**6, 1 << 20)),
    transform("rfft", (400,), "length 400"),
    transform("rfft", (4096,), "length 4,096"),
    transform("irfft", (513,), "length 1,024"),
    transform("fftn", (1024, 1024), "1,024 x 1,024"),
    transform("rfftn", (96, 96, 96), "96 x 96 x 96"),
    Row(
        "stft, frames of 512",
        lambda samples: [real(8, samples), np.hanning(512).astype(np.float32)],
        lambda torch, x, window: lambda: torch.stft(x, 512, window=window, return_complex=True),
        (160_000,),
        (1_600_000,),
        (0.5, 0.9, None),
    ),
]


def sparse_product(label: str, lengths: Callable[[int], Array], columns: int | None) -> Row:
    """Its size is the order of the matrix, whose entries lie at even steps from a random column."""

    def inputs(n: int) -> list[Array]:
        counts = lengths(n)
        starts = np.concatenate([[0], np.cumsum(counts)])
        row = np.repeat(np.arange(n), counts)
        steps = n // counts
        first = np.random.default_rng(n).integers(steps)
        indices = first[row] + (np.arange(starts[-1]) - starts[row]) * steps[row]
        return [starts, indices, real(len(indices)), real(n, columns) if columns else real(n)]

    def work(torch: Any, starts: Any, indices: Any, values: Any, dense: Any) -> Callable[[], Any]:
        matrix = torch.sparse_csr_tensor(
            starts, indices, values, (len(dense), len(dense)), check_invariants=True
        )
        return lambda: matrix @ dense

    operand = f"{columns} columns" if columns else "vector"
    return Row(f"CSR @ {operand}, {label}", inputs, work, (100_000,), (500_000,), (0.7, 0.9, None))


def even_rows(n: int) -> Array:
    return np.full(n, 20)


def uneven_rows(n: int) -> Array:
    return np.minimum(np.random.default_rng(n).zipf(1.8, n), n // 10)


SPARSE = [
    sparse_product(label, lengths, columns)
    for columns in (None, 64)
    for label, lengths in (("20 a row", even_rows), ("uneven rows", uneven_rows))
]
