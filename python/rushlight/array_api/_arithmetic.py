"""Promotion, and the element-wise functions whose values are not PyTorch's."""

from typing import Any

import rushlight as torch
from rushlight import Tensor


def promoted(x1: Any, x2: Any) -> tuple[Any, Any]:
    """Two arrays in their common dtype, to which a 0-d one counts like any other."""
    if isinstance(x1, Tensor) and isinstance(x2, Tensor) and x1.dtype is not x2.dtype:
        dtype = torch.promote_types(x1.dtype, x2.dtype)
        return x1.to(dtype), x2.to(dtype)
    return x1, x2


def as_tensors(x1: Any, x2: Any) -> tuple[Tensor, Tensor]:
    """The same, with a number made into a 0-d tensor beside the other operand."""
    if isinstance(x1, Tensor) and isinstance(x2, Tensor):
        return promoted(x1, x2)
    dtype = torch.result_type(x1, x2)
    device = x1.device if isinstance(x1, Tensor) else getattr(x2, "device", None)
    return torch.as_tensor(x1, dtype, device), torch.as_tensor(x2, dtype, device)


def floor_divide(x1: Any, x2: Any) -> Tensor:
    """With an infinity it is the plain quotient, where Python and PyTorch give NaN or -1."""
    quotient = torch.floor_divide(x1, x2)
    if not quotient.is_floating_point():
        return quotient
    x1, x2 = as_tensors(x1, x2)
    return torch.where(torch.logical_or(x1.isinf(), x2.isinf()), torch.div(x1, x2), quotient)


def power(x1: Any, x2: Any) -> Tensor:
    """For the number 0.5 PyTorch takes a square root, which differs at -0 and -infinity."""
    is_root = not isinstance(x2, Tensor) and x2 in (0.5, -0.5)
    return torch.pow(*as_tensors(x1, x2)) if is_root else torch.pow(x1, x2)


def positive(x: Tensor) -> Tensor:
    """A new array, where PyTorch returns the same one."""
    return torch.positive(x).clone()


def sign(x: Tensor) -> Tensor:
    """NaN stays NaN."""
    return torch.where(x.isnan(), x, x.sgn()) if x.is_floating_point() else x.sgn()


def round_parts(x: Tensor) -> Tensor:
    """The parts of a complex number are rounded each on its own."""
    return torch.complex(x.real.round(), x.imag.round()) if x.is_complex() else x.round()
