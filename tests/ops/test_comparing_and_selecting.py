"""Tests of elements, and the operators that choose among them."""

import numpy as np
import pytest

import rushlight as torch
from support import require, to_device, to_numpy

inf, nan = np.inf, np.nan
SPECIAL = np.array([0, -0.0, 1, 1.00001, -2, 3e38, -3e38, inf, -inf, nan], "float32")
A, B = (grid.ravel() for grid in np.meshgrid(SPECIAL, SPECIAL))
Z = np.stack([A, B], -1).view("complex64").ravel()


def assert_as_numpy(device, name, *arrays, **keywords):
    result = getattr(torch, name)(*(to_device(array, device) for array in arrays), **keywords)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(*arrays, **keywords)
    np.testing.assert_array_equal(to_numpy(result), expected, strict=True)


@pytest.mark.parametrize("values", [A, Z, np.arange(3)], ids=["real", "complex", "whole"])
def test_classes_of_numbers(device, values):
    for name in ["isnan", "isinf", "isfinite", "isreal", "logical_not", "nan_to_num"]:
        assert_as_numpy(device, name, values)
    for name in [] if values is Z else ["isposinf", "isneginf", "signbit"]:
        assert_as_numpy(device, name, values)


@pytest.mark.parametrize("name", ["maximum", "minimum", "fmax", "fmin", "logical_or", "isclose"])
def test_pairs_of_special_values(device, name):
    assert_as_numpy(device, name, A, B)


def test_nan_passes_through_clamp_from_any_argument(device):
    assert_as_numpy(device, "clip", A, B, np.roll(B, 23))
    assert torch.ones(1, device=device).clamp(max=nan).isnan().item()


def test_bounds_beyond_the_dtype(device):
    bytes_ = torch.tensor([0, 255], dtype=torch.uint8, device=device)
    assert bytes_.clamp(-1, 300).tolist() == bytes_.clamp(-(2**63), 2**63).tolist() == [0, 255]
    assert bytes_.clamp(0.5, 300).tolist() == [0.5, 255]
    assert bytes_.half().clamp(-1e9, 1e9).tolist() == [0, 255]


@pytest.mark.parametrize(
    ("dtype", "largest"),
    [("float16", 65504), ("bfloat16", 255 * 2.0**120), ("float64", np.finfo(float).max)],
)
def test_nan_to_num_gives_the_ends_of_the_dtype(device, dtype, largest):
    x = torch.tensor([inf, -inf, nan], dtype=require(device, dtype), device=device)
    assert x.nan_to_num().tolist() == [largest, -largest, 0]
    assert x.nan_to_num_(1, neginf=2).tolist() == [largest, 2, 1]


def test_closeness(device):
    tolerances = {"rtol": 1.7, "atol": 0.5, "equal_nan": True}
    close = to_device(Z, device).isclose(to_device(Z[::-1], device), **tolerances)
    with np.errstate(all="ignore"):
        expected = np.isclose(Z.astype(complex), Z[::-1].astype(complex), **tolerances)
    np.testing.assert_array_equal(to_numpy(close), expected)

    large = torch.tensor([2**60, -(2**63)], device=device)
    others = torch.tensor([2**60 + 1, 2**63 - 1], device=device)
    assert large.isclose(others, rtol=0, atol=0.5).tolist() == [False, False]
    assert large.isclose(others, rtol=0, atol=1).tolist() == [True, False]
    assert (large.allclose(others), large[:1].allclose(others[:1])) == (False, True)


@pytest.mark.parametrize("place", [(0, 0), (299, 70)])
def test_equal_finds_one_difference(device, place):
    x = torch.zeros(71, 300, device=device).T
    y = torch.zeros(300, 71, device=device)
    assert (x.equal(y), x.equal(y.T), x[:0].equal(y[:0])) == (True, False, True)
    y[place] = 1
    assert not x.equal(y)


def test_what_is_not_chosen_leaves_no_trace(device):
    mask = torch.tensor([True, False], device=device)
    x = torch.tensor([-0.0, nan], device=device)
    assert repr(x.where(mask, inf).tolist()) == "[-0.0, inf]"
    large = torch.tensor([2**63 - 1, 0], device=device)
    assert large.masked_fill(~mask, -(2**63) + 1).tolist() == [2**63 - 1, -(2**63) + 1]


def test_masked_fill_keeps_the_dtype_and_may_read_what_it_writes(device):
    x = torch.arange(4, device=device).view(2, 2).T
    mask = x > 0
    filled = x.masked_fill(mask, torch.tensor(7.9, device=device))
    assert (filled.dtype, filled.stride(), filled.tolist()) == (x.dtype, (2, 1), [[0, 7], [7, 7]])
    assert x.masked_fill_(mask, x[1, 0]).tolist() == [[0, 1], [1, 1]]
    assert mask.masked_fill_(mask, False).tolist() == [[False, False]] * 2


def test_where_alone_gives_positions(device):
    rows, columns = torch.where(torch.tensor([[0, 2], [3, 0]], device=device))
    assert (rows.tolist(), columns.tolist()) == ([0, 1], [1, 0])


def test_the_condition_takes_no_part_in_promotion():
    assert torch.where(torch.tensor([2, 0], dtype=torch.uint8), 300, -1).tolist() == [300, -1]


@pytest.mark.parametrize(
    ("use", "exception", "message"),
    [
        (lambda x: torch.where(x, x, x), RuntimeError, "where: condition has dtype float32"),
        (lambda x: x.masked_fill(x > 0, x), RuntimeError, r"value has shape \[2\]; expected 0"),
        (lambda x: x[:1].masked_fill_(x > 0, 1), RuntimeError, "expected the result's"),
        (lambda x: x.clamp(), RuntimeError, "expected at least one bound"),
        (lambda x: x.clamp(1j), NotImplementedError, "clamp: .* dtype complex64"),
        (lambda x: x.isclose(x, rtol=-1), RuntimeError, "isclose: rtol is -1"),
        (lambda x: x.isclose(x.half()), RuntimeError, "other has dtype float16"),
        (lambda x: x.div(x, rounding_mode="up"), RuntimeError, "rounding_mode is 'up'"),
        (lambda x: x.int() & x, NotImplementedError, "bitwise_and: other has dtype float32"),
        (lambda x: ~x, TypeError, "~ takes bools and integers"),
        (lambda x: torch.remainder(3, 2), TypeError, "expected at least one tensor"),
    ],
)
def test_a_refused_call_says_why(use, exception, message):
    with pytest.raises(exception, match=message):
        use(torch.ones(2))
