"""The CPU's map on every kind of layout, at sizes that cross its blocks, tiles and threads."""

import ctypes
import mmap

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rushlight as torch

DTYPES = ["uint8", "int16", "float16", "float32", "int64", "float64", "complex64", "complex128"]
SHAPES = [
    (1,), (3,), (70_001,), (5, 7), (30_011, 3), (3, 30_011), (515, 301), (130, 1_027), (9, 9_001),
    (4_001, 3, 3), (70, 33, 35), (3, 260, 131), (5, 1, 37, 2, 129), (2,) * 13, (3, 2) * 4,
]  # fmt: skip


def strided(draw, shape, dtype, rng):
    """An array of this shape in any memory order, with gaps and an offset, and the memory of it."""
    order = draw(st.one_of(st.just(list(range(len(shape)))), st.permutations(range(len(shape)))))
    gapped = draw(st.sets(st.integers(0, len(shape) - 1), max_size=2))
    cuts = [slice(None)] * len(shape)
    sizes = list(shape)
    for dim in gapped:
        step = draw(st.integers(1, 2))
        cuts[dim], sizes[dim] = slice(1, None, step), shape[dim] * step + 1
    memory = rng.integers(0, 10, [sizes[dim] for dim in order]).astype(dtype)
    if memory.dtype.kind == "c":
        memory.imag = rng.integers(1, 10, memory.shape)
    return memory.transpose(np.argsort(order))[tuple(cuts)], memory


def operand(draw, shape, dtype, rng):
    """A tensor that broadcasts to the shape and may have a lazy flag, and its values."""
    ones = draw(st.one_of(st.just(()), st.sets(st.integers(0, len(shape) - 1))))
    sizes = [1 if dim in ones else size for dim, size in enumerate(shape)]
    array, _ = strided(draw, sizes, dtype, rng)
    tensor = torch.from_numpy(array)
    view = draw(st.sampled_from(["plain", "conj", "neg"])) if array.dtype.kind == "c" else "plain"
    if view == "neg":
        return tensor.conj().imag, -array.imag
    return (tensor.conj(), array.conj()) if view == "conj" else (tensor, array)


def assert_writes(operation, output, memory, wanted):
    """The operation gives `output` these values, and leaves the gaps in its memory alone."""
    before = memory.copy()
    output[...] = wanted
    after = memory.copy()
    memory[...] = before
    operation(torch.from_numpy(output))
    assert np.array_equal(memory, after)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@settings(max_examples=30)
@given(data=st.data())
def test_arithmetic(shape, data):
    rng = np.random.default_rng(0)
    first = data.draw(st.sampled_from(DTYPES))
    second = data.draw(st.one_of(st.just(first), st.sampled_from(DTYPES)))
    (a, a_values), (b, b_values) = (operand(data.draw, shape, d, rng) for d in (first, second))
    wanted = a_values + 2 * b_values
    result = data.draw(st.sampled_from([wanted.dtype, "complex128"]))
    output, memory = strided(data.draw, shape, result, rng)
    assert_writes(
        lambda out: torch.add(a.expand(shape), b, alpha=2, out=out), output, memory, wanted
    )
    assert np.array_equal((a == b).numpy(), a_values == b_values)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@settings(max_examples=30)
@given(data=st.data())
def test_copy_and_fill(shape, data):
    rng = np.random.default_rng(0)
    dtype = data.draw(st.sampled_from(DTYPES))
    source, values = operand(data.draw, shape, dtype, rng)
    result = data.draw(st.sampled_from([values.dtype, "complex64"]))
    output, memory = strided(data.draw, shape, result, rng)
    assert_writes(lambda out: out.copy_(source), output, memory, values)
    assert_writes(lambda out: out.fill_(77), output, memory, 77)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@settings(max_examples=10)
@given(data=st.data())
def test_in_place(shape, data):
    rng = np.random.default_rng(0)
    dtype = data.draw(st.sampled_from(["float16", "float32", "complex64"]))
    other, values = operand(data.draw, shape, dtype, rng)
    output, memory = strided(data.draw, shape, dtype, rng)
    assert_writes(lambda out: out.mul_(other), output, memory, output * values)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_tail_length(dtype):
    for length in range(1, 70):
        memory = np.arange(80).astype(dtype)
        part = memory[3 : 3 + length]
        assert_writes(lambda out: out.add_(out), part, memory, part + part)


def before_forbidden_page():
    """Random bytes, beyond which any access ends the process."""
    size = 16 * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), "uint8", size)
    memory[:] = np.random.default_rng(0).integers(256, size=size)
    assert (
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + size), mmap.PAGESIZE, 0)
        == 0
    )
    return memory


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64"])
def test_short_rows_are_transposed_and_spread_within_their_memory(dtype):
    source, destination = (before_forbidden_page().view(dtype) for _ in range(2))
    for length in range(2, 35):
        for rows in (2, 16, 64, 65, 131):
            table = source[-rows * length :].reshape(rows, length)
            for view in (table.T, table[:, -1:], table[-1:]):
                shape = table.shape if 1 in view.shape else view.shape
                output = destination[-table.size :].reshape(shape)
                torch.from_numpy(output).copy_(torch.from_numpy(view))
                assert np.array_equal(output, np.broadcast_to(view, shape)), (rows, length)


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint64"])
def test_integers_wrap_and_compare_over_their_whole_range(dtype):
    info = np.iinfo(dtype)
    a, b = np.random.default_rng(0).integers(info.min, info.max, (2, 1001), dtype)
    x, y = torch.from_numpy(a), torch.from_numpy(b)
    for got, wanted in ((x * y, a * b), (x - y, a - b), (abs(x), abs(a)), (x <= y, a <= b)):
        np.testing.assert_array_equal(got.numpy(), wanted, strict=True)


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32"])
def test_positions_continue_across_blocks(dtype):
    got = torch.arange(5, 300_020, 3, dtype=getattr(torch, dtype))
    np.testing.assert_array_equal(got.numpy(), np.arange(5, 300_020, 3, dtype), strict=True)
