"""Gathers and scatters against NumPy, at the sizes where kernels change their ways."""

import numpy as np
import pytest

import rushlight as torch
from rushlight.autograd import gradcheck, gradgradcheck
from support import ALL_DTYPES, cpu_threads, require, to_device, to_numpy

UFUNCS = {"sum": np.add, "prod": np.multiply, "amax": np.maximum, "amin": np.minimum}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def many_threads():
    with cpu_threads(4):
        yield


def whole(rng, shape, dtype="float32"):
    """Small integers, whose sums are exact in any order."""
    return rng.integers(-4, 5, shape).astype(dtype)


def as_dtype(array, device, dtype):
    return to_device(array, device).to(require(device, dtype))


def scattered(table, dim, index, values, ufunc=np.add):
    places = list(np.indices(index.shape, sparse=True))
    places[dim] = index
    result = table.copy()
    ufunc.at(result, tuple(places), values)
    return result


@pytest.mark.parametrize(
    ("dtype", "width"),
    [("uint8", 48), ("uint8", 7), ("float16", 6), ("float32", 260), ("complex128", 3)],
)
@pytest.mark.parametrize("offset", [0, 1])
def test_rows_move_at_any_width_and_alignment(device, rng, many_threads, dtype, width, offset):
    array = rng.integers(0, 200, (300, width + offset)).astype(dtype)
    x, array = to_device(array, device)[:, offset:], array[:, offset:]
    index = rng.permutation(300)[:257]
    positions = to_device(index, device)
    picked = x.index_select(0, positions)
    np.testing.assert_array_equal(to_numpy(picked), array[index])
    x[positions.flip(0)] = picked
    array[index[::-1]] = array[index]
    x[positions[:9]] = 201
    array[index[:9]] = 201
    np.testing.assert_array_equal(to_numpy(x), array)


@pytest.mark.parametrize("dim", [0, 1, 2])
@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
def test_gather_from_a_strided_conjugate(device, rng, many_threads, dim, index_dtype):
    array = (whole(rng, (31, 9, 300)) + 1j * whole(rng, (31, 9, 300))).astype("complex64")
    x = to_device(array.T, device).permute(2, 1, 0).conj()
    index = rng.integers(0, array.shape[dim], array.shape).astype(index_dtype)
    np.testing.assert_array_equal(
        to_numpy(x.gather(dim, to_device(index, device))),
        np.take_along_axis(array.conj(), index, dim),
    )


def test_strided_tensors_are_written_where_they_lie(device, rng):
    array, index = whole(rng, (6, 8)), np.array([3, 0, 3])
    x, positions = to_device(array, device), to_device(index, device)
    assert x.T.index_add(1, positions, x.T[:, :3]).is_contiguous()
    source = x[:3, :4].clone()
    x[:, ::2].T.index_add_(1, positions, source.T)
    np.add.at(array[:, ::2], index, array[:3, :4].copy())
    torch.index_select(source, 1, positions, out=x[::2, 1:7:2])
    array[::2, 1:7:2] = to_numpy(source)[:, index]
    np.testing.assert_array_equal(to_numpy(x), array)


# The table's shape, the dimension, and the index's length along it.
LINES = {
    "one step for each line": ((700, 50), 1, 1),
    "short lines": ((900, 5), 1, 3),
    "lines side by side": ((40, 70), 0, 600),
    "a few lines side by side": ((40, 3), 0, 700),
    "lines between others": ((3, 20, 5), 1, 70),
    "a few parts": ((2, 30), 1, 9001),
    "many parts": ((7,), 0, 600_001),
    "several windows": ((2, 20_000), 1, 3000),
    "too many windows": ((300_000,), 0, 40_003),
    "too many windows in each line": ((3, 200_000), 1, 5000),
}


@pytest.mark.parametrize("case", LINES)
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_scatter_add_with_few_and_with_many_collisions(device, rng, many_threads, case, dtype):
    shape, dim, length = LINES[case]
    table = whole(rng, shape, dtype)
    sent = (*shape[:dim], length, *shape[dim + 1 :])
    values = whole(rng, sent, dtype) * (2**31 - 1 if dtype == "int64" else 1)
    spread = rng.integers(0, shape[dim], sent)
    for index in (spread, np.where(rng.random(sent) < 0.9, shape[dim] - 1, spread % 3)):
        result = to_device(table, device).scatter_add_(
            dim, to_device(index, device), to_device(values, device)
        )
        np.testing.assert_array_equal(to_numpy(result), scattered(table, dim, index, values))


@pytest.mark.parametrize(("rows", "count", "width"), [(5000, 9000, 132), (3000, 4500, 67)])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_index_add_of_rows(device, rng, many_threads, rows, count, width, dtype):
    table, values = whole(rng, (rows, width), dtype), whole(rng, (count, width), dtype)
    index = np.minimum(rng.zipf(1.5, count), rows) - 1
    result = to_device(table, device).index_add(
        0, to_device(index, device), to_device(values, device), alpha=2
    )
    np.add.at(table := table.astype("float64"), index, 2 * values)
    np.testing.assert_array_equal(to_numpy(result), table.astype(dtype))


@pytest.mark.parametrize("size", [50, 400_000])
@pytest.mark.parametrize(
    ("reduce", "dtype"),
    [
        *(("prod", dtype) for dtype in ("int8", "complex64")),
        *(("amax", dtype) for dtype in ("uint64", "float16")),
        *(("amin", dtype) for dtype in ("int16", "float64")),
        *(("sum", dtype) for dtype in ("bool", "uint32")),
    ],
)
def test_each_reduction(device, rng, size, reduce, dtype):
    table, values = (rng.choice([-1, 1, 1, 0 if reduce != "prod" else 1], n) for n in (size, 3000))
    table, values = table.astype(dtype), values.astype(dtype)
    if dtype.startswith("float"):
        values[::701] = table[::7] = np.nan
    index = rng.integers(0, 40, 3000) * (size // 40)
    x, positions, source = (to_device(array, device) for array in (table, index, values))
    np.testing.assert_array_equal(
        to_numpy(x.scatter_reduce(0, positions, source, reduce)),
        scattered(table, 0, index, values, UFUNCS[reduce]),
    )


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", ALL_DTYPES)
@pytest.mark.parametrize("size", [9, 400_000])
def test_every_dtype(device, rng, dtype, size):
    index, values = rng.integers(0, 9, 200), rng.integers(0, 2, 200)
    x = as_dtype(np.zeros(size, "int64"), device, dtype)
    x.index_put_((to_device(index, device),), as_dtype(values, device, dtype), accumulate=True)
    expected = np.bincount(index, values, size)
    np.testing.assert_array_equal(to_numpy(x), expected > 0 if dtype == "bool" else expected)


@pytest.mark.parametrize("size", [3, 400_000])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_types_are_rounded_once(device, size, dtype):
    x = torch.ones(size, dtype=getattr(torch, dtype), device=device)
    x.index_add_(0, torch.ones(4095, dtype=torch.int64, device=device), x[:1].clone().expand(4095))
    assert x[:3].tolist() == [1, 4096, 1]


def test_a_long_sum_is_accurate_and_the_same_on_every_run(device, rng, many_threads):
    values = rng.random(1_000_000, dtype="float32") + np.float32(1000)
    index = rng.integers(0, 2, values.size)
    x, positions, source = (to_device(a, device) for a in (np.zeros(2, "f"), index, values))
    first, second = (to_numpy(x.scatter_add(0, positions, source)) for _ in range(2))
    np.testing.assert_allclose(first, np.bincount(index, values), rtol=5e-7)
    assert first.tobytes() == second.tobytes()


@pytest.mark.parametrize(
    ("dtype", "value"), [("float16", 60000), ("int8", 100), ("bfloat16", 3), ("int64", -7)]
)
@pytest.mark.parametrize("include_self", [True, False])
def test_a_mean_does_not_overflow(device, dtype, value, include_self):
    x = torch.full((2, 3), value, dtype=getattr(torch, dtype), device=device)
    index = torch.zeros(300, dtype=torch.int64, device=device)
    mean = x.index_reduce(0, index, x[0].expand(300, 3), "mean", include_self=include_self)
    assert mean.tolist() == x.tolist()


def test_elements_that_no_index_names_keep_their_bits(device):
    bits = np.array([0x80000000, 1, 0x7FC01234, 0], dtype="uint32")
    x = to_device(bits.view("float32"), device)
    x.index_add_(0, torch.tensor([3, 3], device=device), torch.ones(2, device=device))
    np.testing.assert_array_equal(to_numpy(x).view("uint32"), [*bits[:3], 0x40000000])


def test_one_of_the_values_for_an_element_stays_whole(device, rng):
    values = rng.choice([1, 2, 4, 8], 5000).astype("uint8")
    x = torch.zeros(3, dtype=torch.uint8, device=device)
    x[to_device(rng.integers(0, 3, 5000), device)] = to_device(values, device)
    assert set(x.tolist()) <= {1, 2, 4, 8}


def test_the_cpu_keeps_the_last_value(rng, many_threads):
    array, index = np.zeros(300_000, "int64"), rng.integers(0, 300_000, 200_000)
    x = torch.tensor(array).put_(torch.tensor(index), torch.arange(index.size))
    np.maximum.at(array, index, np.arange(index.size))
    np.testing.assert_array_equal(x.numpy(), array)


@pytest.mark.parametrize(
    ("factors", "slopes"),
    [
        ([1e30, 1e30, 1e-30], [1, 1, np.inf]),
        ([1e-30, 1e-30, 2], [2e-30, 2e-30, 0]),
        ([np.inf, 2, 3], [6, np.inf, np.inf]),
        ([0, 2, 3], [6, 0, 0]),
    ],
)
def test_the_slope_of_a_product_is_that_of_the_other_factors(device, factors, slopes):
    require(device, "float64")
    source = torch.tensor(factors, dtype=torch.float32, device=device, requires_grad=True)
    index = torch.zeros(3, dtype=torch.int64, device=device)
    torch.ones(1, device=device).scatter_reduce(0, index, source, "prod").backward()
    np.testing.assert_allclose(to_numpy(source.grad), slopes, rtol=1e-6)


START = torch.tensor([[1.5, -2], [0.5, 3]], dtype=torch.float64)
INDEX = torch.tensor([[0, 0], [2, 0]])
GRADIENTS = {
    "one and two zero factors": lambda x, s: x.scatter_reduce(0, INDEX, s - START, "prod"),
    "a larger source": lambda x, s: x.scatter_add(0, INDEX[:1], s) * x.scatter(0, INDEX[1:], s),
    "multiply": lambda x, s: x.scatter(0, INDEX, s, reduce="multiply"),
    "multiply by a number": lambda x, s: x.scatter(0, INDEX, 3, reduce="multiply") * s[0],
    "a slice filled twice": lambda x, s: x.index_fill(0, torch.tensor([2, -1]), s[0, 0]),
    "negative and broadcast": lambda x, s: x[:, :1].take_along_dim(INDEX - 2, 0) * s,
}


@pytest.mark.parametrize("case", GRADIENTS)
def test_gradients_to_second_order(case):
    x = torch.arange(1.0, 7, dtype=torch.float64).view(3, 2).requires_grad_()
    inputs = (x, START.clone().requires_grad_())
    assert gradcheck(GRADIENTS[case], inputs)
    assert gradgradcheck(GRADIENTS[case], inputs)


def test_an_excluded_element_takes_no_share_of_a_tie():
    x, source = torch.ones(1, requires_grad=True), torch.ones(2, requires_grad=True)
    x.scatter_reduce(0, torch.tensor([0, 0]), source, "amax", include_self=False).backward()
    assert (x.grad.tolist(), source.grad.tolist()) == ([0], [0.5, 0.5])


@pytest.mark.sweep
def test_more_steps_than_32_bits_count(device):
    count = 2**31 + 12_345
    index = torch.ones(1, dtype=torch.int64, device=device).expand(count)
    x = torch.zeros(2, dtype=torch.int64, device=device)
    assert x.scatter(0, index, 1, reduce="add").tolist() == [0, count]
