"""Covariances, differences and integrals of samples, against NumPy and SciPy in float64."""

import numpy as np
import pytest
from scipy import integrate

import rushlight as torch
from support import to_device, to_numpy

SAMPLES = np.random.default_rng(0).integers(-9, 10, (5, 1001)).astype(np.float64)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e7, 1), (0, 2.0**61), (0, 2.0**-50)])
@pytest.mark.parametrize("weighted", [False, True])
def test_cov_neither_cancels_nor_overflows(device, offset, scale, weighted):
    counts = np.arange(1001) % 3
    weights = {"fweights": counts, "aweights": np.float32(counts + 0.5)} if weighted else {}
    rows = to_device(np.float32(SAMPLES * scale + offset), device)
    found = rows.cov(**{name: to_device(each, device) for name, each in weights.items()})
    np.testing.assert_allclose(to_numpy(found) / scale**2, np.cov(SAMPLES, **weights), atol=1e-4)


def test_constant_samples_have_no_covariance(device):
    assert torch.full((2, 1001), 0.1, device=device).cov().tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize(("offset", "scale"), [(1e7, 1), (0, 2.0**124), (0, 2.0**-100)])
def test_corrcoef_does_not_depend_on_units(device, offset, scale):
    found = to_numpy(to_device(np.float32(SAMPLES * scale + offset), device).corrcoef())
    np.testing.assert_allclose(found, np.corrcoef(SAMPLES), atol=1e-6)
    np.testing.assert_array_equal(found.diagonal(), 1)


@pytest.mark.parametrize("edge_order", [1, 2])
@pytest.mark.parametrize("even", [False, True])
def test_gradient(device, edge_order, even):
    points = [np.cumsum(np.arange(size) % 3 + 1) for size in SAMPLES.shape]
    spacing = [0.5, 3] if even else [to_device(each, device) for each in points]
    samples = to_device(np.float32(SAMPLES), device)
    found = torch.gradient(samples, spacing=spacing, edge_order=edge_order)
    expected = np.gradient(SAMPLES, *(spacing if even else points), edge_order=edge_order)
    np.testing.assert_allclose([to_numpy(each) for each in found], expected, atol=1e-5)


@pytest.mark.parametrize("dim", [0, 1])
def test_integrals_and_differences(device, dim):
    points = np.cumsum(np.arange(SAMPLES.shape[dim]) % 3)
    y, x = to_device(np.float32(SAMPLES), device), to_device(points, device)
    for name in ["trapezoid", "cumulative_trapezoid"]:
        ours, theirs = getattr(torch, name), getattr(integrate, name)
        assert ours(y, x, dim=dim).tolist() == theirs(SAMPLES, points, axis=dim).tolist()
        assert ours(y, dx=3, dim=dim).tolist() == theirs(SAMPLES, dx=3, axis=dim).tolist()
    assert y.diff(3, dim, append=y).tolist() == np.diff(SAMPLES, 3, dim, append=SAMPLES).tolist()
    nothing = torch.empty(2**40, 0, device=device)
    assert nothing.diff(2**39, 0).shape == (2**39, 0)


@pytest.mark.parametrize("n", [2, 3, 6])
def test_many_differences_have_dense_strides_on_meta_too(device, n):
    for place in (device, "meta"):
        result = torch.ones(3, 3, 3, device=place).diff(n, 1)
        assert (result.shape, result.stride()) == ((3, max(3 - n, 0), 3), (3, 3, 1))


@pytest.mark.parametrize(
    ("compute", "samples", "expected"),
    [
        (lambda y: torch.gradient(y, spacing=4)[0], np.float32([-3e38, 3e38]), [1.5e38] * 2),
        (lambda y: torch.gradient(y)[0], np.int8([-100, 100]), [200, 200]),
        (lambda y: torch.gradient(y)[0], np.int64([2**60, 2**60 + 1]), [1, 1]),
        (torch.trapezoid, np.float32([3e38, 3e38]), 3e38),
        (torch.trapezoid, np.float32([np.inf, 1, 1]), np.inf),
        (torch.trapezoid, np.uint8([200, 200]), 200),
        (torch.trapezoid, np.float32([7]), 0),
        (lambda y: torch.trapezoid(y, dx=0.125), np.float32([3e38] * 5), 1.5e38),
        (lambda y: torch.trapezoid(y, y), np.uint8([200, 100]), -15000),
        (torch.cumulative_trapezoid, np.float32([3e38, 3e38]), [3e38]),
    ],
)
def test_steps_neither_overflow_nor_wrap(device, compute, samples, expected):
    np.testing.assert_allclose(to_numpy(compute(to_device(samples, device))), expected, rtol=1e-6)
