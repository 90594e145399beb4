"""Exponentials, logarithms and circular functions."""

import mpmath as mp

from coefficients.fitting import (
    Fit,
    Format,
    Function,
    array,
    constant,
    pieces,
    polynomial_members,
    relative,
    square,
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


FITS = [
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


def members(fmt: Format) -> list[str]:
    short = fmt.digits - (4 * fmt.max_exponent - 1).bit_length()
    return [
        *polynomial_members(FITS, fmt),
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
