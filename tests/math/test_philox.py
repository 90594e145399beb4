"""`rand` and `randn` against a plain Philox, which makes them the same on every device."""

import numpy as np
import pytest
from scipy import stats

import rushlight as torch
from support import require, to_numpy

SEED = 0x299F31D0A4093822
COUNT = 70_003


def philox(counter, key):
    words = [np.asarray(word, np.uint64) for word in counter]
    for step in range(10):
        first, second = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
        mixed = (
            (second >> 32) ^ words[1] ^ (key[0] + step * 0x9E3779B9),
            second,
            (first >> 32) ^ words[3] ^ (key[1] + step * 0xBB67AE85),
            first,
        )
        words = [word & 0xFFFFFFFF for word in mixed]
    return np.stack(words, axis=-1)


def bits_and_width(dtype, count):
    blocks = np.arange(count // 2 + 1)
    words = philox([blocks, 0, 0, 0], divmod(SEED, 2**32)[::-1]).ravel()
    if dtype == "float64":
        return (words[0::2] | words[1::2] << 32)[:count], 64
    return words[:count], 32


def draw(function, device, dtype, count=COUNT):
    torch.manual_seed(SEED)
    return to_numpy(function(count, dtype=require(device, dtype), device=device)).astype(np.float64)


def test_the_reference_gives_the_published_answers():
    """From the file of known answers in Random123."""
    assert philox([0] * 4, [0, 0]).tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    digits_of_pi = [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344], [0xA4093822, 0x299F31D0]
    assert philox(*digits_of_pi).tolist() == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


@pytest.mark.parametrize("count", [1, 7, COUNT])
@pytest.mark.parametrize(
    ("dtype", "digits"), [("float16", 11), ("bfloat16", 8), ("float32", 24), ("float64", 53)]
)
def test_rand_is_the_top_bits_of_philox(device, dtype, digits, count):
    bits, width = bits_and_width(dtype, count)
    wanted = (bits >> (width - digits)) / 2.0**digits
    np.testing.assert_array_equal(draw(torch.rand, device, dtype, count), wanted)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_randn_is_the_box_muller_transform_of_philox(device, dtype):
    bits, width = bits_and_width(dtype, COUNT + 1)
    chance = ((bits[0::2] >> 1 | 1).astype(dtype) / 2.0 ** (width - 1)).astype(np.longdouble)
    quadrant, rest = divmod(bits[1::2], 2 ** (width - 2))
    rest = rest.astype(np.longdouble) / 2.0 ** (width - 2)
    angle = (quadrant + rest - (rest >= 0.5)) * np.arccos(np.longdouble(0))
    wanted = (np.sqrt(-2 * np.log(chance)) * np.stack([np.cos(angle), np.sin(angle)])).T.ravel()
    eps = np.finfo(dtype).eps
    got = draw(torch.randn, device, dtype)
    np.testing.assert_allclose(got, wanted[:COUNT], rtol=5 * eps, atol=eps / 100)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "distribution"), [("rand", "uniform"), ("randn", "norm")])
def test_values_are_independent_and_follow_the_distribution(device, dtype, name, distribution):
    values = draw(getattr(torch, name), device, dtype, 400_000)
    for place in range(4):
        assert stats.kstest(values[place::4], distribution).pvalue > 1e-3
    for lag, power in ((1, 1), (1, 2), (2, 1), (4, 1)):
        assert stats.pearsonr(values[:-lag] ** power, values[lag:] ** power).pvalue > 1e-3
