"""Slopes in the tails, and the forms that op_db leaves out. tests/math has the values' accuracy."""

import functools
import math

import mpmath as mp
import numpy as np
import pytest

import rushlight as torch
from rushlight.autograd import gradgradcheck
from rushlight.nn import functional as F
from support import to_device, to_numpy

GELU_TANH = functools.partial(F.gelu, approximate="tanh")

# Each with its definition, and how far to the left its float32 slope is a normal number.
SMOOTH = {
    "gelu": (F.gelu, lambda x: x * mp.ncdf(x), 13.3),
    "gelu_tanh": (
        GELU_TANH,
        lambda x: x * mp.sigmoid(mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3)),
        10.2,
    ),
    "silu": (F.silu, lambda x: x * mp.sigmoid(x), 91),
    "mish": (F.mish, lambda x: x * mp.tanh(mp.log1p(mp.exp(x))), 91),
    "elu": (F.elu, lambda x: x if x > 0 else mp.expm1(x), 87),
    "softplus": (F.softplus, lambda x: mp.log1p(mp.exp(x)), 87),
    "logsigmoid": (F.logsigmoid, lambda x: -mp.log1p(mp.exp(-x)), 87),
    "softsign": (F.softsign, lambda x: x / (1 + abs(x)), 1e15),
    "tanhshrink": (F.tanhshrink, lambda x: x - mp.tanh(x), 30),
}


def slope_of(function, x):
    x = x.requires_grad_()
    return to_numpy(torch.autograd.grad(function(x), x, torch.ones_like(x))[0])


@pytest.mark.parametrize("name", SMOOTH)
def test_slopes_keep_their_digits_in_the_tails(device, name):
    function, definition, reach = SMOOTH[name]
    # The gap leaves out the minima, where a slope is a difference.
    sizes = np.concatenate([np.geomspace(1e-9, 0.3, 6), np.geomspace(2, reach, 14)])
    points = np.concatenate([-sizes, sizes]).astype(np.float32)
    with mp.workdps(80):
        expected = [float(mp.diff(definition, mp.mpf(x))) for x in points.tolist()]
    np.testing.assert_allclose(slope_of(function, to_device(points, device)), expected, 1e-6)


@pytest.mark.parametrize("function", [F.gelu, GELU_TANH, F.silu, F.mish])
def test_limits_at_infinity(device, function):
    x = torch.tensor([-math.inf, -3e38, 3e38, math.inf, math.nan], device=device)
    np.testing.assert_array_equal(to_numpy(function(x)), [0, 0, *to_numpy(x[2:])])
    np.testing.assert_array_equal(slope_of(function, x), [0, 0, 1, 1, math.nan])


@pytest.mark.parametrize(
    "function",
    [
        *(function for function, _, _ in SMOOTH.values()),
        *(F.selu, F.hardswish, F.hardsigmoid, F.glu, F.leaky_relu, F.softshrink),
        functools.partial(F.celu, alpha=-0.7),
        functools.partial(F.softplus, beta=2, threshold=3),
        lambda x: F.prelu(x.view(1, 2, 3), x[:2]),
    ],
)
def test_second_derivatives(function):
    x = torch.tensor([-4.1, -1.3, -0.2, 0.7, 2.2, 5.3], dtype=torch.float64, requires_grad=True)
    assert gradgradcheck(function, [x])


@pytest.mark.parametrize(
    "function",
    [
        *(F.relu, F.relu6, F.hardtanh, F.leaky_relu, F.rrelu, F.elu, F.celu, F.selu, F.silu),
        *(F.mish, F.hardsigmoid, F.hardswish),
        functools.partial(F.threshold, threshold=1, value=2),
    ],
)
def test_in_place_has_the_same_values_and_gradient(function):
    x = torch.linspace(-7, 7, 24)
    copy = x.clone()
    assert function(copy, inplace=True) is copy
    assert torch.equal(copy, function(x))
    overwriting = slope_of(lambda x: function(x.clone(), inplace=True), x)
    np.testing.assert_array_equal(overwriting, slope_of(function, x))


@pytest.mark.parametrize("function", [F.relu_, F.leaky_relu_])
def test_rectifiers_in_place_keep_no_copy(function):
    x = torch.ones(100_000, requires_grad=True) * 2
    before = torch.cpu.memory_allocated()
    assert function(x).grad_fn is not None
    assert torch.cpu.memory_allocated() == before


def test_a_negative_slope_in_place_refuses_its_gradient():
    with pytest.raises(RuntimeError, match="lost the signs"):
        slope_of(lambda x: F.leaky_relu_(x.clone(), -1), torch.ones(2))


def test_integers_stay_integers():
    x = torch.tensor([-3, 0, 7], dtype=torch.int8)
    assert F.hardtanh(x).tolist() == [-1, 0, 1]
    assert F.threshold(x, -0.5, 2.0).tolist() == [2, 0, 7]
    with pytest.raises(RuntimeError, match="uint8"):
        F.hardtanh(x.to(torch.uint8))
    with pytest.raises(RuntimeError, match="int8"):
        F.threshold(x, 0, 300)


def test_rrelu_draws_slopes_in_training(device):
    torch.manual_seed(0)
    x = torch.tensor([[-1.0], [2.0]], device=device).repeat(1, 5000).requires_grad_()
    output = F.rrelu(x, 0.2, 0.6, training=True)
    output.sum().backward()
    assert torch.equal(output, x * x.grad)
    left, right = to_numpy(x.grad)
    np.testing.assert_allclose(np.quantile(left, [0, 0.5, 1]), [0.2, 0.4, 0.6], atol=0.01)
    assert (right == 1).all()


def test_gumbel_softmax_draws_by_the_probabilities():
    chances = torch.tensor([0.1, 0.3, 0.6])
    logits = chances.log().expand(20_000, 3).clone().requires_grad_()
    results = []
    for hard in (True, False):
        torch.manual_seed(0)
        output = F.gumbel_softmax(logits, tau=0.5, hard=hard)
        results += [output.detach(), *torch.autograd.grad(output[:, 0].sum(), logits)]
    one_hot, hard_gradient, soft, soft_gradient = results
    assert torch.equal(one_hot, torch.eye(3)[soft.argmax(1)])
    assert torch.equal(hard_gradient, soft_gradient)
    np.testing.assert_allclose(one_hot.mean(0), chances, atol=0.01)
