"""Shapes and a dimension that between them take every path of the scan and row kernels."""

import numpy as np
import pytest

import matrix_cases

LAYOUTS = [
    ((1,), 0),
    ((37,), 0),
    ((1003,), 0),  # One line, cut into parts on the CPU.
    ((300_007,), 0),  # And on a GPU.
    ((700, 3), 1),  # Short lines, transposed.
    ((37, 64), 1),
    ((35, 131), 1),  # Lines that start within a run.
    ((3, 8333), 1),
    pytest.param((2, 20_001), 1, marks=pytest.mark.sweep),
    ((3, 40_001), 1),
    ((19, 50, 3), 1),  # Narrow strips.
    ((2, 9001, 5), 1),
    ((2, 7), 0),
    ((3, 45, 37), 1),  # Wide strips, with columns to spare.
    ((70, 1101), 0),
    ((5003, 48), 0),
    ((2, 245, 37), 1),  # The longest strips that a GPU holds, and for the gradient does not.
    ((3, 1601), 0),  # Short lines, whose strips widen to fill a group.
    ((41, 6151), 0),  # Strips enough for a group each.
    pytest.param((3, 37, 1403), 1, marks=pytest.mark.sweep),
    pytest.param((8101, 2077), 0, marks=pytest.mark.sweep),  # Beyond a GPU's cache.
    ((21, 1024), 0),  # Rows that share their sets in the cache, of which fewer go abreast.
]

each_layout = pytest.mark.parametrize(("shape", "dim"), LAYOUTS, ids=str)
# Enough for each further dtype or function, whose kernels differ only in their arithmetic.
few_layouts = pytest.mark.parametrize(
    ("shape", "dim"),
    [((19, 301), 1), pytest.param((3, 45, 21), 1, marks=pytest.mark.sweep)],
    ids=str,
)


def normal(shape, dtype="float32", seed=0):
    return matrix_cases.normal(np.random.default_rng([seed, *shape]), shape, dtype)


def widened(array):
    return array.astype(np.clongdouble if array.dtype.kind == "c" else np.longdouble)
