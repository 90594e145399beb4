"""Element-wise operators on random shapes, strides, broadcasts and dtypes, against NumPy."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import rushlight as torch
from layouts import strided
from support import NUMPY_DTYPES, held, to_device, to_numpy

RANKS = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}


@dataclass
class Row:
    """`inputs` has a letter for each: a tensor, a mask, or an operand that may be a number."""

    reference: Any
    inputs: str
    kinds: str = "buifc"
    to_float: bool = False


ROWS = {
    "add": Row(np.add, "to"),
    "sub": Row(np.subtract, "to", "uifc"),
    "mul": Row(np.multiply, "to"),
    "div": Row(np.divide, "to", to_float=True),
    "floor_divide": Row(np.floor_divide, "to", "uif"),
    "remainder": Row(np.remainder, "to", "uif"),
    "fmod": Row(np.fmod, "to", "uif"),
    "gcd": Row(np.gcd, "tt", "ui"),
    "copysign": Row(np.copysign, "to", "buif", to_float=True),
    "addcmul": Row(lambda x, a, b: x + a * b, "ttt", "uifc"),
    "neg": Row(np.negative, "t", "uifc"),
    "abs": Row(np.abs, "t"),
    "floor": Row(np.floor, "t", "uif"),
    "round": Row(np.round, "t", "uif"),
    "sign": Row(np.sign, "t", "uif"),
    "conj_physical": Row(np.conj, "t", "uifc"),
    "sin": Row(np.sin, "t", to_float=True),
    "exp": Row(np.exp, "t", to_float=True),
    "eq": Row(np.equal, "to"),
    "lt": Row(np.less, "to", "buif"),
    "ge": Row(np.greater_equal, "to", "buif"),
    "signbit": Row(np.signbit, "t", "buif"),
    "isfinite": Row(np.isfinite, "t"),
    "logical_not": Row(np.logical_not, "t"),
    "logical_xor": Row(np.logical_xor, "tt"),
    "bitwise_and": Row(np.bitwise_and, "to", "bui"),
    "bitwise_not": Row(np.invert, "t", "bui"),
    "maximum": Row(np.maximum, "tt", "buif"),
    "fmin": Row(np.fmin, "tt", "buif"),
    "clamp": Row(np.clip, "ttt", "buif"),
    "where": Row(np.where, "moo"),
}
DIVISIONS = {"div", "floor_divide", "remainder", "fmod"}


def promoted(values):
    """PyTorch's documented rule: arrays outrank 0-d arrays, and those numbers, within a kind."""

    def join(a, b):
        low, high = sorted([a, b], key=lambda dtype: RANKS[dtype.kind])
        return high if RANKS[low.kind] < 2 <= RANKS[high.kind] else np.promote_types(a, b)

    def outrank(strong, weak):
        return strong if RANKS[weak.kind] <= RANKS[strong.kind] else widened(strong, weak)

    def widened(strong, weak):
        return np.promote_types(strong, "complex64") if strong.kind == "f" else weak

    defaults = {bool: "bool", int: "int64", float: "float32"}
    arrays = [value for value in values if isinstance(value, np.ndarray)]
    tiers = [
        [np.dtype(defaults[type(value)]) for value in values if type(value) in defaults],
        [array.dtype for array in arrays if array.ndim == 0],
        [array.dtype for array in arrays if array.ndim > 0],
    ]
    found = [functools.reduce(join, tier) for tier in tiers if tier]
    return functools.reduce(lambda weak, strong: outrank(strong, weak), found)


def draw_tensor(draw, device, shape, dtype, *, nonzero, signed):
    """A view that broadcasts to the shape, and its twin. Arithmetic on its values is exact."""
    own = shape[draw(st.sampled_from([0, 0, 0, 1, len(shape)])) :]
    own = [draw(st.sampled_from([size, size, size, 1])) for size in own]
    twins = draw(strided(device, own, dtype, may_broadcast=True))
    values = twins.array_storage
    if values.dtype.kind in "fc":
        values /= 2
    if values.dtype.kind in "ifc" and signed:
        values[::3] *= -1
    if nonzero:
        values[values == 0] = 1
    twins.tensor_storage.copy_(to_device(values, device))
    if values.dtype.kind == "c" and draw(st.booleans()):
        return twins.tensor.conj(), np.asarray(twins.array.conj())
    return twins.tensor, twins.array


def draw_arguments(draw, device, name):
    row = ROWS[name]
    sizes = st.sampled_from([2, 3, 1, 5, 16, 37, 130, 0])
    shape = draw(st.lists(sizes, max_size=4).filter(lambda s: np.prod(s) < 30_000))
    choices = st.sampled_from(
        [d for d in held(device, NUMPY_DTYPES) if np.dtype(d).kind in row.kinds]
    )
    usual = draw(choices)
    dtypes = [draw(st.one_of(st.just(usual), choices)) for _ in row.inputs]
    assume("uint64" not in dtypes or not any(d.startswith("int") for d in dtypes))
    signed = not any(dtype.startswith("uint") for dtype in dtypes)
    for position, (letter, dtype) in enumerate(zip(row.inputs, dtypes, strict=True)):
        if letter == "o" and draw(st.integers(0, 3)) == 3:
            number = draw(st.sampled_from([3, True, 1.5] if "f" in row.kinds else [3, True]))
            yield number, number
        else:
            nonzero = name in DIVISIONS and position == 1
            own = "bool" if letter == "m" else dtype
            yield draw_tensor(draw, device, shape, own, nonzero=nonzero, signed=signed)


def expected_result(row, values):
    masks = row.inputs.count("m")
    dtype = promoted(values[masks:])
    if row.to_float and dtype.kind not in "fc":
        dtype = np.dtype("float32")
    converted = [np.asarray(value).astype(dtype) for value in values[masks:]]
    return np.asarray(row.reference(*values[:masks], *converted))


def on_meta(argument):
    if not isinstance(argument, torch.Tensor):
        return argument
    shape, strides = argument.shape, argument.stride()
    return torch.empty_strided(shape, strides, dtype=argument.dtype, device="meta")


def check(draw, device, name):
    arguments, values = zip(*draw_arguments(draw, device, name), strict=True)
    expected = expected_result(ROWS[name], values)
    result = getattr(torch, name)(*arguments)
    tolerance = 4 * np.finfo(expected.dtype).eps if expected.dtype.kind in "fc" else 0
    np.testing.assert_allclose(to_numpy(result), expected, rtol=tolerance, strict=True)

    shadow = getattr(torch, name)(*map(on_meta, arguments))
    assert shadow.is_meta
    assert (shadow.shape, shadow.stride(), shadow.dtype) == (
        result.shape,
        result.stride(),
        result.dtype,
    )


@pytest.mark.parametrize("name", ROWS)
@settings(max_examples=25)
@given(data=st.data())
def test_on_the_cpu(name, data):
    check(data.draw, "cpu", name)


# On a GPU nearly every example is a kernel to compile, so the operators share one budget.
@settings(max_examples=30)
@given(data=st.data())
def test_on_every_device(device, data):
    check(data.draw, device, data.draw(st.sampled_from(list(ROWS))))


@pytest.mark.sweep
@pytest.mark.parametrize("name", ROWS)
@settings(max_examples=200)
@given(data=st.data())
def test_at_length(device, name, data):
    check(data.draw, device, name)
