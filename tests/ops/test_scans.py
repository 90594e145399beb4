"""The scans against NumPy in extended precision."""

import numpy as np
import pytest
from line_cases import each_layout, few_layouts, normal, widened

import rushlight as torch
from support import cpu_threads, require, to_device, to_numpy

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
@pytest.mark.parametrize(
    ("given", "result"), [("float32", "float32"), ("float16", "float32"), ("float32", "float64")]
)
def test_the_number_of_threads_changes_no_bit(name, shape, given, result):
    x = torch.from_numpy(normal(shape, given))
    results = []
    for count in (1, 5):
        with cpu_threads(count):
            results.append(to_numpy(getattr(torch, name)(x, 0, dtype=getattr(torch, result))))
    np.testing.assert_array_equal(*results)


@few_layouts
@pytest.mark.parametrize("dtype", ["float32", "complex64", "int64"])
def test_cumprod(device, dtype, shape, dim):
    if dtype == "int64":
        x = np.random.default_rng(0).integers(-5, 5, shape) * 2 + 1
        np.testing.assert_array_equal(to_numpy(to_device(x, device).cumprod(dim)), x.cumprod(dim))
        return
    x = 1 + normal(shape, dtype) / 8
    got = to_numpy(to_device(x, device).cumprod(dim))
    np.testing.assert_allclose(got, widened(x).cumprod(dim), rtol=30 * EPS)


@pytest.mark.parametrize("gap", [1, 500])
def test_a_product_may_leave_the_range_and_return(device, gap):
    x = np.ones((3, 6 * gap), np.float32)
    x[0, ::gap] = 2.0**-100, 2.0**100, 2.0**100, 2.0**100, 2.0**-100, -(2.0**-100)
    x[1], x[1, 0] = 1e30, 0
    x[2, ::gap] = 2, np.inf, -1, 0, 1, 1
    with np.errstate(all="ignore"):
        wanted = widened(x).cumprod(1).astype(np.float32)
    np.testing.assert_array_equal(to_numpy(to_device(x, device).cumprod(1)), wanted)


@pytest.mark.parametrize(
    "x",
    [
        [2, 0, 3, 5],
        [0, 2, 0, 3],
        [1e-30, 1e-30, 1, 1],  # The results underflow.
        [1e-30, 1, 1e30, 1e30],  # What follows an element overflows.
        [0, 1e30, 1e30, 1e30],
    ],
    ids=str,
)
def test_the_slope_of_a_product_is_right_wherever_it_fits(device, x):
    tensor = torch.tensor(x, dtype=torch.float32, device=device, requires_grad=True)
    tensor.cumprod(0)[-1].backward()
    with np.errstate(over="ignore"):
        wanted = np.float32([np.delete(x, i).prod() for i in range(len(x))])
    np.testing.assert_allclose(to_numpy(tensor.grad), wanted, rtol=4 * EPS)


def test_the_gradient_of_a_long_product(device):
    x = np.exp(normal((2, 3001)) / 20)
    tensor = to_device(x, device).requires_grad_()
    tensor.cumprod(1).sum().backward()
    wanted = widened(x).cumprod(1)[:, ::-1].cumsum(1)[:, ::-1] / x
    np.testing.assert_allclose(to_numpy(tensor.grad), wanted, rtol=200 * EPS)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, "complex128") for name in ("cumsum", "cumprod", "logcumsumexp")),
        *((name, "float64") for name in ("cumprod", "cummax", "logcumsumexp")),
    ],
)
def test_first_and_second_derivatives_with_zeros(name, dtype):
    x = normal((3, 4), dtype)
    if name != "cummax":
        x[0, 1] = x[1, 0] = x[1, 2] = 0

    def function(tensor):
        result = getattr(torch, name)(tensor, 1)
        return result.values if name == "cummax" else result

    inputs = (torch.from_numpy(x).requires_grad_(),)
    assert torch.autograd.gradcheck(function, inputs)
    assert torch.autograd.gradgradcheck(function, inputs)


@pytest.mark.parametrize(
    ("name", "dtype", "shape", "dim"),
    [
        ("cummax", "float32", (19, 301), 1),
        ("cummax", "float32", (2, 9001, 5), 1),
        ("cummin", "float64", (3, 45, 21), 1),
        ("cummin", "int64", (1003,), 0),
        ("cummax", "bool", (19, 301), 1),
    ],
    ids=str,
)
def test_running_extremes_take_the_last_of_equals(device, name, dtype, shape, dim):
    x = np.round(normal(shape) * 3).astype(dtype)
    if x.dtype.kind == "f":
        x[0] = -np.inf if name == "cummax" else np.inf
        x[1, 30] = x[1, 40] = np.nan
    values = (np.maximum if name == "cummax" else np.minimum).accumulate(x, dim)
    is_extreme = (x == values) | np.isnan(x)
    indices = np.maximum.accumulate(np.indices(shape)[dim] * is_extreme, dim)
    got = getattr(torch, name)(to_device(x, device), dim)
    np.testing.assert_array_equal(to_numpy(got.values), values, strict=True)
    np.testing.assert_array_equal(to_numpy(got.indices), indices, strict=True)


@pytest.mark.parametrize(("shape", "dim"), [((19, 301), 1), ((300_007,), 0)], ids=str)
def test_logcumsumexp(device, shape, dim):
    x = normal(shape) * 3 + 100
    got = to_numpy(to_device(x, device).logcumsumexp(dim))
    np.testing.assert_allclose(got, np.log(np.exp(widened(x)).cumsum(dim)), rtol=2 * EPS)


def test_logcumsumexp_at_the_ends_of_the_range(device):
    inf = np.inf
    x = np.float32(
        [[-inf, -inf, 1, -inf], [1, inf, inf, 1], [1, np.nan, inf, 1], [0, -30, -30, 3e38]]
    )
    with np.errstate(invalid="ignore"):
        wanted = np.logaddexp.accumulate(x.astype(np.float64), 1)
    np.testing.assert_allclose(to_numpy(to_device(x, device).logcumsumexp(1)), wanted, 4 * EPS)


def test_an_infinite_input_spoils_no_earlier_slope_of_logcumsumexp():
    x = torch.tensor([1.0, 1.0, np.inf, 2.0], requires_grad=True)
    x.logcumsumexp(0).sum().backward()
    assert x.grad[[0, 1, 3]].tolist() == pytest.approx([1.5, 0.5, 0])


def test_complex_logcumsumexp(device):
    x = normal((3, 301), "complex64")
    got = to_numpy(to_device(x, device).logcumsumexp(1))
    np.testing.assert_allclose(np.exp(widened(got)), np.exp(widened(x)).cumsum(1), rtol=1e-4)


@pytest.mark.parametrize(
    "name", ["cumsum", "cummax", "cummin", "logcumsumexp", "softmax", "log_softmax", "frexp"]
)
def test_out_may_be_the_input(device, name):
    x = to_device(np.cos(np.arange(6000, dtype="float32")).reshape(2, -1), device)
    function, arguments = getattr(torch, name), (x,) if name == "frexp" else (x, 1)
    expected = function(*arguments)
    if isinstance(expected, tuple):
        integers = torch.empty_like(expected[1])
        function(*arguments, out=(x, integers))
        assert torch.equal(x, expected[0])
        assert torch.equal(integers, expected[1])
    else:
        assert torch.equal(function(*arguments, out=x), expected)
