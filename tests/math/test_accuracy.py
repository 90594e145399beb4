"""Each function's error over the whole range. `pytest -rP` shows the errors found."""

from collections.abc import Callable
from typing import NamedTuple

import mpmath
import numpy as np
import pytest
import references
from ulps import (
    compute,
    errors_by_part,
    errors_in_norm,
    hard_numbers,
    keeps_subnormals,
    real_errors,
    widen,
)

import rushlight as torch
from rushlight.nn import functional as F
from support import to_numpy

SAMPLES = 50_001


class Row(NamedTuple):
    """The bounds are in ULP, and hold on every device."""

    name: str
    reference: Callable
    real: float
    in_norm: float | None = None
    by_part: float | None = None
    inputs: int = 1
    # Where the complex bound holds, if not everywhere.
    domain: Callable | None = None
    # If it is not the top level's of that name.
    given_function: Callable | None = None

    @property
    def function(self):
        return self.given_function or getattr(torch, self.name)


def activation(name, reference, real, function=None):
    return Row(name, reference, real, given_function=function or getattr(F, name))


BASIC_ROWS = [
    Row("exp", np.exp, real=1, in_norm=4, by_part=4),
    Row("log", np.log, real=1, in_norm=4, by_part=4),
    Row("sqrt", np.sqrt, real=0.501, in_norm=4, by_part=4),
    Row("sin", np.sin, real=2, in_norm=4, by_part=4),
    Row("cos", np.cos, real=2, in_norm=4, by_part=4),
    Row("sinh", np.sinh, real=2, in_norm=4, by_part=4),
    Row("cosh", np.cosh, real=2, in_norm=4, by_part=4),
    Row("acosh", np.arccosh, real=1, in_norm=4, by_part=7),
    Row("abs", np.abs, real=0, in_norm=2, by_part=None),
    Row("mul", np.multiply, real=0.501, in_norm=2, by_part=None, inputs=2),
    Row("div", references.quotient, real=1, in_norm=2, by_part=None, inputs=2),
]
MORE_ROWS = [
    Row("exp2", np.exp2, real=2, in_norm=4, domain=lambda z: (abs(z.imag) < 2) & (z.real < 100)),
    Row("expm1", references.expm1, real=2, in_norm=4),
    Row("sigmoid", references.sigmoid, real=2, in_norm=4),
    Row("log2", np.log2, real=1, in_norm=4),
    Row("log10", np.log10, real=1, in_norm=4),
    Row("log1p", references.log1p, real=2, in_norm=4),
    Row("logit", references.logit, real=2),
    Row("reciprocal", np.reciprocal, real=1, in_norm=1, domain=lambda z: z != 0),
    Row("rsqrt", lambda x: 1 / np.sqrt(x), real=1.5, in_norm=4, domain=lambda z: z != 0),
    Row("tan", np.tan, real=2, in_norm=4, by_part=7),
    Row("tanh", np.tanh, real=2, in_norm=4, by_part=7),
    Row(
        "sinc",
        references.sinc,
        real=2,
        in_norm=5,
        domain=lambda z: (abs(z.imag) < 25) | ((abs(z) < 3000) & (abs(z.real) > 1e-30)),
    ),
    Row("asin", np.arcsin, real=2, in_norm=4, by_part=7),
    Row("acos", np.arccos, real=2, in_norm=4, by_part=7),
    Row("atan", np.arctan, real=2, in_norm=4, by_part=4),
    Row("asinh", np.arcsinh, real=1, in_norm=4, by_part=7),
    Row("atanh", np.arctanh, real=1, in_norm=4, by_part=4),
    Row("atan2", np.arctan2, real=2, inputs=2),
    Row("hypot", np.hypot, real=1.5, inputs=2),
    Row("pow", np.power, real=1.5, inputs=2),
    Row("xlogy", references.xlogy, real=2.5, inputs=2),
    activation("gelu", references.gelu, 6),
    activation("gelu_tanh", references.gelu_tanh, 5, lambda x: F.gelu(x, approximate="tanh")),
    activation("silu", references.silu, 5),
    activation("mish", references.mish, 6),
    activation("elu", lambda x: np.where(x > 0, x, np.expm1(x)), 2),
    activation("softplus", references.softplus, 3, lambda x: F.softplus(x, threshold=50)),
    activation("logsigmoid", lambda x: -references.softplus(-x), 3),
    activation("softsign", lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + abs(x))), 2),
    activation("tanhshrink", references.tanhshrink, 4),
    activation("hardswish", lambda x: np.maximum(x, -3) * np.clip(x + 3, 0, 6) / 6, 3),
]
ROWS = BASIC_ROWS + MORE_ROWS


def row_parameter(row, *rest, slow=False):
    marks = [pytest.mark.sweep] if slow else []
    return pytest.param(row, *rest, id="-".join([row.name, *rest]), marks=marks)


def rows_with(*dtypes, among=ROWS, slow=("complex128",)):
    """Each row with each of the dtypes that it has. Compiling all would take lavapipe minutes, so
    `slow` dtypes of the further rows are left to the sweep."""
    pairs = [(row, d) for row in among for d in dtypes if row.in_norm or d.startswith("float")]
    cases = [row_parameter(row, d, slow=row in MORE_ROWS and d in slow) for row, d in pairs]
    return pytest.mark.parametrize(("row", "dtype"), cases)


def evaluate(row, device, dtype, subnormals):
    rng = np.random.default_rng(1)
    arguments = [hard_numbers(dtype, SAMPLES, rng, subnormals) for _ in range(row.inputs)]
    with np.errstate(all="ignore"):
        if row.domain and dtype.startswith("complex"):
            arguments = [argument[row.domain(argument)] for argument in arguments]
        exact = row.reference(*map(widen, arguments))
    return arguments, compute(row.function, device, *arguments), exact


def check(errors, bound, arguments):
    worst = np.argmax(errors)
    print(f"{errors[worst]:.2f} ULP")
    assert errors[worst] <= bound, [argument[worst] for argument in arguments]


@rows_with("float32", "float64", "complex64", "complex128")
def test_error_is_within_the_bound(device, dtype, row):
    subnormals = keeps_subnormals(device)
    arguments, got, exact = evaluate(row, device, dtype, subnormals)
    bound = row.real if dtype.startswith("float") else row.in_norm
    check(errors_in_norm(got, exact, subnormals), bound, arguments)


@rows_with("complex64", "complex128", among=[row for row in ROWS if row.by_part])
def test_a_small_part_is_not_lost_beside_a_large_one(device, dtype, row):
    arguments, got, exact = evaluate(row, device, dtype, subnormals=False)
    check(errors_by_part(got, exact, keeps_subnormals(device)), row.by_part, arguments)


@pytest.mark.parametrize(
    ("name", "dtype", "value"),
    [
        # exp overflows here, and these do not.
        ("sinh", "float32", 89),
        ("cosh", "float64", -710.4),
        ("exp", "complex64", 88.9 + 0.8j),
        ("sinh", "complex64", 170 + 1e-37j),
        ("cos", "complex128", 0.8 + 710.7j),
        # The numbers that lie closest to a multiple of pi / 2.
        ("cos", "float32", 16367173 * 2.0**72),
        ("cos", "float64", 6381956970095103 * 2.0**797),
        ("sin", "float64", 1e22),
        # Squares overflow, underflow or cancel.
        ("acosh", "float32", 3e38),
        ("acosh", "float64", 1 + 2.0**-52),
        ("acosh", "complex64", 3e38 + 3e38j),
        ("acosh", "complex64", 1 + 1e-30j),
        ("acosh", "complex128", 0.5 + 1e-300j),
        ("log", "complex64", 0.6 + 0.8j),
        ("log", "complex128", 1 + 1e-100j),
        ("sqrt", "complex64", -3e38 + 3e38j),
        ("sqrt", "complex128", 1e-300 + 1e-300j),
        ("asinh", "float32", -3e38),
        ("asin", "complex64", 3e38 - 3e38j),
        ("atanh", "complex64", 1 + 1e-30j),
        ("atanh", "complex64", 1e30 + 1e30j),
        ("log1p", "complex64", -5e-21 + 1e-10j),
        ("log1p", "complex64", -0.2 + 0.6j),
        ("expm1", "complex64", 1e-10 + 1e-3j),
        ("tanh", "complex64", 40 + 1j),
        ("tan", "complex64", 1 + 30j),
    ],
)
def test_known_hard_cases_against_mpmath(device, name, dtype, value):
    argument = np.array([value], dtype)
    with mpmath.workprec(2500):
        result = getattr(mpmath, name)(argument.item())
        real, imaginary = (np.longdouble(mpmath.nstr(x, 30)) for x in (result.real, result.imag))
    got = compute(getattr(torch, name), device, argument)
    assert real_errors(got.real, np.array([real]), abs(real), subnormals=True) <= 2
    if np.iscomplexobj(got):
        assert real_errors(got.imag, np.array([imaginary]), abs(imaginary), subnormals=True) <= 2


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_exact_quotients_and_roots_come_out_exact(device, dtype):
    rng = np.random.default_rng(2)
    a, b = (rng.integers(1, 4000, 10_000).astype(dtype) for _ in range(2))
    np.testing.assert_array_equal(compute(torch.div, device, a * b, b), a)
    np.testing.assert_array_equal(compute(torch.sqrt, device, a * a), a)
    z, w = a + 1j * b[::-1], (b % 100) - 1j * (1 + a % 99)
    np.testing.assert_array_equal(compute(torch.div, device, z * w, w), z)


@pytest.mark.parametrize(
    "row", [row_parameter(row, slow=row in MORE_ROWS) for row in ROWS if row.inputs == 1]
)
def test_every_float16_is_rounded_once(device, row):
    argument = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        exact = row.reference(argument.astype(np.float64))
    got = compute(row.function, device, argument)
    check(errors_in_norm(got, exact, subnormals=True), 0.501, [argument])


@rows_with("float32", "complex128", slow=("float32", "complex128"))
def test_a_result_does_not_depend_on_its_position(device, dtype, row):
    rng = np.random.default_rng(3)
    arguments = [hard_numbers(dtype, 70, rng, keeps_subnormals(device)) for _ in range(row.inputs)]
    function = row.function
    together = compute(function, device, *arguments)
    for length in (1, 3, 17):
        for start in range(0, 70 - length, 7):
            part = slice(start, start + length)
            alone = compute(function, device, *(argument[part] for argument in arguments))
            np.testing.assert_array_equal(alone, together[part])


@pytest.mark.sweep
@pytest.mark.parametrize("row", [row for row in ROWS if row.inputs == 1], ids=lambda row: row.name)
def test_every_float32(device, row):
    """Most functions drop the sign at once or give NaN, and need no negative numbers."""
    subnormals = keeps_subnormals(device)
    chunk = 2**16 if device == "cpu" else 2**22
    magnitudes = range(0 if subnormals else 2**23, 0x7F800000, chunk)
    worst = 0.5
    is_lopsided = row.name in ("exp", "exp2", "expm1", "sigmoid", "log1p", "acos")
    for sign in (0, 2**31) if is_lopsided or row.given_function else (0,):
        for first in magnitudes:
            argument = (np.arange(chunk, dtype=np.uint32) + (sign + first)).view(np.float32)
            got = to_numpy(row.function(torch.from_numpy(argument).to(device)))
            with np.errstate(all="ignore"):
                exact = row.reference(argument.astype(np.float64))
                if np.array_equal(got, exact.astype(np.float32), equal_nan=True):
                    continue
            worst = max(worst, errors_in_norm(got, exact, subnormals).max())
            assert worst <= row.real, argument[0]
    print(f"{worst:.2f} ULP")
