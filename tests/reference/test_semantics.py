"""Printing, promotion, strides and ranges, compared with PyTorch on many generated cases."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import rushlight
from support import ALL_DTYPES, NUMPY_DTYPES

LIBRARIES = (rushlight, torch)
# PyTorch has almost no operator for these.
WIDE_UNSIGNED = {"uint16", "uint32", "uint64"}

many = settings(max_examples=500)


def assert_same(compute):
    ours, theirs = (compute(library) for library in LIBRARIES)
    assert ours == theirs


@many
@given(
    dtype=st.sampled_from(NUMPY_DTYPES),
    shape=arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=14),
    scale=st.sampled_from([0, 1e-5, 0.01, 1, 30, 1e4]),
    whole=st.booleans(),
    special=st.sampled_from([None, np.nan, np.inf, -0.0]),
    options=st.fixed_dictionaries(
        {},
        optional={
            "precision": st.integers(0, 9),
            "threshold": st.integers(0, 50),
            "edgeitems": st.integers(1, 4),
            "linewidth": st.integers(10, 120),
            "sci_mode": st.booleans(),
        },
    ),
)
def test_printing(dtype, shape, scale, whole, special, options):
    values = np.random.default_rng(0).normal(size=(*shape, 2)) * scale
    values = np.round(values) if whole else values
    if special is not None and np.dtype(dtype).kind in "fc":
        values.flat[::7] = special
    values = values.view(complex)[..., 0] if "complex" in dtype else values[..., 0]
    with np.errstate(all="ignore"):
        array = np.array(values).astype(dtype)

    def printed(library):
        library.set_printoptions(**options)
        try:
            return repr(library.from_numpy(array))
        finally:
            library.set_printoptions(profile="default")

    assert_same(printed)


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_promotion():
    dtypes = [dtype for dtype in ALL_DTYPES if dtype not in WIDE_UNSIGNED]
    tensors = list(itertools.product(dtypes, [(), (1,)]))

    def make(library, operand):
        if not isinstance(operand, tuple):
            return operand
        return library.ones(operand[1], dtype=getattr(library, operand[0]))

    for a, b in itertools.product(tensors, [*tensors, True, 1, 1.0, 1j]):
        expected = torch.result_type(make(torch, a), make(torch, b))
        # We have no complex dtype with half-precision parts.
        name = (
            "torch.complex64" if expected.is_complex and expected.itemsize == 4 else str(expected)
        )
        assert str((make(rushlight, a) * make(rushlight, b)).dtype) == name, (a, b)


@st.composite
def layouts(draw, shape):
    """A function that makes a tensor that broadcasts to `shape`, in some order and with gaps."""
    shape = [draw(st.sampled_from([size, size, 1])) for size in shape]
    order = draw(st.permutations(range(len(shape))))
    step = draw(st.sampled_from([1, 1, 2]))

    def make(library):
        whole = library.ones([step * shape[dim] for dim in order])
        return whole[(slice(None, None, step),) * len(shape)].permute(*map(int, np.argsort(order)))

    return make


def steps_taken(tensor):
    """The stride of a dimension of size 1 means nothing."""
    return [
        (size, stride)
        for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
        if size > 1
    ]


@many
@given(st.data(), arrays.array_shapes(min_dims=1, max_dims=4, min_side=2, max_side=3))
def test_strides_of_results(data, shape):
    a, b = data.draw(layouts(shape)), data.draw(layouts(shape))
    assert_same(lambda library: steps_taken(a(library) + b(library)))
    assert_same(lambda library: steps_taken(a(library).expand(shape).clone()))
    assert_same(
        lambda library: a(library).unsqueeze(1).expand(1, -1, 2, *[-1] * (len(shape) - 1)).stride()
    )


bounds = st.one_of(st.integers(-50, 50), st.integers(-500, 500).map(lambda tenths: tenths / 10))


@many
@given(bounds, bounds, bounds.filter(bool), st.sampled_from([None, "float64", "int64"]))
def test_arange(start, end, step, dtype):
    if (end - start) * step < 0:
        step = -step
    if dtype == "int64":
        start, end, step = int(start), int(end), int(np.sign(step) * np.ceil(abs(step)))
    ours, theirs = (
        library.arange(start, end, step, dtype=dtype and getattr(library, dtype)).numpy()
        for library in LIBRARIES
    )
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5, strict=True)


@many
@given(bounds, bounds, st.integers(0, 40), st.sampled_from(["float32", "float64"]))
def test_linspace(start, end, steps, dtype):
    ours, theirs = (
        library.linspace(start, end, steps, dtype=getattr(library, dtype)).numpy()
        for library in LIBRARIES
    )
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5, strict=True)
