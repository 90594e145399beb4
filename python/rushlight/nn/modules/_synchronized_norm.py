"""A batch norm whose statistics are those of the inputs of all ranks together."""

from typing import Any

from rushlight import _C, distributed, float32
from rushlight._C import Tensor
from rushlight._C.functions import cat
from rushlight.autograd import Function, no_grad


class _Total(Function):
    """The sum over a group. Every rank's loss depends on it, so its gradient is one too."""

    @staticmethod
    def forward(ctx: Any, own: Tensor, group: Any) -> Tensor:
        ctx.group = group
        total = own.clone()
        distributed.all_reduce(total, group=group)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Total.apply(gradient, ctx.group), None


def synchronized_batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    momentum: float,
    eps: float,
    group: Any,
) -> Tensor:
    """The variance is taken about the mean, in a second collective, so that nothing cancels."""
    values = input.to(_C.promote_types(input.dtype, float32))
    others = [0, *range(2, input.ndim)]
    by_channel = [-1] + [1] * (input.ndim - 2)
    own_count = values.new_full((1,), input.numel() // input.shape[1])
    totals = _Total.apply(cat([values.sum(others), own_count]), group)
    count = totals[-1].detach()
    mean = totals[:-1] / count
    centred = values - mean.view(by_channel)
    squares = _Total.apply(centred.square().sum(others), group)
    if running_mean is not None and running_var is not None:
        with no_grad():
            running_mean.lerp_(mean.to(running_mean.dtype), momentum)
            running_var.lerp_((squares / (count - 1).clamp(min=1)).to(running_var.dtype), momentum)
    scale = (squares / count + eps).rsqrt()
    output: Tensor = centred * (scale if weight is None else scale * weight).view(by_channel)
    return (output if bias is None else output + bias.view(by_channel)).to(input.dtype)
