"""Floating-point operators whose results are exact, and those whose steps could overflow."""

from fractions import Fraction

import numpy as np
import pytest

import rushlight as torch
from support import require, to_device, to_numpy

FLOATS = ["float32", "float64"]
inf, nan = np.inf, np.nan


def hard_pairs(dtype, device):
    """Special values against each other, then numbers of any size, then near multiples."""
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    special = np.array([0, 0.1, 0.5, 1, 1.5, 2.5, 3, 1 / info.eps - 0.5, info.max, inf, nan])
    a, b = (grid.ravel() for grid in np.meshgrid(*[np.r_[special, -special]] * 2))
    # Vulkan devices may take subnormal numbers as zero, remainders among them.
    lowest = info.minexp + (info.nmant if device == "vulkan" else -info.nmant)
    fractions = rng.uniform(1, 1.99, (2, 1500)) * rng.choice([-1, 1], (2, 1500))
    wide = np.ldexp(fractions, rng.integers(lowest, info.maxexp, (2, 1500)))
    divisors = rng.normal(size=1501).astype(dtype)
    multiples = divisors * np.rint(2 ** rng.uniform(0, info.nmant + 3, 1501))
    return np.r_[a, wide[0], multiples].astype(dtype), np.r_[b, wide[1], divisors].astype(dtype)


def assert_identical(result, expected):
    """Zeros must have the same sign."""
    actual = to_numpy(result)
    np.testing.assert_array_equal(actual, expected, strict=True)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["fmod", "remainder", "floor_divide", "copysign", "nextafter"])
def test_exact_functions_of_two_numbers(device, name, dtype):
    a, b = hard_pairs(dtype, device)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(a, b)
    assert_identical(getattr(torch, name)(to_device(a, device), to_device(b, device)), expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["floor", "ceil", "trunc", "round"])
def test_rounding(device, name, dtype):
    x, _ = hard_pairs(dtype, device)
    assert_identical(getattr(torch, name)(to_device(x, device)), getattr(np, name)(x))


def test_the_fractional_part(device):
    x = torch.tensor([2.75, -2.75, 1e30, inf], device=device)
    np.testing.assert_array_equal(to_numpy(x.frac()), [0.75, -0.75, 0, nan])


@pytest.mark.parametrize("decimals", [-400, -39, -2, 0, 3, 50, 400])
def test_rounding_to_decimals(device, decimals):
    if abs(decimals) > 38:
        require(device, "float64")
    x = np.array([0, 0.0625, -1.23456, 250, 350.5, 123456.7, 3e38, 1e-30], "float32")
    expected = np.array([round(Fraction(n), decimals) for n in x.tolist()], "float32")
    result = to_device(np.r_[x, np.float32([inf, nan])], device).round(decimals=decimals)
    np.testing.assert_allclose(to_numpy(result), np.r_[expected, inf, nan], rtol=1e-7)


@pytest.mark.parametrize("dtype", FLOATS)
def test_frexp_and_ldexp(device, dtype):
    x, _ = hard_pairs(dtype, device)
    mantissa, exponent = torch.frexp(to_device(x, device))
    assert_identical(mantissa, np.frexp(x)[0])
    assert_identical(exponent, np.frexp(x)[1])

    info = np.finfo(dtype)
    lowest = info.minexp + 1 - (0 if device == "vulkan" else info.nmant + 3)
    shifts = np.random.default_rng(0).integers(lowest, info.maxexp + 3, x.size) - np.frexp(x)[1]
    with np.errstate(all="ignore"):
        expected = np.ldexp(x, shifts)
    assert_identical(to_device(x, device).ldexp(to_device(shifts, device)), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_nextafter_steps_through_every_half_precision_number(device, dtype):
    if dtype == torch.float16:
        positive = np.arange(0x7C01, dtype="uint16").view("float16").astype("float32")
    else:
        positive = (np.arange(0x7F81, dtype="uint32") << 16).view("float32")
    line = torch.from_numpy(np.r_[-positive[:0:-1], positive]).to(dtype).to(device)
    for start, end, expected in [(line[:-1], line[-1], line[1:]), (line[1:], line[0], line[:-1])]:
        np.testing.assert_array_equal(to_numpy(start.nextafter(end)), to_numpy(expected))
    assert line.nextafter(torch.tensor(nan)).isnan().sum().item() == len(line)


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        (torch.lerp, (-3e38, 3e38, 0.75), 1.5e38),
        (torch.lerp, (1e30, 1e-10, 1.0), 1e-10),
        (torch.lerp, (1e-10, 1e30, 0.0), 1e-10),
        (torch.lerp, (-3e38 + 1j, 3e38 + 0j, 0.25 + 0j), -1.5e38 + 0.75j),
        (lambda *x: torch.addcmul(*x, value=1e-3), (0.0, 1e20, 1e20), 1e37),
        (lambda *x: torch.addcmul(*x, value=1e30), (1e9, 1e20, 1e-37), 1.0001e13),
        (lambda *x: torch.addcmul(*x, value=1e-30), (0.0, 1e-20, 1e30), 1e-20),
        (lambda *x: torch.addcdiv(*x, value=1e30), (0.0, 1e20, 1e30), 1e20),
        (lambda *x: torch.addcdiv(*x, value=1e-30), (0.0, 1e-20, 1e-30), 1e-20),
        (torch.ldexp, (2.0**-100, 200.5), 2**100.5),
        (torch.ldexp, (2.0**-100 * 1j, 200 + 1j), 1j * 2 ** (100 + 1j)),
        (torch.ldexp, (1e-30, inf), inf),
        (torch.ldexp, (inf, -inf), nan),
        (torch.deg2rad, (3e38,), np.deg2rad(3e38)),
    ],
)
def test_no_step_overflows_or_underflows(device, function, arguments, expected):
    result = function(*(torch.tensor([value], device=device) for value in arguments))
    assert result.item() == pytest.approx(expected, rel=4e-7, abs=0, nan_ok=True)
