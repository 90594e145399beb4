"""Inputs that are hard for elementary functions, and errors in units of the last place."""

import numpy as np

from support import to_device, to_numpy


def widen(values):
    """As long double, which NumPy hands to the C library. It has at least 11 more bits."""
    return values.astype(np.clongdouble if np.iscomplexobj(values) else np.longdouble)


def join(real, imaginary):
    """A complex array with exactly these parts, which arithmetic would not give."""
    joined = np.empty(np.shape(real), np.result_type(real, np.complex64))
    joined.real, joined.imag = real, imaginary
    return joined


def keeps_subnormals(device):
    return not device.startswith("vulkan")


def compute(function, device, *arguments):
    return to_numpy(function(*(to_device(argument, device) for argument in arguments)))


def hard_reals(dtype, count, rng, subnormals):
    """A shuffled mix, so that every kind of input shares a vector with every other."""
    info = np.finfo(dtype)
    lowest = info.minexp - (info.nmant if subnormals else 0)
    overflow = float(np.log(info.max))

    def binades(low, high):
        return np.ldexp(widen(rng.uniform(1, 2, count)), rng.integers(low, high, count))

    kinds = [
        binades(lowest, info.maxexp - 1),
        binades(lowest, info.minexp + 2 * info.nmant),
        binades(info.maxexp - 3, info.maxexp) * (1 - info.eps),
        binades(-60, 60),
        1 + rng.choice([-0.5, 1], count) * binades(-info.nmant, 0),
        rng.uniform(0, 2, count),
        rng.uniform(0, 20, count),
        rng.uniform(0, 2.3 * overflow, count),
        rng.uniform(overflow - 4, overflow + 2, count),
        np.rint(binades(0, 45)) * np.arccos(np.longdouble(0)),
        rng.choice([0, 1, 2, float(info.max), float(info.smallest_normal)], count),
    ]
    chosen = np.stack(kinds)[rng.integers(len(kinds), size=count), np.arange(count)]
    return (chosen * rng.choice([-1, 1], count)).astype(dtype)


def hard_numbers(dtype, count, rng, subnormals):
    if np.dtype(dtype).kind == "f":
        return hard_reals(dtype, count, rng, subnormals)
    real, imaginary = (hard_reals(np.finfo(dtype).dtype, count, rng, subnormals) for _ in range(2))
    on_circle = np.exp(1j * rng.uniform(-np.pi, np.pi, count)).astype(dtype)
    return np.where(rng.random(count) < 0.05, on_circle, join(real, imaginary))


def real_errors(got, exact, size, subnormals):
    """In units of the last place of a number as large as `size`."""
    info = np.finfo(got.dtype)
    beyond = np.ldexp(exact.dtype.type(1), info.maxexp)
    with np.errstate(all="ignore"):
        exponent = np.frexp(np.clip(size, info.smallest_normal, info.max))[1]
        distance = np.abs(np.clip(got, -beyond, beyond) - np.clip(exact, -beyond, beyond))
        errors = np.ldexp(distance, info.nmant + 1 - exponent)
        errors[np.isnan(errors)] = np.inf
        errors[np.isnan(got) & np.isnan(exact)] = 0
        if not subnormals:
            errors[(got == 0) & (np.abs(exact) < info.smallest_normal * (1 + 4 * info.eps))] = 0
    return errors


def errors_by_part(got, exact, subnormals):
    """The larger of the errors of the two parts, each measured in its own last place."""
    pairs = ((got.real, exact.real), (got.imag, exact.imag))
    return np.maximum(*(real_errors(a, b, np.abs(b), subnormals) for a, b in pairs))


def errors_in_norm(got, exact, subnormals):
    """|got - exact| in units of the last place of |exact|, for real and complex numbers."""
    size = np.abs(exact)
    if not np.iscomplexobj(got):
        return real_errors(got, exact, size, subnormals)
    pairs = ((got.real, exact.real), (got.imag, exact.imag))
    return np.hypot(*(real_errors(a, b, size, subnormals) for a, b in pairs))
