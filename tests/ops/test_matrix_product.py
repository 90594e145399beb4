"""Products of matrices and vectors against NumPy in higher precision."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rushlight as torch
from matrix_cases import LAYOUTS, combinations, laid_out, normal, widen
from support import BLAS_DTYPES, INTEGERS, require, to_device, to_numpy


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def assert_product(result, a, b, bias=None, alpha=1, beta=1):
    """Each element is within a few roundings of the size of its terms."""
    expected = alpha * (widen(a) @ widen(b))
    size = abs(alpha) * (abs(widen(a)) @ abs(widen(b)))
    if bias is not None:
        expected = expected + beta * widen(bias)
        size = size + abs(beta * widen(bias))
    found = to_numpy(result)
    assert (found.dtype, found.shape) == (a.dtype, expected.shape)
    assert np.all(abs(found - expected) <= 6 * np.finfo(a.dtype).eps * size)


def factors(dtype):
    return (
        {"alpha": 0.5 - 2j, "beta": -1.5 + 0.25j}
        if "complex" in dtype
        else {"alpha": -2, "beta": 0.5}
    )


def check_baddbmm(rng, device, dtype, shape, layouts=("plain",) * 3):
    batch, m, k, n = shape
    arrays = [normal(rng, (batch, *sizes), dtype) for sizes in [(m, n), (m, k), (k, n)]]
    tensors = [laid_out(x, layout, device) for x, layout in zip(arrays, layouts, strict=True)]
    bias, a, b = arrays
    assert_product(torch.baddbmm(*tensors, **factors(dtype)), a, b, bias, **factors(dtype))


# Batch, m, k and n: every kind of tile, whole and ragged, and each of the CPU's routines.
SHAPES = [
    (1, 1, 1, 1),
    (1, 1, 300, 1),
    (37, 3, 2, 3),
    (70, 8, 8, 8),
    (19, 7, 5, 13),
    (3, 1, 50, 45),
    (3, 45, 50, 1),
    (2, 33, 1, 31),
    (1, 67, 35, 129),
    (20, 128, 24, 128),
    (9, 16, 16, 16),
    (140, 200, 9, 3),
    (140, 6, 33, 250),
    (140, 124, 40, 12),
    (140, 60, 20, 64),
    (36, 255, 17, 253),
]
QUICK = [
    *((dtype, (19, 7, 5, 13)) for dtype in BLAS_DTYPES),
    *(("float32", shape) for shape in SHAPES[:9]),
    ("complex64", (20, 128, 24, 128)),
]
# A shape for the CPU's lanes, for its blocks, and for its gemv either way round.
ROUTINES = [(21, 4, 4, 4), (2, 6, 4, 8), (2, 1, 4, 8), (2, 8, 4, 1)]


@pytest.mark.parametrize(("dtype", "shape"), combinations(BLAS_DTYPES, SHAPES, quick=QUICK))
def test_sizes(rng, device, dtype, shape):
    check_baddbmm(rng, device, dtype, shape)


# Batches whose size a GPU fits its tiles to: several to a group, one, and one of several.
LARGE_BATCHES = [(3300, 9, 9, 9), (5301, 10, 12, 5), (301, 33, 17, 31), (257, 6, 3, 190)]
LARGE_BATCHES += [(256, 96, 20, 100), (500, 24, 24, 24)]


@pytest.mark.parametrize(
    ("dtype", "shape", "layout"),
    combinations(
        BLAS_DTYPES,
        LARGE_BATCHES,
        ["plain", "adjoint"],
        quick=[
            ("complex64", LARGE_BATCHES[0], "adjoint"),
            ("float32", LARGE_BATCHES[2], "plain"),
            ("float32", LARGE_BATCHES[5], "adjoint"),
        ],
    ),
)
def test_large_batches(rng, device, dtype, shape, layout):
    check_baddbmm(rng, device, dtype, shape, ("plain", "plain", layout))


# Batches that a GPU moves as one stretch of memory, which ends within a group and within a vector.
PACKED_BATCHES = [(5351, 7, 7, 7), (2523, 8, 3, 13), (65_537, 2, 3, 2), (1167, 15, 16, 15)]
PACKED_BATCHES += [(4099, 8, 8, 8), (3237, 9, 9, 9)]


@pytest.mark.parametrize(
    ("dtype", "shape", "layout"),
    combinations(
        BLAS_DTYPES,
        PACKED_BATCHES,
        ["plain", "adjoint"],
        quick=[
            ("complex64", PACKED_BATCHES[0], "adjoint"),
            ("float32", PACKED_BATCHES[1], "plain"),
        ],
    ),
)
def test_packed_batches(rng, device, dtype, shape, layout):
    batch, m, k, n = shape
    a, b = normal(rng, (batch, m, k), dtype), normal(rng, (batch, k, n), dtype)
    left = laid_out(a, layout, device)
    assert_product(left @ to_device(b, device), a, b)
    assert_product(left @ left.mH, a, a.conj().mT)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("layout", ["plain", "adjoint", "strided"])
def test_blocks_of_the_cpu(rng, dtype, layout):
    """Several blocks each way, ragged, with operands that are too far apart to be read in place."""
    bias, a, b = (normal(rng, shape, dtype) for shape in [(101, 291), (101, 530), (530, 291)])
    tensors = [laid_out(x, layout, "cpu") for x in (bias, a, b)]
    found = to_numpy(torch.addmm(*tensors, **factors(dtype)))
    expected = factors(dtype)["beta"] * bias + factors(dtype)["alpha"] * (a @ b)
    np.testing.assert_allclose(found, expected, rtol=0, atol=4000 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", BLAS_DTYPES)
def test_every_width_in_place_on_the_cpu(rng, dtype):
    """A row's last vector overlaps the one before it, which must not be added to twice."""
    for n in range(2, 100):
        bias, a, b = (normal(rng, shape, dtype) for shape in [(7, n), (7, 3), (3, n)])
        result = to_device(bias, "cpu").addmm_(to_device(a, "cpu"), to_device(b, "cpu"), beta=3)
        assert_product(result, a, b, bias, beta=3)


@pytest.mark.parametrize("layout", LAYOUTS[1:])
@pytest.mark.parametrize("shape", ROUTINES, ids=str)
def test_layouts(rng, device, shape, layout):
    for layouts in [
        (layout, layout, "plain"),
        ("plain", "plain", layout),
        ("plain", layout, layout),
    ]:
        check_baddbmm(rng, device, "complex64", shape, layouts)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("layout", LAYOUTS[1:])
@pytest.mark.parametrize("shape", SHAPES[1:], ids=str)
def test_layouts_at_every_size(rng, device, dtype, shape, layout):
    check_baddbmm(rng, device, dtype, shape, (layout,) * 3)


@pytest.mark.parametrize(
    ("dtype", "shape"), [("complex128", (1, 1, 70001, 1)), ("float32", (3, 5, 9000, 7))], ids=str
)
def test_long_inner_dimension(rng, device, dtype, shape):
    check_baddbmm(rng, device, dtype, shape)


# Rows that are whole vectors or not, one part or several, in either order of the operands.
VECTOR_SHAPES = [(2, 5, 256, 1), (2, 1, 259, 6), (1, 3, 20_000, 1), (3, 1, 9001, 1)]


@pytest.mark.parametrize("layout", ["plain", "adjoint", "strided"])
@pytest.mark.parametrize("shape", VECTOR_SHAPES, ids=str)
def test_products_with_vectors(rng, device, shape, layout):
    check_baddbmm(rng, device, "complex64", shape, (layout, "conjugate", layout))


@pytest.mark.parametrize("inner", [252, 768, 1028, 3072, 4100, 1023])
def test_rows_for_each_size_of_team(rng, device, inner):
    check_baddbmm(rng, device, "float32", (2, 5, inner, 1))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(2, 1, 203, 1101), (1, 3, 2101, 45), (2, 531, 67, 4)])
def test_a_large_matrix_times_few_vectors_on_the_cpu(rng, dtype, shape):
    for layout in LAYOUTS:
        check_baddbmm(rng, "cpu", dtype, shape, (layout,) * 3)


def test_a_long_dot_product_is_accurate(device):
    x = torch.full((3_000_001,), 0.1, device=device)
    assert x.dot(x).item() == pytest.approx(x.numel() * float(np.float32(0.1)) ** 2, rel=2e-6)


@pytest.mark.parametrize(
    ("dtype", "shape"),
    combinations(
        INTEGERS,
        [(2, 9, 35, 20), *VECTOR_SHAPES],
        quick=[
            *((dtype, (2, 9, 35, 20)) for dtype in INTEGERS),
            ("int8", VECTOR_SHAPES[2]),
            ("uint64", VECTOR_SHAPES[1]),
        ],
    ),
)
def test_integers_wrap_exactly(rng, device, dtype, shape):
    batch, m, k, n = shape
    limits = np.iinfo(dtype)
    bias, a, b = (
        rng.integers(limits.min, limits.max, sizes, dtype)
        for sizes in [(n,), (batch, m, k), (batch, k, n)]
    )
    found = torch.baddbmm(*(to_device(x, device) for x in (bias, a, b)), beta=3, alpha=5)
    np.testing.assert_array_equal(to_numpy(found), 3 * bias + 5 * (a @ b), strict=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("shape", [(2, 40, 6000, 40), *VECTOR_SHAPES[::2]], ids=str)
def test_half_types_are_summed_in_float32_and_rounded_once(rng, device, dtype, shape):
    batch, m, k, n = shape
    bias, a, b = (rng.integers(0, 9, sizes) for sizes in [(m, 1), (batch, m, k), (batch, k, n)])
    tensors = (torch.tensor(x, dtype=dtype, device=device) for x in (bias, a, b))
    expected = torch.tensor(2 * bias + (a @ b) / 16).to(dtype)
    assert torch.baddbmm(*tensors, beta=2, alpha=1 / 16).tolist() == expected.tolist()


def test_out_dtype_keeps_the_digits_of_a_sum(device):
    a = torch.tensor([[2048, 1]], dtype=torch.float16, device=device)
    assert torch.mm(a, a.T, out_dtype=torch.float32).item() == 2048**2 + 1
    with pytest.raises(RuntimeError, match="out_dtype is int32"):
        torch.mm(a, a.T, out_dtype=torch.int32)


def test_every_term_of_a_very_long_sum_is_counted(device):
    count = 12_000_001
    ones = torch.ones(1, 1, device=device)
    assert torch.addmm(ones, ones.expand(1, count), ones.expand(count, 1)).item() == count + 1


@pytest.mark.parametrize("batch", [2, 18])
@pytest.mark.parametrize("kept", [(1, 1, 1), (1, 0, 0), (0, 1, 0), (0, 0, 1)], ids=str)
def test_repeated_operands(rng, device, batch, kept):
    full = (batch, 4, 4)
    shape = [1 if repeat else size for repeat, size in zip(kept, full, strict=True)]
    arrays = [normal(rng, shape, "complex64") for _ in range(3)]
    bias, a, b = (to_device(x, device).expand(*full) for x in arrays)
    bias_values, a_values, b_values = (np.broadcast_to(x, full) for x in arrays)
    assert_product(torch.baddbmm(bias, a.conj(), b), a_values.conj(), b_values, bias_values)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_matrix_times_a_view_of_itself(rng, device, dtype):
    """The CPU computes one triangle of a Gram matrix, and must know the others from it."""
    x = normal(rng, (37, 6, 6), dtype)
    views = [
        lambda a: a,
        lambda a: a.conj(),
        lambda a: a.swapaxes(1, 2),
        lambda a: a.swapaxes(1, 2).conj(),
    ]
    a = to_device(x, device)
    for left, right in itertools.product(views, views):
        assert_product(left(a) @ right(a), left(x), right(x))
    for rows in (5, 6):
        assert_product(a[:, :5] @ a[:, :rows].mH, x[:, :5], views[3](x[:, :rows]))


@pytest.mark.parametrize("bias_shape", [(), (1,), (8,), (6, 1), (1, 8), (6, 8)], ids=str)
def test_bias_is_broadcast(rng, device, bias_shape):
    bias, a, b = (normal(rng, shape, "complex64") for shape in [bias_shape, (6, 4), (4, 8)])
    result = torch.addmm(*(to_device(x, device) for x in (bias, a, b)), **factors("complex64"))
    assert_product(result, a, b, bias, **factors("complex64"))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5,), (5,)),
        ((5,), (5, 3)),
        ((4, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 4, 5), (5,)),
        ((2, 4, 5), (5, 3)),
        ((4, 5), (2, 5, 3)),
        ((2, 1, 4, 5), (3, 5, 3)),
    ],
    ids=str,
)
def test_matmul_broadcasts(rng, device, left, right):
    a, b = normal(rng, left, "float32"), normal(rng, right, "float32")
    assert_product(to_device(a, device) @ to_device(b, device), a, b)


@pytest.mark.parametrize("shape", [(70, 8, 8, 8), (1, 67, 35, 129), (3, 5, 9000, 7)], ids=str)
def test_in_place(rng, device, shape):
    batch, m, k, n = shape
    bias, a, b = (normal(rng, (batch, *sizes), "float32") for sizes in [(m, n), (m, k), (k, n)])
    result = to_device(bias, device)
    result.baddbmm_(to_device(a, device), to_device(b, device), beta=3, alpha=-1)
    assert_product(result, a, b, bias, alpha=-1, beta=3)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("shape", ROUTINES, ids=str)
def test_zero_beta_ignores_nan_in_bias_and_output(rng, device, dtype, shape):
    batch, m, k, n = shape
    a, b = normal(rng, (batch, m, k), dtype), normal(rng, (batch, k, n), dtype)
    bias, out = (to_device(np.full((batch, m, n), np.nan, dtype), device) for _ in range(2))
    torch.baddbmm(bias, to_device(a, device), to_device(b, device), beta=0, out=out)
    assert_product(out, a, b)


@pytest.mark.parametrize("shape", [(19, 7, 5, 13), (1, 67, 35, 129)], ids=str)
def test_infinity_stays_in_its_row(device, shape):
    batch, m, k, n = shape
    a, b = np.ones((batch, m, k), "float32"), np.ones((batch, k, n), "float32")
    a[-1, -1, -1] = np.inf
    expected = np.full((batch, m, n), k, "float32")
    expected[-1, -1] = np.inf
    found = to_numpy(torch.bmm(to_device(a, device), to_device(b, device)))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("shape", [(0, 2, 3, 4), (2, 0, 3, 4), (2, 3, 0, 4), (2, 3, 4, 0)], ids=str)
def test_empty_sizes(rng, device, shape):
    check_baddbmm(rng, device, "complex64", shape)
    batch, m, k, n = shape
    product = torch.ones(batch, m, k, device=device) @ torch.ones(batch, k, n, device=device)
    np.testing.assert_array_equal(
        to_numpy(product), np.zeros((batch, m, n), "float32"), strict=True
    )


def test_many_threads_at_once(rng, device):
    a, b = normal(rng, (3, 67, 35), "float32"), normal(rng, (3, 35, 129), "float32")
    left, right = to_device(a, device), to_device(b, device)
    with ThreadPoolExecutor(16) as pool:
        for result in pool.map(lambda _: left @ right, range(48)):
            assert_product(result, a, b)


@pytest.mark.parametrize(
    ("operator", "shapes"),
    [
        ("mm", [(2, 3), (4, 5)]),
        ("mm", [(3,), (3, 5)]),
        ("bmm", [(2, 2, 3), (3, 3, 5)]),
        ("bmm", [(2, 3), (3, 5)]),
        ("addmm", [(3, 5), (2, 3), (3, 5)]),
        ("baddbmm", [(3, 2, 5), (2, 2, 3), (2, 3, 5)]),
        ("matmul", [(), (3,)]),
        ("matmul", [(2, 2, 3), (3, 3, 5)]),
    ],
    ids=str,
)
def test_wrong_shapes(device, operator, shapes):
    with pytest.raises(RuntimeError, match=f"^{operator}: "):
        getattr(torch, operator)(*(torch.ones(shape, device=device) for shape in shapes))


@pytest.mark.parametrize(("left", "right"), [("float32", "complex64"), ("bool", "bool")])
def test_wrong_dtypes(device, left, right):
    a, b = (torch.ones(2, 2, dtype=require(device, name), device=device) for name in (left, right))
    with pytest.raises(RuntimeError, match=f"^mm: .*{right}"):
        torch.mm(a, b)


@pytest.mark.parametrize("size", [3, 300])
def test_a_nan_beta_reaches_every_element(device, size):
    matrix = torch.ones(size, size, device=device)
    for each in (matrix, matrix.T):
        assert torch.addmv(matrix[0], each, matrix[0], beta=np.nan).isnan().all()
        assert torch.addmm(matrix, each, matrix, beta=np.nan).isnan().all()
