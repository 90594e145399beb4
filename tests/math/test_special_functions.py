"""The special functions against mpmath. `pytest -rP` shows the errors found."""

from math import inf, nan

import numpy as np
import pytest
import scipy.special
from special_cases import BESSEL, ROWS, arguments_and_results, errors_of, exact_results
from ulps import compute, keeps_subnormals

import rushlight as torch
from support import to_device, to_numpy


@pytest.mark.parametrize("density", [1, pytest.param(30, marks=pytest.mark.sweep)])
@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.label)
def test_error_is_within_the_bound(device, real, row, density):
    arguments, exact = arguments_and_results(row, real, row.count * density)
    errors = errors_of(row, device, arguments, exact)
    print(f"{errors.max():.2f} ULP")
    assert errors.max() <= row.bound, arguments[:, errors.argmax()]


@pytest.mark.parametrize(
    "row",
    [*BESSEL, *(row for row in ROWS if row.label in ("erfcx", "ndtri", "entr"))],
    ids=lambda row: row.label,
)
def test_the_ends_of_the_range(device, real, row):
    info = np.finfo(real)
    points = [info.smallest_normal, info.smallest_normal * 3]
    if keeps_subnormals(device):
        points += [info.smallest_subnormal, info.smallest_normal / 3, info.smallest_normal / 5]
    if row.label != "ndtri":
        points += [info.max / 5, info.max / 1.5, info.max]
    arguments = np.array([points], real)
    errors = errors_of(row, device, arguments, exact_results(row, arguments))
    assert errors.max() <= row.bound, arguments[:, errors.argmax()]


@pytest.mark.parametrize(
    ("function", "arguments", "wanted"),
    [
        (torch.erfinv, [[1, -1, 1.5, -2]], [inf, -inf, nan, nan]),
        (torch.lgamma, [[1, 2, -1, -4, -1e30]], [0, 0, inf, inf, inf]),
        (torch.digamma, [[-1, -4, -1e30]], [nan, nan, nan]),
        (lambda x: x.polygamma(1), [[0, -3, inf, -inf, nan]], [inf, inf, 0, nan, nan]),
        (lambda x: x.polygamma(2), [[0, -3, inf, -inf, nan]], [-inf, -inf, 0, nan, nan]),
        (lambda x: x.polygamma(3), [[-0.0, -3, inf, 1e-300]], [inf, inf, 0, inf]),
        (lambda x: x.polygamma(5000), [[1, 1e6, -0.25, -0.75]], [-inf, 0, inf, -inf]),
        (torch.xlogy, [[0, 0, 0, 0, 1], [-1, 0, inf, nan, 0]], [0, 0, 0, nan, -inf]),
    ],
)
def test_poles_and_limits(device, real, function, arguments, wanted):
    got = compute(function, device, *np.array(arguments, real))
    np.testing.assert_array_equal(got, wanted)


def test_limits_of_the_incomplete_gamma_functions(device, real):
    a, x, lower = np.array(
        [
            (0, 0, nan), (0, 1, 1), (1, 0, 0), (inf, 1, 0), (1, inf, 1), (inf, inf, nan),
            (-1, 1, nan), (1, -1, nan), (nan, 1, nan), (1, nan, nan), (3e38, 3e38, 0.5),
            (3e38, 1, 0), (1, 3e38, 1), (1e20, 1.001e20, 1), (1e20, 1e20, 0.5), (1e-30, 1e30, 1),
        ],
        real,
    ).T  # fmt: skip
    np.testing.assert_allclose(compute(torch.igamma, device, a, x), lower, rtol=1e-9)
    np.testing.assert_allclose(compute(torch.igammac, device, a, x), 1 - lower, rtol=1e-9)


def test_incomplete_gamma_of_a_large_shape(device):
    a = np.repeat(np.float32([1e4, 1e6, 1e9]), 7)
    x = (a + np.sqrt(a) * np.tile(np.arange(-3, 4), 3)).astype(np.float32)
    wanted = scipy.special.gammainc(a.astype(np.float64), x.astype(np.float64))
    np.testing.assert_allclose(compute(torch.igamma, device, a, x), wanted, rtol=1e-6)


@pytest.mark.parametrize("p", [1, 2, 7])
def test_mvlgamma(device, p):
    x = np.arange(4, 10).reshape(2, 3)
    wanted = scipy.special.multigammaln(x, p)
    for dtype, tolerance in [("int64", 1e-6), ("float16", 2**-11)]:
        got = to_device(x.astype(dtype), device).T.mvlgamma(p)
        assert got.dtype == (torch.float32 if dtype == "int64" else torch.float16)
        np.testing.assert_allclose(to_numpy(got), wanted.T, rtol=tolerance)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.polygamma(-1),
        lambda x: torch.polygamma(2**40, x),
        lambda x: x.mvlgamma(0),
        lambda x: (x > 0).mvlgamma(1),
        lambda x: torch.polar(x, x.double()),
        lambda x: torch.erf(x * 1j),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(RuntimeError, match="expected"):
        call(torch.ones(2))
