"""Functions in long double that NumPy lacks, or computes in a form that cancels."""

import numpy as np
from ulps import join

PI = np.arccos(np.longdouble(-1))


def quotient(a, b):
    """NumPy drops the sign of a complex zero divisor, which C's Annex G keeps."""
    flipped = np.iscomplexobj(b) & (b == 0) & np.signbit(b.real)
    return np.where(flipped, -(a / b), a / b)


def expm1(z):
    if not np.iscomplexobj(z):
        return np.expm1(z)
    near = np.expm1(z.real) * np.cos(z.imag) - 2 * np.sin(z.imag / 2) ** 2
    return join(np.where(abs(z.real) < 1, near, np.exp(z).real - 1), np.exp(z).imag)


def log1p(z):
    if not np.iscomplexobj(z):
        return np.log1p(z)
    far = np.log(join(1 + z.real, z.imag))
    near = np.log1p(z.real * (2 + z.real) + z.imag**2) / 2
    return join(np.where(abs(z) < 0.5, near, far.real), far.imag)


def sigmoid(z):
    far = np.where(z.real < 0, np.exp(z) / (1 + np.exp(z)), 1 / (1 + np.exp(-z)))
    return np.where(abs(z.real) < 1, np.exp(z / 2) / (2 * np.cosh(z / 2)), far)


def logit(p):
    return np.where(p > 0.25, 2 * np.arctanh(2 * p - 1), np.log(p / (1 - p)))


def sinc(z):
    whole = np.rint(z.real)
    sign = 1 - 2 * abs(np.fmod(whole, 2))
    return np.where(z == 0, 1, sign * np.sin(PI * (z - whole)) / (PI * z))


def xlogy(x, y):
    return np.where(x == 0, 0, x * np.log(y))


def _gated(x, gate):
    """Far to the left the product is zero, also at infinity."""
    x = np.maximum(x, -1000)
    return x * gate(np.minimum(x, 1000))


def _normal_distribution(x):
    """By its Taylor series near zero, and by Laplace's continued fraction further out."""
    size, density = abs(x), np.exp(-x * x / 2) / np.sqrt(2 * PI)
    near, series, fraction = np.minimum(size, 2), 1, size + 1
    for n in range(160, 0, -1):
        series = 1 + series * near * near / (2 * n + 1)
        fraction = size + n / fraction
    tail = np.where(size < 2, 0.5 - density * near * series, density / fraction)
    return np.where(x < 0, tail, 1 - tail)


def gelu(x):
    return _gated(x, _normal_distribution)


def gelu_tanh(x):
    cubic = np.longdouble("0.044715")
    return _gated(x, lambda x: sigmoid(np.sqrt(8 / PI) * (x + cubic * x**3)))


def silu(x):
    return _gated(x, sigmoid)


def softplus(x):
    return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))


def mish(x):
    return _gated(x, lambda x: np.tanh(softplus(x)))


def tanhshrink(x):
    """Near zero, by the Taylor series of x cosh(x) - sinh(x)."""
    near, series = np.clip(x, -1, 1), 1
    for n in range(12, 0, -1):
        series = 1 + series * near * near / (2 * n * (2 * n + 3))
    return np.where(abs(x) < 1, near**3 / 3 * series / np.cosh(near), x - np.tanh(x))
