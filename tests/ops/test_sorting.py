"""Sorting and order statistics against NumPy's stable sort."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from order_cases import DTYPES, awkward_values, stable_order, strided_arrays

import rushlight as torch
from rushlight.autograd import gradcheck, gradgradcheck
from support import to_device, to_numpy

# Around each change of algorithm: all pairs, one tile, several tiles, and several threads.
SHAPES = [(700, 1), (300, 3), (70, 40), (9, 41), (5, 257), (3, 1024), (2, 4096), (3, 4097)]
LONG = (1, 600_001)


def assert_picks(result, array, indices, axis=-1):
    """The values are compared by their bits, so zeros keep their signs."""
    np.testing.assert_array_equal(to_numpy(result.indices), indices, strict=True)
    assert to_numpy(result.values).tobytes() == np.take_along_axis(array, indices, axis).tobytes()


def check_sorts(array, tensor, axis, descending):
    order = stable_order(array, axis, descending)
    assert_picks(tensor.sort(axis, descending), array, order, axis)
    np.testing.assert_array_equal(to_numpy(tensor.argsort(axis, descending)), order)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_sort_of_each_length(device, dtype, shape):
    array = awkward_values(shape, dtype)
    for descending in (False, True):
        check_sorts(array, to_device(array, device), -1, descending)


@pytest.mark.parametrize("dtype", DTYPES)
def test_sort_of_each_dtype(device, dtype):
    array = awkward_values((300, 3), dtype)
    check_sorts(array, to_device(array, device), 0, descending=True)


def test_sort_of_bfloat16(device):
    tensor = to_device(awkward_values((2, 300), "float32"), device).to(torch.bfloat16)
    order = stable_order(to_numpy(tensor), -1)
    np.testing.assert_array_equal(to_numpy(tensor.argsort()), order)


LONG_ROWS = {
    "mixed": lambda: awkward_values(LONG, "float32"),
    "one large bucket": lambda: np.where(
        np.arange(LONG[1]) % 99, awkward_values(LONG, "int8"), 9e9
    ),
    "narrow": lambda: awkward_values(LONG, "uint8"),
    "equal": lambda: np.ones(LONG, "float32"),
}


@pytest.mark.parametrize("kind", LONG_ROWS)
def test_one_long_row(device, kind):
    array = LONG_ROWS[kind]()[:, : None if device == "cpu" else 70_001]
    tensor = to_device(array, device)
    order = stable_order(array, -1)
    assert_picks(tensor.sort(), array, order)
    assert_picks(tensor.kthvalue(40_000, keepdim=True), array, order[:, 39_999:40_000])
    assert to_numpy(tensor[0].msort()).tobytes() == array[0, order[0]].tobytes()


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize(
    ("shape", "k"),
    [((40, 9), 9), ((3, 700), 1), ((2, 50_257), 50), ((2, 8193), 500), ((2, 40_000), 2049)],
    ids=str,
)
def test_topk(device, dtype, shape, k):
    arrays = [awkward_values(shape, dtype), np.sort(awkward_values(shape, dtype))]
    for array, largest in [(arrays[0], False), (arrays[0], True), (arrays[1], True)]:
        order = stable_order(array, -1, largest)
        assert_picks(to_device(array, device).topk(k, largest=largest), array, order[:, :k])
        kth = stable_order(array, -1)[:, k - 1 : k]
        assert_picks(to_device(array, device).kthvalue(k, keepdim=True), array, kth)


def median_ranks(array, skips_nan):
    numbers = (array == array).sum(-1, keepdims=True)
    middle = (np.where(numbers == 0, array.shape[-1], numbers) - 1) // 2
    return middle if skips_nan else np.where(numbers < array.shape[-1], numbers, middle)


@pytest.mark.parametrize("length", [1, 2, 7, 300, 5000])
@pytest.mark.parametrize("name", ["median", "nanmedian"])
def test_medians_of_rows_with_no_some_and_only_nans(device, name, length):
    array = awkward_values((3, length), "float32")
    array[0] = np.nan_to_num(array[0])
    array[2] = np.nan
    tensor = to_device(array, device)
    indices = np.take_along_axis(stable_order(array, -1), median_ranks(array, name != "median"), -1)
    assert_picks(getattr(tensor, name)(1, True), array, indices)
    for row, (index,) in enumerate(indices):
        np.testing.assert_array_equal(to_numpy(getattr(tensor[row], name)()), array[row, index])


def mode_index(row):
    values, counts = np.unique(row[row == row], return_counts=True)
    if not counts.size:
        return 0
    return np.flatnonzero(row == values[counts.argmax()])[-1]


@pytest.mark.parametrize("length", [1, 6, 33, 1100, 5000])
def test_mode_is_the_smallest_of_the_most_frequent(device, length):
    rng = np.random.default_rng(length)
    rows = [rng.integers(0, bound, length) for bound in (1, 3, length, 4 * length)]
    rows += [rng.permutation(length), rng.permutation(length) // 2, np.full(length, np.nan)]
    array = np.array([*rows, awkward_values(length, "float32")], "float32")
    indices = np.array([[mode_index(row)] for row in array])
    assert_picks(to_device(array, device).mode(keepdim=True), array, indices)


@given(case=strided_arrays(), data=st.data())
def test_any_shape_strides_and_dtype(device, case, data):
    array, tensor = case.array, case.on(device)
    axis = data.draw(st.integers(-array.ndim, array.ndim - 1))
    descending = data.draw(st.booleans())
    check_sorts(array, tensor, axis, descending)

    length = array.shape[axis]
    k = data.draw(st.integers(0, length))
    leaders = np.take(stable_order(array, axis, descending), np.arange(k), axis)
    assert_picks(tensor.topk(k, axis, descending), array, leaders, axis)
    if k > 0:
        kth = np.take(stable_order(array, axis), [k - 1], axis)
        assert_picks(tensor.kthvalue(k, axis, True), array, kth, axis)

    shadow = case.on("meta")
    for call in (lambda x: x.sort(axis), lambda x: x.topk(k, axis)):
        for real, meta in zip(call(tensor), call(shadow), strict=True):
            assert (meta.shape, meta.stride(), meta.dtype) == (
                real.shape,
                real.stride(),
                real.dtype,
            )


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.sort(0, True).values,
        lambda x: x.topk(2).values,
        lambda x: x.kthvalue(2, 0).values * x.mode(0, True).values * x.nanmedian(-2).values,
        lambda x: x.median() * x.unique(),
        lambda x: x.quantile(x[0, :2] / 7, 1),
        lambda x: x.nanquantile(0.3, interpolation="midpoint"),
    ],
)
def test_gradients_to_second_order(device, function):
    x = to_device(np.array([[3.3, 1.1, 2.2], [0.4, 6.6, 5.5]]), device).requires_grad_()
    assert gradcheck(function, (x,))
    assert gradgradcheck(function, (x,))


def test_elements_that_tie_for_the_median_share_its_gradient(device):
    x = torch.tensor([2, np.nan, 2, 1, 5, np.nan], device=device, requires_grad=True)
    (x.nanmedian() + 4 * x.median()).backward()
    assert x.grad.tolist() == [0.5, 2, 0.5, 0, 0, 2]


def test_a_lazily_negated_input_is_sorted_by_its_values(device):
    numbers = to_device(np.array([1j, 3j, 2j], "complex64"), device)
    assert numbers.conj().imag.sort().values.tolist() == [-3, -2, -1]


def test_sort_may_write_over_its_input(device):
    tensor = to_device(np.array([3, 1, 2], "float32"), device)
    indices = torch.empty(0, dtype=torch.int64, device=device)
    torch.sort(tensor, out=(tensor, indices))
    assert (tensor.tolist(), indices.tolist()) == ([1, 2, 3], [1, 2, 0])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.sort(2), IndexError, "sort"),
        (lambda x: x.to(torch.complex64).sort(), RuntimeError, "complex64; expected"),
        (lambda x: x.topk(4), RuntimeError, "k is 4; expected from 0 .* 3"),
        (lambda x: x.topk(-1), RuntimeError, "k is -1"),
        (lambda x: x.kthvalue(0), RuntimeError, "k is 0; expected from 1"),
        (lambda x: x[:0].median(0), IndexError, "at least one element along dimension 0"),
        (lambda x: x[:0].mode(0), IndexError, "at least one element along dimension 0"),
        (lambda x: x[:0].to(torch.int64).median(), RuntimeError, "no NaN"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.ones(2, 3))
