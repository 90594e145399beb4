"""Writes src/math/coefficients.h. It needs mpmath.

python tools/fit_coefficients.py | clang-format --assume-filename=a.h > src/math/coefficients.h
"""

from collections.abc import Callable
from dataclasses import dataclass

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
    """`exact(x)` is approximated as `lead(x) + factor(x) * P(x ** power)` from `low` to `high`."""

    name: str
    formula: str
    exact: Function
    lead: Function
    factor: Function
    power: int
    low: float
    high: float
    terms: dict[Format, int]

    def sample(self, count: int) -> list[tuple[mp.mpf, mp.mpf, mp.mpf]]:
        """At Chebyshev nodes: P's argument, its ideal value, and the weight of an error in it."""
        nodes = (mp.cos(mp.pi * (i + 0.5) / count) for i in range(count))
        points = ((self.high + self.low) / 2 + (self.high - self.low) / 2 * n for n in nodes)
        return [
            (
                x**self.power,
                (self.exact(x) - self.lead(x)) / self.factor(x),
                self.factor(x) / self.exact(x),
            )
            for x in points
        ]


def odd(name: str, exact: Function, high: float, single: int, double: int) -> Fit:
    formula = f"{name.lower()}(x) = x + x^3 P(x^2)"
    terms = {FLOAT: single, DOUBLE: double}
    return Fit(name, formula, exact, lambda x: x, lambda x: x**3, 2, -high, high, terms)


def even(name: str, exact: Function, high: float, single: int, double: int) -> Fit:
    formula = f"{name.lower()}(x) = 1 + x^2 P(x^2)"
    terms = {FLOAT: single, DOUBLE: double}
    return Fit(name, formula, exact, lambda _: 1, lambda x: x**2, 2, -high, high, terms)


def general(name: str, exact: Function, low: float, high: float, terms: dict[Format, int]) -> Fit:
    formula = f"{name.lower()}(x) = x + x^2 P(x)"
    return Fit(name, formula, exact, lambda x: x, lambda x: x**2, 1, low, high, terms)


FITS = [
    general("Expm1", mp.expm1, -0.347, 0.347, {FLOAT: 5, DOUBLE: 11}),
    odd("Sinh", mp.sinh, 0.347, 3, 5),
    even("Cosh", mp.cosh, 0.347, 3, 5),
    general("Log1p", mp.log1p, -0.293, 0.415, {FLOAT: 9}),
    odd("Atanh", mp.atanh, 0.172, 0, 7),
    odd("Sin", mp.sin, 0.8, 3, 6),
    even("Cos", mp.cos, 0.8, 4, 7),
    odd("Atan", mp.atan, 1, 9, 20),
]


def coefficients(fit: Fit, fmt: Format) -> list[mp.mpf]:
    """Least squares at Chebyshev nodes, which comes close to the minimax polynomial.

    Coefficients are rounded one at a time, and the later ones refitted to make up for it.
    """
    count = fit.terms[fmt]
    sample = fit.sample(4 * count + 20)
    found: list[mp.mpf] = []
    for first in range(count):
        matrix = mp.matrix([[w * x**n for n in range(first, count)] for x, _, w in sample])
        rest = mp.matrix([w * (y - evaluate(found, x)) for x, y, w in sample])
        found.append(fmt.round(mp.lu_solve(matrix.T * matrix, matrix.T * rest)[0]))
    return found


def evaluate(polynomial: list[mp.mpf], x: mp.mpf) -> mp.mpf:
    return mp.fsum(c * x**n for n, c in enumerate(polynomial))


def array(fmt: Format, name: str, comment: str, values: list[mp.mpf]) -> str:
    items = ", ".join(map(fmt.literal, values))
    return f"/// {comment}\nstatic constexpr {fmt.name} k{name}[] = {{{items}}};"


def polynomial_member(fit: Fit, fmt: Format) -> str:
    found = coefficients(fit, fmt)
    error = max(abs(w * (evaluate(found, x) - y)) for x, y, w in fit.sample(1000))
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


def specialisation(fmt: Format) -> str:
    short = fmt.digits - (4 * fmt.max_exponent - 1).bit_length()
    members = [
        *(polynomial_member(fit, fmt) for fit in FITS if fit.terms.get(fmt)),
        array(
            fmt,
            "Ln2",
            "Their sum is log(2). The first times any exponent is exact.",
            pieces(fmt, +mp.ln2, [short, fmt.digits]),
        ),
        array(fmt, "HalfPi", "Their sum is pi / 2.", pieces(fmt, mp.pi / 2, [fmt.digits] * 3)),
        two_over_pi_member(fmt),
    ]
    return f"template <>\nstruct Coefficients<{fmt.name}> {{\n" + "\n".join(members) + "\n};\n"


def main() -> None:
    mp.mp.prec = 400
    print("#pragma once\n")
    print("// Written by tools/fit_coefficients.py. Polynomials start at the constant term.\n")
    print("#include <cstdint>\n\nnamespace rushlight::math {\n")
    print("template <class T>\nstruct Coefficients;\n")
    print(specialisation(FLOAT))
    print(specialisation(DOUBLE))
    print("}  // namespace rushlight::math")


if __name__ == "__main__":
    main()
