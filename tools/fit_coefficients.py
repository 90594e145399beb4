"""Writes the two headers of coefficients in src/math. It needs mpmath and clang-format."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import mpmath as mp

Function = Callable[[mp.mpf], mp.mpf]


@dataclass(frozen=True)
class Format:
    name: str
    width: int
    digits: int
    max_exponent: int

    def round(self, value: mp.mpf, digits: int | None = None) -> mp.mpf:
        with mp.workprec(digits or self.digits):
            return +value

    def literal(self, value: mp.mpf) -> str:
        fraction, exponent = float(value).hex().split("p")
        return f"{fraction.rstrip('0').rstrip('.')}p{exponent}{'F' if self.width == 32 else ''}"


FLOAT = Format("float", 32, 24, 128)
DOUBLE = Format("double", 64, 53, 1024)


@dataclass(frozen=True)
class Fit:
    """P approximates `ideal(u)` from `low` to `high`, where an error counts `weight(u)`."""

    name: str
    formula: str
    ideal: Function
    weight: Function
    low: float
    high: float
    terms: dict[Format, int]
    # What P takes, as a function of u.
    argument: Function = lambda u: u

    def sample(self, count: int) -> list[tuple[mp.mpf, mp.mpf, mp.mpf]]:
        """At Chebyshev nodes: P's argument, its ideal value, and the weight of an error in it."""
        nodes = (mp.cos(mp.pi * (i + 0.5) / count) for i in range(count))
        points = ((self.high + self.low) / 2 + (self.high - self.low) / 2 * n for n in nodes)
        return [(self.argument(x), self.ideal(x), self.weight(x)) for x in points]


def relative(
    name: str,
    formula: str,
    exact: Function,
    *,
    lead: Function = lambda _: 0,
    factor: Function = lambda _: 1,
    argument: Function = lambda x: x,
    between: tuple[float, float],
    terms: tuple[int, int],
) -> Fit:
    """`exact(x) = lead(x) + factor(x) * P(argument(x))`, with terms for float and for double."""
    exact = cache(exact)
    return Fit(
        name,
        formula,
        lambda x: (exact(x) - lead(x)) / factor(x),
        lambda x: factor(x) / exact(x),
        *between,
        dict(zip((FLOAT, DOUBLE), terms, strict=True)),
        argument,
    )


def odd(name: str, exact: Function, high: float, single: int, double: int) -> Fit:
    formula = f"{name.lower()}(x) = x + x^3 P(x^2)"
    shape = {"lead": lambda x: x, "factor": lambda x: x**3, "argument": square}
    return relative(name, formula, exact, **shape, between=(-high, high), terms=(single, double))


def even(name: str, exact: Function, high: float, single: int, double: int) -> Fit:
    formula = f"{name.lower()}(x) = 1 + x^2 P(x^2)"
    shape = {"lead": lambda _: 1, "factor": square, "argument": square}
    return relative(name, formula, exact, **shape, between=(-high, high), terms=(single, double))


def general(name: str, exact: Function, low: float, high: float, single: int, double: int) -> Fit:
    formula = f"{name.lower()}(x) = x + x^2 P(x)"
    shape = {"lead": lambda x: x, "factor": square}
    return relative(name, formula, exact, **shape, between=(low, high), terms=(single, double))


def square(x: mp.mpf) -> mp.mpf:
    return x * x


ELEMENTARY_FITS = [
    general("Expm1", mp.expm1, -0.347, 0.347, 5, 11),
    odd("Sinh", mp.sinh, 0.347, 3, 5),
    even("Cosh", mp.cosh, 0.347, 3, 5),
    odd("Tanh", mp.tanh, 0.625, 5, 11),
    general("Log1p", mp.log1p, -0.293, 0.415, 9, 0),
    odd("Atanh", mp.atanh, 0.172, 0, 7),
    relative("AtanhTail", "atanh(x) = x + x^3 / 3 + x^5 P(x^2)", mp.atanh,
             lead=lambda x: x + x**3 / 3, factor=lambda x: x**5, argument=square,
             between=(-0.172, 0.172), terms=(3, 7)),
    odd("Sin", mp.sin, 0.8, 3, 6),
    even("Cos", mp.cos, 0.8, 4, 7),
    odd("Asin", mp.asin, 0.5, 5, 13),
    odd("Atan", mp.atan, 1, 9, 20),
]  # fmt: skip


def scaled_erfc(u: mp.mpf) -> mp.mpf:
    x = 3 * u / (1 - u)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


def erfinv_of_log(w: mp.mpf) -> mp.mpf:
    """erfinv(x), where w = -log(1 - x^2)."""
    return mp.erfinv(mp.sqrt(-mp.expm1(-w)))


def stirling_rest(x: mp.mpf) -> mp.mpf:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


@cache
def digamma_root() -> mp.mpf:
    return mp.findroot(mp.digamma, 1.46)


def bessel(order: int) -> list[Fit]:
    def exact(x: mp.mpf) -> mp.mpf:
        return mp.besseli(order, x)

    lead = "x / 2 + x^3" if order else "1 + x^2"
    return [
        relative(f"I{order}", f"I{order}(x) = {lead} P(x^2)", exact,
                 lead=lambda x: (x / 2) ** order, factor=lambda x: x ** (2 + order),
                 argument=square, between=(-9, 9), terms=(10, 16)),
        relative(f"I{order}Far", f"I{order}(1 / u) = e^(1 / u) sqrt(u) P(u - 1 / 16)",
                 lambda u: exact(1 / u), factor=lambda u: mp.exp(1 / u) * mp.sqrt(u),
                 argument=lambda u: u - 0.0625, between=(0, 0.1112), terms=(7, 23)),
    ]  # fmt: skip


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


SPECIAL_FITS = [
    relative("Erf", "erf(x) = x + x P(x^2)", mp.erf, lead=lambda x: x, factor=lambda x: x,
             argument=square, between=(-1, 1), terms=(7, 13)),
    erf_far(4, {FLOAT: 7}),
    erf_far(6, {DOUBLE: 18}),
    erfc(0.79, (10, 0)),
    erfc(0.904, (0, 24)),
    relative("Erfinv", "erfinv(x) / x = sqrt(pi) / 2 + w P(w - 2), with w = -log(1 - x^2)",
             lambda w: erfinv_of_log(w) / mp.sqrt(-mp.expm1(-w)), lead=lambda _: mp.sqrt(mp.pi) / 2,
             factor=lambda w: w, argument=lambda w: w - 2, between=(0, 5), terms=(9, 21)),
    erfinv_far(0.25, (7, 0)),
    erfinv_far(0.166, (0, 28)),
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
    *bessel(0),
    *bessel(1),
]  # fmt: skip


def coefficients(fit: Fit, fmt: Format) -> list[mp.mpf]:
    """Least squares at Chebyshev nodes, which comes close to the minimax polynomial.

    Coefficients are rounded one at a time, and the later ones refitted to make up for it.
    """
    count = fit.terms[fmt]
    sample = fit.sample(4 * count + 20)
    moments = [mp.fsum(w * w * x**n for x, _, w in sample) for n in range(2 * count - 1)]
    # The normal equations are eliminated from the last unknown on, so row n has the first n + 1.
    rows = [
        [mp.fsum(w * w * y * x**n for x, y, w in sample), *moments[n : n + count]]
        for n in range(count)
    ]
    for last in reversed(range(count)):
        for n in range(last):
            ratio = rows[n][last + 1] / rows[last][last + 1]
            rows[n] = [a - ratio * b for a, b in zip(rows[n], rows[last], strict=True)]
    found: list[mp.mpf] = []
    for n, (target, *row) in enumerate(rows):
        found.append(fmt.round((target - mp.fdot(found, row[:n])) / row[n]))
    return found


def evaluate(polynomial: list[mp.mpf], x: mp.mpf) -> mp.mpf:
    return mp.fsum(c * x**n for n, c in enumerate(polynomial))


def array(fmt: Format, name: str, comment: str, values: list[mp.mpf]) -> str:
    items = ", ".join(map(fmt.literal, values))
    return f"/// {comment}\nstatic constexpr {fmt.name} k{name}[] = {{{items}}};"


def polynomial_member(fit: Fit, fmt: Format) -> str:
    found = coefficients(fit, fmt)
    error = max(abs(w * (evaluate(found, x) - y)) for x, y, w in fit.sample(200))
    bound = f"to a relative 2^{float(mp.log(error, 2)):.1f}"
    return array(fmt, fit.name, f"{fit.formula} on [{fit.low}, {fit.high}], {bound}.", found)


def pieces(fmt: Format, value: mp.mpf, digits: list[int]) -> list[mp.mpf]:
    found: list[mp.mpf] = []
    for count in digits:
        found.append(fmt.round(value - mp.fsum(found), count))
    return found


def two_over_pi_member(fmt: Format) -> str:
    padding = fmt.width // 4
    count = fmt.max_exponent // fmt.width + 3
    with mp.workprec(fmt.width * count + 200):
        words = [int(mp.ldexp(2 / mp.pi, fmt.width * (i + 1) - padding)) for i in range(count)]
    items = ", ".join(f"0x{word % 2**fmt.width:0{fmt.width // 4}X}" for word in words)
    return (
        f"/// {padding} zeros, and then the bits of 2 / pi.\n"
        f"static constexpr std::uint{fmt.width}_t kTwoOverPiBits[] = {{{items}}};"
    )


def constant(fmt: Format, name: str, meaning: str, value: mp.mpf, words: int = 2) -> str:
    return array(fmt, name, f"Their sum is {meaning}.", pieces(fmt, +value, [fmt.digits] * words))


def elementary_members(fmt: Format) -> list[str]:
    short = fmt.digits - (4 * fmt.max_exponent - 1).bit_length()
    return [
        *(polynomial_member(fit, fmt) for fit in ELEMENTARY_FITS if fit.terms.get(fmt)),
        array(
            fmt,
            "Ln2",
            "Their sum is log(2). The first times any exponent is exact.",
            pieces(fmt, +mp.ln2, [short, fmt.digits]),
        ),
        constant(fmt, "Log2E", "1 / log(2)", 1 / mp.ln2),
        constant(fmt, "Log10E", "1 / log(10)", 1 / mp.ln10),
        constant(fmt, "Third", "1 / 3", mp.mpf(1) / 3),
        constant(fmt, "HalfPi", "pi / 2", mp.pi / 2, words=3),
        two_over_pi_member(fmt),
    ]


def temme_series(count: int) -> list[mp.mpf]:
    """Of eta / m, where eta^2 / 2 = m - log(1 + m). The series of m solves m m' = eta (1 + m)."""
    m = [mp.mpf(0), mp.mpf(1)]
    for n in range(2, count + 1):
        m.append(m[n - 1] / (n + 1) - mp.fsum(m[k] * m[n + 1 - k] for k in range(2, n)) / 2)
    series = [mp.mpf(1)]
    for n in range(1, count):
        series.append(-mp.fsum(m[k + 1] * series[n - k] for k in range(1, n + 1)))
    return series


def special_members(fmt: Format) -> list[str]:
    bernoulli = [mp.bernoulli(n) / mp.factorial(n) for n in range(2, 12 if fmt == FLOAT else 22, 2)]
    temme = temme_series(13 if fmt == FLOAT else 31)
    return [
        *(polynomial_member(fit, fmt) for fit in SPECIAL_FITS if fit.terms.get(fmt)),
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


def write_header(
    name: str, struct: str, includes: str, members: Callable[[Format], list[str]]
) -> None:
    parts = [
        "#pragma once",
        "// Written by tools/fit_coefficients.py. Polynomials start at the constant term.",
        includes,
        "namespace rushlight::math {",
        f"template <class T>\nstruct {struct};",
        *(
            "\n".join([f"template <>\nstruct {struct}<{fmt.name}> {{", *members(fmt), "};"])
            for fmt in (FLOAT, DOUBLE)
        ),
        "}  // namespace rushlight::math\n",
    ]
    path = Path(__file__).parents[1] / "src" / "math" / name
    path.write_text("\n\n".join(parts), encoding="utf-8")
    subprocess.run(["clang-format", "-i", path], check=True)


def main() -> None:
    mp.mp.prec = 300
    write_header("coefficients.h", "Coefficients", "#include <cstdint>", elementary_members)
    write_header("special_coefficients.h", "SpecialCoefficients", "", special_members)


if __name__ == "__main__":
    main()
