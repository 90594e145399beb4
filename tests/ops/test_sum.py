"""Sums over any axes, strides and dtypes, against exact values and NumPy."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rushlight as torch
from support import ALL_DTYPES, BLAS_DTYPES, INTEGERS, cpu_threads, require, to_device, to_numpy


def small_integers(shape, dtype="float32"):
    """Terms whose sums are exact in any order, so that a lost or repeated one shows."""
    rng = np.random.default_rng(math.prod(shape))
    values = rng.integers(-9, 10, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.integers(-9, 10, shape)
    return np.asarray(values).astype(dtype)


def every_set_of_axes(rank):
    return [c for n in range(1, rank + 1) for c in itertools.combinations(range(rank), n)]


def assert_sums_equal(tensor, array, axes=None):
    for dims in axes or every_set_of_axes(array.ndim):
        np.testing.assert_array_equal(to_numpy(tensor.sum(dims)), array.sum(dims), f"{dims=}")


@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_every_dtype_along_each_axis(device, dtype):
    counts = (np.random.default_rng(0).random((37, 70)) < 0.08).astype(np.int64)
    tensor = to_device(counts, device).to(require(device, dtype))
    summed_as_int64 = dtype == "bool" or dtype in INTEGERS
    assert tensor.sum().dtype == (torch.int64 if summed_as_int64 else tensor.dtype)
    assert_sums_equal(tensor, counts)


@pytest.mark.parametrize("dtype", ["float32", "complex128", "int16"])
@pytest.mark.parametrize(
    "shape",
    [(300_007,), (70_001, 3), (3, 70_001), (1031, 65), (130, 4099), (1500, 4, 3), (9, 50, 2, 33)],
    ids=str,
)
def test_each_term_counts_once_in_long_and_thin_shapes(device, shape, dtype):
    array = small_integers(shape, dtype)
    assert_sums_equal(to_device(array, device), array)


def test_every_short_length(device):
    array = small_integers((70, 70))
    tensor = to_device(array, device)
    for length in range(1, 70):
        assert_sums_equal(tensor[:length, 1 : length + 1], array[:length, 1 : length + 1])


@given(data=st.data())
def test_any_view(device, data):
    shape = data.draw(st.lists(st.sampled_from([1, 2, 3, 7, 18, 41]), min_size=1, max_size=4))
    order = data.draw(st.permutations(range(len(shape))))
    cuts = tuple(
        slice(data.draw(st.integers(0, 1)), None, data.draw(st.integers(1, 3))) for _ in shape
    )
    dims = data.draw(st.sampled_from(every_set_of_axes(len(shape))))
    keepdim = data.draw(st.booleans())
    array = small_integers(shape)
    result = to_device(array, device)[cuts].permute(order).sum(dims, keepdim)
    expected = array[cuts].transpose(order).sum(dims, keepdims=keepdim)
    np.testing.assert_array_equal(to_numpy(result), expected, strict=True)


@pytest.mark.parametrize("shape", [(1, 300, 1), (90, 1, 40)], ids=str)
def test_expanded_input(device, shape):
    array = small_integers(shape)
    tensor = to_device(array, device).expand(90, 300, 40)
    assert_sums_equal(tensor, np.broadcast_to(array, (90, 300, 40)))


def test_lazy_conjugate_and_negation(device):
    array = small_integers((33, 50), "complex64")
    conjugate = to_device(array, device).conj()
    assert_sums_equal(conjugate, array.conj())
    assert_sums_equal(conjugate.imag, -array.imag)


def test_strided_out_leaves_its_gaps_alone(device):
    array = small_integers((20, 30, 40))
    canvas = torch.full((40, 60), 7.0, device=device)
    torch.sum(to_device(array, device), 0, out=canvas[:, ::2].T)
    expected = np.full((40, 60), 7.0)
    expected[:, ::2] = array.sum(0).T
    np.testing.assert_array_equal(to_numpy(canvas), expected)


@pytest.mark.parametrize("dtype", BLAS_DTYPES)
@pytest.mark.parametrize(
    ("shape", "dim"), [((2, 1 << 20), 1), ((1 << 20, 2), 0), ((20_000, 130), 0)]
)
def test_long_sums_do_not_drift(device, shape, dim, dtype):
    # Equal terms round the same way at every step, so a running total is off by thousands of ULP.
    term = np.array(0.1, dtype)
    tensor = torch.full(shape, term.item(), dtype=require(device, dtype), device=device)
    exact = float(term.real) * shape[dim]
    np.testing.assert_allclose(to_numpy(tensor.sum(dim)), exact, rtol=8 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("dim", [0, 1])
def test_half_types_accumulate_in_float32(device, dtype, dim):
    # The running total passes 65504, and its steps are below half a unit of either type.
    line = np.array([32768.0] * 4 + [1.0] * 4096 + [-32768.0] * 4, np.float32)
    tensor = to_device(np.stack([line] * 3, 1 - dim), device).to(getattr(torch, dtype))
    assert tensor.sum(dim).tolist() == [4096.0] * 3


def test_integers_are_exact_and_wrap(device):
    assert to_device(np.full(1000, 2**31 - 1, np.int32), device).sum().item() == 1000 * (2**31 - 1)
    assert to_device(np.full(1000, 2**32 - 1, np.uint32), device).sum().item() == 1000 * (2**32 - 1)
    assert to_device(np.array([2**62 + 1] * 70), device).sum().item() == 70 - 2**63
    assert to_device(np.full(1000, 200, np.uint8), device).sum(dtype=torch.uint8).item() == 64


def test_dtype_converts_each_term_first(device):
    halves = torch.full((100,), 1.5, device=device)
    assert halves.sum(dtype=torch.int32).item() == 100
    assert torch.tensor([2.0**63, 1], device=device).sum(dtype=torch.uint64).item() == 2**63 + 1
    assert halves.sum(dtype=torch.complex64).item() == 150 + 0j
    assert torch.tensor([1, -1], device=device).sum(dtype=torch.bool).item() is True


@pytest.mark.parametrize("position", [0, 63, 98])
def test_special_values_reach_only_their_own_sum(device, position):
    array = np.ones((4, 99), np.float32)
    array[0, position] = np.nan
    array[1:3, position] = np.inf
    array[2, 50] = -np.inf
    expected = [np.nan, np.inf, np.nan, 99]
    np.testing.assert_array_equal(to_numpy(to_device(array, device).sum(1)), expected)
    np.testing.assert_array_equal(to_numpy(to_device(array.T, device).sum(0)), expected)


def test_empty_and_single(device):
    assert torch.ones(0, 3, device=device).sum(0).tolist() == [0, 0, 0]
    assert torch.ones(0, 3, device=device).sum(1).shape == (0,)
    assert torch.tensor(2.5, device=device).sum().item() == 2.5
    assert torch.arange(4, device=device).view(4, 1).sum(1).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    "shape", [(1_000_003,), (401, 2503), (250_001, 5), (77, 130, 101)], ids=str
)
def test_threads_and_addresses_change_no_bit(shape, dtype):
    array = np.random.default_rng(1).standard_normal(shape).astype(dtype)

    def sums(threads, offset):
        tensor = torch.from_numpy(np.append(np.zeros(offset, dtype), array))[offset:].view(shape)
        axes = every_set_of_axes(len(shape))
        with cpu_threads(threads):
            return [tensor.sum(dims, dtype=torch.float32).numpy().tobytes() for dims in axes]

    assert sums(1, 0) == sums(2, 1) == sums(7, 3)


def test_without_a_dtype_a_reduction_works_in_that_of_out(device):
    out = torch.empty((), device=device)
    halves = torch.tensor([60000, 60000, 1], dtype=torch.float16, device=device)
    assert torch.sum(halves, 0, out=out).item() == 120001
    assert torch.mean(halves, 0, out=out).item() == pytest.approx(120001 / 3, rel=1e-6)
    assert torch.sum(torch.full((4,), 2**62, device=device), 0, out=out).item() == 2.0**64
