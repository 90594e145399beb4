"""Pools, interpolation, padding and patches, against NumPy, on every route of their kernels."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

import rushlight as torch
import rushlight.nn.functional as F
from support import require, to_device, to_numpy


def normal(*shape, dtype=np.float32):
    return np.random.default_rng([len(shape), *shape]).standard_normal(shape).astype(dtype)


def in_layout(array, device, channels_last):
    if not channels_last:
        return to_device(array, device)
    return to_device(np.moveaxis(array, 1, -1).copy(), device).movedim(-1, 1)


def matrix(inputs, rows):
    """From a list of (source, weight) pairs for each output."""
    result = np.zeros((len(rows), inputs))
    for row, taps in zip(result, rows, strict=True):
        for source, weight in taps:
            row[source] += weight
    return result


def means(n, kernel, stride, padding=0):
    starts = range(-padding, n + padding - kernel + 1, stride)
    return matrix(
        n, [[(i, 1 / kernel) for i in range(max(s, 0), min(s + kernel, n))] for s in starts]
    )


def shares(n, count):
    parts = [range(i * n // count, -(-(i + 1) * n // count)) for i in range(count)]
    return matrix(n, [[(i, 1 / len(part)) for i in part] for part in parts])


def lines(n, count):
    places = (np.arange(count) + 0.5) * n / count - 0.5
    return np.stack([np.interp(places, np.arange(n), unit) for unit in np.eye(n)], 1)


def filtered(n, count, shape):
    distances = np.arange(n) + 0.5 - (np.arange(count)[:, None] + 0.5) * n / count
    weights = shape(np.abs(distances) / max(n / count, 1))
    return weights / weights.sum(1, keepdims=True)


def triangle(x):
    return np.maximum(1 - x, 0)


def lanczos(x):
    return np.sinc(x) * np.sinc(x / 3) * (x < 3)


def padded(n, mode):
    return np.eye(n)[np.pad(np.arange(n), (3, 2), mode)]


def resizing(size, mode, **keywords):
    return lambda x: F.interpolate(x, size, mode=mode, **keywords)


# The input's shape, the function, and the matrix that it applies along an axis of size n.
SEPARABLE = [
    ((2, 5, 19, 37), lambda x: F.avg_pool2d(x, 3, 2, 1), lambda n: means(n, 3, 2, 1)),
    ((1, 20, 40, 45), lambda x: F.avg_pool2d(x, 5, 1, 2), lambda n: means(n, 5, 1, 2)),
    ((3, 23, 2100), lambda x: F.avg_pool1d(x, 70, 9), lambda n: means(n, 70, 9)),
    ((1, 1, 150, 170), lambda x: F.adaptive_avg_pool2d(x, 2), lambda n: shares(n, 2)),
    ((1, 4, 5, 6, 7), resizing(4, "area"), lambda n: shares(n, 4)),
    ((2, 3, 70, 9), resizing(140, "bilinear"), lambda n: lines(n, 140)),
    ((1, 4, 30, 5, 4), resizing(21, "trilinear"), lambda n: lines(n, 21)),
    ((1, 8, 6, 12), resizing(24, "nearest"), lambda n: np.eye(n).repeat(24 // n, 0)),
    ((1, 3, 200, 131), resizing(17, "lanczos", antialias=True), lambda n: filtered(n, 17, lanczos)),
    ((2, 4, 6, 33), lambda x: F.pad(x, (3, 2) * 2, "reflect"), lambda n: padded(n, "reflect")),
    ((1, 2, 4, 1, 5), lambda x: F.pad(x, (3, 2) * 3, "replicate"), lambda n: padded(n, "edge")),
    ((2, 30, 900), lambda x: F.pad(x, (3, 2), "circular"), lambda n: padded(n, "wrap")),
]


def along_axes(array, matrices):
    for axis, factor in enumerate(matrices, 2):
        array = np.moveaxis(np.tensordot(array, factor, (axis, 1)), -1, axis)
    return array


def check_separable(case, device, channels_last, dtype, tolerance):
    shape, function, matrix_for = case
    matrices = [matrix_for(n) for n in shape[2:]]
    x = in_layout(normal(*shape), device, channels_last).to(dtype).requires_grad_()
    y = function(x)
    weights = in_layout(normal(*y.shape), device, channels_last).to(dtype)
    y.backward(weights)
    for result, given, factors in ((y, x, matrices), (x.grad, weights, [m.T for m in matrices])):
        expected = along_axes(to_numpy(given.detach()).astype(float), factors)
        np.testing.assert_allclose(to_numpy(result.detach()), expected, tolerance, 1e-5)


@pytest.mark.parametrize(
    ("case", "channels_last"),
    [
        pytest.param(case, last, marks=[] if last == (i in (1, 4, 7, 8)) else pytest.mark.sweep)
        for i, case in enumerate(SEPARABLE)
        for last in (False, True)
    ],
)
def test_separable_maps_and_their_transposes(case, channels_last, device):
    check_separable(case, device, channels_last, torch.float32, 1e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 2**-11), ("bfloat16", 2**-8)])
@pytest.mark.parametrize("case", [SEPARABLE[2], SEPARABLE[8]])
def test_half_types_are_rounded_once(case, dtype, tolerance, device):
    check_separable(case, device, False, require(device, dtype), tolerance)


def test_a_long_mean_keeps_its_digits(device):
    x = torch.full((1, 1, 400_000), 0.1, device=device)
    np.testing.assert_allclose(to_numpy(F.avg_pool1d(x, 200_000)), np.float32(0.1), 2e-5)


def test_means_of_integers_are_exact(device):
    x = to_device(np.array([[[2**60, 7, -9], [1, 4, 0]]]), device)
    means = F.avg_pool2d(x, 2, ceil_mode=True)
    assert means.tolist() == [[[2**58 + 3, -4]]]


def test_bytes_are_rounded_after_each_axis(device):
    x = np.random.default_rng(0).integers(256, size=(1, 3, 40, 50), dtype=np.uint8)
    result = F.interpolate(in_layout(x, device, True), (10, 25), mode="bilinear", antialias=True)
    rows = np.floor(x @ filtered(50, 25, triangle).T + 0.5)
    expected = np.floor(filtered(40, 10, triangle) @ rows + 0.5)
    # The weights at the edges are not binary fractions.
    np.testing.assert_array_equal(to_numpy(result)[..., 1:-1, 1:-1], expected[..., 1:-1, 1:-1])
    np.testing.assert_allclose(to_numpy(result), expected, atol=1)


def test_an_infinity_stays_out_of_other_windows(device):
    x = to_device(np.float32([[[-0.0, np.inf, 2, 4]]]), device)
    assert F.interpolate(x, 7, mode="linear", align_corners=True)[0, 0, 4:].tolist() == [2, 3, 4]
    assert F.interpolate(x, 8).signbit()[0, 0, :3].tolist() == [True, True, False]


def maxima(array, kernel, stride, padding, dilation):
    """The values and indices: the first of the largest, or the last NaN."""
    rank = array.ndim - 2
    places = np.arange(array[0, 0].size).reshape(array.shape[2:])
    reach = (kernel - 1) * dilation + 1
    view = np.lib.stride_tricks.sliding_window_view(
        np.pad(places, padding, constant_values=-1), (reach,) * rank
    )[(slice(None, None, stride),) * rank + (slice(None, None, dilation),) * rank]
    windows = view.reshape(*view.shape[:rank], -1)
    flat = array.reshape(*array.shape[:2], -1)
    values = flat[:, :, windows]
    keys = (np.where(values != values, windows, -windows), values, windows >= 0)
    best = np.lexsort([np.broadcast_to(key, values.shape) for key in keys])[..., -1:]
    indices = np.take_along_axis(np.broadcast_to(windows, values.shape), best, -1)
    return np.take_along_axis(values, best, -1)[..., 0], indices[..., 0]


@pytest.mark.parametrize(
    ("shape", "window", "dtype", "channels_last"),
    [
        ((1, 5, 131, 150), (3, 2, 1, 1), "float32", False),
        ((2, 72, 9, 11), (3, 2, 1, 1), "float32", True),
        ((2, 3, 12, 21), (5, 1, 2, 2), "float16", True),
        ((1, 4, 30, 31), (14, 8, 3, 1), "float64", False),
        ((1, 2, 12, 13), (9, 1, 4, 1), "float16", False),
        ((1, 4, 7, 6, 9), (2, 2, 1, 3), "float32", True),
        ((2, 19, 700), (2, 3, 0, 1), "float32", False),
        ((1, 3, 8, 20), (2, 2, 1, 1), "int64", False),
        ((1, 3, 8, 20), (2, 2, 1, 1), "int8", False),
    ],
)
def test_maxima_with_ties_and_nan(shape, window, dtype, channels_last, device):
    array = normal(*shape).round().astype(dtype)
    is_real = array.dtype.kind == "f"
    if is_real:
        array.flat[::397] = array.flat[1::397] = np.nan
        array[0, 0] = -np.inf
    elif dtype == "int64":
        array -= 2**62
    values, indices = maxima(array, *window)
    pool = getattr(F, f"max_pool{len(shape) - 2}d")
    x = in_layout(array, device, channels_last)
    np.testing.assert_array_equal(to_numpy(pool(x, *window)), values)
    y, where = pool(x.requires_grad_(is_real), *window, return_indices=True)
    np.testing.assert_array_equal(to_numpy(y.detach()), values)
    np.testing.assert_array_equal(to_numpy(where), indices)
    assert (y.stride(1) == 1) == channels_last
    if is_real:
        weights = normal(*y.shape).round()
        y.backward(to_device(weights.astype(dtype), device))
        expected = np.zeros((*shape[:2], array[0, 0].size))
        for plane in np.ndindex(shape[:2]):
            np.add.at(expected[plane], indices[plane], weights[plane])
        np.testing.assert_array_equal(to_numpy(x.grad), expected.reshape(shape))


def test_a_window_of_only_padding(device):
    x = torch.ones(1, 1, 2, device=device, requires_grad=True)
    y = F.max_pool1d(x, 2, 1, 1, 3)
    y.backward(torch.ones_like(y))
    assert (y.tolist(), x.grad.tolist()) == ([[[-np.inf]]], [[[0, 0]]])


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_patches(dtype, device):
    array = normal(2, 3, 9, 40, 2).round().view(np.complex64)[..., 0]
    array = array if dtype == "complex64" else array.real
    settings = {"kernel_size": (2, 3), "dilation": (3, 1), "padding": (1, 2), "stride": (1, 2)}
    places = np.pad(np.arange(360).reshape(9, 40), ((1, 1), (2, 2)), constant_values=360)
    taps = itertools.product((0, 3), range(3))
    table = np.stack([places[i : i + 8, j : j + 41 : 2].ravel() for i, j in taps])
    flat = np.pad(array.reshape(2, 3, -1), ((0, 0), (0, 0), (0, 1)))
    columns = F.unfold(to_device(array, device), **settings)
    np.testing.assert_array_equal(to_numpy(columns), flat[:, :, table].reshape(2, 18, -1))
    counts = np.bincount(table.ravel(), minlength=361)[:360].reshape(9, 40)
    np.testing.assert_array_equal(to_numpy(F.fold(columns, (9, 40), **settings)), array * counts)


@pytest.mark.parametrize(
    ("sizes", "mode", "padding", "align_corners", "extension"),
    [
        ((9, 14), "bilinear", "zeros", False, "grid-constant"),
        ((9, 1), "bilinear", "reflection", True, "mirror"),
        ((5, 4, 6), "bilinear", "reflection", False, "reflect"),
        ((9, 14), "nearest", "border", True, "nearest"),
    ],
)
def test_grid_sampling_and_its_transpose(sizes, mode, padding, align_corners, extension, device):
    rank = len(sizes)
    array, points = normal(2, 19, *sizes), normal(2, *[1] * (rank - 1), 150, rank)
    extent = np.array(sizes) - align_corners
    places = (points[..., ::-1].astype(float) + 1) * extent / 2 - (0 if align_corners else 0.5)
    units = np.eye(array[0, 0].size).reshape(-1, *sizes)
    order = int(mode == "bilinear")
    matrices = np.array(
        [
            [ndimage.map_coordinates(unit, at.T, order=order, mode=extension) for unit in units]
            for at in places.reshape(2, -1, rank)
        ]
    )
    x = in_layout(array, device, True).requires_grad_()
    y = F.grid_sample(x, to_device(points, device), mode, padding, align_corners).flatten(2)
    weights = normal(*y.shape)
    y.backward(to_device(weights, device))
    np.testing.assert_allclose(to_numpy(y.detach()), array.reshape(2, 19, -1) @ matrices, atol=3e-5)
    np.testing.assert_allclose(to_numpy(x.grad.flatten(2)), weights @ matrices.mT, atol=3e-5)


def test_wild_points_read_nothing_out_of_bounds(device):
    x = torch.arange(1.0, 5, device=device).view(1, 1, 1, 4)
    grid = torch.tensor([[[[np.nan, 0], [np.inf, 0], [-1e30, 0]]]], device=device)
    assert F.grid_sample(x, grid, "bilinear", "border", False).flatten().tolist() == [1, 4, 1]
    assert F.grid_sample(x, grid, "nearest", "zeros", False).flatten().tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (
            lambda x, g: F.grid_sample(x, g, "bicubic", "reflection", False),
            [(1, 2, 3, 4), (1, 2, 2, 2)],
        ),
        (
            lambda x, t: F.grid_sample(x, F.affine_grid(t, x.shape, True), align_corners=True),
            [(1, 1, 2, 2, 3), (1, 3, 4)],
        ),
        (lambda x: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2) ** 2, [(1, 4, 5)]),
        (lambda x: F.lp_pool1d(x, 2, 3, 2, ceil_mode=True), [(2, 6)]),
        (lambda x: F.fold(x, (3, 4), 2) ** 2, [(4, 6)]),
    ],
)
def test_two_derivatives(function, shapes):
    inputs = [torch.tensor(normal(*s, dtype=float) / 2, requires_grad=True) for s in shapes]
    assert torch.autograd.gradcheck(function, inputs)
    assert torch.autograd.gradgradcheck(function, inputs)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: F.max_pool2d(x, 5), RuntimeError, "room"),
        (lambda x: F.max_pool2d(x, 2, dilation=2**40), RuntimeError, "dilation"),
        (lambda x: F.avg_pool2d(x, (2, 2, 2)), RuntimeError, "kernel_size"),
        (lambda x: F.pad(x, (4, 0, 0, 0), "reflect"), RuntimeError, "below its size"),
        (lambda x: F.pad(x, (-2, 3, 0, 0), "circular"), RuntimeError, "at most once"),
        (lambda x: F.pad(x, (1, 1), "replicate"), NotImplementedError, "follow one or two"),
        (lambda x: F.interpolate(x, scale_factor=np.nan), RuntimeError, "size nan"),
        (lambda x: F.interpolate(x, 2, mode="linear"), NotImplementedError, "bilinear"),
        (lambda x: F.interpolate(x, 2, mode="lanczos"), ValueError, "antialias"),
        (lambda x: F.fold(x[0], (4, 4), 2), RuntimeError, "9 columns"),
        (lambda x: F.pixel_shuffle(x, 2), RuntimeError, "multiple of 4"),
        (lambda x: F.max_unpool2d(x, x.long() + 64, 2).cpu(), RuntimeError, "64"),
        (lambda x: F.fractional_max_pool2d(x, 2, 4), RuntimeError, "3 windows"),
        (lambda x: F.grid_sample(x, x, align_corners=True), RuntimeError, "shapes"),
    ],
)
def test_errors(call, error, message, device):
    with pytest.raises(error, match=message):
        call(torch.zeros(1, 2, 4, 4, device=device))


def test_what_32_bits_cannot_count_is_refused():
    with pytest.raises(NotImplementedError, match=r"2\^31"):
        F.avg_pool1d(torch.empty(1, 2**31, device="meta"), 2)
    with pytest.raises(NotImplementedError, match=r"2\^31"):
        F.adaptive_max_pool2d(torch.empty(1, 2**16, 2**15, device="meta"), 1)
