"""Bounds on gradients. Each takes a few launches and no wait, whatever `foreach` says."""

import warnings
from collections.abc import Iterable
from types import GeneratorType

from rushlight._C import Tensor
from rushlight._C.functions import _clip_to_norm, _clip_to_value, _total_norm

__all__ = [
    "clip_grad_norm",
    "clip_grad_norm_",
    "clip_grad_value_",
    "clip_grads_with_norm_",
    "get_total_norm",
]

_Tensors = Tensor | Iterable[Tensor]


def _listed(tensors: _Tensors) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _gradients(parameters: _Tensors) -> list[Tensor]:
    params = _listed(parameters)
    if not params and isinstance(parameters, GeneratorType):
        warnings.warn("parameters is an empty generator, so nothing is clipped", stacklevel=3)
    return [grad for param in params if (grad := param.grad) is not None]


def get_total_norm(
    tensors: _Tensors,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """The norm of all elements of the tensors, as if they were one vector."""
    return _total_norm(_listed(tensors), float(norm_type), bool(error_if_nonfinite))


def clip_grads_with_norm_(
    parameters: _Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """`clip_grad_norm_` for gradients whose norm is known."""
    _clip_to_norm(_gradients(parameters), float(max_norm), total_norm)


def clip_grad_norm_(
    parameters: _Tensors,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scales the gradients down to a total norm of `max_norm`, and returns the one they had."""
    grads = _gradients(parameters)
    total_norm = get_total_norm(grads, norm_type, error_if_nonfinite)
    _clip_to_norm(grads, float(max_norm), total_norm)
    return total_norm


def clip_grad_value_(parameters: _Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Confines each element of the gradients to at most `clip_value` in magnitude."""
    _clip_to_value(_gradients(parameters), float(clip_value))


clip_grad_norm = clip_grad_norm_
