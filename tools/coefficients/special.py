"""The error and gamma functions."""

from functools import cache

import mpmath as mp

from coefficients.fitting import (
    DOUBLE,
    FLOAT,
    Fit,
    Format,
    array,
    constant,
    polynomial_members,
    relative,
    square,
)


def scaled_erfc(u: mp.mpf) -> mp.mpf:
    x = 3 * u / (1 - u)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


def erfinv_of_log(w: mp.mpf) -> mp.mpf:
    """erfinv(x), where w = -log(1 - x^2)."""
    x = mp.sqrt(-mp.expm1(-w))
    if w < 37:
        return mp.erfinv(x)
    # Here x has lost its distance from 1, which is e^-w / (1 + x).
    return mp.findroot(lambda y: mp.log(mp.erfc(y) * (1 + x)) + w, mp.sqrt(w))


def stirling_rest(x: mp.mpf) -> mp.mpf:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


@cache
def digamma_root() -> mp.mpf:
    return mp.findroot(mp.digamma, 1.46)


def erf_far(high: float, terms: dict[Format, int]) -> Fit:
    formula = "erf(x) = 1 - e^P(x - 1)"
    return Fit("ErfFar", formula, lambda x: mp.log(mp.erfc(x)), lambda x: mp.erfc(x) / mp.erf(x),
               1, high, terms, lambda x: x - 1)  # fmt: skip


def erfc(high: float, terms: tuple[int, int]) -> Fit:
    formula = "(1 + 2 x) e^(x^2) erfc(x) = 1 + u P(u - 1 / 2), with u = x / (x + 3)"
    return relative("Erfc", formula, scaled_erfc, lead=lambda _: 1, factor=lambda u: u,
                    argument=lambda u: u - 0.5, between=(0, high), terms=terms)  # fmt: skip


def erfinv_far(low: float, terms: tuple[int, int]) -> Fit:
    formula = "erfinv(x) = 1 / u + P(u - 5 / 16), with 1 / u^2 = -log(1 - x^2)"
    return relative("ErfinvFar", formula, lambda u: erfinv_of_log(1 / u**2), lead=lambda u: 1 / u,
                    argument=lambda u: u - 0.3125, between=(low, 0.448), terms=terms)  # fmt: skip


def erfcx_far(high: float, terms: tuple[int, int]) -> Fit:
    formula = "e^(x^2) erfc(x) = u P(u^2), with u = 1 / x"
    return relative("ErfcxFar", formula, lambda u: mp.exp(u**-2) * mp.erfc(1 / abs(u)), factor=abs,
                    argument=square, between=(-high, high), terms=terms)  # fmt: skip


def erfinv_tail(low: float, high: float, terms: tuple[int, int]) -> Fit:
    """Its arguments are so near to 1 that only `ndtri` reaches them."""
    formula = "erfinv(x) = 1 / u + P(u - 1 / 8), with 1 / u^2 = -log(1 - x^2)"
    return relative("ErfinvTail", formula, lambda u: erfinv_of_log(1 / u**2), lead=lambda u: 1 / u,
                    argument=lambda u: u - 0.125, between=(low, high), terms=terms)  # fmt: skip


FITS = [
    relative("Erf", "erf(x) = x + x P(x^2)", mp.erf, lead=lambda x: x, factor=lambda x: x,
             argument=square, between=(-1, 1), terms=(7, 13)),
    erf_far(4, {FLOAT: 7}),
    erf_far(6, {DOUBLE: 18}),
    erfc(0.79, (10, 0)),
    erfc(0.904, (0, 24)),
    erfcx_far(0.091, (4, 0)),
    erfcx_far(0.036, (0, 6)),
    relative("Erfinv", "erfinv(x) / x = sqrt(pi) / 2 + w P(w - 2), with w = -log(1 - x^2)",
             lambda w: erfinv_of_log(w) / mp.sqrt(-mp.expm1(-w)), lead=lambda _: mp.sqrt(mp.pi) / 2,
             factor=lambda w: w, argument=lambda w: w - 2, between=(0, 5), terms=(9, 21)),
    erfinv_far(0.25, (7, 0)),
    erfinv_far(0.166, (0, 28)),
    erfinv_tail(0.098, 0.25, (7, 0)),
    erfinv_tail(0.0366, 0.167, (0, 26)),
    Fit("Lgamma", "lgamma(2 + x) = (1 - Euler's constant) x + x^2 P(x)",
        lambda x: (mp.loggamma(2 + x) - (1 - mp.euler) * x) / x**2,
        lambda x: x**2 / min(abs(mp.loggamma(1 + x)), abs(mp.loggamma(2 + x))),
        -0.5, 0.5, {FLOAT: 8, DOUBLE: 18}),
    Fit("Stirling", "lgamma(1 / u) = Stirling's formula + u P(u^2)",
        lambda u: stirling_rest(1 / abs(u)) / abs(u), lambda u: u,
        -0.2223, 0.2223, {FLOAT: 3, DOUBLE: 8}, square),
    relative("Digamma", "digamma(x) = (x - its root) P(x - 3 / 2)", mp.digamma,
             factor=lambda x: x - digamma_root(), argument=lambda x: x - 1.5,
             between=(1, 2), terms=(11, 23)),
    relative("DigammaFar", "digamma(1 / u) = -log(u) - u / 2 + u^2 P(u^2)",
             lambda u: mp.digamma(1 / abs(u)), lead=lambda u: -mp.log(abs(u)) - abs(u) / 2,
             factor=square, argument=square, between=(-0.25, 0.25), terms=(3, 10)),
    relative("Trigamma", "trigamma(1 / u) = u + u^2 / 2 + u^3 P(u^2)",
             lambda u: mp.psi(1, 1 / abs(u)), lead=lambda u: abs(u) + u * u / 2,
             factor=lambda u: abs(u) ** 3, argument=square, between=(-0.25, 0.25), terms=(3, 10)),
]  # fmt: skip


def temme_series(count: int) -> list[mp.mpf]:
    """Of eta / m, where eta^2 / 2 = m - log(1 + m). The series of m solves m m' = eta (1 + m)."""
    m = [mp.mpf(0), mp.mpf(1)]
    for n in range(2, count + 1):
        m.append(m[n - 1] / (n + 1) - mp.fsum(m[k] * m[n + 1 - k] for k in range(2, n)) / 2)
    series = [mp.mpf(1)]
    for n in range(1, count):
        series.append(-mp.fsum(m[k + 1] * series[n - k] for k in range(1, n + 1)))
    return series


def members(fmt: Format) -> list[str]:
    bernoulli = [mp.bernoulli(n) / mp.factorial(n) for n in range(2, 12 if fmt == FLOAT else 22, 2)]
    temme = temme_series(13 if fmt == FLOAT else 31)
    return [
        *polynomial_members(FITS, fmt),
        constant(fmt, "HalfRootPi", "sqrt(pi) / 2", mp.sqrt(mp.pi) / 2),
        constant(fmt, "OneLessEuler", "1 - Euler's constant", 1 - mp.euler),
        constant(fmt, "DigammaRoot", "the positive root of digamma", digamma_root()),
        array(fmt, "Bernoulli", "B(n) / n! for n = 2, 4 and so on.", [*map(fmt.round, bernoulli)]),
        array(
            fmt,
            "Temme",
            "The Taylor series of eta / m, where eta^2 / 2 = m - log(1 + m).",
            [*map(fmt.round, temme)],
        ),
    ]
