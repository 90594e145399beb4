"""Integers and bools at the ends of their ranges, against Python's unbounded integers."""

import math
import operator

import numpy as np
import pytest

import rushlight as torch
from support import INTEGERS, to_device, to_numpy


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def count(b):
    return b if 0 <= b < 64 else 64


# Each row is one operator, on tensors and on Python's integers.
DIVISIONS = [
    (operator.floordiv, operator.floordiv),
    (operator.mod, operator.mod),
    (torch.fmod, lambda a, b: a - truncated(a, b) * b),
    (lambda a, b: torch.div(a, b, rounding_mode="trunc"), truncated),
]
SHIFTS_AND_DIVISORS = [
    (operator.lshift, lambda a, b: a << count(b)),
    (operator.rshift, lambda a, b: a >> count(b)),
    (torch.gcd, math.gcd),
]
SIMPLE = [
    *((apply, apply) for apply in [operator.add, operator.sub, operator.mul]),
    *((apply, apply) for apply in [operator.and_, operator.or_, operator.xor]),
    *((apply, apply) for apply in [operator.lt, operator.le, operator.eq, operator.ne]),
    (lambda a, b: a.sub(b, alpha=3), lambda a, b: a - 3 * b),
    (lambda a, b: a.addcmul(b, b, value=5), lambda a, b: a + 5 * b * b),
    (torch.maximum, max),
    (torch.fmin, min),
    (lambda a, b: a.clamp(2, 100), lambda a, b: min(max(a, 2), 100)),
    (lambda a, b: a.where(b > 3, 7), lambda a, b: a if b > 3 else 7),
    (torch.heaviside, lambda a, b: b if a == 0 else int(a > 0)),
    (torch.logical_and, lambda a, b: a != 0 and b != 0),
    (lambda a, b: ~a, lambda a, b: ~a),
    (lambda a, b: -a.floor(), lambda a, b: -a),
    (lambda a, b: a.abs(), lambda a, b: abs(a)),
    (lambda a, b: a.sign(), lambda a, b: (a > 0) - (a < 0)),
    (lambda a, b: a.signbit(), lambda a, b: a < 0),
]


def pairs(dtype, *, divisors=False):
    """Every pair of hard numbers; their count is odd, so that there is a tail."""
    info = np.iinfo(dtype)
    small = [0, 1, 2, 3, 6, 7, 8, 15, 16, 31, 32, 33, 63, 64, 96, -1, -2, -7, -96]
    large = [info.min, info.min + 1, info.max // 3, info.max // 2 + 1, info.max - 1, info.max]
    large += [2**24 - 1, 2**24 + 1, -(2**24) - 3]
    numbers = np.array(sorted({n for n in small + large if info.min <= n <= info.max}), dtype)
    a, b = np.meshgrid(numbers, numbers[numbers != 0] if divisors else numbers)
    return a.ravel()[1 - a.size % 2 :], b.ravel()[1 - a.size % 2 :]


def assert_wraps(result, exact):
    wrapped = np.array([int(n) % 2**64 for n in exact], "uint64").astype(to_numpy(result).dtype)
    np.testing.assert_array_equal(to_numpy(result), wrapped)


def check(rows, device, a, b):
    for ours, exact in rows:
        result = ours(to_device(a, device), to_device(b, device))
        assert_wraps(result, map(exact, a.tolist(), b.tolist()))


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint64"])
def test_divisions_and_shifts(device, dtype):
    check(DIVISIONS, device, *pairs(dtype, divisors=True))
    check(SHIFTS_AND_DIVISORS, device, *pairs(dtype))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_every_width_of_cpu_lanes(dtype):
    check(DIVISIONS, "cpu", *pairs(dtype, divisors=True))
    check(SIMPLE + SHIFTS_AND_DIVISORS, "cpu", *pairs(dtype))


def test_simple_functions(device):
    check(SIMPLE, device, *pairs("int32"))


def test_least_common_multiples(device):
    a, b = [0, 0, -4, 21, 2**40 * 3, -(2**62)], [0, 5, 6, -6, 2**41 * 5, 2**61]
    result = torch.tensor(a, device=device).lcm(torch.tensor(b, device=device))
    assert result.tolist() == list(map(math.lcm, a, b))


@pytest.mark.parametrize("number", [-7, 256, 300, 2**40 + 1])
def test_a_number_keeps_its_value_beside_narrow_integers(device, number):
    values = [1, 3, 44, 200, 255]
    x = torch.tensor(values, dtype=torch.uint8, device=device)
    for apply in (operator.floordiv, operator.mod):
        assert_wraps(apply(x, number), (apply(n, number) for n in values))
        assert_wraps(apply(number, x), (apply(number, n) for n in values))
    assert (x >> number).tolist() == [0] * 5
    assert (x == number).tolist() == [False] * 5


@pytest.mark.parametrize(
    ("dtype", "use"),
    [
        ("uint64", lambda x: x % -7),
        ("int64", lambda x: x // 2**63),
        ("int8", lambda x: 2**63 >> x),
        ("uint8", lambda x: x.clamp(min=300)),
        ("uint8", lambda x: x.clamp_max(-1)),
        ("int8", lambda x: torch.where(x > 0, x, 200)),
        ("int8", lambda x: x.masked_fill(x > 0, 200)),
    ],
)
def test_a_number_that_would_have_to_wrap_is_refused(dtype, use):
    with pytest.raises(RuntimeError, match="without overflow"):
        use(torch.ones(2, dtype=getattr(torch, dtype)))


@pytest.mark.parametrize("dtype", ["uint8", "int64"])
def test_division_by_zero(device, dtype):
    x, divisors = (to_device(np.array(values, dtype), device) for values in ([6, 7], [1, 0]))
    for divide, exact in DIVISIONS:
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            divide(x, 0)
        if device == "cpu":
            with pytest.raises(RuntimeError, match="ZeroDivisionError"):
                divide(x, divisors)
        else:
            assert divide(x, divisors).tolist() == [exact(6, 1), 0]
    assert (x[:0] // 0).shape == (0,)


def test_a_refused_division_writes_nothing():
    x = torch.tensor([6, 7])
    with pytest.raises(RuntimeError, match="floor_divide_: ZeroDivisionError"):
        x //= torch.tensor([2, 0])
    assert x.tolist() == [6, 7]


@pytest.mark.parametrize("name", ["add", "mul", "and_", "or_", "xor", "eq", "lt"])
def test_a_bool_is_true_whatever_its_byte(device, name):
    apply = getattr(operator, name)
    a, b = np.random.default_rng(0).choice(np.array([0, 1, 2, 255], "uint8"), (2, 201))
    result = apply(to_device(a.view(bool), device), to_device(b.view(bool), device))
    assert to_numpy(result).view("uint8").tolist() == apply(a != 0, b != 0).tolist()
