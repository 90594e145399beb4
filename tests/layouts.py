"""Strategies for views of one shape in any layout, each with its twin in NumPy."""

import math
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import rushlight as torch
from support import to_device, to_numpy


def random_values(shape, dtype, seed=0):
    """Small whole numbers, on which arithmetic is exact."""
    real, imaginary = np.random.default_rng(seed).integers(0, 12, (2, *np.atleast_1d(shape)))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def shapes():
    """Sizes on both sides of a vector and of a tile."""
    sizes = st.sampled_from([1, 2, 3, 4, 7, 16, 32, 37, 68])
    return st.lists(sizes, min_size=1, max_size=5).filter(lambda shape: math.prod(shape) < 40_000)


def forward_indices(shape):
    """NumPy's basic indices, but for the negative steps that a tensor refuses."""

    def goes_forward(index):
        items = index if isinstance(index, tuple) else (index,)
        return all((item.step or 1) > 0 for item in items if isinstance(item, slice))

    return basic_indices(shape, allow_newaxis=True).filter(goes_forward)


@dataclass(repr=False)
class Twins:
    tensor: torch.Tensor
    array: np.ndarray
    tensor_storage: torch.Tensor
    array_storage: np.ndarray

    def __repr__(self):
        view = self.tensor
        return f"{view.dtype} {view.shape}, strides {view.stride()}, at {view.storage_offset()}"

    def assert_storage_matches(self):
        """Also what lies between the view's elements."""
        np.testing.assert_array_equal(to_numpy(self.tensor_storage), self.array_storage)


@st.composite
def strided(draw, device, shape, dtype, may_broadcast=False):
    strides = [0] * len(shape)
    extent = draw(st.sampled_from([1, 1, 1, 2]))
    for dim in draw(st.permutations(range(len(shape) - 1, -1, -1))):
        if may_broadcast and draw(st.integers(0, 4)) == 4:
            continue
        strides[dim] = extent
        extent = extent * shape[dim] + draw(st.sampled_from([0, 0, 1, 16]))
    offset = draw(st.sampled_from([0, 0, 1, 16]))
    values = random_values(offset + extent + 16, dtype, seed=draw(st.integers(0, 9)))
    storage = to_device(values, device)
    array = np.lib.stride_tricks.as_strided(
        values[offset:], shape, [stride * values.itemsize for stride in strides]
    )
    return Twins(storage.as_strided(shape, strides, offset), array, storage, values)
