"""Operators whose results' places come from counts, against NumPy."""

import numpy as np
import pytest

import rushlight as torch
from large import require_memory
from support import to_device, to_numpy

SHAPES = [(), (7,), (3, 0), (257, 3), (4, 1, 1025), (70_001,), (2, 1500, 1001)]


def random_mask(shape, density):
    return np.random.default_rng(0).random(shape) < density


@pytest.mark.parametrize("density", [0, 0.01, 0.6, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_nonzero(device, shape, density):
    array = random_mask(shape, density)
    found = to_device(array, device).nonzero()
    assert found.shape == np.argwhere(array).shape
    np.testing.assert_array_equal(to_numpy(found), np.argwhere(array))


def test_what_counts_as_zero(device):
    x = to_device(np.array([-0.0, np.nan, 1e-45, 0, 1j], dtype="complex64"), device)
    assert x.nonzero(as_tuple=True)[0].tolist() == [1, 2, 4]
    assert torch.where(x.real)[0].tolist() == [1, 2]
    flags = to_device(np.array([0, 2, 128, 0, 255], dtype="uint8").view("bool"), device)
    assert flags.nonzero().tolist() == [[1], [2], [4]]


@pytest.mark.parametrize("size", [0, 100, 30_000, 50_000])
def test_nonzero_static(device, size):
    array = random_mask((333, 211), 0.5)
    expected = np.concatenate([np.argwhere(array), np.full((size, 2), -3)])[:size]
    found = to_device(array, device).nonzero_static(size=size, fill_value=-3)
    np.testing.assert_array_equal(to_numpy(found), expected)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64", "complex128"])
@pytest.mark.parametrize("count", [13, 70_001])
def test_packing_and_unpacking_from_any_address(device, dtype, count):
    array, flags = (np.arange(count + 1) % 251).astype(dtype), random_mask(count + 1, 0.4)
    x, mask = to_device(array, device)[1:], to_device(flags, device)[1:]
    array, flags = array[1:], flags[1:]
    np.testing.assert_array_equal(to_numpy(x.masked_select(mask)), array[flags])
    x.masked_scatter_(mask, x.flip(0))
    array[flags] = array[::-1][: flags.sum()].copy()
    np.testing.assert_array_equal(to_numpy(x), array)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize(("count", "most"), [(1, 5), (50_000, 4), (9, 30_000), (100, 1)])
def test_repeat_interleave(device, dtype, count, most):
    repeats = np.random.default_rng(0).integers(0, most, count).astype(dtype)
    expected = np.repeat(np.arange(count, dtype=dtype), repeats)
    for size in (None, expected.size):
        found = torch.repeat_interleave(to_device(repeats, device), output_size=size)
        np.testing.assert_array_equal(to_numpy(found), expected, strict=True)


@pytest.mark.parametrize(("dtype", "bins"), [("uint8", 256), ("int32", 5000), ("int64", 300_000)])
def test_bincount(device, dtype, bins):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, bins, 100_001).astype(dtype)
    weights = rng.integers(-4, 5, labels.size).astype("float32")
    x = to_device(labels, device)
    np.testing.assert_array_equal(to_numpy(x.bincount()), np.bincount(labels))
    np.testing.assert_array_equal(
        to_numpy(x.bincount(to_device(weights, device), bins + 3)),
        np.bincount(labels, weights, bins + 3),
    )


@pytest.mark.sweep
def test_positions_beyond_32_bits(device):
    if device != "cpu":
        require_memory(device, 8)
    mask = torch.zeros(3, 2**30 + 5, dtype=torch.bool, device=device)
    mask[0, 1] = mask[2, -1] = True
    assert mask.nonzero().tolist() == [[0, 1], [2, 2**30 + 4]]
    assert mask.take(torch.tensor([-1, -2], device=device)).tolist() == [True, False]
