"""Joins, flips, rolls, pads, triangles and their kin against NumPy, bit for bit."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import rushlight as torch
from matrix_cases import LAYOUTS, combinations, laid_out
from support import require, to_device, to_numpy


def numbered(shape, dtype="int32"):
    values = np.arange(1, 1 + np.prod(shape, dtype=int)).reshape(shape)
    return np.asarray(values * (1 - 2j) if "complex" in dtype else values % 2039).astype(dtype)


def assert_same(tensor, array):
    np.testing.assert_array_equal(to_numpy(tensor), array, strict=True)


def overwritten(array, index, values):
    result = array.copy()
    result[index] = values
    return result


# Each is linear in a batch of matrices: our function, and NumPy's.
CASES = {
    "cat": (lambda x: torch.cat([x, x[1:]]), lambda x: np.concatenate([x, x[1:]])),
    "cat of columns": (
        lambda x: torch.cat([x[..., :1], x, x[..., :0], x[..., 2:]], -1),
        lambda x: np.concatenate([x[..., :1], x, x[..., 2:]], -1),
    ),
    "stack": (lambda x: torch.stack([x, x, x], -1), lambda x: np.stack([x, x, x], -1)),
    "stack of many": (lambda x: torch.stack(x.unbind(1)[::-1], 1), lambda x: x[:, ::-1]),
    "flip": (lambda x: x.flip(0, 2), lambda x: x[::-1, :, ::-1]),
    "flip of rows": (lambda x: x.flip(1), lambda x: x[:, ::-1]),
    "rot90": (lambda x: x.rot90(-1, (2, 1)), lambda x: np.rot90(x, -1, (2, 1))),
    "roll": (lambda x: x.roll((1, -2, 4), (0, 1, 2)), lambda x: np.roll(x, (1, -2, 4), (0, 1, 2))),
    "flat roll": (lambda x: x.roll(-5), lambda x: np.roll(x, -5)),
    "repeat": (lambda x: x.repeat(2, 1, 2, 3), lambda x: np.tile(x, (2, 1, 2, 3))),
    "pad": (
        lambda x: torch.constant_pad_nd(x, (4, 8, -1, 2)),
        lambda x: np.pad(x[:, 1:], [(0, 0), (0, 2), (4, 8)]),
    ),
    "tril": (lambda x: x.tril(1), lambda x: np.tril(x, 1)),
    "triu in place": (lambda x: x.clone().triu_(-2), lambda x: np.triu(x, -2)),
    "block_diag": (lambda x: torch.block_diag(*x[:3]), lambda x: scipy.linalg.block_diag(*x[:3])),
    "diag": (lambda x: x[0, 0].diag(-2), lambda x: np.diag(x[0, 0], -2)),
    "slice_scatter": (
        lambda x: x.slice_scatter(x[:, :2], 1, 1, 4, 2),
        lambda x: overwritten(x, np.s_[:, 1:4:2], x[:, :2]),
    ),
    "unfold": (
        lambda x: x.unfold(2, 3, 2),
        lambda x: np.lib.stride_tricks.sliding_window_view(x, 3, 2)[:, :, ::2],
    ),
    "few windows": (
        lambda x: x[..., :5].unfold(2, 4, 1),
        lambda x: np.lib.stride_tricks.sliding_window_view(x[..., :5], 4, 2),
    ),
}

# One dtype of each size. Rows are odd, or whole vectors, and the last shapes are cut into slices.
DTYPES = ["uint8", "float16", "int32", "int64", "complex128"]
SHAPES = [(3, 5, 7), (2, 70, 16), (3, 211, 333), (9001, 4, 5), (2, 4, 40_003)]
QUICK = [*(("int32", shape) for shape in SHAPES), ("uint8", SHAPES[0]), ("complex128", SHAPES[1])]


@pytest.mark.parametrize(("dtype", "shape"), combinations(DTYPES, SHAPES, quick=QUICK))
def test_sizes_and_dtypes(device, dtype, shape):
    array = numbered(shape, dtype)
    tensor = to_device(array, device)
    for name, (ours, numpys) in CASES.items():
        if name != "diag" or shape[-1] < 1000:
            assert_same(ours(tensor), numpys(array))


@pytest.mark.parametrize(
    ("layout", "shape"),
    combinations(
        LAYOUTS[1:],
        SHAPES[:3],
        quick=[("strided", SHAPES[0]), ("adjoint", SHAPES[0]), ("transposed", SHAPES[2])],
    ),
)
def test_layouts(device, layout, shape):
    array = numbered(shape, "complex64")
    tensor = laid_out(array, layout, device)
    for ours, numpys in CASES.values():
        assert_same(ours(tensor), numpys(array))


@pytest.mark.parametrize("name", CASES)
def test_the_gradient_is_the_adjoint_and_its_own_is_the_function(device, name):
    ours, numpys = CASES[name]
    array = numbered(SHAPES[0], "float32")
    weights = numbered(numpys(array).shape, "float32")
    basis = np.eye(array.size, dtype="float32").reshape(-1, *array.shape)
    x, w = (to_device(each, device).requires_grad_() for each in (array, weights))
    (gradient,) = torch.autograd.grad(ours(x), x, w, create_graph=True)
    assert gradient.flatten().tolist() == [(numpys(unit) * weights).sum() for unit in basis]
    assert_same(torch.autograd.grad(gradient, w, x.detach())[0].detach(), numpys(array))


@pytest.mark.parametrize("name", CASES)
def test_meta_gives_the_layout_of_the_cpu(name):
    real, meta = (
        CASES[name][0](torch.ones(7, 5, 3, device=d).permute(2, 1, 0)) for d in ("cpu", "meta")
    )
    assert (meta.shape, meta.stride(), meta.dtype) == (real.shape, real.stride(), real.dtype)


@given(st.data())
def test_any_dimensions_in_any_order(device, data):
    shape = data.draw(arrays.array_shapes(min_dims=0, max_dims=6, min_side=0, max_side=3))
    order = data.draw(st.permutations(range(len(shape))))
    dims = order[: data.draw(st.integers(0, len(shape)))]
    shifts = [data.draw(st.integers(-(2**62), 2**62)) for _ in dims]
    tensor = to_device(numbered(shape), device).permute(order)
    array = numbered(shape).transpose(order)
    assert_same(tensor.flip(dims), np.flip(array, dims))
    if dims:
        assert_same(tensor.roll(shifts, dims), np.roll(array, shifts, dims))


def test_a_join_promotes_and_skips_empty_vectors(device):
    parts = [np.ones((2, 1), "bool"), numbered((2, 3), "int8"), numbered((2, 2), "float16") / 4]
    tensors = [to_device(part, device) for part in parts]
    nothing = torch.zeros(0, device=device, requires_grad=True)
    joined = torch.cat([nothing, *tensors], 1)
    assert_same(joined.detach(), np.concatenate(parts, 1, dtype="float32"))
    joined.sum().backward()
    assert nothing.grad.shape == (0,)


def test_a_join_into_out(device):
    x = to_device(numbered((2, 3)), device)
    out = torch.zeros(3, 4, device=device).T
    assert torch.cat([x, x], out=out) is out
    assert out.tolist() == x.tolist() * 2
    with pytest.raises(RuntimeError, match="overlaps"):
        torch.cat([out[2:].clone(), out.T.flatten()[:6].view(2, 3)], out=out)


@pytest.mark.parametrize("name", ["cat", "stack", "hstack", "vstack", "dstack", "column_stack"])
def test_a_join_into_a_lesser_kind_is_a_type_error(name):
    out = torch.tensor([7])
    with pytest.raises(TypeError, match=rf"{name}: out has dtype int64.* float32 of tensors\[1\]"):
        getattr(torch, name)([out.clone(), torch.ones(1)], out=out)
    assert out.tolist() == [7]


@pytest.mark.parametrize(
    ("dim", "strides"),
    [(0, (120, 60, 1, 15, 3)), (1, (120, 3, 1, 30, 6)), (2, (120, 1, 60, 15, 3))],
)
def test_stack_keeps_channels_last(device, dim, strides):
    array = numbered((2, 3, 4, 5))
    plain = to_device(array, device)
    images = plain.contiguous(memory_format=torch.channels_last)
    stacked = torch.stack([images, -images], dim)
    assert_same(stacked, np.stack([array, -array], dim))
    assert stacked.stride() == strides
    assert torch.stack([images, plain], dim).is_contiguous()


@pytest.mark.parametrize(
    ("dtype", "value"), [("bool", 0.5), ("int8", -3), ("bfloat16", 1.5), ("complex64", 1 - 2j)]
)
def test_the_value_that_pads(device, dtype, value):
    x = torch.zeros(16, dtype=require(device, dtype), device=device)
    shown = bool(value) if dtype == "bool" else value
    for width in (1, 16):
        assert torch.constant_pad_nd(x, (width, 0), value).tolist() == [shown] * width + [0] * 16


def test_a_triangle_blanks_nan_and_takes_any_diagonal(device):
    x = torch.full((2, 3), np.nan, device=device)
    assert_same(x.triu(1), np.triu(to_numpy(x), 1))
    assert x.tril(-(2**63)).tolist() == x.triu(2**63 - 1).tolist() == [[0] * 3] * 2


@pytest.mark.parametrize("wrap", [False, True])
@pytest.mark.parametrize("shape", [(2, 5), (7, 3), (8, 3), (4, 3), (3, 3, 3), (3, 0)], ids=str)
def test_fill_diagonal(device, shape, wrap):
    array = numbered(shape)
    tensor = to_device(array.T, device).T
    np.fill_diagonal(array, -1, wrap)
    assert_same(tensor.fill_diagonal_(-1, wrap), array)


def test_as_strided_scatter_addresses_the_storage(device):
    storage = to_device(numbered((8,), "float32"), device).requires_grad_()
    src = torch.zeros(2, device=device, requires_grad=True)
    result = storage[2:6].as_strided_scatter(src, (2,), (3,), 1)
    assert result.tolist() == [3, 4, 0, 6]
    result.sum().backward()
    assert (storage.grad.tolist(), src.grad.tolist()) == ([0, 0, 1, 1, 0, 1, 0, 0], [0, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: torch.cat([x, x.T]), r"tensors\[1\] has shape \[3, 2\]"),
        (lambda x: torch.cat([x, x.to("meta")]), "same device"),
        (lambda x: torch.cat([x[0, :1].expand(2**62)] * 2), "overflows"),
        (lambda x: torch.stack([x, x[0]]), r"tensors\[1\] has shape \[3\]"),
        (lambda x: x.flip(0, -2), "only once"),
        (lambda x: x.repeat(2**62, 1), "fewer than 2"),
        (lambda x: x[:0].repeat(-1, 1), "negative"),
        (lambda x: torch.constant_pad_nd(x, (-2, -2)), "cut no more"),
        (lambda x: torch.constant_pad_nd(x, (2**63 - 1, 0)), "fewer than 2"),
        (lambda x: x.diag_embed(-(2**63)), "fewer than 2"),
        (lambda x: x.select_scatter(x[0, :1], 0, 0), "src has shape"),
    ],
)
def test_errors(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(torch.ones(2, 3))
