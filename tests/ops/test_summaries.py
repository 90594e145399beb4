"""Quantiles and histograms against NumPy and exact values."""

import numpy as np
import pytest

import rushlight as torch
from support import to_device, to_numpy

INF = float("inf")
METHODS = ["linear", "lower", "higher", "midpoint", "nearest"]


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["quantile", "nanquantile"])
@pytest.mark.parametrize(("dim", "keepdim"), [(None, True), (1, False), (-1, True)])
def test_quantiles(device, name, method, dim, keepdim):
    array = np.random.default_rng(0).standard_normal((3, 41, 6), "float32")
    array[1, ::3, 1] = array[2, :, 0] = np.nan
    tensor = to_device(array, device)
    for q in (0.375, np.array([0, 0.25, 0.5, 0.8125, 1], "float32")):
        expected = getattr(np, name)(array, q, dim, method=method, keepdims=keepdim)
        share = q if isinstance(q, float) else to_device(q, device)
        found = getattr(tensor, name)(share, dim, keepdim, interpolation=method)
        np.testing.assert_allclose(to_numpy(found), expected, 1e-6, 1e-7, strict=True)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ([1, INF], [1, INF, INF]),
        ([-INF, 1], [-INF, -INF, 1]),
        ([INF, INF], [INF, INF, INF]),
        ([-(2.0**127), 2.0**127], [-(2.0**127), -(2.0**126), 2.0**127]),
    ],
)
def test_quantiles_at_the_ends_of_the_range(device, row, expected):
    q = torch.tensor([0, 0.25, 1], device=device)
    assert torch.tensor(row, device=device).quantile(q).tolist() == expected


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int32", "uint8"])
def test_histc_puts_an_edge_in_the_bin_to_its_right(device, dtype):
    array = np.random.default_rng(0).integers(0, 60, 1001).astype(dtype)
    for bins, low, high in [(49, 1, 50), (7, 1, 50), (59, 0, 0)]:
        expected = np.histogram(array.astype(float), bins, (low, high) if high else None)[0]
        found = to_device(array, device).histc(bins, low, high)
        np.testing.assert_array_equal(to_numpy(found), expected.astype(dtype), strict=True)


@pytest.mark.parametrize(
    ("dtype", "row", "ends", "expected"),
    [
        ("int32", [2**30, 2**30 + 1, 2**30 + 3, 2**30 + 4], (0, 0), [1, 1, 0, 2]),
        ("int8", [-128, -2, -1, 0, 1, 2, 127], (-1.5, 1.5), [1, 0, 1, 1]),
        ("int64", [-(2**63), -(2**40), 0, 2**62], (-(2.0**64), 2.0**65), [1, 3, 0, 0]),
        ("uint64", [0, 2**63, 2**64 - 1], (-(2.0**64), 2.0**64), [0, 0, 1, 2]),
    ],
)
def test_histc_of_integers_beyond_float32(device, dtype, row, ends, expected):
    assert to_device(np.array(row, dtype), device).histc(4, *ends).tolist() == expected


@pytest.mark.sweep
def test_bins_and_ranks_beyond_float32(device):
    count = 2**24 + 4
    ends = torch.tensor([0.25, 0.75, 1, 2], device=device).histc(count, 0, 1)
    assert ends.nonzero().flatten().tolist() == [count // 4, count * 3 // 4, count - 1]
    row = torch.zeros(count, device=device)
    row[:2] = torch.tensor([3.0, 1])
    assert row.quantile(1 - 0.5 / (count - 1)).item() == pytest.approx(2)
    assert row.nanquantile(row.new_ones(1)).tolist() == [3]


@pytest.mark.parametrize(
    ("row", "ends", "expected"),
    [
        ([-3e38, -1e38, 1e38, 3e38, 3e38], (0, 0), [1, 1, 1, 2]),
        ([1e30, 1e30], (0, 0), [0, 0, 2, 0]),
        ([np.nan, INF, -INF, 1, 4], (0, 4), [0, 1, 0, 1]),
        ([], (0, 0), [0, 0, 0, 0]),
    ],
)
def test_extreme_histograms(device, row, ends, expected):
    tensor = torch.tensor(row, device=device)
    assert tensor.histc(4, *ends).tolist() == expected
    if len(set(row)) != 1:  # Edges that close together round to each other.
        assert tensor.histogram(4, range=ends if ends[1] else None).hist.tolist() == expected


@pytest.mark.parametrize(("density", "slopes"), [(False, [1, 0, 0, 0]), (True, [3, -1, -1, 0])])
def test_the_weights_of_a_histogram_have_a_gradient(device, density, slopes):
    points = torch.tensor([0.0, 1, 2, 9], device=device)
    weight = torch.tensor([1.0, 1, 2, 5], device=device, requires_grad=True)
    points.histogram(2, range=(0, 2), weight=weight, density=density).hist[0].backward()
    assert (weight.grad * (16 if density else 1)).tolist() == slopes


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("density", [False, True])
def test_histogram_and_histogramdd(device, weighted, density):
    rng = np.random.default_rng(0)
    points = rng.integers(-20, 21, (5000, 3)).astype("float32")
    weights = rng.random(5000, "float32").astype("float64") if weighted else None
    tensor = to_device(points, device)
    weight = to_device(weights.astype("float32"), device) if weighted else None
    options = {"weight": weight, "density": density}
    uneven = [np.array(row, "float32") for row in ([-9, 0, 1, 15], [-30, 30], [0, 2, 20])]

    for bins, ours in [(8, 8), (uneven[0], to_device(uneven[0], device))]:
        expected = np.histogram(points[:, 0], bins, weights=weights, density=density)
        for found, wanted in zip(tensor[:, 0].histogram(ours, **options), expected, strict=True):
            np.testing.assert_allclose(to_numpy(found), wanted, 1e-5)

    for bins, ours in [(4, 4), ([2, 5, 8],) * 2, (uneven, [to_device(e, device) for e in uneven])]:
        hist, edges = np.histogramdd(points, bins, weights=weights, density=density)
        result = torch.histogramdd(tensor, ours, **options)
        for found, wanted in zip([result.hist, *result.bin_edges], [hist, *edges], strict=True):
            np.testing.assert_allclose(to_numpy(found), wanted, 1e-5)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.quantile(x.new_zeros(4), 1, True),
        lambda x: x.nanquantile(0.5, 0),
        lambda x: x.histc(7),
        lambda x: x.histogram(7).hist,
        lambda x: torch.histogramdd(x, [2, 3, 4], density=True).hist,
        lambda x: torch.combinations(x[0]),
        lambda x: torch.isin(x.T, x),
        lambda x: torch.bucketize(x.T, x[0]),
    ],
)
def test_meta_agrees_with_the_cpu(call):
    real, meta = (call(torch.ones(2, 3, device=place)) for place in ("cpu", "meta"))
    assert (meta.shape, meta.stride(), meta.dtype) == (real.shape, real.stride(), real.dtype)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.quantile(1.5), "q is 1.5"),
        (lambda x: x.quantile(x[0] * np.nan), "outside"),
        (lambda x: x.quantile(x), "at most one dimension"),
        (lambda x: x[:0].quantile(0.5), "at least one element"),
        (lambda x: x.long().quantile(0.5), "float32 or float64"),
        (lambda x: x.quantile(0.5, interpolation="cubic"), "interpolation is 'cubic'"),
        (lambda x: x.histc(0), "bins is 0"),
        (lambda x: x.histc(3, 2, 1), "ascending order"),
        (lambda x: (x * np.nan).histc(), "finite ends"),
        (lambda x: x.histogram(3, range=[1]), "expected 2"),
        (lambda x: x.histogram(x), "one dimension"),
        (lambda x: x.histogram(3, weight=x[0]), "one weight for each point"),
        (lambda x: torch.histogramdd(x, [1, 1]), "3 coordinates"),
    ],
)
def test_errors(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(torch.ones(2, 3))
