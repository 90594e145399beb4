"""Element-wise work, reductions and scans."""

from bench.row import Row, complex_, real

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
