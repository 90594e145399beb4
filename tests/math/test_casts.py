"""Conversions between dtypes."""

import numpy as np
import pytest
from ulps import compute, join

import rushlight as torch
from support import NUMPY_DTYPES, require, to_device, to_numpy

EVERY_PATTERN = np.arange(2**16, dtype=np.uint16)


def samples(dtype):
    if dtype == "bool":
        return np.arange(67) % 3 == 0
    rng = np.random.default_rng(0)
    if np.dtype(dtype).kind in "iu":
        info = np.iinfo(dtype)
        spread = (
            rng.integers(info.min, info.max, 63, dtype) >> np.arange(63, dtype=dtype) % info.bits
        )
        return np.concatenate([np.array([0, 1, info.min, info.max], dtype), spread])
    spread = rng.normal(size=63) * 2.0 ** np.arange(63)
    with np.errstate(over="ignore"):
        reals = (
            np.array([0, -0.75, 127.5, 1.5 * 2.0**63, np.inf, np.nan, *spread]).astype(dtype).real
        )
    return join(reals, np.roll(reals, -1)) if dtype.startswith("complex") else reals


def defined_for(values, dtype):
    """Those whose conversion to `dtype` is not left open."""
    if values.dtype.kind in "fc" and np.dtype(dtype).kind in "iu":
        whole, info = np.trunc(values.real.astype(np.longdouble)), np.iinfo(dtype)
        return values[(whole >= info.min) & (whole <= info.max)]
    return values


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("source", NUMPY_DTYPES)
def test_every_pair_converts_as_numpy_does(device, source):
    for target in NUMPY_DTYPES:
        if torch.supports_dtype(device, getattr(torch, target)):
            values = defined_for(samples(source), target)
            wanted = (values.astype("float32") if target == "float16" else values).astype(target)
            got = to_numpy(to_device(values, device).to(require(device, target)))
            np.testing.assert_array_equal(got, wanted, strict=True, err_msg=target)


def around_every_tie(numbers):
    """Float32 numbers at, and just beside, each of `numbers` and each midpoint between them."""
    ordered = np.sort(numbers[np.isfinite(numbers)]).astype(np.float64)
    last_tie = ordered[-1] + (ordered[-1] - ordered[-2]) / 2
    ties = (ordered[1:] + ordered[:-1]) / 2
    points = np.concatenate([ordered, ties, [last_tie, np.inf, np.nan]]).astype(np.float32)
    return np.concatenate([points, np.nextafter(points, np.inf), np.nextafter(points, -np.inf)])


def assert_same_numbers(got, wanted):
    np.testing.assert_array_equal(got, wanted, strict=True)
    assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(wanted)].all()


def test_every_float16_widens_exactly(device):
    values = EVERY_PATTERN.view(np.float16)
    assert_same_numbers(compute(lambda x: x.to(torch.float32), device, values), values.astype("f4"))


@pytest.mark.filterwarnings("ignore:overflow")
def test_float16_rounds_to_nearest_even(device):
    values = around_every_tie(EVERY_PATTERN.view(np.float16))
    assert_same_numbers(compute(lambda x: x.to(torch.float16), device, values), values.astype("f2"))


@pytest.mark.filterwarnings("ignore:overflow")
def test_bfloat16_rounds_to_nearest_even(device):
    values = around_every_tie((EVERY_PATTERN.astype(np.uint32) << 16).view(np.float32))
    place = 2.0 ** (np.maximum(np.frexp(values)[1], -125) - 8)
    wanted = (np.rint(values / place) * place).astype(np.float32)
    assert_same_numbers(compute(lambda x: x.to(torch.bfloat16), device, values), wanted)


def test_any_nonzero_byte_is_true(device):
    flags = to_device(np.arange(256, dtype=np.uint8).view(bool), device)
    wanted = np.arange(256) != 0
    np.testing.assert_array_equal(to_numpy(flags.to(torch.float32)), wanted)
    np.testing.assert_array_equal(to_numpy(flags * 3), wanted * 3)
    np.testing.assert_array_equal(to_numpy(flags == to_device(wanted, device)), True)
