"""The norms."""

from typing import Literal

from rushlight._C import Tensor, _nn
from rushlight._C import functions as _native

__all__ = [
    "batch_norm",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "local_response_norm",
    "normalize",
    "rms_norm",
]

group_norm = _native.group_norm
layer_norm = _native.layer_norm
local_response_norm = _nn.local_response_norm
rms_norm = _native.rms_norm


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-05,
) -> Tensor:
    """Standardizes each channel: in training by the batch's statistics, towards which the running
    ones move, and otherwise by those."""
    if eps < 0 or (training and eps == 0):
        raise ValueError(f"batch_norm: eps is {eps}; expected eps >= 0, and eps > 0 in training")
    if training and input.ndim > 1 and 0 < input.numel() == input.size(1):
        raise ValueError(
            f"batch_norm: input has shape {[*input.shape]}; "
            "expected more than 1 value per channel when training"
        )
    return _native.batch_norm(
        input, weight, bias, running_mean, running_var, training, momentum, eps, True
    )


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-05,
) -> Tensor:
    """`batch_norm` of each sample by itself."""
    if use_input_stats and input.shape[2:].numel() == 1:
        raise ValueError(
            f"instance_norm: input has shape {[*input.shape]}; "
            "expected more than 1 spatial element when training"
        )
    return _native.instance_norm(
        input, weight, bias, running_mean, running_var, use_input_stats, momentum, eps, True
    )


def normalize(
    input: Tensor,
    p: float | Literal["fro"] = 2.0,
    dim: int | tuple[int, ...] | None = 1,
    eps: float = 1e-12,
    out: Tensor | None = None,
) -> Tensor:
    """Divides by the `p`-norm along `dim`, or by `eps` if that is larger."""
    return _nn.normalize(input, 2 if p == "fro" else p, dim, eps, out=out)
