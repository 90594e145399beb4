"""Bessel functions of orders 0 and 1."""

import mpmath as mp

from coefficients import hankel
from coefficients.fitting import (
    DOUBLE,
    FLOAT,
    Fit,
    Format,
    Function,
    polynomial_members,
    relative,
    square,
)


def first_kind(name: str, exact: Function, order: int, high: int, terms: tuple[int, int]) -> Fit:
    lead = "x / 2 + x^3" if order else "1 + x^2"
    return relative(name, f"{name}(x) = {lead} P(x^2)", exact, lead=lambda x: (x / 2) ** order,
                    factor=lambda x: x ** (2 + order), argument=square, between=(-high, high),
                    terms=terms)  # fmt: skip


def second_kind(name: str, order: int, singular_part: str) -> Fit:
    """What is left of Y or K without the logarithm and the pole: DLMF 10.8.1 and 10.31.1."""
    sign, factor, high = (-1, -2 / mp.pi, 2) if name == "Y" else (1, (-1) ** order, 1)

    def ideal(x: mp.mpf) -> mp.mpf:
        return (factor / 2**order) * mp.fsum(
            (mp.ln2 - mp.euler + (mp.harmonic(k) + mp.harmonic(k + order)) / 2)
            * (sign * x * x / 4) ** k
            / (mp.factorial(k) * mp.factorial(k + order))
            for k in range(18)
        )

    formula = f"{name}{order}(x) = {singular_part} + {'x ' * order}P(x^2)"
    # Both are about 1 / 2 at the end of the interval, where the error is greatest.
    return Fit(f"{name}{order}", formula, ideal, lambda x: 2 * x**order, -high, high,
               {FLOAT: 6, DOUBLE: 10}, square)  # fmt: skip


def fits(order: int) -> list[Fit]:
    def growing(x: mp.mpf) -> mp.mpf:
        return mp.besseli(order, x)

    return [
        first_kind(f"I{order}", growing, order, 9, (10, 16)),
        relative(f"I{order}Far", f"I{order}(1 / u) = e^(1 / u) sqrt(u) P(u - 1 / 16)",
                 lambda u: growing(1 / u), factor=lambda u: mp.exp(1 / u) * mp.sqrt(u),
                 argument=lambda u: u - 0.0625, between=(0, 0.1112), terms=(7, 23)),
        first_kind(f"J{order}", lambda x: mp.besselj(order, x), order, 2, (5, 9)),
        second_kind("Y", order, ["2 / pi log(x) J0(x)", "2 / pi (log(x) J1(x) - 1 / x)"][order]),
        second_kind("K", order, ["-log(x) I0(x)", "log(x) I1(x) + 1 / x"][order]),
        hankel.decay(f"K{order}", f"K{order}(z) = e^-z / sqrt(z)", order, mp.sqrt(mp.pi / 2)),
        *hankel.wave(f"H{order}", f"|J{order}(z) + i Y{order}(z)| = 1 / sqrt(z)", order,
                     mp.sqrt(2 / mp.pi)),
    ]  # fmt: skip


def members(fmt: Format) -> list[str]:
    return polynomial_members([*fits(0), *fits(1)], fmt)
