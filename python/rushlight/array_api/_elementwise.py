"""Element-wise functions."""

from collections.abc import Callable
from typing import Any, TypeVar

import rushlight as torch
from rushlight import Tensor
from rushlight.array_api import _arithmetic
from rushlight.array_api._array import Array, Operand, as_array

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Unary = Callable[[Tensor], Array]
_Binary = Callable[[Operand, Operand], Array]


def _named(name: str, function: _Function) -> _Function:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"The standard's `{name}`, element by element."
    return function


def _unary(name: str, operator: Callable[[Tensor], Tensor]) -> _Unary:
    def function(x: Tensor, /) -> Array:
        return as_array(operator(x))

    return _named(name, function)


def _binary(name: str, operator: Callable[..., Tensor], *, takes_numbers: bool = True) -> _Binary:
    prepare = _arithmetic.promoted if takes_numbers else _arithmetic.as_tensors

    def function(x1: Operand, x2: Operand, /) -> Array:
        return as_array(operator(*prepare(x1, x2)))

    return _named(name, function)


def _comparison(
    name: str, operator: Callable[..., Tensor], mirror: Callable[..., Tensor]
) -> _Binary:
    """PyTorch's take a number only on the right."""
    return _binary(name, lambda a, b: operator(a, b) if isinstance(a, Tensor) else mirror(b, a))


abs = _unary("abs", torch.abs)
acos = _unary("acos", torch.acos)
acosh = _unary("acosh", torch.acosh)
asin = _unary("asin", torch.asin)
asinh = _unary("asinh", torch.asinh)
atan = _unary("atan", torch.atan)
atanh = _unary("atanh", torch.atanh)
bitwise_invert = _unary("bitwise_invert", torch.bitwise_not)
ceil = _unary("ceil", torch.ceil)
conj = _unary("conj", torch.conj_physical)
cos = _unary("cos", torch.cos)
cosh = _unary("cosh", torch.cosh)
exp = _unary("exp", torch.exp)
expm1 = _unary("expm1", torch.expm1)
floor = _unary("floor", torch.floor)
imag = _unary("imag", torch.imag)
isfinite = _unary("isfinite", torch.isfinite)
isinf = _unary("isinf", torch.isinf)
isnan = _unary("isnan", torch.isnan)
log = _unary("log", torch.log)
log1p = _unary("log1p", torch.log1p)
log2 = _unary("log2", torch.log2)
log10 = _unary("log10", torch.log10)
logical_not = _unary("logical_not", torch.logical_not)
negative = _unary("negative", torch.neg)
positive = _unary("positive", _arithmetic.positive)
real = _unary("real", torch.real)
reciprocal = _unary("reciprocal", torch.reciprocal)
round = _unary("round", _arithmetic.round_parts)
sign = _unary("sign", _arithmetic.sign)
signbit = _unary("signbit", torch.signbit)
sin = _unary("sin", torch.sin)
sinh = _unary("sinh", torch.sinh)
sqrt = _unary("sqrt", torch.sqrt)
square = _unary("square", torch.square)
tan = _unary("tan", torch.tan)
tanh = _unary("tanh", torch.tanh)
trunc = _unary("trunc", torch.trunc)

add = _binary("add", torch.add)
bitwise_and = _binary("bitwise_and", torch.bitwise_and)
bitwise_left_shift = _binary("bitwise_left_shift", torch.bitwise_left_shift)
bitwise_or = _binary("bitwise_or", torch.bitwise_or)
bitwise_right_shift = _binary("bitwise_right_shift", torch.bitwise_right_shift)
bitwise_xor = _binary("bitwise_xor", torch.bitwise_xor)
divide = _binary("divide", torch.div)
floor_divide = _binary("floor_divide", _arithmetic.floor_divide)
multiply = _binary("multiply", torch.mul)
pow = _binary("pow", _arithmetic.power)
remainder = _binary("remainder", torch.remainder)
subtract = _binary("subtract", torch.sub)

atan2 = _binary("atan2", torch.atan2, takes_numbers=False)
copysign = _binary("copysign", torch.copysign, takes_numbers=False)
hypot = _binary("hypot", torch.hypot, takes_numbers=False)
logaddexp = _binary("logaddexp", torch.logaddexp, takes_numbers=False)
logical_and = _binary("logical_and", torch.logical_and, takes_numbers=False)
logical_or = _binary("logical_or", torch.logical_or, takes_numbers=False)
logical_xor = _binary("logical_xor", torch.logical_xor, takes_numbers=False)
maximum = _binary("maximum", torch.maximum, takes_numbers=False)
minimum = _binary("minimum", torch.minimum, takes_numbers=False)
nextafter = _binary("nextafter", torch.nextafter, takes_numbers=False)

equal = _comparison("equal", torch.eq, torch.eq)
not_equal = _comparison("not_equal", torch.ne, torch.ne)
less = _comparison("less", torch.lt, torch.gt)
less_equal = _comparison("less_equal", torch.le, torch.ge)
greater = _comparison("greater", torch.gt, torch.lt)
greater_equal = _comparison("greater_equal", torch.ge, torch.le)


def clip(x: Tensor, /, min: Operand | None = None, max: Operand | None = None) -> Array:
    """Each element brought within the bounds that are given. The dtype stays that of `x`."""
    result = x.clone() if min is None and max is None else x
    if min is not None:
        result = torch.clamp_min(result, min)
    if max is not None:
        result = torch.clamp_max(result, max)
    return as_array(result.to(x.dtype))
