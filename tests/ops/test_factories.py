import numpy as np
import pytest

import rushlight as torch
from support import ALL_DTYPES, require, to_numpy


@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_constant_factories(device, dtype):
    options = {"dtype": require(device, dtype), "device": device}
    assert torch.zeros(2, 3, **options).tolist() == [[0] * 3] * 2
    assert torch.ones(37, **options).tolist() == [1] * 37
    assert torch.full((), 7, **options).item() == (True if dtype == "bool" else 7)
    assert torch.eye(2, 3, **options).tolist() == [[1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    ("value", "dtype"), [(True, "bool"), (2, "int64"), (0.5, "float32"), (1j, "complex64")]
)
def test_the_value_decides_the_default_dtype(device, value, dtype):
    for made in torch.full((1,), value, device=device), torch.tensor([value], device=device):
        assert (made.dtype, made.tolist()) == (getattr(torch, dtype), [value])


def test_values_are_not_rounded_on_the_way(device):
    assert torch.full((1,), 2**63 - 1, device=device).item() == 2**63 - 1
    assert torch.full((1,), 2**64 - 1, dtype=torch.uint64, device=device).item() == 2**64 - 1
    assert torch.full((1,), 0.5, dtype=torch.bool, device=device).item() is True


@pytest.mark.parametrize(
    "bounds",
    [(5,), (0,), (2, 9, 3), (9, 2, -3), (0, 1, 0.1), (1, -1, -0.3), (2**62, 2**62 + 3), (70001,)],
)
def test_arange(device, bounds):
    expected = np.arange(*bounds)
    made = to_numpy(torch.arange(*bounds, device=device))
    if expected.dtype == np.int64:
        np.testing.assert_array_equal(made, expected, strict=True)
    else:
        # A device without float64 steps in float32, which rounds at the size of the bounds.
        atol = 0 if torch.supports_dtype(device, torch.float64) else 2e-7
        np.testing.assert_allclose(made, expected.astype("float32"), 2e-7, atol, strict=True)


@pytest.mark.parametrize("steps", [0, 1, 2, 5, 1001])
@pytest.mark.parametrize("bounds", [(0, 1), (3, -7.5), (1j, 2 - 3j), (-3e38, 3e38)])
def test_linspace(device, bounds, steps):
    made = to_numpy(torch.linspace(*bounds, steps, device=device))
    expected = np.linspace(*bounds, steps).astype(made.dtype)
    np.testing.assert_allclose(made, expected, rtol=0, atol=2e-7 * max(map(abs, bounds)))
    if steps > 1:
        assert (made[0], made[-1]) == (expected[0], expected[-1])


def test_integer_linspace_truncates(device):
    assert torch.linspace(0, 10, 4, dtype=torch.int32, device=device).tolist() == [0, 3, 6, 10]


@pytest.mark.parametrize("name", ["empty", "zeros", "ones", "rand", "randn"])
def test_like_keeps_shape_order_dtype_and_device(device, name):
    model = torch.empty(2, 3, 4, dtype=torch.float16, device=device).permute(2, 0, 1)
    made = getattr(torch, f"{name}_like")(model)
    assert (made.shape, made.stride()) == ((4, 2, 3), (1, 12, 4))
    assert (made.dtype, made.device) == (model.dtype, model.device)


def test_out_gives_dtype_and_device(device):
    out = torch.empty(0, dtype=torch.int16, device=device)
    assert torch.arange(3, out=out) is out
    assert (out.dtype, out.tolist()) == (torch.int16, [0, 1, 2])
    wide = torch.zeros(2, 4, device=device)
    torch.eye(2, out=wide[:, ::2])
    assert wide.tolist() == [[1, 0, 0, 0], [0, 0, 1, 0]]


def test_the_default_device(device):
    torch.set_default_device(device)
    try:
        made = [torch.ones(1), torch.tensor([1]), torch.arange(2)]
    finally:
        torch.set_default_device("cpu")
    assert {tensor.device.type for tensor in made} == {torch.device(device).type}


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("empty", [(2, -1)], r"\[2, -1\]; expected no negative size"),
        ("zeros", [(2**40, 2**40)], "overflows"),
        ("zeros", [(0, 2**40, 2**40)], "overflows"),
        ("empty", [(2**62,)], "overflows"),
        ("empty", [(2**50,)], "memory"),
        ("ones", [(1,) * 65], "65 dimensions; expected at most 64"),
        ("empty_strided", [(2, 2), (1,)], "one for each size"),
        ("empty_strided", [(3,), (-1,)], "none negative"),
        ("empty_strided", [(3,), (2**62,)], "overflows"),
        ("arange", [0, 1, 0], "a step that leads"),
        ("arange", [0, -1], "a step that leads"),
        ("arange", [0, torch.inf], "finite bounds"),
        ("arange", [0, 1e30, 1e-30], "overflows"),
        ("linspace", [0, 1, -1], "steps is -1"),
        ("eye", [-1], "no negative size"),
        ("full", [(1,), 1e300], "cannot be converted to float32"),
    ],
)
def test_bad_arguments(device, name, arguments, message):
    with pytest.raises(RuntimeError, match=f"^{name}: .*{message}"):
        getattr(torch, name)(*arguments, device=device)


def test_random_integers_are_refused():
    with pytest.raises(NotImplementedError, match="rand: the result has dtype int32"):
        torch.rand(1, dtype=torch.int32)


@pytest.mark.parametrize(
    ("bounds", "expected"), [((-0.9, 2.1, 2.0), [0, 2]), ((1.5, -4, -1.5), [1, 0, -1, -2])]
)
def test_an_integer_arange_truncates_its_start_and_step(device, bounds, expected):
    assert torch.arange(*bounds, dtype=torch.int32, device=device).tolist() == expected


def test_arange_counts_beyond_int64_exactly(device):
    made = torch.arange(2**64 - 1, 2**64 - 6, -2, dtype=torch.uint64, device=device)
    assert made.tolist() == [2**64 - 1, 2**64 - 3, 2**64 - 5]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int64"])
def test_logspace_gives_whole_powers_exactly(device, dtype):
    require(device, "float64")
    options = {"dtype": require(device, dtype), "device": device}
    assert torch.logspace(0, 4, 5, **options).tolist() == [1, 10, 100, 1000, 10000]
    assert torch.logspace(torch.tensor(3), 0, 4, base=-2, **options).tolist() == [-8, 4, -2, 1]
    assert torch.logspace(2, 9, 1, 3, **options).tolist() == [9]


def test_logspace_is_accurate_up_to_the_ends_of_the_range(device):
    require(device, "float64")
    found = to_numpy(torch.logspace(-37, 38, 1001, device=device))
    np.testing.assert_array_max_ulp(found, np.logspace(-37, 38, 1001).astype("float32"), 1)


@pytest.mark.parametrize(("rows", "columns"), [(0, 3), (3, 0), (1, 1), (5, 9), (700, 300)])
def test_indices_of_triangles(device, rows, columns):
    for name in ("tril_indices", "triu_indices"):
        for offset in (-1000, -4, 0, 1, 7, 1000):
            found = getattr(torch, name)(rows, columns, offset, device=device)
            np.testing.assert_array_equal(to_numpy(found), getattr(np, name)(rows, offset, columns))


def test_indices_of_a_triangle_with_more_rows_than_float32_counts(device):
    require(device, "float64")
    rows = 2**40
    found = torch.tril_indices(rows, 3, 4 - rows, device=device)
    np.testing.assert_array_equal(to_numpy(found).T - [rows - 4, 0], np.argwhere(np.tri(4, 3)))


def test_range_includes_its_end():
    assert torch.range(1, 4).tolist() == [1, 2, 3, 4]
    assert torch.range(4, 0.9, -1.5).tolist() == [4, 2.5, 1]


def test_new_tensors_follow_their_model(device):
    model = torch.ones(1, dtype=torch.int16, device=device)
    made = [model.new_zeros(2), model.new_full((2,), 1.5), model.new_empty_strided((2,), (3,))]
    assert {(each.dtype, each.device) for each in made} == {(model.dtype, model.device)}
    other = model.new_ones(2, dtype=torch.float32, device="cpu", requires_grad=True)
    assert (other.tolist(), other.is_cpu, other.requires_grad) == ([1, 1], True, True)
