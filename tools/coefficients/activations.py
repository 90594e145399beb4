"""The two forms of `gelu`."""

import mpmath as mp

from coefficients.fitting import Fit, Format, array, constant, polynomial_members, relative


def normal_tail(high: float, terms: tuple[int, int]) -> Fit:
    def exact(u: mp.mpf) -> mp.mpf:
        x = 4 * u / (1 - u)
        return (x + 4) * mp.exp(x * x / 2) * mp.ncdf(-x)

    formula = "(x + 4) e^(x^2 / 2) ndtr(-x) = P(u - 1 / 2), with u = x / (x + 4)"
    return relative("NormalTail", formula, exact, argument=lambda u: u - 0.5, between=(0, high),
                    terms=terms)  # fmt: skip


def members(fmt: Format) -> list[str]:
    cubic = mp.mpf("0.044715")
    short = fmt.round(1 / cubic, 20)
    return [
        *polynomial_members([normal_tail(0.79, (10, 0)), normal_tail(0.907, (0, 22))], fmt),
        constant(fmt, "GateScale", "0.044715 sqrt(8 / pi)", cubic * mp.sqrt(8 / mp.pi)),
        array(
            fmt,
            "GateOffset",
            "Their sum is 1 / 0.044715, and the first is a multiple of 2^-15.",
            [short, fmt.round(1 / cubic - short)],
        ),
    ]
