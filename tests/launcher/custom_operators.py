"""Runs under the launcher, and on PyTorch itself."""

import numpy as np
import pytest
import torch
from torch import Tensor


@torch.library.custom_op("mine::sine", mutates_args=(), device_types="cpu")
def sine(x: Tensor, *, rate: float = 1.0) -> Tensor:
    return torch.from_numpy(np.sin(rate * x.detach().numpy()))


x = torch.tensor([0.0, 1.0], dtype=torch.float64, requires_grad=True)
assert torch.ops.mine.sine(x).equal(torch.ops.mine.sine.default(x.detach()))
with pytest.raises(RuntimeError, match="register_autograd"):
    sine(x).sum().backward()


def keep(ctx, inputs, keyword_only_inputs, output):
    ctx.save_for_backward(*inputs)
    ctx.rate = keyword_only_inputs["rate"]


def slope(ctx, grad):
    return grad * ctx.rate * (ctx.rate * ctx.saved_tensors[0]).cos()


sine.register_autograd(slope, setup_context=keep)
torch.autograd.gradcheck(lambda x: sine(x, rate=3.0), x)
torch.autograd.gradgradcheck(sine, x)

torch.library.register_fake("mine::sine")(lambda x, *, rate=1.0: x.new_empty(x.shape))
assert sine(torch.ones(5, device="meta")).shape == (5,)


@torch.library.custom_op("mine::scaled", mutates_args=())
def scaled(tensors: list[Tensor], factors: list[int]) -> list[Tensor]:
    return [tensor * factor for tensor, factor in zip(tensors, factors, strict=True)]


def keep_factors(ctx, inputs, output):
    ctx.factors = inputs[1]


def scaled_back(ctx, grads):
    assert ctx.needs_input_grad[0] == [True, False]
    return scaled(grads, ctx.factors), None


torch.library.register_autograd(scaled, scaled_back, setup_context=keep_factors)
first, second = scaled([x, x.detach()], [2, 3])
assert (second.tolist(), torch.autograd.grad(first.sum(), x)[0].tolist()) == ([0, 3], [2, 2])


@torch.library.custom_op("mine::clear", mutates_args=["x"])
def clear(x: Tensor) -> None:
    x.zero_()


assert (clear(ones := torch.ones(2)), ones.tolist()) == (None, [0, 0])


@clear.register_kernel("cpu")
def _(x):
    x.fill_(7)


assert (clear(ones), ones.tolist()) == (None, [7, 7])
