"""The error, gamma and Bessel functions against mpmath. `pytest -rP` shows the errors found."""

import functools
from collections.abc import Callable
from math import inf, nan
from typing import NamedTuple

import mpmath as mp
import numpy as np
import pytest
import scipy.special
from ulps import compute, keeps_subnormals, real_errors

import rushlight as torch
from support import to_device, to_numpy


class Draw:
    """Seeded samples over the range of a dtype."""

    def __init__(self, dtype, count):
        self.info, self.count, self.rng = np.finfo(dtype), count, np.random.default_rng(4)

    def between(self, low, high):
        return self.rng.uniform(low, high, self.count)

    def binades(self, low=None, high=None):
        return 2 ** self.between(
            low or self.info.minexp, self.info.maxexp - 1 if high is None else high
        )

    def positive(self):
        return np.r_[self.between(0, 3), self.between(0, 6), self.between(4, 60), self.binades()]

    def negative(self):
        x = -np.r_[self.between(0, 8), self.binades(-30, 7)].astype(self.info.dtype)
        return x[x != np.rint(x)]

    def shapes_and_points(self):
        """Each method's domain, and the borders between them."""
        a = np.r_[self.binades(-20, 0), self.between(0, 14), self.binades(3, 9)]
        near = abs(a + np.sqrt(a) * self.rng.uniform(-4, 4, a.size))
        points = [
            near,
            a * 2 ** self.rng.uniform(-2, 2, a.size),
            2 ** self.rng.uniform(-4, 4, a.size),
        ]
        return np.tile(a, 3), np.concatenate(points)


def polygamma(n, x):
    if x > 1e8:  # mpmath is slow here, and three terms are exact.
        return (
            (-1) ** (n + 1)
            * mp.factorial(n - 1)
            / x**n
            * (1 + n / (2 * x) + n * (n + 1) / (12 * x * x))
        )
    with mp.extraprec(8 * n + 60):
        return mp.psi(n, x)


class Row(NamedTuple):
    label: str
    function: Callable
    reference: Callable
    bound: float
    samples: Callable
    count: int = 150
    # Near a root that comes of reflection, an error counts in the last place of this.
    least_size: float = 0


def polygamma_row(label, n, bound, samples, least_size=0):
    pair = (functools.partial(torch.polygamma, n), functools.partial(polygamma, n))
    return Row(label, *pair, bound, samples, 25, least_size)


ROWS = [
    Row(
        "erf",
        torch.erf,
        mp.erf,
        2,
        lambda d: np.r_[d.between(-1.2, 1.2), d.between(-6, 6), d.binades(None, 9)],
        600,
    ),
    Row(
        "erfc",
        torch.erfc,
        mp.erfc,
        2,
        lambda d: np.r_[d.between(-6, 6), d.between(0, 11), d.between(0, 28)],
    ),
    Row(
        "erfinv",
        torch.erfinv,
        mp.erfinv,
        2.5,
        lambda d: np.r_[d.between(-1, 1), 1 - d.binades(-d.info.nmant, 0)],
    ),
    Row(
        "i0",
        torch.i0,
        lambda x: mp.besseli(0, x),
        6,
        lambda d: np.r_[d.between(-12, 12), d.between(0, 93), d.between(0, 715)],
    ),
    Row("lgamma", torch.lgamma, mp.loggamma, 3, Draw.positive),
    Row(
        "lgamma of negatives",
        torch.lgamma,
        lambda x: mp.loggamma(x).real,
        8,
        Draw.negative,
        least_size=1,
    ),
    Row(
        "digamma",
        torch.digamma,
        mp.digamma,
        4,
        lambda d: np.r_[d.positive(), 1.4616321 + d.between(-1, 1) ** 5],
    ),
    Row("digamma of negatives", torch.digamma, mp.digamma, 8, Draw.negative, least_size=1),
    polygamma_row("trigamma", 1, 5, lambda d: np.r_[d.positive(), d.negative()]),
    polygamma_row("polygamma 2", 2, 5, Draw.positive),
    polygamma_row("polygamma 2 of negatives", 2, 8, Draw.negative, least_size=1),
    polygamma_row("polygamma 5", 5, 8, lambda d: np.r_[d.positive(), d.negative()]),
    polygamma_row("polygamma 40", 40, 20, lambda d: np.r_[d.positive(), d.negative()]),
    Row(
        "igamma",
        torch.igamma,
        lambda a, x: mp.gammainc(a, 0, x, regularized=True),
        16,
        Draw.shapes_and_points,
        40,
    ),
    Row(
        "igammac",
        torch.igammac,
        lambda a, x: mp.gammainc(a, x, regularized=True),
        16,
        Draw.shapes_and_points,
        40,
    ),
    Row(
        "logaddexp",
        torch.logaddexp,
        lambda a, b: mp.log(mp.exp(a) + mp.exp(b)),
        4,
        lambda d: (d.binades(-30, 10), d.between(-30, 30)),
    ),
    Row(
        "logaddexp2",
        torch.logaddexp2,
        lambda a, b: mp.log(2**a + 2**b, 2),
        4,
        lambda d: (d.binades(-30, 10), d.between(-30, 30)),
    ),
]


@functools.cache
def arguments_and_results(row, dtype):
    drawn = row.samples(Draw(dtype, row.count))
    arguments = np.atleast_2d(drawn).astype(dtype)
    with mp.workprec(100):
        results = [row.reference(*map(mp.mpf, point)) for point in arguments.T.tolist()]
        bounded = [
            mp.sign(x) * min(max(abs(x), mp.ldexp(1, -2000)), mp.ldexp(1, 2000)) for x in results
        ]
        return arguments, np.array([np.longdouble(mp.nstr(x, 25)) for x in bounded])


@pytest.fixture(params=["float32", "float64"])
def real(request):
    return request.param


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.label)
def test_error_is_within_the_bound(device, real, row):
    arguments, exact = arguments_and_results(row, real)
    got = compute(row.function, device, *arguments)
    errors = real_errors(
        got, exact, np.maximum(abs(exact), row.least_size), keeps_subnormals(device)
    )
    print(f"{errors.max():.2f} ULP")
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
