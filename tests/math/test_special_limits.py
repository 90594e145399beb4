"""The special functions at their poles and ends, at zeros of either sign, and at any degree."""

from math import inf, nan

import numpy as np
import pytest
from ulps import compute

import rushlight as torch
from rushlight import special
from support import to_device, to_numpy

ENDS = [0.0, -0.0, inf, -inf, nan]
AT_THE_ENDS = {
    "bessel_j0": [1, 1, 0, 0, nan],
    "bessel_j1": [0, -0.0, 0, -0.0, nan],
    "bessel_y0": [-inf, -inf, 0, nan, nan],
    "bessel_y1": [-inf, -inf, 0, nan, nan],
    "spherical_bessel_j0": [1, 1, 0, 0, nan],
    "i0": [1, 1, inf, inf, nan],
    "i1": [0, -0.0, inf, -inf, nan],
    "i0e": [1, 1, 0, 0, nan],
    "i1e": [0, -0.0, 0, -0.0, nan],
    "modified_bessel_k0": [inf, inf, 0, nan, nan],
    "modified_bessel_k1": [inf, inf, 0, nan, nan],
    "scaled_modified_bessel_k0": [inf, inf, 0, nan, nan],
    "scaled_modified_bessel_k1": [inf, inf, 0, nan, nan],
    "erfcx": [1, 1, 0, inf, nan],
    "ndtr": [0.5, 0.5, 1, 0, nan],
    "ndtri": [-inf, -inf, nan, nan, nan],
    "entr": [0, 0, -inf, -inf, nan],
}
# A function, and rows of its arguments and its result.
ELSEWHERE = {
    "airy_ai": [(inf, 0), (-inf, 0), (nan, nan), (200, 0), (3e38, 0)],
    "bessel_y0": [(-1, nan), (-9, nan)],
    "bessel_y1": [(-1, nan), (-9, nan)],
    "modified_bessel_k0": [(-0.5, nan), (-9, nan), (800, 0), (3e38, 0)],
    "scaled_modified_bessel_k1": [(-0.5, nan), (-900, nan)],
    "erfcx": [(-27, inf), (-3e38, inf)],
    "log_ndtr": [(inf, -0.0), (40, -0.0), (-inf, -inf), (nan, nan)],
    "ndtri": [(0.5, 0), (1, inf), (1.5, nan), (-0.5, nan)],
    "entr": [(-1, -inf)],
    "xlog1py": [(0, -1, 0), (0, -2, 0), (0, inf, 0), (0, nan, nan), (1, -1, -inf), (1, -2, nan),
                (1, -0.0, -0.0)],
    "zeta": [(1, 2, inf), (0.5, 2, nan), (2, 0, inf), (3, -4, inf), (2.5, -4, inf), (2, -1e30, inf),
             (2.5, -0.5, nan), (2, inf, 0), (inf, 2, 0), (inf, 1, 1), (inf, 0.5, inf), (1e30, 1, 1),
             (1e30, 1e30, 0), (999, -0.25, -inf), (20, 1e-30, inf), (nan, 0, nan), (1, nan, nan)],
    "chebyshev_polynomial_t": [(3, 9, 3880899), (-1, 2**32, 1), (0, 2**20 + 2, -1), (2, 2**31, inf),
                               (-2, 2**20 + 1, -inf), (-inf, 3, -inf), (0, 3, -0.0),
                               (-0.0, 1, -0.0), (0.5, 3 * 2**10, 1), (2.0**127, 1, 2.0**127),
                               (0.5, 1e30, nan)],
    "chebyshev_polynomial_u": [(1, 10**7, 10**7 + 1), (-1, 7, -8), (inf, 1, inf), (2, 2.9, 15)],
    "chebyshev_polynomial_v": [(1, 10**7, 1), (-1, 7, -15), (-inf, 2, inf)],
    "chebyshev_polynomial_w": [(1, 7, 15), (-1, 10**7 + 1, -1), (-3e38, 9, -inf)],
    "shifted_chebyshev_polynomial_t": [(0, 7, -1), (1, 7, 1), (2, 2, 17), (-3e38, 9, -inf)],
    "hermite_polynomial_h": [(1, 10, 8224), (0, 3, -0.0), (0, 49_999, -0.0), (0, 50_000, inf),
                             (0, 49_998, -inf), (-3e38, 9, -inf), (-inf, 2, inf), (1, 50_001, nan)],
    "hermite_polynomial_he": [(1, 10, 1216), (-0.0, 1, -0.0), (2.0**127, 1, 2.0**127)],
    "laguerre_polynomial_l": [(0, 4000, 1), (0, 2**32, 1), (1, 1, 0), (inf, 3, -inf),
                              (-1, 10**6, inf), (-inf, 10**6, inf), (3e38, 70_001, -inf),
                              (3e38, 20, inf)],
    "legendre_polynomial_p": [(1, 4096, 1), (1, 50_000, 1), (-1, 70_001, -1), (1, 2**32, 1),
                              (0, 70_001, 0), (-1.5, 70_001, -inf), (inf, 10**9, inf),
                              (-3e38, 9, -inf), (nan, 10**6, nan), (0.5, 1e30, nan)],
}  # fmt: skip
POLYNOMIALS = [name for name in dir(special) if "polynomial" in name]


def assert_table(name, device, real, rows):
    *arguments, wanted = np.array(rows, real).T
    got = compute(getattr(special, name), device, *arguments)
    np.testing.assert_array_equal(got, wanted)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(wanted[got == 0]))


@pytest.mark.parametrize("name", AT_THE_ENDS)
def test_zeros_infinities_and_nan(device, real, name):
    assert_table(name, device, real, list(zip(ENDS, AT_THE_ENDS[name], strict=True)))


@pytest.mark.parametrize("name", ELSEWHERE)
def test_poles_limits_and_exact_values(device, real, name):
    assert_table(name, device, real, ELSEWHERE[name])


@pytest.mark.parametrize("name", POLYNOMIALS)
def test_degrees_below_one_and_nan(device, real, name):
    rows = [(2, -1, 0), (nan, -inf, 0), (2, -0.5, 1), (inf, 0, 1), (nan, 0.9, 1)]
    assert_table(
        name, device, real, [*rows, (nan, 1, nan), (nan, 5, nan), (2, nan, nan), (2, inf, nan)]
    )


def test_airy_stays_within_its_envelope_where_the_angle_is_lost(device, real):
    x = np.geomspace(1e10, np.finfo(real).max / 2, 50).astype(real)
    envelope = x.astype(np.float64) ** -0.25 / np.sqrt(np.pi)
    assert (abs(compute(special.airy_ai, device, -x)) <= envelope * (1 + 1e-6)).all()


def test_a_number_as_either_argument(device):
    whole = to_device(np.int32([2, 3]), device)
    assert to_numpy(special.chebyshev_polynomial_t(whole, 2)).tolist() == [7, 17]
    assert to_numpy(special.hermite_polynomial_he(3, whole)).tolist() == [8, 18]
    # float16 has no 2049, whose parity decides.
    assert special.legendre_polynomial_p(-torch.ones((), device=device).half(), 2049).item() == -1


@pytest.mark.parametrize("name", ["xlog1py", "zeta", *POLYNOMIALS])
def test_two_numbers_or_complex_ones_are_refused(name):
    with pytest.raises(TypeError, match="expected"):
        getattr(special, name)(2.0, 3)
    with pytest.raises(RuntimeError, match="expected"):
        getattr(special, name)(torch.ones(2) * 1j, 3)
