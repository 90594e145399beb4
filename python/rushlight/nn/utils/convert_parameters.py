"""All parameters as one vector."""

from collections.abc import Iterable

from rushlight._C import Tensor
from rushlight._C.functions import cat

__all__ = ["parameters_to_vector", "vector_to_parameters"]


def _on_one_device(parameters: Iterable[Tensor]) -> list[Tensor]:
    tensors = [*parameters]
    if len(devices := {str(tensor.device) for tensor in tensors}) > 1:
        raise TypeError(f"the parameters are on {sorted(devices)}; expected one device")
    return tensors


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """The elements of one parameter after another."""
    return cat([parameter.flatten() for parameter in _on_one_device(parameters)])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Makes each parameter's data its part of the vector."""
    if not isinstance(vec, Tensor):
        raise TypeError(f"vec is of type {type(vec).__name__}; expected a Tensor")
    tensors = _on_one_device(parameters)
    sizes = [parameter.numel() for parameter in tensors]
    for parameter, part in zip(tensors, vec[: sum(sizes)].split(sizes), strict=True):
        parameter.data = part.view_as(parameter)
