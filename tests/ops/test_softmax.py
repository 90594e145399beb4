"""softmax and log_softmax, and their gradients, against formulas in extended precision."""

import numpy as np
import pytest
from line_cases import each_layout, few_layouts, normal, widened

import rushlight as torch
from support import to_device, to_numpy

EPS = np.finfo(np.float32).eps
both = pytest.mark.parametrize("name", ["softmax", "log_softmax"])


def reference(name, x, dim):
    below = widened(x) - x.max(dim, keepdims=True)
    logarithm = below - np.log(np.exp(below).sum(dim, keepdims=True))
    return np.exp(logarithm) if name == "softmax" else logarithm


def reference_gradient(name, x, gradient, dim):
    p = reference("softmax", x, dim)
    if name == "softmax":
        return p * (gradient - (p * gradient).sum(dim, keepdims=True))
    return gradient - p * widened(gradient).sum(dim, keepdims=True)


def check(name, x, dim, device, eps):
    gradient = normal(x.shape, x.dtype, seed=1)
    tensor = to_device(x, device).requires_grad_()
    result = getattr(torch, name)(tensor, dim)
    result.backward(to_device(gradient, device))
    np.testing.assert_allclose(
        to_numpy(result.detach()), reference(name, x, dim), rtol=10 * eps, atol=1e-18
    )
    wanted = reference_gradient(name, x, gradient, dim)
    np.testing.assert_allclose(
        to_numpy(tensor.grad), wanted, rtol=20 * eps, atol=10 * eps * np.abs(wanted).max()
    )


@each_layout
def test_every_layout(device, shape, dim):
    check("softmax", normal(shape), dim, device, EPS)


@pytest.mark.parametrize(("shape", "dim"), [((35, 131), 1), ((5003, 48), 0)])
def test_log_softmax_whole_and_in_parts(device, shape, dim):
    check("log_softmax", normal(shape), dim, device, EPS)


@both
@few_layouts
def test_float64(device, name, shape, dim):
    check(name, normal(shape, "float64"), dim, device, np.finfo(np.float64).eps)


@few_layouts
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_types_compute_in_float32(device, dtype, shape, dim):
    x = to_device(normal(shape), device).to(dtype)
    wide = x.softmax(dim, dtype=torch.float32)
    np.testing.assert_allclose(to_numpy(wide), reference("softmax", to_numpy(x), dim), 10 * EPS)
    np.testing.assert_array_equal(to_numpy(x.softmax(dim)), to_numpy(wide.to(dtype)))


def test_dtype_converts_the_input_first(device):
    x = torch.tensor([1000.3, 1000.4], device=device)  # One number in bfloat16.
    assert torch.special.softmax(x, 0, dtype=torch.bfloat16).tolist() == [0.5, 0.5]
    assert torch.tensor([3, 3], device=device).softmax(0, torch.float32).tolist() == [0.5, 0.5]


@both
@pytest.mark.parametrize(("length", "dim"), [(5, 1), (131, 1), (5003, 0)])
def test_infinities_and_nan_stay_in_their_line(device, name, length, dim):
    x = normal((6, length))
    x[0, :-2] = -np.inf
    x[1] = -np.inf
    x[2, -1] = np.inf
    x[3, 0] = np.nan
    x[4, :2] = 3e38, -3e38
    x = x if dim == 1 else x.T.copy()
    with np.errstate(all="ignore"):
        wanted = reference(name, x, dim).astype(np.float32)
    got = to_numpy(getattr(torch, name)(to_device(x, device), dim))
    np.testing.assert_allclose(got, wanted, rtol=10 * EPS)


def test_results_reach_down_to_the_subnormal_numbers():
    x = -np.arange(120, dtype=np.float32)
    got = to_numpy(torch.from_numpy(x).softmax(0))
    np.testing.assert_allclose(got, reference("softmax", x, 0), rtol=4 * EPS, atol=3e-45)


@both
@pytest.mark.parametrize("length", [2, 40])
def test_a_dominant_element_keeps_its_logarithm_and_slope(device, name, length):
    x = torch.tensor([0.0] + [-30.0] * (length - 1), device=device, requires_grad=True)
    rest = (length - 1) * np.exp(-30)
    first = getattr(torch, name)(x, 0)[0]
    first.backward()
    assert first.item() == pytest.approx(1 if name == "softmax" else -rest, rel=1e-6, abs=0)
    np.testing.assert_allclose(to_numpy(x.grad)[:2], [rest, -np.exp(-30)], rtol=1e-5)


@pytest.mark.parametrize("shape", [(2_000_003,), (100_003, 16)])
def test_long_lines_sum_accurately(device, shape):
    x = torch.full(shape, -0.1, device=device)
    x[0] = 0
    total = 1 + (shape[0] - 1) * np.exp(np.float64(np.float32(-0.1)))
    np.testing.assert_allclose(to_numpy(x.softmax(0)[0]), 1 / total, rtol=20 * EPS)


def test_strides_and_alignment_change_no_bit(device):
    x = to_device(normal((9, 131)), device)
    wanted = to_numpy(x[1:].clone().softmax(1))
    for view in (x[1:], x[1:].T.contiguous().T):
        np.testing.assert_array_equal(to_numpy(view.softmax(1)), wanted)


@both
def test_second_derivatives(name):
    x = torch.from_numpy(normal((3, 4), "float64") * 2).requires_grad_()
    assert torch.autograd.gradgradcheck(lambda x: getattr(torch, name)(x, 1), (x,))


@both
def test_edges_and_errors(device, name):
    function = getattr(torch, name)
    assert function(torch.tensor(5.0, device=device), -1).item() == (name == "softmax")
    assert function(torch.empty(2, 0, device=device), 1).shape == (2, 0)
    with pytest.raises(IndexError, match=name):
        function(torch.empty(2, 0, device=device), 2)
    with pytest.raises(NotImplementedError, match="int64"):
        function(torch.ones(2, dtype=torch.int64, device=device), 0)
