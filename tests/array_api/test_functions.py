"""The standard's functions and array object, against NumPy's implementation of the standard."""

import array
import inspect
import itertools
import math
import operator

import array_api_strict
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import rushlight as torch
from rushlight import array_api as xp
from support import require, to_device, to_numpy

RANDOM = np.random.default_rng(0)
INPUTS = {
    "f": RANDOM.normal(size=(2, 3, 4)).astype("float32"),
    "m": RANDOM.normal(size=(4, 4)).astype("float32"),
    "p": np.float32([[[4, 1], [1, 3]], [[2, -1], [-1, 5]]]),
    "v": np.float32([2, -0.0, 2, np.nan, 0, np.nan, -1]),
    "z": np.complex64([[1.5 + 2.5j, -1j, 1 + 1j], [1 + 1j, 0, 1 - 1j]]),
    "i": np.int16([[3, -1, 3, 0], [7, 7, -2, 1]]),
    "u": np.uint8([200, 100, 3, 3]),
    "k": np.uint8([1, 0, 1]),
    "big": np.uint64([2**64 - 1, 2**63, 5]),
    "b": np.array([[True, False, False], [False, False, False]]),
    "s": np.array(3, "int32"),
    "e": np.zeros((0, 3), "float32"),
}

EXPRESSIONS = """
u + s; s * i; u < s; xp.add(s, u); xp.where(u > 3, u, s); xp.maximum(u, s); xp.concat([u, i[0]])
2 - u; 2 ** u[2:]; 7 // i[1]; -7 % i[1]; 1 << u[2:]; 255 ^ u; ~i; -i; +i; abs(z); f * 1j; 1 / f
xp.less(0, i); xp.atan2(1, f); xp.hypot(f, 2); xp.logical_or(b, True); xp.minimum(3, u)
xp.subtract(1, u); xp.pow(2, f); xp.bitwise_and(6, i); xp.copysign(1.0, v[:3]); big >> 62; big // 3
xp.clip(u, 4, 150); xp.clip(v, max=1); xp.clip(f, m[0], 0.5); xp.clip(i); xp.round(z); xp.sign(z)
xp.ceil(i); xp.sign(u); xp.conj(z); xp.real(f); xp.imag(z); xp.isnan(i); xp.square(u)
m @ m; i @ u; xp.matmul(f, m[0]); xp.vecdot(z, z); xp.vecdot(i, u); xp.vecdot(f, f[:1], axis=-2)
xp.tensordot(f, m, axes=1); xp.tensordot(i, i, axes=([0, -1], [0, 1])); xp.tensordot(u, k, axes=0)
f[b[0, :0]]; xp.where(b); xp.diff(u, 2)
m.T; f.mT; xp.matrix_transpose(f); xp.tril(f, k=1); xp.triu(i, k=-1)
f[::-1, 1, ::-2]; f[..., None, 3:0:-2]; f[:, 5:9:-1]; u[k]; i[k, k]; z[b]; f[s > 0]; u[s]
xp.sum(u); xp.sum(i, axis=-1); xp.sum(f, axis=()); xp.sum(s); xp.sum(e, axis=0); xp.sum(big[1:])
xp.sum(u, dtype=xp.uint8); xp.prod(u); xp.prod(f, axis=(0, 2), keepdims=True); xp.prod(i, axis=())
xp.max(big); xp.min(f, axis=(0, 1)); xp.max(v); xp.max(f, axis=()); xp.mean(z, axis=0)
xp.std(f); xp.var(f, axis=1, correction=1.5); xp.var(f, axis=()); xp.std(f, keepdims=True)
xp.all(u); xp.any(b, axis=1); xp.all(e); xp.any(z, axis=()); xp.count_nonzero(z, keepdims=True)
xp.cumulative_sum(u); xp.cumulative_prod(i, axis=1, include_initial=True)
xp.cumulative_sum(e, axis=0, include_initial=True); xp.diff(f, n=2); xp.diff(u, prepend=k, append=u)
xp.argmax(i); xp.argmin(i, axis=1); xp.argmax(f, keepdims=True); xp.argmax(big); xp.nonzero(z)
xp.searchsorted(u[::-1], 3, side="right"); xp.searchsorted(u, i, sorter=xp.argsort(u))
xp.sort(f, axis=1); xp.sort(big); xp.argsort(i, stable=True); xp.where(b, z, 1); xp.where(b, 0, k)
xp.unique_all(i); xp.unique_all(v); xp.unique_all(z); xp.unique_all(e); xp.unique_inverse(s)
xp.unique_counts(b); xp.sort(xp.unique_values(big))
xp.isin(i, u); xp.isin(3, u); xp.isin(v, v, invert=True); xp.isin(z, 1 + 1j); xp.isin(b, True)
xp.broadcast_arrays(u, i, s); xp.broadcast_to(s, (2, 0)); xp.concat([i, u], axis=None)
xp.stack([u, u], axis=-1); xp.unstack(f, axis=1); xp.expand_dims(i, axis=(-1, 0))
xp.squeeze(f[:1, :1], axis=0); xp.squeeze(f[:1], axis=()); xp.flip(f); xp.flip(f, axis=-1)
xp.moveaxis(f, (0, 1), (-1, 0)); xp.permute_dims(f, (-1, 0, 1)); xp.flip(s)
xp.reshape(f.mT, (-1, 2), copy=True); xp.reshape(s, (1, 1), copy=False)
xp.repeat(i, 2); xp.repeat(z, k, axis=1); xp.repeat(u, k[:1]); xp.tile(i, (2,)); xp.tile(s, ())
xp.roll(f, 5); xp.roll(f, -1, axis=(0, 2)); xp.roll(f, (1, 2), axis=(2, 1)); xp.meshgrid(u, u[1:])
xp.take(u, i[0]); xp.take(f, k, axis=1); xp.take_along_axis(m[:2], i % 4 - 4, axis=1)
xp.astype(f, xp.int8); xp.astype(z, xp.bool); xp.full_like(u, 7); xp.zeros_like(i, dtype=xp.uint32)
xp.arange(5, 0, **here); xp.arange(5, 0, -2, **here); xp.eye(2, 4, k=1, dtype=xp.bool, **here)
xp.eye(2, k=-9, dtype=xp.int8, **here); xp.full(2, True, **here); xp.asarray([s, s], **here)
xp.linspace(0, 1, 4, endpoint=False, dtype=xp.float32, **here); xp.ones((), dtype=xp.uint16, **here)
xp.linalg.cholesky(p, upper=True); xp.linalg.det(m); xp.linalg.slogdet(m); xp.linalg.inv(p)
xp.linalg.cross(z, f[0, :, 0]); xp.linalg.cross(f, f[:1, :, :1], axis=-2); xp.linalg.outer(u, i[0])
xp.linalg.diagonal(f, offset=1); xp.linalg.trace(i, offset=-1); xp.linalg.trace(u[None])
xp.linalg.eigvalsh(p); xp.linalg.eigh(p).eigenvalues; xp.linalg.svdvals(z); xp.linalg.svd(f).S
xp.linalg.qr(f); xp.linalg.qr(f.mT, mode="complete"); xp.linalg.pinv(z); xp.linalg.pinv(f, rtol=0.5)
xp.sort(abs(xp.linalg.eigvals(m * 1j))); xp.sort(abs(xp.linalg.eig(m * 1j).eigenvalues))
xp.linalg.matrix_rank(f); xp.linalg.matrix_rank(f, rtol=m[0, :2] ** 2)
xp.linalg.matrix_norm(f, ord="nuc", keepdims=True); xp.linalg.matrix_norm(z, ord=-xp.inf)
xp.linalg.vector_norm(f, axis=(0, 2), ord=1); xp.linalg.vector_norm(z, keepdims=True)
xp.linalg.solve(p, z[0, :2]); xp.linalg.solve(p, m[:2, :2]); xp.linalg.vecdot(z, z)
xp.fft.fft(z, n=5, axis=0); xp.fft.ifft(z, norm="ortho"); xp.fft.rfft(f); xp.fft.irfft(z, n=5)
xp.fft.hfft(z); xp.fft.ihfft(f, axis=1); xp.fft.fftn(z); xp.fft.ifftn(z, s=[2, -1], axes=[1, 0])
xp.fft.rfftn(f, axes=(2, 1)); xp.fft.irfftn(z, norm="forward"); xp.fft.fftshift(f)
xp.fft.ifftshift(f, axes=1); xp.astype(xp.fft.fftfreq(5, d=0.5, **here), xp.float32)
xp.astype(xp.fft.rfftfreq(4, **here), xp.float32); xp.linalg.matrix_power(p, -2)
"""


def assert_same(ours, expected, device):
    if isinstance(expected, tuple):
        assert isinstance(ours, tuple)
        assert getattr(ours, "_fields", None) == getattr(expected, "_fields", None)
        for pair in zip(ours, expected, strict=True):
            assert_same(*pair, device)
        return
    assert (type(ours), ours.device.type) == (xp.Array, device)
    if np.asarray(expected).dtype.kind in "fc":
        np.testing.assert_allclose(to_numpy(ours), expected, rtol=1e-5, atol=1e-6, strict=True)
    else:
        np.testing.assert_array_equal(to_numpy(ours), expected, strict=True)


def scope_on(device):
    arrays = {name: xp.asarray(to_device(values, device)) for name, values in INPUTS.items()}
    return arrays | {"xp": xp, "here": {"device": device}}


@pytest.mark.parametrize(
    "expression", [e for row in EXPRESSIONS.split("\n") if row for e in row.split("; ")]
)
def test_an_expression_gives_what_numpy_gives(device, expression):
    expected = eval(expression, INPUTS | {"xp": np, "here": {}})
    assert_same(eval(expression, scope_on(device)), expected, device)


@pytest.mark.parametrize(
    "statement",
    [
        *("f[::-1, :, ::-2] = m[:3, :2]", "f[0, ::-1] = 5", "u[k[:2]] = u[2:]", "z[b] = s"),
        *("i += u", "i //= 2", "f %= -0.5", "f @= m", "u **= 2", "big >>= 1", "m[::-1] = m"),
    ],
)
def test_a_statement_writes_what_numpy_writes(device, statement):
    ours, theirs = scope_on(device), {name: values.copy() for name, values in INPUTS.items()}
    name = statement.replace("[", " ").split()[0]
    target = ours[name]
    exec(statement, ours)
    exec(statement, theirs)
    assert ours[name] is target
    assert_same(target, theirs[name], device)


@given(key=basic_indices((3, 4, 2), allow_newaxis=True), number=st.integers(-9, 9))
def test_any_basic_index_reads_and_writes_like_numpy(key, number):
    expected = np.arange(24).reshape(3, 4, 2)
    x = xp.asarray(expected, copy=True)
    assert_same(x[key], expected[key], "cpu")
    x[key] = x[key] * number
    expected[key] = expected[key] * number
    assert_same(x, expected, "cpu")


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        *[
            (e, IndexError)
            for e in ("xp.sum(s, axis=0)", "xp.expand_dims(u, axis=2)", "u[::-1, 0]")
        ],
        *[(e, TypeError) for e in ("float(z[0, 0])", "xp.astype(z, xp.float32)", "u + 'a'")],
        *[
            (e, ValueError)
            for e in (
                *("xp.squeeze(i, axis=0)", "xp.flip(i, axis=(0, -2))", "xp.nonzero(s)", "f.T"),
                *("xp.reshape(i.T, (8,), copy=False)", "xp.asarray([1], copy=False)", "u.mT"),
                *("xp.cumulative_sum(i)", "xp.vecdot(u, u[:1])", "xp.tensordot(u, u[:1], axes=1)"),
                *("xp.broadcast_shapes((2,), (3,))", "xp.isdtype(xp.int8, 'int')"),
                *("u.__array_namespace__(api_version='2020.10')", "u.__imatmul__(u)"),
            )
        ],
    ],
)
def test_what_the_standard_forbids_is_an_error(expression, error):
    with pytest.raises(error):
        eval(expression, scope_on("cpu"))


def test_every_name_of_the_standard_is_there_with_its_parameters():
    def parameters(function):
        return inspect.signature(function).parameters.values()

    def keywords(function):
        return {p.name for p in parameters(function) if p.kind != p.POSITIONAL_ONLY}

    names = {name for name in array_api_strict.__all__ if "strict" not in name.lower()}
    for extension in ("linalg", "fft"):
        names |= {f"{extension}.{name}" for name in getattr(array_api_strict, extension).__all__}
    for name in names - {"Device", "__version__"}:
        ours, theirs = map(operator.attrgetter(name), (xp, array_api_strict))
        if inspect.isfunction(theirs):
            positional = [p.name for p in parameters(theirs) if p.kind < p.KEYWORD_ONLY]
            assert [p.name for p in parameters(ours)][: len(positional)] == positional, name
            assert keywords(ours) == keywords(theirs), name
    assert xp.__array_api_version__ == array_api_strict.__array_api_version__


def test_promotion_follows_the_standard_table():
    names = array_api_strict.__array_namespace_info__().dtypes()
    for first, second in itertools.product(names, repeat=2):
        try:
            expected = array_api_strict.result_type(names[first], names[second])
        except TypeError:
            continue  # The standard leaves it open.
        a, b = getattr(xp, first), getattr(xp, second)
        common = getattr(xp, next(name for name in names if names[name] == expected))
        product = xp.ones(2, dtype=a) * xp.ones((), dtype=b)
        assert xp.result_type(a, b) == product.dtype == common
        assert xp.can_cast(a, b) == (common == b)
    assert xp.result_type(xp.float32, 1j, 1) == xp.complex64
    assert xp.result_type(1, 2.0) == xp.float32
    assert not xp.can_cast(xp.uint64, xp.int64)


def test_what_numpy_does_otherwise(device):
    x = xp.asarray([1.0, 3.0, 1.0], device=device)
    assert xp.argsort(x, descending=True).tolist() == [1, 0, 2]
    assert math.isnan(xp.var(x, correction=3))
    assert math.isnan(complex(x[0] * xp.nan).imag)
    assert xp.mean(xp.astype(x, xp.int8)).dtype == xp.arange(1.0, 0).dtype == xp.float32


def test_an_array_is_a_tensor_with_the_memory_and_gradients_of_its_source(device):
    tensor = torch.ones(2, 3, device=device, requires_grad=True)
    assert tensor.__array_namespace__(api_version="2023.12") is xp
    x = xp.asarray(tensor)
    assert (x.size, x.size(), x.size(-1), x.data_ptr()) == (6, (2, 3), 3, tensor.data_ptr())
    assert type(torch.sin(x)) is torch.Tensor
    assert type(tensor + x) is type(x.to_device("cpu")) is type(np.float32(2) * x) is xp.Array
    xp.sum(x[::-1] * xp.arange(3, device=device)).backward()
    assert tensor.grad.tolist() == [[0, 1, 2]] * 2
    assert xp.asarray(x) is xp.astype(x, x.dtype, copy=False) is xp.from_dlpack(x) is x
    copies = (+x, xp.astype(x, x.dtype), xp.reshape(x, (6,), copy=True), xp.asarray(x, copy=True))
    assert x.data_ptr() not in [copy.data_ptr() for copy in copies]


def test_operators_take_numpy_arrays():
    x, ones = xp.arange(3), np.ones(3, "int8")
    assert_same((x == ones, ones - x), (np.arange(3) == 1, 1 - np.arange(3)), "cpu")


def test_asarray_reads_a_buffer_by_its_format():
    memory = array.array("H", [1, 2, 3])
    x = xp.asarray(memory, copy=False)
    memory[0] = 9
    assert (x.dtype, x.tolist()) == (xp.uint16, [9, 2, 3])
    assert_same(xp.asarray(memoryview(INPUTS["z"].T)), INPUTS["z"].T, "cpu")
    with pytest.raises(TypeError, match="format is '>h'"):
        xp.asarray(memoryview(np.ones(2, ">h")))


def test_the_namespace_describes_itself(device):
    info = xp.__array_namespace_info__()
    assert xp.empty(0, device=device).device in info.devices()
    assert info.default_device() == xp.empty(0).device
    assert info.default_dtypes()["complex floating"] == xp.asarray(1j).dtype
    assert xp.ones((1,) * info.capabilities()["max dimensions"]).ndim == 64
    assert [*info.dtypes(kind=("bool", xp.int8))] == ["bool", "int8"]
    require(device, "float64")
    assert {*info.dtypes(device=device)} == {*np.__array_namespace_info__().dtypes()}
    assert (xp.finfo(xp.complex64).dtype, xp.iinfo(xp.arange(1)).max) == (xp.float32, 2**63 - 1)


def test_a_remainder_of_zero_keeps_its_slope(device):
    tensor = torch.tensor([3.0, 4.0], device=device, requires_grad=True)
    (xp.asarray(tensor) % 2).sum().backward()
    assert tensor.grad.tolist() == [1, 1]
