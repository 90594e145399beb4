"""Element-wise loops over every kind of layout and dtype, against NumPy.

Each distinct layout and dtype compiles a kernel on a GPU, which is what bounds the cases here.
"""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rushlight as torch
from layouts import random_values, shapes, strided
from support import NUMPY_DTYPES, held, require, to_device, to_numpy


def converted(values, dtype):
    keeps_imaginary = np.dtype(dtype).kind in "bc"
    return (values if keeps_imaginary else values.real).astype(dtype)


@settings(max_examples=60)
@given(data=st.data(), shape=shapes())
def test_copy_between_any_layouts_and_dtypes(device, data, shape):
    dtypes = st.sampled_from(held(device, NUMPY_DTYPES))
    source = data.draw(strided(device, shape, data.draw(dtypes), may_broadcast=True))
    target = data.draw(strided(device, shape, data.draw(dtypes)))
    target.tensor.copy_(source.tensor)
    target.array[...] = converted(source.array, target.array.dtype)
    target.assert_storage_matches()


@settings(max_examples=60)
@given(data=st.data(), shape=shapes())
def test_product_of_any_layouts_and_dtypes(device, data, shape):
    dtypes = st.sampled_from(["bool", "uint8", "int16", "int64", "float16", "float32", "complex64"])
    a, b = (
        data.draw(strided(device, shape, data.draw(dtypes), may_broadcast=True)) for _ in range(2)
    )
    product = to_numpy(a.tensor * b.tensor)
    exact = a.array.astype(np.complex128) * b.array
    if product.dtype.kind in "iu":
        exact = exact.real.astype(np.int64)
    np.testing.assert_array_equal(product, converted(exact, product.dtype))


@given(data=st.data(), shape=shapes())
def test_in_place_on_any_layout(device, data, shape):
    a = data.draw(strided(device, shape, "float32"))
    b = data.draw(strided(device, shape, "float32", may_broadcast=True))
    a.tensor.add_(b.tensor, alpha=2)
    a.array[...] += 2 * b.array
    a.assert_storage_matches()


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64", "complex128"])
def test_every_tail_and_alignment(device, dtype):
    values = random_values(5000, dtype)
    source = to_device(values, device)
    for start, length in itertools.product([0, 1, 16], [*range(1, 19), 2047, 2048, 4099]):
        target = torch.zeros_like(source)
        target[start : start + length].copy_(source[:length])
        expected = np.zeros_like(values)
        expected[start : start + length] = values[:length]
        np.testing.assert_array_equal(to_numpy(target), expected)


@pytest.mark.parametrize("dtype", ["int8", "float32", "complex128"])
@pytest.mark.parametrize(("rows", "columns"), [(16, 17), (70, 65), (131, 257)])
def test_transposed_operands(device, dtype, rows, columns):
    a, b = random_values((2, rows, columns), dtype), random_values((2, columns, rows), dtype)
    x, y = to_device(a, device), to_device(b, device)
    np.testing.assert_array_equal(to_numpy(x - y.mT), a - b.mT)
    torch.mul(y.mT, y.mH, out=x)
    np.testing.assert_array_equal(to_numpy(x), b.mT * b.mT.conj())


@pytest.mark.parametrize("rank", [5, 9, 17])
def test_dimensions_that_do_not_merge(device, rank):
    values = np.arange(2**rank, dtype=np.int32).reshape((2,) * rank)
    reversed_dims = to_device(values, device).permute(*reversed(range(rank)))
    np.testing.assert_array_equal(to_numpy(reversed_dims.contiguous()), values.T)


def edge_values(dtype):
    """Values that some conversion wraps, truncates or rounds."""
    if np.dtype(dtype).kind in "biu":
        bits = [0, 1, 127, 128, 255, 256, 2049, 2051, 65520, 2**24 + 1, 2**31, 2**56 + 2**32 + 1]
        return np.array([*bits, *(-n for n in bits)]).astype(dtype)
    reals = np.array([0.0, -0.0, 0.3, -0.9, 1.5, 99.99, 1 + 2**-11, 6e-8]).astype(dtype)
    return np.append(reals, np.array(2j, dtype)) if reals.dtype.kind == "c" else reals


def check_cast(device, source, target):
    values = edge_values(source)
    with np.errstate(over="ignore"):
        expected = converted(values, "float32").astype(target) if target == "float16" else None
        expected = converted(values, target) if expected is None else expected
    got = to_numpy(to_device(values, device).to(require(device, target)))
    assert got.tobytes() == expected.tobytes(), (got, expected)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
@pytest.mark.parametrize("other", ["int64", "float32"])
def test_casts_to_and_from(device, dtype, other):
    check_cast(device, dtype, other)
    check_cast(device, other, dtype)


@pytest.mark.sweep
@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(NUMPY_DTYPES, 2)))
def test_every_cast(device, source, target):
    check_cast(device, source, target)


def test_any_byte_but_zero_is_true(device):
    flags = torch.from_numpy(np.array([0, 1, 2, 128, 255], np.uint8).view(bool)).to(device)
    assert flags.to(torch.int32).tolist() == [0, 1, 1, 1, 1]
    assert flags.sum().item() == 4


def test_subnormal_numbers_are_true(device):
    values = to_device(np.array([1e-45, -0.0, np.nan], np.float32), device)
    assert values.to(torch.bool).tolist() == [True, False, True]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_copies_keep_every_bit(device, dtype):
    unsigned = np.dtype(dtype.replace("float", "uint"))
    infinity = np.array(np.inf, dtype).view(unsigned)
    signalling_and_subnormal = np.array([infinity + 1, 1, 0, np.iinfo(unsigned).max], unsigned)
    copy = to_device(signalling_and_subnormal.view(dtype), device)[1:].clone()
    np.testing.assert_array_equal(to_numpy(copy).view(unsigned), signalling_and_subnormal[1:])


def test_lazy_flags_flip_only_signs(device):
    values = np.array([1e-45 + 0j, complex(-0.0, 1e-45), 3 - 4j], np.complex64)
    conjugates = to_device(values, device).conj()
    assert to_numpy(conjugates.clone()).tobytes() == values.conj().tobytes()
    assert to_numpy(conjugates.imag.clone()).tobytes() == (-values.imag).tobytes()


def test_every_float16_and_the_ties_between_them(device):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    floats = halves.astype(np.float32)
    np.testing.assert_array_equal(to_numpy(to_device(halves, device).to(torch.float32)), floats)

    sizes = np.append(floats[:0x7C00], np.float32(2**16))
    ties = (sizes[:-1] + sizes[1:]) / 2
    near = np.concatenate([floats, ties, -ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    with np.errstate(over="ignore", invalid="ignore"):
        expected = near.astype(np.float16)
    rounded = to_numpy(to_device(near, device).to(torch.float16))
    np.testing.assert_array_equal(rounded, expected)
    np.testing.assert_array_equal(np.signbit(rounded[rounded == 0]), np.signbit(near[rounded == 0]))
