"""The scans against NumPy in extended precision."""

import numpy as np
import pytest
from line_cases import each_layout, few_layouts, normal, widened

import rushlight as torch
from support import require, to_device, to_numpy

EPS = np.finfo(np.float32).eps


@each_layout
def test_cumsum_is_rounded_once_in_both_directions(device, shape, dim):
    x = normal(shape)
    tensor = to_device(x, device).requires_grad_()
    result = tensor.cumsum(dim)
    result.backward(tensor.detach())
    forward = widened(x).cumsum(dim)
    backward = np.flip(np.flip(widened(x), dim).cumsum(dim), dim)
    np.testing.assert_allclose(to_numpy(result.detach()), forward, rtol=EPS, atol=1e-9)
    np.testing.assert_allclose(to_numpy(tensor.grad), backward, rtol=EPS, atol=1e-9)


@few_layouts
@pytest.mark.parametrize("dtype", ["float16", "float64", "complex64"])
def test_cumsum_in_other_inexact_dtypes(device, dtype, shape, dim):
    x = normal(shape, dtype)
    got = to_numpy(to_device(x, device).cumsum(dim))
    np.testing.assert_allclose(got, widened(x).cumsum(dim), rtol=np.finfo(dtype).eps, atol=1e-17)


@few_layouts
@pytest.mark.parametrize(
    ("given", "result"), [("bool", "int64"), ("int64", "int64"), ("int8", "int8")]
)
def test_cumsum_of_integers_wraps(device, given, result, shape, dim):
    x = np.random.default_rng(0).integers(-(2**63), 2**63, shape)
    x = x > 0 if given == "bool" else x.astype(given)
    got = to_device(x, device).cumsum(dim, dtype=require(device, result))
    np.testing.assert_array_equal(to_numpy(got), x.cumsum(dim, dtype=result), strict=True)


def test_cumsum_converts_the_input_first_and_keeps_the_dtype_in_place(device):
    x = torch.tensor([0.6, 0.6, 1.6], device=device)
    assert x.cumsum(0, dtype=torch.int64).tolist() == [0, 0, 1]
    narrow = torch.tensor([100, 100], dtype=torch.int8, device=device)
    assert narrow.cumsum(0).tolist() == [100, 200]
    assert narrow.cumsum_(0).tolist() == [100, -56]


@pytest.mark.parametrize("length", [6, 5000])
def test_cumsum_carries_infinities_and_nan_forward_only(device, length):
    x = np.ones((2, length), np.float32)
    x[0, 1], x[0, -2], x[1, -2] = np.inf, -np.inf, np.nan
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(to_numpy(to_device(x, device).cumsum(1)), x.cumsum(1))


def test_cumsum_in_place_and_of_views(device):
    x = normal((9, 131), "complex64")
    wanted = widened(x).conj().cumsum(1)
    for view in (to_device(x, device).conj(), to_device(x.T.conj(), device).T):
        np.testing.assert_allclose(to_numpy(view.cumsum(1)), wanted, rtol=EPS)
    unaligned = to_device(x.real, device)[1:]
    np.testing.assert_allclose(to_numpy(unaligned.cumsum_(1)), wanted.real[1:], rtol=EPS)


@pytest.mark.parametrize("name", ["cumsum", "softmax"])
@pytest.mark.parametrize("shape", [(2_500_003,), (60_001, 40), (300, 700)])
def test_the_number_of_threads_changes_no_bit(name, shape):
    x = torch.from_numpy(normal(shape))
    threads = torch.get_num_threads()
    results = []
    try:
        for count in (1, 5):
            torch.set_num_threads(count)
            results.append(to_numpy(getattr(torch, name)(x, 0)))
    finally:
        torch.set_num_threads(threads)
    np.testing.assert_array_equal(*results)
