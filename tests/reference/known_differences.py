"""The samples of op_db on which rushlight differs on purpose. docs/pytorch.md gives the reasons."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Difference:
    operators: str  # Separated by spaces.
    check: str  # "values", "gradients", "second derivatives" or "errors"
    reason: str
    # Takes a Case of samples.py, and picks as few as it can.
    applies: Callable


def _tensors(case):
    return [value for value in case.args if hasattr(value, "is_complex")]


def _is_double(case):
    return str(case.dtype) == "torch.float64"


_WAVES = "special.bessel_j0 special.bessel_j1 special.bessel_y0 special.bessel_y1"
_POLYNOMIALS = " ".join(
    [f"special.{shift}chebyshev_polynomial_{kind}" for shift in ("", "shifted_") for kind in "tuvw"]
    + ["special.hermite_polynomial_h", "special.hermite_polynomial_he"]
    + ["special.laguerre_polynomial_l", "special.legendre_polynomial_p"]
)

DIFFERENCES = [
    *(
        Difference(
            "nn.functional.scaled_dot_product_attention",
            check,
            "Dropout draws other numbers. tests/nn/test_attention.py checks it with its own mask.",
            lambda case: case.kwargs["dropout_p"] > 0,
        )
        for check in ("values", "gradients")
    ),
    Difference(
        "nn.functional.scaled_dot_product_attention",
        "second derivatives",
        "PyTorch's fused kernel, which takes operands of one rank, has none.",
        lambda case: case.args[0].dim() == case.args[1].dim(),
    ),
    Difference(
        "nn.functional.linear_cross_entropy",
        "second derivatives",
        "In chunks, PyTorch's are zero.",
        lambda case: case.kwargs.get("options") is not None,
    ),
    Difference(
        "nn.functional.ctc_loss",
        "second derivatives",
        "Neither library has them, although op_db says so.",
        lambda case: True,
    ),
    Difference(
        "add sub rsub mul __radd__ __rsub__ __rmul__",
        "values",
        "PyTorch turns complex infinities into NaN.",
        lambda case: any(t.is_complex() and t.isinf().any() for t in _tensors(case)),
    ),
    Difference(
        "ldexp",
        "values",
        "PyTorch's power of two overflows by itself.",
        lambda case: any((t.real.double().abs() > 127).any() for t in _tensors(case)[1:]),
    ),
    Difference(
        "where",
        "values",
        "There is no complex32.",
        lambda case: case.dtype.itemsize == 2 and any(type(v) is complex for v in case.args),
    ),
    Difference(
        "__rsub__ __rmod__ __rpow__",
        "values",
        "A method takes only a tensor as self.",
        lambda case: isinstance(case.args[0], int | float | complex),
    ),
    Difference(
        "view_as_complex complex polar",
        "values",
        "There is no complex32.",
        lambda case: case.args[0].element_size() == 2,
    ),
    Difference(
        "amax amin aminmax",
        "errors",
        "A tensor of more than 64 dimensions is refused when it is made.",
        lambda case: case.args[0].dim() > 64,
    ),
    Difference(
        "trapezoid trapz cumulative_trapezoid",
        "values",
        "PyTorch wraps the step between falling uint8 points.",
        lambda case: len(case.args) > 1 and str(case.dtype) == "torch.uint8",
    ),
    Difference(
        "linalg.norm",
        "second derivatives",
        "PyTorch gives NaN at a vector of zeros, where the gradient is taken to be zero.",
        lambda case: not case.args[0].any(),
    ),
    Difference(
        "cov",
        "gradients",
        "PyTorch sums float32 weights in float32, even for float64 samples.",
        lambda case: case.kwargs.get("aweights") is not None,
    ),
    Difference(
        "expm1 reciprocal rsqrt logaddexp",
        "values",
        "PyTorch gives NaN for complex infinities, where C's Annex G has a limit.",
        lambda case: case.dtype.is_complex and has_operand(case, lambda x: x.isinf()),
    ),
    Difference(
        "sigmoid",
        "values",
        "PyTorch gives NaN where a complex exp(-x) overflows.",
        lambda case: case.dtype.is_complex and has_operand(case, lambda x: x.real < -88),
    ),
    Difference(
        "i0 polygamma",
        "values",
        "PyTorch misses the limit at infinity, or gives one where there is none.",
        lambda case: has_operand(case, lambda x: x.isinf()),
    ),
    Difference(
        "pow __rpow__ float_power",
        "values",
        "PyTorch gives NaN for a complex 0 ** 0, and at infinities.",
        lambda case: (
            case.dtype.is_complex and has_operand(case, lambda x: (x == 0) | ~x.isfinite())
        ),
    ),
    Difference(
        "pow __rpow__ float_power",
        "values",
        "Of a huge complex power both libraries lose the phase, and so the infinities' signs.",
        lambda case: case.dtype.is_complex and has_operand(case, lambda x: x.abs() > 1e12),
    ),
    Difference(
        "byte char short int long",
        "values",
        "The integer of an infinity or NaN is open, and differs by device in PyTorch too.",
        lambda case: has_operand(case, lambda x: ~x.isfinite()),
    ),
    Difference(
        "igamma igammac",
        "values",
        "PyTorch ignores NaN beside zero or infinity.",
        lambda case: has_operand(case, lambda x: x.isnan()),
    ),
    Difference(
        f"{_WAVES} special.airy_ai special.i1 "
        "special.modified_bessel_i0 special.modified_bessel_i1",
        "values",
        "PyTorch misses the limit at infinity.",
        lambda case: has_operand(case, lambda x: x.isinf()),
    ),
    Difference(
        _WAVES,
        "values",
        "PyTorch is off by up to 9e-7 just beyond 5.",
        lambda case: _is_double(case) and has_operand(case, lambda x: (x.abs() - 5.6).abs() < 0.6),
    ),
    Difference(
        "special.airy_ai",
        "values",
        "PyTorch is off by up to 3e-6 just below -2.09.",
        lambda case: _is_double(case) and has_operand(case, lambda x: (x + 2.4).abs() < 0.31),
    ),
    Difference(
        "special.airy_ai",
        "values",
        "PyTorch rounds the angle.",
        lambda case: has_operand(case, lambda x: x.double() < (-1e6 if _is_double(case) else -500)),
    ),
    Difference(
        "special.zeta",
        "values",
        "PyTorch ignores NaN beside a pole, and gives NaN where its terms leave the range.",
        lambda case: has_operand(case, lambda x: ~(x.double().abs() < 500)),
    ),
    Difference(
        _POLYNOMIALS,
        "values",
        "PyTorch gives NaN for an overflow, reads a degree of NaN as -1, and may loop for hours.",
        lambda case: has_operand(case, lambda x: ~(x.double().abs() < 50)),
    ),
    Difference(
        "nn.functional.silu nn.functional.mish nn.functional.softsign",
        "values",
        "PyTorch gives NaN at infinity, and where a complex exponential overflows.",
        lambda case: has_operand(
            case, lambda x: x.isinf() | (x.is_complex() and x.real.abs() > 88)
        ),
    ),
    Difference(
        "signal.windows.kaiser",
        "values",
        "PyTorch gives NaN where I0(beta) overflows.",
        lambda case: case.kwargs.get("beta", 0) > 88,
    ),
]


def has_operand(case, test):
    """Whether `test` holds for any element of a tensor among the arguments."""
    return any(test(each).any() for each in _tensors(case))


def is_known(name, check, case):
    return any(
        name in each.operators.split() and each.check == check and each.applies(case)
        for each in DIFFERENCES
    )
