"""Fits polynomials, and prints them and constants as members of a C++ struct."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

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


def square(x: mp.mpf) -> mp.mpf:
    return x * x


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


def polynomial_members(fits: Iterable[Fit], fmt: Format) -> list[str]:
    return [polynomial_member(fit, fmt) for fit in fits if fit.terms.get(fmt)]


def pieces(fmt: Format, value: mp.mpf, digits: list[int]) -> list[mp.mpf]:
    found: list[mp.mpf] = []
    for count in digits:
        found.append(fmt.round(value - mp.fsum(found), count))
    return found


def constant(fmt: Format, name: str, meaning: str, value: mp.mpf, words: int = 2) -> str:
    return array(fmt, name, f"Their sum is {meaning}.", pieces(fmt, +value, [fmt.digits] * words))
