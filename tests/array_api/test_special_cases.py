"""Zeros, infinities and NaN in the element-wise functions.

NumPy has the standard's special cases, except for those that are spelled out here.
"""

import itertools

import numpy as np
import pytest

from rushlight import array_api as xp
from support import to_device, to_numpy

REALS = [0.0, -0.0, 0.5, -0.5, 1, -1, 2, -2, 2.5, 3, -3, np.inf, -np.inf, np.nan]
PAIRS = np.array([*itertools.product(REALS, repeat=2)])

OF_COMPLEX = """abs acos acosh asin asinh atan atanh cos cosh exp isfinite isinf isnan log log1p
    log2 log10 round sin sinh sqrt tan tanh"""
OF_REAL = f"{OF_COMPLEX} ceil expm1 floor reciprocal sign signbit square trunc"
OF_TWO = """add atan2 copysign divide equal floor_divide greater hypot less_equal logaddexp multiply
    nextafter not_equal pow remainder subtract maximum minimum"""


def expected_of(name, *arguments):
    with np.errstate(all="ignore"):
        result = getattr(np, name)(*arguments)
        if name == "floor_divide":
            return np.where(np.isinf(arguments).any(0), np.divide(*arguments), result)
    return result


def assert_same_values(ours, expected, *, signed_zeros=True):
    ours = to_numpy(ours)
    tiny = np.finfo("float32").tiny  # A GPU may flush what lies below.
    np.testing.assert_allclose(ours, expected, rtol=1e-5, atol=tiny, strict=True)
    if signed_zeros:
        np.testing.assert_array_equal(*(np.signbit(x) & (expected == 0) for x in (ours, expected)))


def check_real(device, name):
    x = np.float32(REALS)
    result = getattr(xp, name)(to_device(x, device))
    assert_same_values(result, expected_of(name, x), signed_zeros=name != "sign")


def check_two_operands(device, name):
    """Two arrays, or an array and a number."""

    def check(first, second):
        moved = (x if isinstance(x, float) else to_device(x, device) for x in (first, second))
        arrays = np.broadcast_arrays(np.float32(first), np.float32(second))
        # np.power takes a square root for 0.5 if the exponent has no strides.
        expected = expected_of(name, *(x.copy() for x in arrays))
        signed = name not in ("maximum", "minimum")
        assert_same_values(getattr(xp, name)(*moved), expected, signed_zeros=signed)

    check(*PAIRS.astype("float32").T)
    for number in map(float, REALS):
        check(np.float32(REALS), number)
        check(number, np.float32(REALS))


def check_complex(device, name):
    z = PAIRS.astype("float32").view("complex64")[:, 0]
    ours, expected = getattr(xp, name)(to_device(z, device)), expected_of(name, z)
    if expected.dtype.kind != "c":
        return assert_same_values(ours, expected)
    ours = to_numpy(ours)
    for part in (np.real, np.imag):
        # Beside a NaN, or between two infinities, the standard leaves many signs open.
        is_open = np.isnan(z) | np.isnan(expected) | (np.isinf(z.real) & np.isinf(z.imag))
        first, second = (np.where(is_open, abs(part(x)), part(x)) for x in (ours, expected))
        np.testing.assert_allclose(first, second, rtol=1e-5, atol=1e-6)
        np.testing.assert_array_equal(*(np.signbit(x) & (second == 0) for x in (first, second)))


CASES = [
    (check, name)
    for check, names in [
        (check_real, OF_REAL),
        (check_two_operands, OF_TWO),
        (check_complex, OF_COMPLEX),
    ]
    for name in names.split()
]
# The others are the library's operators as they are, and have tests of their own on every device.
ADAPTED = {"floor_divide", "pow", "round", "sign"}


@pytest.mark.parametrize(("check", "name"), [case for case in CASES if case[1] in ADAPTED])
def test_a_function_that_differs_from_pytorch_s(device, check, name):
    check(device, name)


@pytest.mark.parametrize(("check", "name"), [case for case in CASES if case[1] not in ADAPTED])
def test_any_other_function_on_the_cpu(check, name):
    check("cpu", name)


@pytest.mark.sweep
@pytest.mark.parametrize(("check", "name"), [case for case in CASES if case[1] not in ADAPTED])
def test_any_other_function(device, check, name):
    check(device, name)


INF, NAN = np.inf, np.nan


@pytest.mark.parametrize(
    ("name", "argument", "expected"),
    [
        ("expm1", (0, 0), (0, 0)),
        ("expm1", (1, INF), (NAN, NAN)),
        ("expm1", (INF, 0), (INF, 0)),
        ("expm1", (INF, 2), (-INF, INF)),
        ("expm1", (-INF, 2), (-1, 0)),
        ("expm1", (-INF, INF), (-1, 0)),
        ("expm1", (-INF, NAN), (-1, 0)),
        ("expm1", (NAN, 0), (NAN, 0)),
        ("sign", (0, 0), (0, 0)),
        ("sign", (NAN, 0), (NAN, NAN)),
        ("sign", (INF, NAN), (NAN, NAN)),
    ],
)
def test_a_complex_case_that_numpy_lacks(device, name, argument, expected):
    result = complex(getattr(xp, name)(xp.asarray(complex(*argument), device=device)))
    np.testing.assert_array_equal((result.real, result.imag), expected)
