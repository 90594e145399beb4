"""Norms and distances at the ends of the range and on each path, against exact values and SciPy."""

import mpmath
import numpy as np
import pytest
from scipy.spatial import distance

import rushlight as torch
from support import to_device, to_numpy


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.mark.parametrize("p", [2, 3, 40, 0.5, -2])
@pytest.mark.parametrize(
    "sizes", [[1e30], [1e-30], [1e14, 1e15], [1e-14, 1e-15], [1e-30, 1, 1e30]], ids=str
)
def test_norms_do_not_overflow_or_underflow(device, p, sizes):
    terms = normal(300) * np.resize(np.float32(sizes), 300)
    exact = mpmath.fsum(abs(mpmath.mpf(float(x))) ** p for x in terms) ** (mpmath.mpf(1) / p)
    np.testing.assert_allclose(to_device(terms, device).norm(p).item(), float(exact), rtol=2e-6)


def test_a_small_order_sees_the_small_terms(device):
    exact = (1e-30**0.02 + 1e20**0.02) ** 50
    found = torch.tensor([1e-30, 1e20], device=device).norm(0.02).item()
    np.testing.assert_allclose(found, exact, rtol=1e-5)


@pytest.mark.parametrize(
    ("p", "terms", "expected"),
    [
        (2, [3e38, -3e38], [0.5**0.5, -(0.5**0.5)]),
        (3, [1e-30, 0], [1, 0]),
        (2, [0, 0], [0, 0]),
        (0.5, [0, 4], [0, 1]),
        (-1, [0, 4], [0, 0]),
        (np.inf, [-3, 2, 3], [-0.5, 0, 0.5]),
    ],
)
def test_slopes_of_norms(device, p, terms, expected):
    x = to_device(np.array(terms, np.float32), device).requires_grad_()
    x.norm(p).backward()
    np.testing.assert_allclose(to_numpy(x.grad), expected, rtol=1e-6)


def test_spellings_of_the_euclidean_norm(device):
    x = torch.tensor([[3 + 4j, 0], [0, 12j]], device=device).conj()
    assert x.norm().item() == x.norm("fro").item() == torch.norm(x, 2, (0, 1)).item() == 13
    assert torch.linalg.vector_norm(x, dim=1, keepdim=True).tolist() == [[5], [12]]


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_dist_in_unlike_layouts(device, p):
    x, y = normal(200, 200), normal(200, 200, seed=1)
    for other, tensor in [(y, to_device(y, device)), (y.T, to_device(y, device).T)]:
        expected = np.linalg.norm((x.astype(np.float64) - other).ravel(), p)
        np.testing.assert_allclose(to_device(x, device).dist(tensor, p).item(), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("p", "rows", "columns"), [(3, 7, 40), (2, 70, 3), (1, 71, 32), (2, 70, 32), (2, 30, 1004)]
)
def test_cdist_on_each_path(device, p, rows, columns):
    x, y = normal(2, rows, columns), normal(rows + 9, columns, seed=1)
    expected = [distance.cdist(each, y, "minkowski", p=p) for each in x]
    found = torch.cdist(to_device(x, device), to_device(y, device), p)
    np.testing.assert_allclose(to_numpy(found), expected, rtol=3e-6)


@pytest.mark.parametrize("scale", [1, 1e25, 1e-25])
@pytest.mark.parametrize("clusters", [2, 50])
def test_cdist_of_close_points_does_not_cancel(device, scale, clusters):
    centres = np.resize(normal(clusters, 32, seed=1) * 1000, (100, 32))
    points = (centres + normal(100, 32)) * np.float32(scale)
    found = torch.cdist(to_device(points, device), to_device(points, device))
    np.testing.assert_allclose(to_numpy(found), distance.cdist(points, points), rtol=3e-6)


@pytest.mark.parametrize(("p", "clusters"), [(2, 60), (2, 1), (3, 60)])
def test_the_gradient_of_a_large_cdist(p, clusters):
    centres = np.resize(normal(clusters, 64, seed=2) * 1000, (190, 64))
    x, y = centres[:180] + normal(2, 180, 64), centres + normal(190, 64, seed=1)
    y[0] = -1e6 if clusters == 1 else x[0, 0]
    tensors = [torch.from_numpy(each).requires_grad_() for each in (x, y)]
    weights = normal(2, 180, 190, seed=3)
    torch.cdist(*tensors, p).backward(torch.from_numpy(weights))

    differences = x.astype(np.float64)[:, :, None] - y
    ratios = differences / np.linalg.norm(differences, p, -1, True).clip(1e-30)
    terms = ratios * np.abs(ratios) ** (p - 2) * weights[..., None]
    np.testing.assert_allclose(tensors[0].grad.numpy(), terms.sum(2), atol=1e-5)
    np.testing.assert_allclose(tensors[1].grad.numpy(), -terms.sum((0, 1)), atol=1e-5)


@pytest.mark.parametrize(("size", "limit"), [(1, 2), (1e30, 1e-20), (1e-25, 1e-25)])
def test_renorm_gives_long_slices_the_limit(device, size, limit):
    rows = np.array([[3 * size, 4 * size], [0.3 * limit, 0.4 * limit], [0, 0]], np.float32)
    found = to_numpy(to_device(rows, device).renorm_(2, 0, limit))
    np.testing.assert_allclose(found, [[0.6 * limit, 0.8 * limit], *rows[1:]], rtol=1e-6)
