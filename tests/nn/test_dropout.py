"""The dropouts' distributions, gradients and forms."""

import math

import numpy as np
import pytest

import rushlight as torch
from rushlight.nn import functional as F
from support import to_numpy


def seeded(function, *args, **kwargs):
    torch.manual_seed(5)
    return function(*args, **kwargs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_every_device_drops_the_same_share_in_the_same_places(device, dtype):
    x = torch.full((100_003,), 3.0, dtype=dtype, device=device, requires_grad=True)
    output = seeded(F.dropout, x, 0.25)
    output.backward(x.detach())
    assert output.cpu().unique().tolist() == [0, 4]
    assert abs((to_numpy(output.detach()) == 0).mean() - 0.25) < 0.005
    assert torch.equal(x.grad, output)
    assert not torch.equal(output, F.dropout(x, 0.25))
    assert torch.equal(output.cpu(), seeded(F.dropout, x.cpu(), 0.25))


@pytest.mark.parametrize("inplace", [False, True])
def test_the_gradient_keeps_one_byte_for_each_element(inplace):
    x = torch.ones(1 << 16, requires_grad=True) * 2
    before = torch.cpu.memory_allocated()
    output = F.dropout(x, inplace=inplace)
    assert torch.cpu.memory_allocated() - before == output.numel() * (1 if inplace else 5)


@pytest.mark.parametrize(
    ("function", "shape", "leading"),
    [
        (F.dropout1d, (20, 9), 1),
        (F.dropout1d, (6, 5, 9), 2),
        (F.dropout2d, (6, 5, 3, 3), 2),
        (F.dropout3d, (20, 2, 3, 3), 1),
        (F.dropout3d, (6, 5, 2, 3, 3), 2),
        (F.feature_alpha_dropout, (6, 5, 9), 2),
    ],
)
def test_channels_are_dropped_whole(device, function, shape, leading):
    x = torch.ones(shape, device=device)
    output = seeded(function, x, 0.5, True)
    channels = to_numpy(output).reshape(-1, math.prod(shape[leading:]))
    assert (channels == channels[:, :1]).all()
    assert len(np.unique(channels[: shape[leading - 1]])) == 2
    assert seeded(function, x, 0.5, True, inplace=True) is x
    assert torch.equal(x, output)


def test_alpha_dropout_keeps_mean_and_variance():
    output = F.alpha_dropout(seeded(torch.randn, 200_000), 0.3, training=True)
    assert abs(output.mean()) < 0.01
    assert abs(output.var() - 1) < 0.01


@pytest.mark.parametrize("function", [F.dropout, F.dropout2d, F.alpha_dropout])
def test_the_ends_of_the_range(function):
    x = torch.ones(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    assert function(x, 0.0, True) is x
    assert function(x, 0.5, False) is x
    assert function(x, 1.0, True).abs().max() == 0
    assert (
        function(x, 0.5, True).stride() == function(x.to("meta"), 0.5, True).stride() == x.stride()
    )
    for p in (-0.1, 1.1, math.nan):
        with pytest.raises(ValueError, match="probability"):
            function(x, p, False)


def test_native_dropout_gives_its_mask():
    x = torch.arange(1.0, 65)
    output, mask = seeded(torch.native_dropout, x, 0.5, True)
    assert torch.equal(output, torch.where(mask, x * 2, 0))
    assert torch.equal(output, seeded(F.dropout, x))
    assert torch.native_dropout(x, 0.5, False)[1].all()
