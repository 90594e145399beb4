"""Every reduction over random shapes, strides, dimensions and dtypes, against NumPy and SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import rushlight as torch
from layouts import shapes, strided
from support import cpu_threads, held, to_device, to_numpy

REAL = ["bool", "uint8", "int16", "int64", "uint64", "float16", "float32", "float64"]
FLOATING = ["float16", "float32", "float64"]
INEXACT = [*FLOATING, "complex64"]
ALL = [*REAL, "complex64"]


def norm(p):
    def of_numpy(x, axis, keepdims):
        if np.isinf(p):
            return (np.max if p > 0 else np.min)(np.abs(x), axis, keepdims=keepdims)
        if p == 0:
            return np.count_nonzero(x, axis, keepdims=keepdims)
        return np.sum(np.abs(x) ** p, axis, keepdims=keepdims) ** (1 / p)

    return lambda x, dim, keepdim: torch.linalg.vector_norm(x, p, dim, keepdim), of_numpy, INEXACT


def count_nonzero(x, dim, keepdim):
    shape = x.sum(dim, keepdim).shape
    return x.count_nonzero(dim).view(shape)


# Ours, NumPy's, and the dtypes to draw from.
OVER_DIMS = {
    "sum": (torch.sum, np.sum, ALL),
    "nansum": (torch.nansum, np.nansum, ALL),
    "mean": (torch.mean, np.mean, INEXACT),
    "nanmean": (torch.nanmean, np.nanmean, INEXACT),
    "amax": (torch.amax, np.max, REAL),
    "amin": (torch.amin, np.min, REAL),
    "all": (torch.all, np.all, ALL),
    "any": (torch.any, np.any, ALL),
    "count_nonzero": (count_nonzero, np.count_nonzero, ALL),
    "logsumexp": (torch.logsumexp, special.logsumexp, FLOATING),
    "var": (lambda x, dim, keepdim: x.var(dim, False, keepdim), np.var, INEXACT),
    "std": (lambda x, dim, keepdim: x.std(dim, False, keepdim), np.std, INEXACT),
    **{f"norm {p}": norm(p) for p in [0, 1, 2, 3, np.inf, -np.inf]},
}
ALONG_ONE = {
    "argmax": (torch.argmax, np.argmax, REAL),
    "argmin": (torch.argmin, np.argmin, REAL),
    "max": (lambda x, dim, keepdim: x.max(dim, keepdim).values, np.max, REAL),
    "min": (lambda x, dim, keepdim: x.min(dim, keepdim).indices, np.argmin, REAL),
    "aminmax": (lambda x, dim, keepdim: x.aminmax(dim=dim, keepdim=keepdim).max, np.max, REAL),
    "prod": (torch.prod, np.prod, ["bool", "uint8", "int64"]),
}
REDUCTIONS = OVER_DIMS | ALONG_ONE


def widest(array):
    return array.astype({"f": np.float64, "c": np.complex128}.get(array.dtype.kind, array.dtype))


def assert_agrees(name, tensor, array, dim, keepdim=False):
    ours, theirs, _ = REDUCTIONS[name]
    result = ours(tensor, dim, keepdim)
    found = to_numpy(result)
    with np.errstate(over="ignore", invalid="ignore"):
        expected = np.asarray(theirs(widest(array), axis=dim, keepdims=keepdim)).astype(found.dtype)
    assert found.shape == expected.shape
    if found.dtype.kind in "fc":
        precision = 8 * np.finfo(found.dtype).eps
        np.testing.assert_allclose(found, expected, rtol=precision, err_msg=f"{name}, {dim=}")
    else:
        np.testing.assert_array_equal(found, expected, f"{name}, {dim=}")
    return result


def check_random_call(device, data, shape, name):
    dtypes = held(device, REDUCTIONS[name][2])
    x = data.draw(strided(device, shape, data.draw(st.sampled_from(dtypes)), may_broadcast=True))
    dim = st.integers(0, len(shape) - 1)
    dim = data.draw(dim if name in ALONG_ONE else st.lists(dim, min_size=1, unique=True).map(tuple))
    keepdim = data.draw(st.booleans())
    result = assert_agrees(name, x.tensor, x.array, dim, keepdim)

    meta = torch.empty_strided(shape, x.tensor.stride(), dtype=x.tensor.dtype, device="meta")
    planned = REDUCTIONS[name][0](meta, dim, keepdim)
    assert (planned.shape, planned.stride()) == (result.shape, result.stride())
    assert planned.dtype == result.dtype


@pytest.mark.parametrize("name", REDUCTIONS)
@settings(max_examples=25)
@given(data=st.data(), shape=shapes())
def test_any_layout_on_the_cpu(name, data, shape):
    check_random_call("cpu", data, shape, name)


@settings(max_examples=20)
@given(data=st.data(), shape=shapes(), name=st.sampled_from(list(REDUCTIONS)))
def test_any_layout_and_reduction(device, data, shape, name):
    check_random_call(device, data, shape, name)


@pytest.mark.sweep
@pytest.mark.parametrize("name", REDUCTIONS)
@given(data=st.data(), shape=shapes())
def test_many_layouts_of_each_reduction(device, name, data, shape):
    check_random_call(device, data, shape, name)


# One reduction for each kind of reducer. The rest are left to the sweep, for their time to compile.
KERNELS = ["mean", "amax", "argmin", "logsumexp", "var"] + [
    pytest.param(name, marks=pytest.mark.sweep)
    for name in ["nansum", "nanmean", "count_nonzero", "norm 2", "norm 3"]
]


@pytest.mark.parametrize("name", KERNELS)
def test_long_and_thin_shapes(device, name):
    values = np.random.default_rng(0).uniform(1, 2, 280_000).astype(np.float32)
    tensor = to_device(values, device)
    for shape, dim in [((4, 70_000), 1), ((70_000, 4), 0), ((280, 1000), 0), ((280, 1000), 1)]:
        assert_agrees(name, tensor.view(shape), values.reshape(shape), dim)


@pytest.mark.parametrize("name", KERNELS)
def test_special_values_reach_only_their_own_result(device, name):
    array = np.random.default_rng(0).uniform(1, 2, (16, 200)).astype(np.float32)
    for row, column in enumerate([0, 63, 130, 199]):
        array[row, column] = array[row + 4, [column, 77]] = np.nan
        array[row + 8, column] = np.inf
    assert_agrees(name, to_device(array, device), array, 1)
    assert_agrees(name, to_device(array.T, device), array.T, 0)


@pytest.mark.parametrize("name", KERNELS)
def test_threads_and_neighbours_change_no_bit(name):
    values = np.random.default_rng(1).standard_normal((1201, 501), np.float32)

    def results(threads, offset, neighbour):
        canvas = np.full((1202, 505), neighbour, np.float32)
        canvas[:-1, offset : offset + 501] = values
        tensor = torch.from_numpy(canvas)[:-1, offset : offset + 501]
        with cpu_threads(threads):
            return [REDUCTIONS[name][0](tensor, dim, False).numpy().tobytes() for dim in (0, 1)]

    assert results(1, 0, 0) == results(2, 1, np.nan) == results(7, 3, 1e38)


@pytest.mark.parametrize("fill", [0.0, np.nan, -np.inf])
def test_the_first_of_equal_extremes_is_found(device, fill):
    array = np.full((3, 70_000), -np.inf, np.float32)
    array[0, 69_999] = array[1, 33_333:] = array[2, 5::7] = fill
    tensor = to_device(array, device)
    assert tensor.argmax(1).tolist() == array.argmax(1).tolist()
    assert to_device(array.T, device).neg().argmin(0).tolist() == array.argmax(1).tolist()
    assert tensor.T.argmax().item() == array.T.argmax()


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint32", "uint64"])
def test_integers_at_the_ends_of_their_range(device, dtype):
    limits = np.iinfo(dtype)
    array = np.array([[limits.min] * 3, [limits.max] * 3, [1, limits.max, limits.min]], dtype)
    for name in ["amax", "argmax", "argmin"]:
        assert_agrees(name, to_device(array, device), array, 1)


@pytest.mark.parametrize("repeats", [1, 500])
@pytest.mark.parametrize(
    ("reduce", "terms", "expected"),
    [
        (torch.mean, [3e38, 3e38], 3e38),
        (torch.mean, [3e38, 3e38, -3e38, 1e38], 1e38),
        (torch.mean, [2e-38, 4e-38], 3e-38),
        (torch.nanmean, [3e38, np.nan, 3e38], 3e38),
        (torch.prod, [2.0**100, 2.0**100, 2.0**-100, 2.0**-100], 1),
        (torch.prod, [2.0**100, 2.0**-100], 1),
        (torch.prod, [2.0**-70, 2.0**-70, 2.0**70, 2.0**70], 1),
        (torch.prod, [1e30, 1e30, 0], 0),
        (torch.prod, [2.0**100 * 1j, 2.0**100, -(2.0**-100) * 1j, 2.0**-100], 1),
        (lambda x: x.var(False), [1e7, 1e7 + 1], 0.25),
        (lambda x: x.var(False), [1.5e19, -1.5e19], 2.25e38),
        (lambda x: x.var(False), [0.1, 0.1, 0.1], 0),
        (lambda x: x.var(False), [3e38, 3e38], 0),
        (lambda x: x.std(False), [3e38, -3e38], 3e38),
        (lambda x: x.std(False), [1e-30, 3e-30], 1e-30),
        (lambda x: x.std(False), [3e30 + 4e30j, -3e30 - 4e30j], 5e30),
        (lambda x: torch.var_mean(x)[1], [3e38, 3e38, -3e38, 1e38], 1e38),
        (lambda x: torch.var_mean(x)[1], [1, np.inf], np.inf),
    ],
)
def test_only_the_result_may_leave_the_range(device, reduce, terms, expected, repeats):
    array = np.tile(terms, repeats)
    tensor = to_device(
        array.astype(np.complex64 if array.dtype.kind == "c" else np.float32), device
    )
    np.testing.assert_allclose(reduce(tensor).item(), expected, rtol=1e-6)


def test_a_real_product_of_complex_numbers_has_the_slopes_of_their_real_parts(device):
    z = torch.tensor([1 + 5j, -2 + 6j, 3 + 7j], device=device, requires_grad=True)
    z.prod(dtype=torch.float32).backward()
    assert z.grad.tolist() == [-6, 3, -2]


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("dim", [0, 1])
def test_long_products(device, dtype, dim):
    real, imaginary = np.random.default_rng(0).uniform(-0.1, 0.1, (2, 300, 204))
    array = (1 + real + 1j * imaginary if dtype == "complex64" else real - 1).astype(dtype)
    found = to_numpy(to_device(array, device).prod(dim))
    np.testing.assert_allclose(found, widest(array).prod(dim), rtol=1e-5)


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([0, -20], 2.0611536e-9),
        ([3e38, -3e38], 3e38),
        ([-1000, -1000], -1000 + np.log(2)),
        ([np.inf, 1, np.inf], np.inf),
        ([-np.inf, -np.inf], -np.inf),
        ([], -np.inf),
    ],
)
def test_logsumexp_at_the_ends(device, terms, expected):
    found = to_device(np.array(terms, np.float32), device).logsumexp(0).item()
    np.testing.assert_allclose(found, expected, rtol=4e-7)


def test_all_and_any_of_bytes_are_one_or_zero(device):
    tensor = to_device(np.full((2, 256), 128, np.uint8), device)
    assert tensor.any(1).tolist() == tensor.all(1).tolist() == [1, 1]
    assert tensor.any(()).shape == (2, 256)


def test_subnormal_numbers_are_not_zero(device):
    assert to_device(np.array([1e-45, -0.0, np.nan], np.float32), device).count_nonzero() == 2


@pytest.mark.parametrize(
    ("reduce", "terms", "expected"),
    [
        (torch.amax, [1, 3, 3], [0, 0.5, 0.5]),
        (torch.amax, [1, np.nan], [np.nan, np.nan]),
        (torch.max, [1, np.nan, np.nan], [0, 0.5, 0.5]),
        (lambda x: x.min(0).values, [2, 1, 1], [0, 1, 0]),
        (lambda x: x.aminmax().min, [1, 1, 3], [0.5, 0.5, 0]),
        (torch.nanmean, [1, np.nan, 3], [0.5, 0, 0.5]),
        (torch.prod, [2, 0, 3], [0, 6, 0]),
        (torch.prod, [2, 0, 0], [0, 0, 0]),
        (torch.prod, [2, np.nan], [np.nan, np.nan]),
        (torch.prod, [1e-30, 2e-30], [2e-30, 1e-30]),
        (torch.prod, [1e30, 2e30], [2e30, 1e30]),
        (lambda x: x.logsumexp(0), [1e7, 1e7], [0.5, 0.5]),
        (torch.var, [1e7, 1e7 + 1], [-1, 1]),
        (torch.std, [3e38, -3e38], [0.5**0.5, -(0.5**0.5)]),
        (torch.std, [1e-30, 2e-30], [-(0.5**0.5), 0.5**0.5]),
        (torch.std, [0.1, 0.1, 0.1], [0, 0, 0]),
        (lambda x: torch.var_mean(x)[1], [5], [1]),
    ],
)
def test_gradients_at_ties_zeros_and_the_ends_of_the_range(device, reduce, terms, expected):
    x = to_device(np.array(terms, np.float32), device).requires_grad_()
    reduce(x).backward()
    np.testing.assert_allclose(to_numpy(x.grad), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda empty: empty.max(), RuntimeError),
        (lambda empty: empty.amin(0), IndexError),
        (lambda empty: empty.argmax(), IndexError),
        (lambda empty: empty.norm(np.inf), RuntimeError),
        (lambda empty: empty.int().var(), RuntimeError),
        (lambda empty: empty.sum_to_size(2, 3), RuntimeError),
    ],
)
def test_what_has_no_result_is_refused(call, error):
    with pytest.raises(error, match="expected"):
        call(torch.ones(0, 3))
