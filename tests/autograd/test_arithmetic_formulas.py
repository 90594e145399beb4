"""The derivatives of the arithmetic, rounding and selecting operators."""

import numpy as np
import pytest

import rushlight as torch
from rushlight.autograd import gradcheck, gradgradcheck
from support import to_device

inf, nan = np.inf, np.nan
MASK = torch.tensor([True, False, True])

# Each is a function and the shapes of its arguments.
REAL_OR_COMPLEX = {
    "rsub": (lambda a, b: torch.rsub(a, b, alpha=2), (3,), ()),
    "divide": (lambda a, b: a.true_divide(b).div_(b, rounding_mode=None), (2, 3), (3,)),
    "addcmul": (lambda x, a, b: x.addcmul(a, b, value=3), (3,), (2, 1), (3,)),
    "addcdiv": (lambda x, a, b: x.clone().addcdiv_(a, b, value=3), (3,), (), (3,)),
    "lerp": (torch.lerp, (3,), (2, 1), (3,)),
    "lerp by a number": (lambda a, b: a.lerp(b, 0.75), (3,), (3,)),
    "ldexp": (torch.ldexp, (2, 1), (3,)),
    "conj_physical": (lambda a: a.conj_physical() * a.positive(), (3,)),
    "where": (lambda a, b: torch.where(MASK, a, b) * a.where(MASK, 2), (2, 1), (3,)),
    "masked_fill": (lambda a, b: a.masked_fill(MASK, b).masked_fill_(~MASK, a[0, 0]), (2, 1), ()),
    "nan_to_num": (lambda a: a.nan_to_num() * a, (3,)),
}
REAL = {
    **{name: (getattr(torch, name), (2, 3), (3,)) for name in ["maximum", "minimum", "fmax"]},
    **{name: (getattr(torch, name), (2, 3), (3,)) for name in ["fmin", "clamp_min", "clamp_max"]},
    **{name: (getattr(torch, name), (2, 3), (3,)) for name in ["fmod", "remainder", "copysign"]},
    **{name: (getattr(torch, name), (3,)) for name in ["frac", "floor", "deg2rad", "rad2deg"]},
    "complex": (torch.complex, (2, 1), (3,)),
    "rounded quotients": (lambda a, b: a * (a // b + a.div(b, rounding_mode="trunc")), (3,), (3,)),
    "frexp": (lambda a: a.frexp().mantissa * a, (3,)),
    "clamp": (torch.clamp, (4, 3), (4, 1), (3,)),
    "clamp at one side": (lambda a, b: a.clamp(min=b) * a.clamp(max=b), (2, 3), (3,)),
    "clamp by numbers": (lambda a: a.clamp(-1, 1) * a.clamp_min(0) + a.clamp(max=1), (9,)),
}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, "float64") for name in REAL_OR_COMPLEX | REAL]
    + [(name, "complex128") for name in REAL_OR_COMPLEX],
)
def test_against_finite_differences(name, dtype):
    function, *shapes = (REAL_OR_COMPLEX | REAL)[name]
    rng = np.random.default_rng(0)

    def variable(shape):
        turns = rng.choice([-1, 1], shape) if dtype == "float64" else 1j ** rng.uniform(0, 4, shape)
        return to_device(rng.uniform(0.3, 3, shape) * turns, "cpu").requires_grad_()

    inputs = tuple(map(variable, shapes))
    assert gradcheck(function, inputs, rtol=1e-6, atol=1e-7)
    torch.manual_seed(0)
    assert gradgradcheck(function, inputs, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("function", "arguments", "incoming", "slopes"),
    [
        # The divisor's slope is out of range by itself, though not times the incoming gradient.
        (torch.div, (1.0, 1e-25), 1e-30, (1e-5, -1e20)),
        (torch.div, (1.0, 1e25), 1e30, (1e5, -1e-20)),
        (torch.div, (1j, 1e-25j), 1e-30, (1e-5j, -1e20j)),
        (torch.addcdiv, (0.0, 1.0, 1e-25), 1e-30, (1e-30, 1e-5, -1e20)),
        (torch.ldexp, (2.0**-100, 200.0), 2.0**-100, (2.0**100, np.log(2))),
        (lambda x: x.frexp().mantissa, (2.0**127,), 2.0**100, (2.0**-28,)),
        # In float32, 0.1 goes into 1 nine times, though the quotient rounds to 10.
        (torch.fmod, (1.0, 0.1), 1, (1, -9)),
        (torch.remainder, (-1.0, 0.1), 1, (1, 10)),
        # Ties are shared, and an argument that is not chosen gets nothing, even of infinity.
        (torch.maximum, (1.0, 1.0), 1, (0.5, 0.5)),
        (torch.minimum, (1.0, 2.0), inf, (inf, 0)),
        (torch.fmax, (nan, 1.0), 1, (0, 1)),
        (torch.clamp, (1.0, 1.0, 2.0), 1, (0.5, 0.5, 0)),
        (torch.clamp, (0.0, 1.0, 1.0), 1, (0, 0, 1)),
        (lambda x: x.clamp(1, 2), (1.0,), 1, (0,)),
        (torch.nan_to_num, (inf,), 1, (0,)),
        (torch.heaviside, (0.0, 0.5), 1, (0, 1)),
    ],
)
def test_slopes_at_hard_points(device, function, arguments, incoming, slopes):
    inputs = [torch.tensor([value], device=device, requires_grad=True) for value in arguments]
    result = function(*inputs)
    result.backward(torch.full_like(result, incoming))
    assert [x.grad.item() for x in inputs] == pytest.approx(slopes, rel=1e-6, abs=0)
