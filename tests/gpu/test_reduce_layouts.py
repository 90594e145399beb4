"""Sums over every kind of layout, against NumPy in a wider type."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layouts import random_values, shapes, strided
from support import to_device, to_numpy


@settings(max_examples=60)
@given(data=st.data(), shape=shapes())
def test_sum_over_any_layout_and_dimensions(device, data, shape):
    dtype = data.draw(st.sampled_from(["float32", "int8", "complex64"]))
    x = data.draw(strided(device, shape, dtype, may_broadcast=True))
    dims = data.draw(st.lists(st.integers(0, len(shape) - 1), min_size=1, unique=True))
    np.testing.assert_array_equal(to_numpy(x.tensor.sum(dims)), x.array.sum(tuple(dims)))


@pytest.mark.parametrize("length", [1, 2, 3, 5, 63, 1025, 16383, 16385, 300_001])
def test_nothing_beyond_the_end_is_added(device, length):
    values = np.full(length + 8, np.nan, np.float32)
    values[:length] = random_values(length, "float32")
    assert to_device(values, device)[:length].sum().item() == values[:length].sum(dtype=np.float64)


@pytest.mark.parametrize(("shape", "dim"), [((4, 2**19), 1), ((2**19, 4), 0), ((20_001, 101), 0)])
def test_long_sums_stay_accurate(device, shape, dim):
    sums = to_numpy(to_device(np.full(shape, 0.1, np.float32), device).sum(dim))
    exact = shape[dim] * float(np.float32(0.1))
    np.testing.assert_allclose(sums, exact, rtol=4 * np.finfo(np.float32).eps)


@pytest.mark.parametrize(("shape", "dim"), [((100_003,), 0), ((300, 40), 0), ((40, 300), 1)])
def test_the_address_changes_no_bit(device, shape, dim):
    values = np.random.default_rng(0).standard_normal(shape, np.float32)
    shifted = to_device(np.append(np.float32(0), values), device)[1:].view(shape)
    np.testing.assert_array_equal(
        to_numpy(shifted.sum(dim)), to_numpy(to_device(values, device).sum(dim))
    )
