"""The derivatives of the elementary and special functions, also where plain formulas fail."""

import math

import mpmath as mp
import numpy as np
import pytest

import rushlight as torch
from rushlight.autograd import gradcheck, gradgradcheck

COMPLEX_TOO = [
    *("exp2", "expm1", "sigmoid", "log2", "log10", "log1p", "logaddexp", "rsqrt", "reciprocal"),
    *("square", "pow", "float_power", "tan", "tanh", "sinc", "asin", "acos", "atan", "asinh"),
    *("atanh", "angle"),
]
REAL_ONLY = [
    *("logit", "xlogy", "logaddexp2", "atan2", "hypot", "polar"),
    *("erf", "erfc", "erfinv", "i0", "lgamma", "digamma"),
]
BINARY = ["pow", "float_power", "logaddexp", "logaddexp2", "atan2", "hypot", "polar", "xlogy"]

# Each is a function, its number of arguments, and whether they may be complex.
CASES = {
    **{
        n: (getattr(torch, n), 1 + (n in BINARY), n in COMPLEX_TOO) for n in COMPLEX_TOO + REAL_ONLY
    },
    "powers by numbers": (lambda x: sum(x.pow(n) for n in (0, 1, 2, 3, -2, 0.5, 1.7, 1j)), 1, True),
    "powers of numbers": (lambda x: torch.pow(3, x) + torch.pow(1 + 1j, x), 1, True),
    "clamped logit": (lambda x: x.logit(0.3), 1, False),
    "polygamma": (lambda x: torch.polygamma(1, x) + x.clone().polygamma_(2), 1, False),
    "mvlgamma": (lambda x: (x + 1).mvlgamma(3), 1, False),
    "igamma": (lambda x: torch.igamma(x.detach().round() * 9 + 0.5, x * 9), 1, False),
    "igammac": (lambda x: torch.igammac(torch.full_like(x, 2.5), x), 1, False),
    "at zero": (lambda x: (x - 0.25).sinc() + (x - 0.25).i0() + (x - 0.25).pow(2), 1, False),
    "in place": (lambda x, y: x.clone().tanh_().sigmoid_().square_().atan2_(y).pow_(y), 2, False),
}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, d) for name, case in CASES.items() for d in ["float64", "complex128"][: 1 + case[2]]],
)
def test_against_finite_differences(name, dtype):
    function, count, _ = CASES[name]
    values = np.array([[0.25, 0.45, 0.8], [0.7, 0.3, 0.55]], dtype)[:count]
    if dtype == "complex128":
        values *= np.exp([2j, -0.4j, -2.5j])
    inputs = tuple(torch.from_numpy(row).requires_grad_() for row in values)
    assert gradcheck(function, inputs, rtol=1e-6, atol=1e-7)
    torch.manual_seed(0)
    assert gradgradcheck(function, inputs, rtol=1e-5, atol=1e-6)


def slope_at(function, x, device):
    x = torch.tensor([x], device=device, requires_grad=True)
    result = function(x)
    result.backward(torch.ones_like(result))
    return x.item(), x.grad.item().conjugate()


def with_constant(function, constant):
    return lambda x: function(x, torch.full_like(x, constant))


@pytest.mark.parametrize(
    ("function", "reference", "points"),
    [
        (torch.tanh, mp.tanh, [10.0, -40.0, 10 + 1j, -40 + 2j]),
        (torch.sigmoid, mp.sigmoid, [20.0, -80.0, 80.0, 20 + 1j]),
        (torch.tan, mp.tan, [1.5707964, 1 + 10j]),
        (torch.expm1, mp.expm1, [-30.0]),
        (torch.log10, mp.log10, [3e37, 2e-38]),
        (torch.asinh, mp.asinh, [1e30, -1e30, 1e30 + 1e30j]),
        (torch.atan, mp.atan, [1e18, 1e18j + 1e18]),
        (torch.asin, mp.asin, [1 - 2**-23, 1e30 + 1e30j]),
        (torch.atanh, mp.atanh, [1 - 2**-23]),
        (torch.rsqrt, lambda x: 1 / mp.sqrt(x), [2.6e-26, 1e24]),
        (torch.sinc, mp.sincpi, [1e-20, 1e-3, 0.49, 0.51, 1e6 + 0.25]),
        (torch.erf, mp.erf, [9.1]),
        (torch.i0, lambda x: mp.besseli(0, x), [1e-20, -91.0]),
        (torch.angle, mp.arg, [1.0]),
        (with_constant(torch.hypot, 2.0**127 * 1.5), lambda x: mp.hypot(x, 2.0**127 * 1.5), [3e38]),
        (with_constant(torch.atan2, 2.0**100), lambda x: mp.atan2(x, 2.0**100), [1e30]),
        (with_constant(torch.atan2, 2.0**-100), lambda x: mp.atan2(x, 2.0**-100), [1e-30]),
        (with_constant(torch.logaddexp, 1000), lambda x: mp.log(mp.exp(x) + mp.exp(1000)), [950.0]),
        (
            with_constant(lambda x, a: torch.igamma(a, x), 300),
            lambda x: mp.gammainc(300, 0, x, regularized=True),
            [250.0],
        ),
    ],
)
def test_slopes_in_the_tails(device, function, reference, points):
    for point in points:
        x, slope = slope_at(function, point, device)
        with mp.workprec(400):
            wanted = complex(mp.diff(reference, x, h=abs(x) * mp.ldexp(1, -80)))
        assert slope == pytest.approx(wanted, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("function", "along", "across"),
    [
        (torch.asin, 2, 1j),
        (torch.acos, -2, 1j),
        (torch.acosh, -2, 1j),
        (torch.acosh, 0.5, 1j),
        (torch.asinh, 2j, 1),
        (torch.asinh, -2j, 1),
    ],
)
@pytest.mark.parametrize("side", [1, -1])
def test_a_slope_on_a_branch_cut_is_that_of_the_chosen_side(function, along, across, side):
    zero = math.copysign(0, side)
    on_cut = complex(along, zero) if across == 1j else complex(zero, along.imag)
    beside = along + side * across * 1e-9
    assert slope_at(function, on_cut, "cpu")[1] == pytest.approx(
        slope_at(function, beside, "cpu")[1]
    )


@pytest.mark.parametrize(
    ("function", "x", "slope"),
    [
        (lambda x: x.pow(0), 0.0, 0),
        (with_constant(torch.pow, 0), 0.0, 0),
        (with_constant(lambda y, x: x.pow(y), 0), 2.0, 0),
        (lambda y: torch.pow(0, y), 2.0, 0),
        (lambda y: torch.tensor([2]).pow(y), 3.0, 8 * math.log(2)),
        (with_constant(torch.hypot, 0), 0.0, 0),
        (with_constant(torch.atan2, 0), 0.0, 0),
        (lambda y: torch.atan2(y, torch.tensor([2])), 0.0, 0.5),
        (torch.angle, 0j, 0),
        (lambda y: torch.xlogy(0, y), 0.0, 0),
        (lambda r: torch.polar(r, torch.zeros(1)).real, 0.0, 1),
        (lambda r: torch.polar(r, torch.zeros(1)).real, -2.0, 1),
        (torch.asin, 1.0, math.inf),
        (torch.logit, 2.0, math.nan),
        (lambda x: x.logit(0.1), 0.0, 0),
    ],
)
def test_slopes_at_singular_points(function, x, slope):
    assert slope_at(function, x, "cpu")[1] == pytest.approx(slope, nan_ok=True)


def test_igamma_has_no_derivative_in_its_shape():
    with pytest.raises(NotImplementedError, match="no derivative"):
        slope_at(with_constant(torch.igamma, 1), 2.0, "cpu")
