"""The Airy function Ai and its slope. z is 2 / 3 |x|^(3 / 2)."""

import mpmath as mp

from coefficients import hankel
from coefficients.fitting import DOUBLE, FLOAT, Fit, Format, constant, polynomial_members, relative


def fits(derivative: int) -> list[Fit]:
    def exact(x: mp.mpf) -> mp.mpf:
        return mp.airyai(x, derivative)

    name, symbol, power = ("AiSlope", "Ai'", "1") if derivative else ("Ai", "Ai", "-1")
    order = mp.mpf(1 + derivative) / 3
    return [
        # The error counts against the envelope, which is about 1 / 2.
        Fit(f"{name}Left", f"{symbol}(x) = P(x + 1)", exact, lambda _: 2, -2, 0,
            {FLOAT: 13, DOUBLE: 22}, lambda x: x + 1),
        relative(f"{name}Right", f"{symbol}(x) = P(x - 2)", exact, argument=lambda x: x - 2,
                 between=(0, 2), terms=(12, 21)),
        hankel.decay(name, f"{symbol}(x) = x^({power} / 4) e^-z", order,
                     (-1) ** derivative / (2 * mp.sqrt(mp.pi))),
        *hankel.wave(name, f"The modulus of {symbol}(-x) is x^({power} / 4)", order,
                     1 / mp.sqrt(mp.pi)),
    ]  # fmt: skip


def members(fmt: Format) -> list[str]:
    return [
        *polynomial_members([*fits(0), *fits(1)], fmt),
        constant(fmt, "TurnRate", "1 / (3 pi)", 1 / (3 * mp.pi), words=3),
    ]
