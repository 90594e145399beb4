"""`pow` and its kin, with a tensor or a number on either side."""

import numpy as np
import pytest
from ulps import compute, errors_in_norm, hard_numbers, keeps_subnormals, widen

import rushlight as torch
from support import to_device, to_numpy


def worst_error(got, exact, device):
    return errors_in_norm(got, exact, keeps_subnormals(device)).max()


def test_every_size_of_result_from_every_base(device, real):
    """exp multiplies the error of the logarithm most where the result is near the ends."""
    rng = np.random.default_rng(5)
    x = abs(hard_numbers(real, 50_000, rng, keeps_subnormals(device)))
    x = np.r_[x[(x != 0) & (x != 1)], rng.uniform(0.7, 0.72, 9999), rng.uniform(1.4, 1.42, 9999)]
    y = rng.uniform(-1.05, 1.05, x.size) * np.log(np.finfo(real).max) / np.log(x)
    x, y = x.astype(real), y.astype(real)
    assert worst_error(compute(torch.pow, device, x, y), widen(x) ** widen(y), device) <= 1.5


@pytest.mark.parametrize(
    "exponent", [0, 1, 2, 3, 4, -1, -2, -3, 0.5, -0.5, 1 / 3, -2.1, 2**24 + 1, 1e300]
)
def test_an_exponent_that_is_a_number_keeps_its_digits(device, real, exponent):
    x = hard_numbers(real, 5000, np.random.default_rng(6), keeps_subnormals(device))
    x = x[x != 0]
    with np.errstate(all="ignore"):
        exact = widen(x) ** np.longdouble(exponent)
    assert worst_error(compute(lambda t: t.pow(exponent), device, x), exact, device) <= 1.5


@pytest.mark.parametrize("base", [2, 10, 0.999, 1 + 1e-9, 1e-60, 1, 0, -2, np.inf])
def test_a_base_that_is_a_number_keeps_its_digits(device, real, base):
    y = hard_numbers(real, 5000, np.random.default_rng(7), keeps_subnormals(device))
    y = np.r_[y, np.arange(-40, 40), np.inf, -np.inf, np.nan].astype(real)
    with np.errstate(all="ignore"):
        exact = np.longdouble(base) ** widen(y)
    assert worst_error(compute(lambda t: torch.pow(base, t), device, y), exact, device) <= 2


def test_exact_results_come_out_exact(device, real):
    limit = 2 ** (np.finfo(real).nmant + 1)
    rows = [(b, n, b**n) for b in range(-300, 300) for n in range(54) if abs(b**n) <= limit]
    base, exponent, power = np.array(rows, real).T
    np.testing.assert_array_equal(compute(torch.pow, device, base, exponent), power)
    for number, logarithm in [(2, torch.log2), (10, torch.log10)]:
        n, powers = exponent[base == number], power[base == number]
        np.testing.assert_array_equal(
            compute(lambda t, b=number: torch.pow(b, t), device, n), powers
        )
        np.testing.assert_array_equal(compute(logarithm, device, powers), n)
    n = np.arange(np.finfo(real).minexp, np.finfo(real).maxexp)
    np.testing.assert_array_equal(compute(torch.exp2, device, n.astype(real)), 2.0**n)


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint64"])
def test_integers_wrap(device, dtype):
    info = np.iinfo(dtype)
    rng = np.random.default_rng(8)
    base = rng.integers(info.min, info.max, 999, dtype)
    exponent = rng.integers(0, info.max, 999, dtype) >> rng.integers(0, info.bits, 999, dtype)
    np.testing.assert_array_equal(
        compute(torch.pow, device, base, exponent), base**exponent, strict=True
    )


def test_negative_powers_of_integers(device):
    base, exponent = np.array([2, 1, -1, -1, 0, -7]), np.array([-1, -3, -3, -(2**63), -1, -2])
    assert compute(torch.pow, device, base, exponent).tolist() == [0, 1, -1, 1, 0, 0]
    with pytest.raises(RuntimeError, match="exponent is -1"):
        to_device(base, device).pow(-1)


@pytest.mark.parametrize(
    "dtype", ["complex64", pytest.param("complex128", marks=pytest.mark.sweep)]
)
def test_complex_powers(device, dtype):
    rng = np.random.default_rng(9)
    z, w = (rng.uniform(-2, 2, (2, 2000, 2)) @ [1, 1j]).astype(dtype)
    for exponents, bound in [(w * 5, 6), (rng.integers(-9, 9, 2000).astype(dtype), 16)]:
        exact = widen(z) ** widen(exponents)
        assert worst_error(compute(torch.pow, device, z, exponents), exact, device) <= bound

    rows = [(1j, 2, -1), (1 + 1j, -4, -0.25), (0, 0, 1), (0, 2.5, 0), (0, 2 + 1j, 0), (1, 7.5j, 1)]
    z, w, wanted = np.array([*rows, (np.finfo(dtype).max, 4, np.inf)], dtype).T
    np.testing.assert_array_equal(compute(torch.pow, device, z, w), wanted)


@pytest.mark.parametrize(
    ("call", "dtype", "wanted"),
    [
        (lambda x: x.pow(2), torch.int16, [4, 9]),
        (lambda x: x.pow(2.0), torch.float32, [4, 9]),
        (lambda x: x.pow(1.0), torch.float32, [2, 3]),
        (lambda x: x.pow(2 + 0j), torch.complex64, [4, 9]),
        (lambda x: torch.pow(0.5, x), torch.float32, [0.25, 0.125]),
        (lambda x: torch.pow(2, x.half()), torch.float16, [4, 8]),
        (lambda x: (x > 2).square(), torch.int64, [0, 1]),
        (lambda x: x.float_power(40), torch.float64, [2**40, pytest.approx(3**40, rel=1e-15)]),
        (lambda x: torch.float_power(1j, x), torch.complex128, [-1, -1j]),
    ],
)
def test_promotion(call, dtype, wanted):
    result = call(torch.tensor([2, 3], dtype=torch.int16))
    assert (result.dtype, result.tolist()) == (dtype, wanted)


def test_float_power_refuses_a_narrow_output():
    x = torch.ones(2)
    for call in (lambda: x.float_power_(2), lambda: torch.float_power(x, 2, out=x)):
        with pytest.raises(RuntimeError, match="float64"):
            call()


def test_the_margin_of_logit_keeps_its_digits(device):
    got = to_numpy(torch.tensor([-1.0, 0.0, 0.5, 1.0, 2.0], device=device).logit(1e-10))
    np.testing.assert_allclose(got, np.log(1e10) * np.array([-1, -1, 0, 1, 1]), rtol=1e-7)
