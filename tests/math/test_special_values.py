"""Zeros, infinities, NaN and branch cuts, as Annexes F and G of the C standard give them."""

import itertools
from math import acosh, atanh, cos, inf, log, nan, pi, sin, sinh, tan

import numpy as np
import pytest
from ulps import compute, join, widen

import rushlight as torch


class EitherSign(float):
    """A result whose sign the standard leaves open."""


ZERO, INF = EitherSign(0), EitherSign(inf)

# Rows of (x, y, u, v) for f(x + iy) = u + iv. The rest of the plane follows by symmetry.
ANNEX_G = {
    "exp": [
        (0.0, 0.0, 1, 0.0), (-0.0, 0.0, 1, 0.0), (2, inf, nan, nan), (2, nan, nan, nan),
        (0.0, inf, nan, nan), (inf, 0.0, inf, 0.0), (-inf, 2, -0.0, 0.0), (-inf, 0.0, 0.0, 0.0),
        (inf, 2, -inf, inf), (-inf, inf, ZERO, ZERO), (inf, inf, INF, nan), (-inf, nan, ZERO, ZERO),
        (inf, nan, INF, nan), (nan, 0.0, nan, 0.0), (nan, 2, nan, nan), (nan, nan, nan, nan),
        (1000, 0.0, inf, 0.0),
    ],
    "log": [
        (-0.0, 0.0, -inf, pi), (0.0, 0.0, -inf, 0.0), (2, inf, inf, pi / 2), (2, nan, nan, nan),
        (-inf, 2, inf, pi), (inf, 2, inf, 0.0), (-inf, inf, inf, 3 * pi / 4),
        (inf, inf, inf, pi / 4), (inf, nan, inf, nan), (-inf, nan, inf, nan), (nan, 2, nan, nan),
        (nan, inf, inf, nan), (nan, nan, nan, nan), (1, 0.0, 0.0, 0.0), (-2, 0.0, log(2), pi),
        (0.0, nan, nan, nan), (nan, 0.0, nan, nan),
    ],
    "sqrt": [
        (0.0, 0.0, 0.0, 0.0), (-0.0, 0.0, 0.0, 0.0), (2, inf, inf, inf), (-inf, inf, inf, inf),
        (nan, inf, inf, inf), (2, nan, nan, nan), (-inf, 2, 0.0, inf), (inf, 2, inf, 0.0),
        (-inf, nan, nan, INF), (inf, nan, inf, nan), (nan, 2, nan, nan), (nan, 0.0, nan, nan),
        (nan, nan, nan, nan), (-4, 0.0, 0.0, 2), (4, 0.0, 2, 0.0),
    ],
    "sinh": [
        (0.0, 0.0, 0.0, 0.0), (0.0, inf, ZERO, nan), (0.0, nan, ZERO, nan), (2, inf, nan, nan),
        (2, nan, nan, nan), (inf, 0.0, inf, 0.0), (inf, 2, -inf, inf), (inf, inf, INF, nan),
        (inf, nan, INF, nan), (nan, 0.0, nan, 0.0), (nan, 2, nan, nan), (nan, nan, nan, nan),
        (0.0, 2, -0.0, sin(2)), (2, 0.0, sinh(2), 0.0), (1000, 0.0, inf, 0.0),
    ],
    "cosh": [
        (0.0, 0.0, 1, 0.0), (0.0, inf, nan, ZERO), (0.0, nan, nan, ZERO), (2, inf, nan, nan),
        (2, nan, nan, nan), (inf, 0.0, inf, 0.0), (inf, 2, -inf, inf), (inf, inf, INF, nan),
        (inf, nan, inf, nan), (nan, 0.0, nan, ZERO), (nan, 2, nan, nan), (nan, nan, nan, nan),
        (0.0, 4, cos(4), -0.0), (1000, 0.0, inf, 0.0),
    ],
    "acosh": [
        (0.0, 0.0, 0.0, pi / 2), (-0.0, 0.0, 0.0, pi / 2), (2, inf, inf, pi / 2),
        (2, nan, nan, nan), (0.0, nan, nan, EitherSign(pi / 2)), (-inf, 2, inf, pi),
        (inf, 2, inf, 0.0), (-inf, inf, inf, 3 * pi / 4), (inf, inf, inf, pi / 4),
        (inf, nan, inf, nan), (-inf, nan, inf, nan), (nan, 2, nan, nan), (nan, inf, inf, nan),
        (nan, nan, nan, nan), (1, 0.0, 0.0, 0.0), (-1, 0.0, 0.0, pi), (0.5, 0.0, 0.0, pi / 3),
        (2, 0.0, acosh(2), 0.0), (-2, 0.0, acosh(2), pi), (1, nan, nan, nan),
    ],
    "acos": [
        (0.0, 0.0, pi / 2, -0.0), (-0.0, 0.0, pi / 2, -0.0), (0.0, nan, pi / 2, nan),
        (2, inf, pi / 2, -inf), (2, nan, nan, nan), (-inf, 2, pi, -inf), (inf, 2, 0.0, -inf),
        (-inf, inf, 3 * pi / 4, -inf), (inf, inf, pi / 4, -inf), (inf, nan, nan, INF),
        (nan, 2, nan, nan), (nan, inf, nan, -inf), (nan, nan, nan, nan), (1, 0.0, 0.0, -0.0),
        (2, 0.0, 0.0, -acosh(2)), (-2, 0.0, pi, -acosh(2)),
    ],
    "asinh": [
        (0.0, 0.0, 0.0, 0.0), (2, inf, inf, pi / 2), (2, nan, nan, nan), (0.0, nan, nan, nan),
        (inf, 2, inf, 0.0), (inf, inf, inf, pi / 4), (inf, nan, inf, nan), (nan, 0.0, nan, 0.0),
        (nan, 2, nan, nan), (nan, inf, INF, nan), (nan, nan, nan, nan), (0.0, 1, 0.0, pi / 2),
        (0.0, 2, acosh(2), pi / 2), (0.0, 0.5, 0.0, pi / 6),
    ],
    "atanh": [
        (0.0, 0.0, 0.0, 0.0), (0.0, nan, 0.0, nan), (1, 0.0, inf, 0.0), (2, inf, 0.0, pi / 2),
        (2, nan, nan, nan), (1, nan, nan, nan), (inf, 2, 0.0, pi / 2), (inf, inf, 0.0, pi / 2),
        (inf, nan, 0.0, nan), (nan, 2, nan, nan), (nan, 0.0, nan, nan), (nan, inf, ZERO, pi / 2),
        (nan, nan, nan, nan), (2, 0.0, atanh(0.5), pi / 2), (0.5, 0.0, atanh(0.5), 0.0),
    ],
    "tanh": [
        (0.0, 0.0, 0.0, 0.0), (0.0, inf, 0.0, nan), (2, inf, nan, nan), (0.0, nan, 0.0, nan),
        (2, nan, nan, nan), (99, inf, nan, nan), (inf, 1, 1, 0.0), (inf, 2, 1, -0.0),
        (inf, inf, 1, ZERO), (inf, nan, 1, ZERO), (nan, 0.0, nan, 0.0), (nan, 2, nan, nan),
        (nan, nan, nan, nan), (0.0, 2, 0.0, tan(2)), (1000, 0.0, 1, 0.0),
    ],
    # These two follow from exp and log.
    "expm1": [
        (0.0, 0.0, 0.0, 0.0), (2, inf, nan, nan), (0.0, nan, nan, nan), (inf, 0.0, inf, 0.0),
        (-inf, 2, -1, 0.0), (inf, 2, -inf, inf), (-inf, inf, -1, ZERO), (inf, nan, INF, nan),
        (nan, 0.0, nan, 0.0), (nan, 2, nan, nan),
    ],
    "log1p": [
        (0.0, 0.0, 0.0, 0.0), (-1, 0.0, -inf, 0.0), (-2, 0.0, 0.0, pi), (0.0, inf, inf, pi / 2),
        (0.0, nan, nan, nan), (-inf, 2, inf, pi), (inf, inf, inf, pi / 4), (inf, nan, inf, nan),
        (nan, inf, inf, nan), (nan, 0.0, nan, nan),
    ],
}  # fmt: skip
CIRCULAR_TWINS = {"sin": "sinh", "tan": "tanh", "asin": "asinh", "atan": "atanh"}


def negative(x):
    return x if isinstance(x, EitherSign) else -float(x)


def whole_table(name):
    if name in CIRCULAR_TWINS:  # sin(iz) = i sinh(z)
        return [
            (negative(y), x, negative(v), u) for x, y, u, v in whole_table(CIRCULAR_TWINS[name])
        ]
    if name == "cos":  # cos(iz) = cosh(z)
        return [(negative(y), x, u, v) for x, y, u, v in whole_table("cosh")]
    rows = ANNEX_G[name] + [(x, negative(y), u, negative(v)) for x, y, u, v in ANNEX_G[name]]
    if name in CIRCULAR_TWINS.values():
        rows += [tuple(map(negative, row)) for row in rows]
    if name == "cosh":
        rows += [(negative(x), negative(y), u, v) for x, y, u, v in rows]
    return rows


def matches(got, wanted):
    if np.isnan(wanted):
        return np.isnan(got)
    if isinstance(wanted, EitherSign):
        got = abs(got)
    close = np.isclose(got, wanted, rtol=2 * np.finfo(got).eps, atol=0)
    return close and np.signbit(got) == np.signbit(wanted)


def assert_identical(got, wanted):
    """With the signs of zeros."""
    got, wanted = got.view(got.real.dtype), wanted.view(wanted.real.dtype)
    np.testing.assert_array_equal(got, wanted, strict=True)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(wanted[got == 0]))


def tuples(dtype, count, values=(0.0, -0.0, 2, -4, inf, -inf, nan)):
    return np.array(list(itertools.product(values, repeat=count)), dtype).T


def annex_g_cases():
    for name in [*ANNEX_G, *CIRCULAR_TWINS, "cos"]:
        is_basic = name in ("exp", "log", "sqrt", "sin", "cos", "sinh", "cosh", "acosh")
        yield name, "float32"
        yield pytest.param(name, "float64", marks=[] if is_basic else [pytest.mark.sweep])


@pytest.mark.parametrize(("name", "real"), list(annex_g_cases()))
def test_complex_functions(device, real, name):
    rows = whole_table(name)
    x, y, _, _ = np.array(rows, real).T
    results = compute(getattr(torch, name), device, join(x, y))
    wrong = [
        (row, got)
        for row, got in zip(rows, results, strict=True)
        if not (matches(got.real, row[2]) and matches(got.imag, row[3]))
    ]
    assert wrong == []


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("exp", [1, 1, inf, 0.0, nan]),
        ("log", [-inf, -inf, inf, nan, nan]),
        ("sqrt", [0.0, -0.0, inf, nan, nan]),
        ("sin", [0.0, -0.0, nan, nan, nan]),
        ("cos", [1, 1, nan, nan, nan]),
        ("sinh", [0.0, -0.0, inf, -inf, nan]),
        ("cosh", [1, 1, inf, inf, nan]),
        ("acosh", [nan, nan, inf, nan, nan]),
        ("exp2", [1, 1, inf, 0.0, nan]),
        ("expm1", [0.0, -0.0, inf, -1, nan]),
        ("sigmoid", [0.5, 0.5, 1, 0.0, nan]),
        ("log2", [-inf, -inf, inf, nan, nan]),
        ("log10", [-inf, -inf, inf, nan, nan]),
        ("log1p", [0.0, -0.0, inf, nan, nan]),
        ("logit", [-inf, -inf, nan, nan, nan]),
        ("reciprocal", [inf, -inf, 0.0, -0.0, nan]),
        ("rsqrt", [inf, -inf, 0.0, nan, nan]),
        ("tan", [0.0, -0.0, nan, nan, nan]),
        ("tanh", [0.0, -0.0, 1, -1, nan]),
        ("sinc", [1, 1, nan, nan, nan]),
        ("asin", [0.0, -0.0, nan, nan, nan]),
        ("acos", [pi / 2, pi / 2, nan, nan, nan]),
        ("atan", [0.0, -0.0, pi / 2, -pi / 2, nan]),
        ("asinh", [0.0, -0.0, inf, -inf, nan]),
        ("atanh", [0.0, -0.0, nan, nan, nan]),
        ("angle", [0.0, 0.0, 0.0, pi, nan]),
        ("erf", [0.0, -0.0, 1, -1, nan]),
        ("erfc", [1, 1, 0.0, 2, nan]),
        ("erfinv", [0.0, -0.0, nan, nan, nan]),
        ("i0", [1, 1, inf, inf, nan]),
        ("lgamma", [inf, inf, inf, inf, nan]),
        ("digamma", [-inf, inf, inf, nan, nan]),
        ("abs", [0.0, 0.0, inf, inf, nan]),
        ("neg", [-0.0, 0.0, -inf, inf, nan]),
    ],
)
def test_real_functions(device, real, name, wanted):
    argument = np.array([0.0, -0.0, inf, -inf, nan], real)
    assert_identical(compute(getattr(torch, name), device, argument), np.array(wanted, real))


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div"])
def test_real_arithmetic(device, real, name):
    a, b = tuples(real, 2)
    reference = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}[name]
    with np.errstate(all="ignore"):
        assert_identical(compute(getattr(torch, name), device, a, b), reference(a, b))


@pytest.mark.parametrize("name", ["pow", "atan2", "hypot", "logaddexp", "logaddexp2"])
def test_functions_of_two_real_numbers(device, real, name):
    """The C library follows Annex F here, in long double."""
    a, b = tuples(real, 2, (0.0, -0.0, 1, -1, 0.5, -0.5, 2, -3, inf, -inf, nan))
    reference = getattr(np, {"pow": "power", "atan2": "arctan2"}.get(name, name))
    with np.errstate(all="ignore"):
        wanted = reference(widen(a), widen(b)).astype(real)
    got = compute(getattr(torch, name), device, a, b)
    exact = (wanted == 0) | ~np.isfinite(wanted)
    assert_identical(got[exact], wanted[exact])
    np.testing.assert_allclose(got, wanted, rtol=0, atol=8 * np.finfo(real).eps)


@pytest.mark.parametrize("alpha", [1, -2])
@pytest.mark.parametrize(("name", "reference"), [("add", np.add), ("sub", np.subtract)])
def test_a_real_alpha_keeps_the_parts_apart(device, real, name, reference, alpha):
    a, b, c, d = tuples(real, 4)
    function = getattr(torch, name)
    got = compute(lambda z, w: function(z, w, alpha=alpha), device, join(a, b), join(c, d))
    with np.errstate(all="ignore"):
        assert_identical(got, join(reference(a, alpha * c), reference(b, alpha * d)))


def test_the_modulus_of_an_infinity_is_infinite(device, real):
    x, y = tuples(real, 2, (0.0, -0.0, inf, -inf, nan))
    assert_identical(compute(torch.abs, device, join(x, y)), np.hypot(x, y))


def test_complex_products_and_quotients_keep_infinities(device, real):
    a, b, c, d = tuples(real, 4)
    z, w = join(a, b), join(c, d)
    product, quotient = compute(torch.mul, device, z, w), compute(torch.div, device, z, w)
    z_nonzero, w_nonzero = (np.isinf(u) | (np.isfinite(u) & (u != 0)) for u in (z, w))
    assert np.isinf(product[(np.isinf(z) & w_nonzero) | (np.isinf(w) & z_nonzero)]).all()
    assert np.isnan(product[np.isinf(z) & (w == 0)]).all()
    assert np.isinf(quotient[(np.isinf(z) & np.isfinite(w)) | (z_nonzero & (w == 0))]).all()
    assert (quotient[np.isfinite(z) & np.isinf(w)] == 0).all()
    assert np.isnan(quotient[(np.isinf(z) & np.isinf(w)) | ((z == 0) & (w == 0))]).all()


def test_zeros_of_complex_products_and_quotients_have_numpys_signs(device, real):
    a, b, c, d = tuples(real, 4, (0.0, -0.0, 2, -2))
    z, w = join(a, b), join(c, d)
    assert_identical(compute(torch.mul, device, z, w), join(a * c - b * d, a * d + b * c))
    z, w = z[w != 0], w[w != 0]
    assert_identical(compute(torch.div, device, z, w), z / w)
