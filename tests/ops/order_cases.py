"""Inputs for the tests of sorting and searching."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from support import INTEGERS, to_device

DTYPES = ["bool", *INTEGERS, "float16", "float32", "float64"]
# A GPU compiles kernels for each dtype, so most tests take one of each width.
FEW_DTYPES = ["int8", "float16", "float32", "int64"]


def awkward_values(shape, dtype, seed=0):
    """A mixture of random bits, a few small numbers that tie, and the ends of the dtype."""
    rng = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return rng.integers(0, 2, shape).astype(bool)
    if dtype.kind == "f":
        tiny = np.finfo(dtype).smallest_subnormal
        special = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, tiny, -tiny]
    else:
        special = [np.iinfo(dtype).min, np.iinfo(dtype).max, 0]
    bits = np.frombuffer(rng.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)
    small = rng.integers(-3, 4, shape).astype(dtype)
    kind = rng.integers(0, 4, shape)
    return np.select(
        [kind == 0, kind == 1], [rng.choice(np.array(special, dtype), shape), small], bits
    )


def stable_order(array, axis, descending=False):
    if not descending:
        return np.argsort(array, axis, kind="stable")
    backwards = np.argsort(np.flip(array, axis), axis, kind="stable")
    return array.shape[axis] - 1 - np.flip(backwards, axis)


@dataclass
class StridedArray:
    """Every `steps`th element of `base`, expanded to `shape`, with its dimensions in `order`."""

    base: np.ndarray
    steps: tuple
    shape: tuple
    order: tuple

    @property
    def array(self):
        return np.broadcast_to(self.base[self.steps], self.shape).transpose(self.order)

    def on(self, device):
        return to_device(self.base, device)[self.steps].expand(self.shape).permute(self.order)


@st.composite
def strided_arrays(draw, dtypes=DTYPES):
    sizes = st.sampled_from([2, 3, 1, 7, 50, 0])
    shape = tuple(draw(st.lists(sizes, min_size=1, max_size=3)))
    # A step of zero broadcasts.
    steps = [draw(st.sampled_from([1, 1, 2, 0])) for _ in shape]
    whole = [size * step if step else 1 for size, step in zip(shape, steps, strict=True)]
    base = awkward_values(whole, draw(st.sampled_from(dtypes)), draw(st.integers(0, 999)))
    slices = tuple(slice(None, None, step or 1) for step in steps)
    return StridedArray(base, slices, shape, tuple(draw(st.permutations(range(len(shape))))))
