"""The first two derivatives of the special functions, against mpmath's."""

import functools
from math import inf

import mpmath as mp
import numpy as np
import pytest

import rushlight as torch
from rushlight import special
from support import to_device, to_numpy


def bessel_k(order, x):
    """mpmath is far quicker for an order that is not whole."""
    return mp.besselk(order + mp.ldexp(1, -60), x)


def jacobi(a, b, n, at_one):
    return lambda x: mp.jacobi(n, a, b, x) / mp.jacobi(n, a, b, 1) * at_one


def at_shift(function):
    return lambda x: function(2 * x - 1)


# Each side of every border between two formulas, and where a plain formula cancels.
POSITIVE = [1e-4, 0.5, 1.5, 2.5, 9.5, 10.5, 19.5, 20.5]
SIGNED = [-1e-4, -0.5, -25, *POSITIVE]
FAR = [1e3, 1e7]
UNIT = [-1.5, -1, -0.375, 0.125, 1 - 2**-20, 1, 3]
CHEBYSHEV = {
    "t": jacobi(-0.5, -0.5, 7, 1),
    "u": jacobi(0.5, 0.5, 7, 8),
    "v": jacobi(-0.5, 0.5, 7, 1),
    "w": jacobi(0.5, -0.5, 7, 15),
}
CASES = {
    "erfcx": (lambda x: mp.exp(x * x) * mp.erfc(x), [-3, 0, 1, 4.25, 4.75, 6.25, 6.75, *FAR]),
    "ndtr": (mp.ncdf, [-9, -1, 0.5, 5]),
    "log_ndtr": (lambda x: mp.log(mp.ncdf(x)), [-1e7, -1e3, -30, -2, 0, 1, 7]),
    "ndtri": (lambda p: mp.sqrt(2) * mp.erfinv(2 * p - 1), [1e-9, 0.25, 0.999]),
    "entr": (lambda x: -x * mp.log(x), [1e-9, 1, 30]),
    "bessel_j0": (lambda x: mp.besselj(0, x), [*SIGNED, *FAR]),
    "bessel_j1": (lambda x: mp.besselj(1, x), [*SIGNED, *FAR]),
    "bessel_y0": (lambda x: mp.bessely(mp.ldexp(1, -60), x), POSITIVE),
    "bessel_y1": (lambda x: mp.bessely(1 + mp.ldexp(1, -60), x), POSITIVE),
    "spherical_bessel_j0": (mp.sinc, [*SIGNED, *FAR]),
    "i0": (lambda x: mp.besseli(0, x), SIGNED),
    "i1": (lambda x: mp.besseli(1, x), SIGNED),
    "i0e": (lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), [*SIGNED, *FAR]),
    "i1e": (lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), [*SIGNED, *FAR]),
    "modified_bessel_k0": (lambda x: bessel_k(0, x), POSITIVE[:4]),
    "modified_bessel_k1": (lambda x: bessel_k(1, x), POSITIVE[:4]),
    "scaled_modified_bessel_k0": (lambda x: bessel_k(0, x) * mp.exp(x), [*POSITIVE, *FAR]),
    "scaled_modified_bessel_k1": (lambda x: bessel_k(1, x) * mp.exp(x), [*POSITIVE, *FAR]),
    "airy_ai": (mp.airyai, SIGNED),
}
# These have 7 as their other argument.
WITH_A_NUMBER = {
    **{f"chebyshev_polynomial_{kind}": f for kind, f in CHEBYSHEV.items()},
    **{f"shifted_chebyshev_polynomial_{kind}": at_shift(f) for kind, f in CHEBYSHEV.items()},
    "hermite_polynomial_h": lambda x: mp.hermite(7, x),
    "hermite_polynomial_he": lambda x: mp.hermite(7, x / mp.sqrt(2)) / mp.sqrt(2) ** 7,
    "laguerre_polynomial_l": lambda x: mp.laguerre(7, 0, x),
    "legendre_polynomial_p": lambda x: mp.legendre(7, x),
}
ROWS = {
    **{name: (getattr(special, name), *case) for name, case in CASES.items()},
    **{
        name: (functools.partial(getattr(special, name), n=7.5), reference, UNIT)
        for name, reference in WITH_A_NUMBER.items()
    },
    "zeta": (lambda q: special.zeta(3, q), lambda q: mp.zeta(3, q), [-2.25, 0.125, 1, 40]),
    "xlog1py": (
        lambda x: special.xlog1py(x * x, x),
        lambda x: x * x * mp.log1p(x),
        [-0.5, 1e-9, 9],
    ),
}


@functools.cache
def points_and_derivatives(name):
    _, reference, points = ROWS[name]
    x = np.float32(points)
    with mp.workprec(230):
        step = mp.ldexp(1, -55)
        values = [[reference(mp.mpf(p) + k * step) for k in (-1, 0, 1)] for p in x.tolist()]
        slopes = [((c - a) / (2 * step), (a - 2 * b + c) / step**2) for a, b, c in values]
    return x, np.array(slopes, np.float64).T


def slope_of(function, x):
    return torch.autograd.grad(function(x), x, torch.ones_like(x), create_graph=True)[0]


def check_two_derivatives(device, name, dtype):
    points, (first, second) = points_and_derivatives(name)
    x = to_device(points.astype(dtype), device).requires_grad_()
    slope = slope_of(ROWS[name][0], x)
    curvature = slope_of(lambda _: slope, x)
    # Just short of a series, each derivative of a scaled function loses up to 7 bits.
    eps = np.finfo(dtype).eps
    np.testing.assert_allclose(to_numpy(slope.detach()), first, rtol=2**7 * eps)
    np.testing.assert_allclose(to_numpy(curvature.detach()), second, rtol=2**14 * eps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ROWS)
def test_two_derivatives(name, dtype):
    check_two_derivatives("cpu", name, dtype)


@pytest.mark.parametrize("name", ["i1e", "laguerre_polynomial_l", "shifted_chebyshev_polynomial_v"])
def test_the_kernels_that_only_derivatives_use(device, name):
    check_two_derivatives(device, name, "float32")


@pytest.mark.parametrize(
    ("name", "points", "slopes"),
    [
        ("bessel_j1", [0, inf], [0.5, 0]),
        ("bessel_y1", [0, inf], [inf, 0]),
        ("spherical_bessel_j0", [0, inf], [0, 0]),
        ("i1", [0, 1e4, -inf], [0.5, inf, inf]),
        ("i0e", [0, inf], [0, 0]),
        ("i1e", [0, -inf], [0.5, 0]),
        ("modified_bessel_k1", [0, -0.0, inf], [-inf, -inf, 0]),
        ("scaled_modified_bessel_k0", [0, inf], [-inf, 0]),
        ("scaled_modified_bessel_k1", [0, inf], [-inf, 0]),
        ("erfcx", [-inf, inf], [-inf, 0]),
        ("log_ndtr", [-inf, 50, inf], [inf, 0, 0]),
        ("ndtri", [0, 1], [inf, inf]),
    ],
)
def test_slopes_at_poles_and_ends(name, points, slopes):
    x = torch.tensor(points, dtype=torch.float32, requires_grad=True)
    assert slope_of(getattr(special, name), x).tolist() == slopes


def test_a_half_type_is_widened_for_a_slope_that_cancels():
    points, (first, _) = points_and_derivatives("i0e")
    chosen = np.isin(points, [9.5, 19.5])
    x = torch.from_numpy(np.float16(points[chosen])).requires_grad_()
    np.testing.assert_allclose(slope_of(special.i0e, x).tolist(), first[chosen], rtol=2**-11)


def test_degrees_in_a_tensor():
    x = torch.full((), 2.0, requires_grad=True)
    n = torch.arange(4, dtype=torch.uint8)
    special.chebyshev_polynomial_t(x, n).sum().backward()
    assert x.grad.item() == 0 + 1 + 8 + 45
    n = torch.tensor([-3, 2.5], requires_grad=True)
    slopes = torch.autograd.grad(special.legendre_polynomial_p(x, n).sum(), (x, n))
    assert [slope.tolist() for slope in slopes] == [6, [0, 0]]


def test_zeta_has_no_derivative_in_its_exponent():
    with pytest.raises(NotImplementedError, match="expected only other"):
        special.zeta(torch.tensor(2.0, requires_grad=True), 1).backward()
