"""Searches and sets against NumPy and itertools."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from order_cases import FEW_DTYPES, awkward_values, strided_arrays

import rushlight as torch
from support import to_device, to_numpy


def assert_same(tensors, arrays):
    for tensor, array in zip(tensors, arrays, strict=True):
        np.testing.assert_array_equal(to_numpy(tensor), array, strict=True)


@pytest.mark.parametrize("dtype", FEW_DTYPES)
@pytest.mark.parametrize(("length", "count"), [(0, 3), (1, 9), (100, 3001), (5000, 7)])
def test_searchsorted_in_rows(device, dtype, length, count):
    rows = np.sort(awkward_values((3, length), dtype))
    values = awkward_values((3, count), dtype, seed=1)
    for side in ("left", "right"):
        expected = np.array([np.searchsorted(*pair, side) for pair in zip(rows, values)])  # noqa: B905
        found = torch.searchsorted(to_device(rows, device), to_device(values, device), side=side)
        assert_same([found], [expected])


def test_searchsorted_through_a_sorter(device):
    row, values = awkward_values(50, "float32"), awkward_values((4, 9), "float32", seed=1)
    sorter = np.argsort(row)
    sequence, tensor, order = (to_device(array, device) for array in (row, values, sorter))
    found = torch.searchsorted(sequence, tensor.T, sorter=order, out_int32=True)
    assert_same([found], [np.searchsorted(row, values.T, sorter=sorter).astype("int32")])


@pytest.mark.parametrize(("number", "place"), [(300, 3), (-1, 0), (1.5, 1), (100, 2)])
def test_a_number_is_not_wrapped_or_truncated_to_the_dtype(device, number, place):
    row = to_device(np.array([1, 44, 100], "uint8"), device)
    assert torch.searchsorted(row, number).item() == place
    assert torch.bucketize(torch.tensor(number, device=device), row).item() == place
    assert torch.isin(number, row).item() == (number == 100)
    assert torch.isin(row, number).tolist() == [False, False, number == 100]


@pytest.mark.parametrize("dtype", FEW_DTYPES)
@pytest.mark.parametrize(("count", "tests"), [(5, 0), (2000, 6), (9, 3000)])
def test_isin(device, dtype, count, tests):
    elements, members = awkward_values(count, dtype), awkward_values(tests, dtype, seed=1)
    expected = (elements[:, None] == members).any(1)
    for invert in (False, True):
        found = torch.isin(to_device(elements, device), to_device(members, device), invert=invert)
        assert_same([found], [expected != invert])


@given(case=strided_arrays(["float32", "int64", "bool"]))
def test_unique_of_any_shape_and_strides(device, case):
    array, tensor = case.array, case.on(device)
    values, counts = np.unique(array, return_counts=True, equal_nan=False)
    assert_same([tensor.unique()], [values])
    found, inverse, found_counts = tensor.unique(return_inverse=True, return_counts=True)
    assert_same([found, found_counts], [values, counts])
    np.testing.assert_array_equal(values[to_numpy(inverse)], array, strict=True)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("int64", 5, 900),
        ("int64", 2**62, 2**62 + 9),
        ("int8", -128, 128),
        ("bool", 0, 2),
        ("int64", -(2**63), 2**63),
    ],
)
def test_unique_of_many_integers(device, dtype, low, high):
    array = np.random.default_rng(0).integers(low, high, (3, 1500)).astype(dtype)
    found = to_device(array, device).T.unique(return_inverse=True, return_counts=True)
    assert_same(found, np.unique(array.T, False, True, True))


@pytest.mark.parametrize("shape", [(1, 3), (40, 1), (300, 5), (60, 100), (9, 4, 3)], ids=str)
@pytest.mark.parametrize("dim", [0, -1])
def test_unique_slices_that_differ_late(device, shape, dim):
    rng = np.random.default_rng(0)
    array = (rng.random(shape) < 2 / np.prod(shape[1:])) * rng.integers(-2, 3, shape)
    values, inverse, counts = np.unique(array, False, True, True, dim)
    found = to_device(array, device).unique(True, True, True, dim)
    assert_same(found, [values, inverse.ravel(), counts])


@given(lengths=st.lists(st.integers(1, 40), min_size=1, max_size=9), dim=st.sampled_from([None, 0]))
def test_unique_consecutive(device, lengths, dim):
    numbers = np.arange(len(lengths))
    values = numbers % 3 if dim is None else np.stack([numbers // 2, numbers % 2], 1)
    tensor = to_device(np.repeat(values, lengths, 0), device)
    inverse, counts = np.repeat(numbers, lengths), np.array(lengths)
    assert_same([tensor.unique_consecutive(dim=dim)], [values])
    assert_same(tensor.unique_consecutive(True, dim=dim), [values, inverse])
    assert_same(tensor.unique_consecutive(False, True, dim), [values, counts])


@pytest.mark.parametrize(("n", "r"), [(0, 2), (1, 1), (3, 4), (60, 2), (9, 5), (2, 30)])
def test_combinations(device, n, r):
    array = np.arange(n, dtype="float32") * 3
    for repeats, choose in enumerate(
        [itertools.combinations, itertools.combinations_with_replacement]
    ):
        expected = np.array(list(choose(array, r)), "float32").reshape(-1, r)
        assert_same([torch.combinations(to_device(array, device), r, bool(repeats))], [expected])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: torch.searchsorted(x[0, 0], x), "at least 1 dimension"),
        (lambda x: torch.searchsorted(x, x[:1]), "but for the last dimension"),
        (lambda x: torch.searchsorted(x, 1), "but for the last dimension"),
        (lambda x: torch.searchsorted(x, x, side="up"), "expected 'right' or 'left'"),
        (lambda x: torch.searchsorted(x, x, side="left", right=True), "as right is true"),
        (lambda x: torch.searchsorted(x, x, sorter=x), "expected int64"),
        (lambda x: torch.searchsorted(x, x, sorter=x[0].long()), "sorter has shape"),
        (lambda x: torch.searchsorted(x, x, sorter=x.long() * 3), "index 3 is out of bounds"),
        (lambda x: torch.bucketize(x, x), "boundaries has shape"),
        (lambda x: torch.isin(x, 1j), "no order"),
        (lambda x: x[:0].unique(dim=1), "not empty"),
        (lambda x: torch.combinations(x[0], -1), "r is -1"),
        (lambda x: torch.combinations(x[0, :1].expand(999), 99), "overflows"),
    ],
)
def test_errors(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(torch.ones(2, 3))
