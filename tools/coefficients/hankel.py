"""The forms that Bessel and Airy functions take far from the origin."""

from functools import cache

import mpmath as mp

from coefficients.fitting import DOUBLE, FLOAT, Fit, relative


@cache
def series(order: mp.mpf, z: mp.mpc) -> mp.mpc:
    """sqrt(2 z / pi) e^z K(z), the sum of Hankel's expansion, to 80 bits.

    mpmath takes seconds over whole orders. This backward recurrence is from Temme, "On the
    numerical evaluation of the modified Bessel function of the third kind" (1975).
    """
    ratio = rest = mp.mpf(0)
    for k in range(int(900 / abs(z)) + 25, 0, -1):
        ratio = 1 / (2 * (k + z) - ((k + 0.5) ** 2 - order**2) * ratio)
        rest = (1 + rest) * ratio * ((k - 0.5) ** 2 - order**2) / k
    return 1 / (1 + rest)


def decay(name: str, formula: str, order: mp.mpf, factor: mp.mpf) -> Fit:
    """For z from 1 on."""
    return relative(f"{name}Decay", f"{formula} P(u - 1 / 4), with u = 1 / (z + 1)",
                    lambda u: factor * series(order, 1 / u - 1), argument=lambda u: u - 0.25,
                    between=(0, 0.5), terms=(10, 23))  # fmt: skip


def wave(name: str, formula: str, order: mp.mpf, factor: mp.mpf) -> list[Fit]:
    """The modulus and the phase, for z from 1.88 on."""

    def exact(u: mp.mpf) -> mp.mpc:
        return factor * series(order, -1j * (1 / u - 1))

    def centred(u: mp.mpf) -> mp.mpf:
        return u - 0.1875

    return [
        relative(f"{name}Modulus", f"{formula} P(u - 3 / 16), with u = 1 / (z + 1)",
                 lambda u: abs(exact(u)), argument=centred, between=(0, 0.348), terms=(9, 24)),
        Fit(f"{name}Phase", "Its phase is z - pi / 4 + u P(u - 3 / 16)",
            lambda u: mp.arg(exact(u)) / u, lambda u: u, 0, 0.348, {FLOAT: 8, DOUBLE: 23}, centred),
    ]  # fmt: skip
