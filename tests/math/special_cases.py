"""The special functions, each with mpmath's, its hard samples and the bound on its error."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np
import scipy.special
from ulps import compute, keeps_subnormals, real_errors

import rushlight as torch
from rushlight import special


class Draw:
    """Seeded samples over the range of a dtype."""

    def __init__(self, dtype, count):
        self.info, self.count, self.rng = np.finfo(dtype), count, np.random.default_rng(4)
        # Beyond this, exponentials overflow or vanish.
        self.reach = 1.05 * float(np.log(self.info.max))

    def between(self, low, high):
        return self.rng.uniform(low, high, self.count)

    def binades(self, low=None, high=None):
        low = self.info.minexp if low is None else low
        return 2 ** self.between(low, self.info.maxexp - 1 if high is None else high)

    def positive(self):
        return np.r_[self.between(0, 3), self.between(0, 6), self.between(4, 60), self.binades()]

    def negative(self):
        x = -np.r_[self.between(0, 8), self.binades(-30, 7)].astype(self.info.dtype)
        return x[x != np.rint(x)]

    def signed(self, values):
        return values * self.rng.choice([-1, 1], values.size)

    def whole(self, low, high):
        return np.floor(self.between(low, high + 1))

    def bessel(self):
        return np.r_[self.between(0, 2.5), self.between(0, 12), self.binades(1, 40), self.binades()]

    def growing(self):
        return np.r_[self.between(0, 2), self.between(0, 12), self.between(0, self.reach)]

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


def zeta(s, q):
    """mpmath's has only an absolute accuracy, and is slow for a large q."""
    if q > 1e8:
        return q**-s * (q / (s - 1) + 0.5 + s / (12 * q))
    with mp.extraprec(int(s * mp.log(abs(q) + 1, 2))):
        return mp.zeta(s, q)


def erfcx(x):
    if x > 1e6:  # The two factors would lose the digits of the square.
        return (1 - 0.5 / x**2) / (x * mp.sqrt(mp.pi))
    with mp.extraprec(40):
        return mp.exp(x * x) * mp.erfc(x)


def log_ndtr(x):
    if x > 0:
        return mp.log1p(-mp.ncdf(-x))
    return mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2


def ndtri(p):
    start = mp.mpf(scipy.special.ndtri(float(p)))
    return start - (mp.ncdf(start) - p) / mp.npdf(start)


class Row(NamedTuple):
    label: str
    function: Callable
    reference: Callable
    bound: float
    samples: Callable
    count: int = 150
    # Near a root, an error counts in the last place of this function of the arguments.
    envelope: Callable = lambda *_: 0


def polygamma_row(label, n, bound, samples, count=25, **more):
    pair = (functools.partial(torch.polygamma, n), functools.partial(polygamma, n))
    return Row(label, *pair, bound, samples, count, **more)


ERROR_AND_GAMMA = [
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
    Row("lgamma", torch.lgamma, mp.loggamma, 3, Draw.positive),
    Row(
        "lgamma of negatives",
        torch.lgamma,
        lambda x: mp.loggamma(x).real,
        8,
        Draw.negative,
        envelope=lambda _: 1,
    ),
    Row(
        "digamma",
        torch.digamma,
        mp.digamma,
        4,
        lambda d: np.r_[d.positive(), 1.4616321 + d.between(-1, 1) ** 5],
    ),
    Row("digamma of negatives", torch.digamma, mp.digamma, 8, Draw.negative, envelope=lambda _: 1),
    polygamma_row("trigamma", 1, 5, lambda d: np.r_[d.positive(), d.negative()]),
    polygamma_row("polygamma 2", 2, 5, Draw.positive),
    polygamma_row("polygamma 2 of negatives", 2, 8, Draw.negative, envelope=lambda _: 1),
    polygamma_row("polygamma 5", 5, 8, lambda d: np.r_[d.positive(), d.negative()]),
    polygamma_row("polygamma 40", 40, 8, lambda d: np.r_[d.positive(), d.negative()], 5),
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
    Row("erfcx", special.erfcx, erfcx, 3.5,
        lambda d: np.r_[d.between(-2, 2), d.between(-1, 1.2) * d.reach**0.5, d.binades(0)], 30),
    Row("zeta", special.zeta, zeta, 6,
        lambda d: (np.r_[1 + d.binades(-20, 0), d.between(1, 12), d.whole(2, 12), d.binades(0, 8)],
                   np.r_[d.binades(), d.between(0, 20), d.between(0, 20), d.binades(-1, 1)]), 6),
    Row("zeta of negatives", special.zeta, zeta, 10,
        lambda d: (d.whole(2, 12), d.between(-20, 0)), 10, lambda *_: 1),
]  # fmt: skip

PROBABILITY = [
    Row("ndtr", special.ndtr, mp.ncdf, 3,
        lambda d: np.r_[d.between(-4, 4), d.between(-1.5, 0.5) * d.reach**0.5], 50),
    Row("log_ndtr", special.log_ndtr, log_ndtr, 4,
        lambda d: np.r_[d.between(-4, 4), d.between(-2, 1.5) * d.reach**0.5, -d.binades(0)], 30),
    Row("ndtri", special.ndtri, ndtri, 3.5,
        lambda d: np.r_[d.between(0, 1), d.binades(None, 0), d.binades(-60, 0),
                        1 - d.binades(-d.info.nmant, 0)], 25),
    Row("entr", special.entr, lambda x: -x * mp.log(x), 2.5, Draw.positive, 20),
    Row("xlog1py", special.xlog1py, lambda x, y: x * mp.log1p(y), 3,
        lambda d: (np.r_[d.between(-9, 9), d.binades(-9, 9)], np.r_[d.between(-1, 1), d.binades()]),
        30),
]  # fmt: skip


@functools.cache
def second_kind(function, order, x):
    """mpmath takes a limit for a whole order, slowly. The mean of two near ones is as good."""
    return mp.fsum(function(order + side * mp.ldexp(1, -45), x) for side in (-1, 1)) / 2


def bessel_envelope(x):
    return np.where(abs(x) > 0.5, np.sqrt(2 / np.pi / np.maximum(abs(x), 1)), 0)


def bessel_rows(order):
    def row(name, reference, bound, samples, **more):
        return Row(name, getattr(special, name), reference, bound, samples, 10, **more)

    def k(x):
        return second_kind(mp.besselk, order, x)

    return [
        row(f"bessel_j{order}", lambda x: mp.besselj(order, x), 4, lambda d: d.signed(d.bessel()),
            envelope=bessel_envelope),
        row(f"bessel_y{order}", lambda x: second_kind(mp.bessely, order, x), 4, Draw.bessel,
            envelope=bessel_envelope),
        row(f"i{order}", lambda x: mp.besseli(order, x), 5, lambda d: d.signed(d.growing())),
        row(f"i{order}e", lambda x: mp.besseli(order, x) * mp.exp(-abs(x)), 5,
            lambda d: d.signed(d.bessel())),
        row(f"modified_bessel_k{order}", k, 5, Draw.growing),
        row(f"scaled_modified_bessel_k{order}", lambda x: k(x) * mp.exp(x), 4, Draw.bessel),
    ]  # fmt: skip


def airy_samples(d):
    """Down to where three words no longer hold the angle."""
    far_left = -d.binades(1, 1.25 * d.info.nmant)
    return np.r_[d.between(-3, 3), d.between(-12, 12), d.between(0, 1.4) * d.reach**0.67, far_left]


def airy_slope(x):
    return torch.autograd.grad(special.airy_ai(x.requires_grad_()), x, torch.ones_like(x))[0]


def airy_envelope(power):
    return lambda x: np.where(x < 0, np.maximum(-x, 1) ** power / np.sqrt(np.pi), 0)


BESSEL = [
    *bessel_rows(0),
    *bessel_rows(1),
    Row("spherical_bessel_j0", special.spherical_bessel_j0, mp.sinc, 3,
        lambda d: d.signed(d.bessel()), 20),
    Row("airy_ai", special.airy_ai, mp.airyai, 5, airy_samples, 10, airy_envelope(-0.25)),
    Row("slope of airy_ai", airy_slope, lambda x: mp.airyai(x, 1), 5, airy_samples, 10,
        airy_envelope(0.25)),
]  # fmt: skip


def chebyshev(kind, x, n):
    """From the angle, which is complex beyond 1."""
    with mp.extraprec(120):
        angle = mp.acos(x)
        wave, shift = {"t": (mp.cos, 0), "u": (mp.sin, 1), "v": (mp.cos, 0.5), "w": (mp.sin, 0.5)}[
            kind
        ]
        if abs(x) == 1:
            angle += mp.ldexp(1, -100)
        return (wave((n + shift) * angle) / wave(shift * angle)).real


def chebyshev_row(kind, shifted):
    name = f"{'shifted_' * shifted}chebyshev_polynomial_{kind}"

    def samples(d):
        high = np.floor(d.binades(0, d.info.nmant - 4))
        near_an_end = d.signed(1 + d.between(-1, 1) * (d.between(0, d.reach) / high) ** 2 / 2)
        x = np.r_[d.between(-1, 1), d.between(-9, 9), d.between(-1, 1), near_an_end]
        return (x + 1) / 2 if shifted else x, np.r_[d.whole(0, 20), d.whole(0, 50), high, high]

    def reference(x, n):
        return chebyshev(kind, 2 * x - 1 if shifted else x, n)

    def envelope(x, n):
        y = np.clip(2 * x - 1 if shifted else x, -1, 1)
        divisor = {"t": 1, "u": 1 - y * y, "v": (1 + y) / 2, "w": (1 - y) / 2}[kind] ** 0.5
        return 1 / np.maximum(divisor, 1 / (n + 1))

    return Row(name, getattr(special, name), reference, 1, samples, 10, envelope)


def by_recurrence(step, x, n):
    """In integers, for the degrees at which mpmath's series take minutes. `one` stands for 1."""
    one = 1 << 200
    point, earlier, last = int(x * one), 0, one
    for k in range(int(n)):
        earlier, last = last, (step(k, point, one) * last // one - k * earlier) // (k + 1)
    return mp.mpf(last) / one


def legendre(x, n):
    if n * n * abs(1 - x) < 1e4:
        return mp.legendre(n, x)
    return by_recurrence(lambda k, point, _: (2 * k + 1) * point, x, n)


def laguerre(x, n):
    if n * abs(x) < 1e4:
        return mp.laguerre(n, 0, x)
    return by_recurrence(lambda k, point, one: (2 * k + 1) * one - point, x, n)


def legendre_samples(d, degrees):
    n = np.floor(2 ** d.between(*np.log2(degrees)))
    near_one = 1 + d.between(-1, 1) * (d.binades(-8, 6) / n) ** 2
    return np.r_[d.between(-1, 1), d.signed(near_one)], np.r_[n, n]


def legendre_envelope(x, n):
    return np.where(abs(x) < 1, (1 + np.pi / 2 * n * np.sqrt(abs(1 - x * x))) ** -0.5, 0)


def laguerre_samples(d, degrees):
    n = np.floor(2 ** d.between(*np.log2(degrees)))
    return np.r_[d.between(0, 2.2 * d.reach), d.signed(d.binades(-8, 12) / n)], np.r_[n, n]


def laguerre_envelope(x, n):
    oscillates = (x > 0) & (x < 4 * n)
    return np.where(oscillates, np.exp(x / 2) * (1 + np.pi * np.sqrt(abs(n * x))) ** -0.5, 0)


def hermite_samples(d):
    x = np.r_[d.between(-9, 9), d.between(-3, 3), d.signed(d.binades(-100, 30))]
    return x, np.r_[d.whole(0, 20), d.whole(0, 2.5 * d.info.maxexp**0.7), d.whole(0, 50)]


def hermite_he(x, n):
    return mp.hermite(n, x / mp.sqrt(2)) / mp.sqrt(2) ** n


def rows_by_degree(name, reference, samples, envelope):
    return [
        Row(f"{name}{label}", getattr(special, name), reference, bound,
            functools.partial(samples, degrees=degrees), count, envelope)
        for label, degrees, bound, count in [
            ("", (1, 4096), 1, 10),
            (" up to degree 50000", (4097, 50_000), 7, 2),
            (" beyond", (50_001, 100_000), 7, 1),
        ]
    ]  # fmt: skip


POLYNOMIALS = [
    *(chebyshev_row(kind, shifted) for shifted in (False, True) for kind in "tuvw"),
    Row("hermite_polynomial_h", special.hermite_polynomial_h, lambda x, n: mp.hermite(n, x), 1,
        hermite_samples, 10),
    Row("hermite_polynomial_he", special.hermite_polynomial_he, hermite_he, 1, hermite_samples, 10),
    *rows_by_degree("legendre_polynomial_p", legendre, legendre_samples, legendre_envelope),
    *rows_by_degree("laguerre_polynomial_l", laguerre, laguerre_samples, laguerre_envelope),
]  # fmt: skip

ROWS = [*ERROR_AND_GAMMA, *PROBABILITY, *BESSEL, *POLYNOMIALS]


@functools.cache
def arguments_and_results(row, dtype, count):
    arguments = np.atleast_2d(row.samples(Draw(dtype, count))).astype(dtype)
    return arguments, exact_results(row, arguments)


def exact_results(row, arguments):
    with mp.workprec(100):
        results = [row.reference(*map(mp.mpf, point)) for point in arguments.T.tolist()]
        bounded = [
            mp.sign(x) * min(max(abs(x), mp.ldexp(1, -2000)), mp.ldexp(1, 2000)) for x in results
        ]
        return np.array([np.longdouble(mp.nstr(x, 25)) for x in bounded])


def errors_of(row, device, arguments, exact):
    got = compute(row.function, device, *arguments)
    with np.errstate(all="ignore"):
        size = np.maximum(abs(exact), row.envelope(*arguments.astype(np.longdouble)))
    return real_errors(got, exact, size, keeps_subnormals(device))
