"""`rushlight.testing`."""

import math
import re

import numpy as np
import pytest

import rushlight as torch
from rushlight.testing import assert_close, make_tensor
from support import ALL_DTYPES, require, to_numpy

ONE = torch.ones(2)
NAN = torch.tensor([math.nan])


class Sub(torch.Tensor):
    pass


@pytest.mark.parametrize(
    ("dtype", "near", "far"),
    [
        ("float16", 1000.5, 1002),
        ("bfloat16", 1012, 1020),
        ("float32", 1000.001, 1000.002),
        ("complex64", 1000 + 0.001j, 1000 + 0.002j),
        ("float64", 1000.00009, 1000.00011),
        ("int64", 1000, 1001),
    ],
)
def test_the_default_tolerance_follows_the_dtype(device, dtype, near, far):
    expected = torch.tensor([1000], dtype=require(device, dtype), device=device)
    assert_close(expected.new_tensor([near]), expected)
    with pytest.raises(AssertionError, match="Mismatched elements: 1 / 1"):
        assert_close(expected.new_tensor([far]), expected)


@pytest.mark.parametrize(
    ("actual", "expected", "leniency", "message"),
    [
        (NAN, NAN, {"equal_nan": True}, "difference: nan"),
        (ONE, ONE.double(), {"check_dtype": False}, "torch.float32 != torch.float64"),
        (ONE, ONE.to("meta"), {"check_device": False}, "cpu != meta"),
        (1, 1.0, {"check_dtype": False}, "types do not match"),
        (1.0, np.float32(1.5), {"rtol": 0, "atol": 0.5}, "Expected 1.5 but got 1.0"),
        (np.ones(2), np.full(2, 2.0), {"rtol": 0.5, "atol": 0}, "2 / 2 (100.0%)"),
        ({"a": [ONE]}, {"a": (2 * ONE,)}, {"rtol": 1, "atol": 0}, "for item ['a'][0]"),
    ],
)
def test_a_difference_fails_unless_it_is_allowed(actual, expected, leniency, message):
    assert_close(actual, expected, **leniency)
    with pytest.raises(AssertionError, match=re.escape(message)):
        assert_close(actual, expected)


@pytest.mark.parametrize(
    ("actual", "expected", "keywords", "error", "message"),
    [
        (ONE, ONE[:1], {}, AssertionError, "'shape'"),
        (ONE, ONE[:1].expand(2), {"check_stride": True}, AssertionError, "'stride()'"),
        ([1], [1, 2], {}, AssertionError, "1 != 2"),
        ({"a": 1}, {"b": 1}, {}, AssertionError, "keys"),
        (None, 1, {}, AssertionError, "None mismatch"),
        (math.inf, -math.inf, {}, AssertionError, "not close"),
        (2**60, 2**60 + 1, {}, AssertionError, "not equal"),
        (True, False, {}, AssertionError, "not equal"),
        (1, 2, {"msg": "mine"}, AssertionError, "mine"),
        (1, 2, {"msg": str.upper}, AssertionError, "NOT EQUAL"),
        (ONE, ONE, {"rtol": 1}, ValueError, "both or neither"),
        (ONE, ONE.numpy(), {}, TypeError, "Tensor with a ndarray"),
        (ONE, Sub(ONE), {"allow_subclasses": False}, TypeError, "Tensor with a Sub"),
        ("a", "a", {}, TypeError, "str with a str"),
    ],
)
def test_other_failures(actual, expected, keywords, error, message):
    with pytest.raises(error, match=re.escape(message)):
        assert_close(actual, expected, **keywords)


def test_the_message_names_the_worst_elements(device):
    expected = torch.tensor([[1.0, 100.0], [0.5, 4.0]], device=device, requires_grad=True)
    with pytest.raises(AssertionError) as failure:
        assert_close(expected.new_tensor([[1, 110], [1, 4]]), expected, rtol=0.01, atol=0)
    assert str(failure.value).splitlines()[2:] == [
        "Mismatched elements: 2 / 4 (50.0%)",
        "Greatest absolute difference: 10.0 at index (0, 1) (up to 0 allowed)",
        "Greatest relative difference: 1.0 at index (1, 0) (up to 0.01 allowed)",
    ]


@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_make_tensor_fills_the_default_range(device, dtype):
    torch.manual_seed(0)
    x = make_tensor(50, 40, dtype=require(device, dtype), device=device, noncontiguous=True)
    assert (x.shape, x.device.type, x.is_contiguous()) == ((50, 40), device, False)
    values = to_numpy(x).real.astype(float)
    low, high = (0, 1) if dtype == "bool" else (-9 * x.is_signed(), 9)
    assert low <= values.min() < low + 0.5
    assert high - 0.5 < values.max() <= high


def test_make_tensor_takes_a_range_and_options():
    options = {"device": "cpu", "low": -math.inf, "high": math.inf}
    assert make_tensor((9,), dtype=torch.float64, **options).isfinite().all()
    assert make_tensor([4000], dtype=torch.int8, **options).unique().numel() == 256
    assert make_tensor(9, dtype=torch.int8, device="cpu", low=0, high=2, exclude_zero=True).all()
    leaf = make_tensor((), dtype=torch.half, device="cpu", requires_grad=True)
    assert (leaf.requires_grad, leaf.is_leaf) == (True, True)
    for bad in ({"low": 3, "high": 3}, {"low": math.nan}, {"requires_grad": True}):
        with pytest.raises(ValueError, match="make_tensor: "):
            make_tensor(1, dtype=torch.int8, device="cpu", **bad)
