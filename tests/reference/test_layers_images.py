import itertools

import pytest
import torch

import rushlight
from layers import check_signature, compare_layer
from mirror import Mirror, to_torch

SAMPLES = torch.rand(2, 4, 3, generator=torch.Generator().manual_seed(0))
# The names lack the "1d", "2d" or "3d".
IN_EACH_RANK = [
    ("MaxPool", (3, 2, 1, 2, True, True)),
    ("AvgPool", (3, 2, 1, True, False)),
    ("LPPool", (2, 3, 2, True)),
    ("LPPool", (float("-inf"), 2)),
    ("AdaptiveMaxPool", (4, True)),
    ("AdaptiveAvgPool", (11,)),
    ("ReflectionPad", (2,)),
    ("ReplicationPad", (2,)),
    ("CircularPad", (2,)),
    ("ConstantPad", (2, 1.5)),
    ("ZeroPad", (2,)),
]
LAYERS = [
    *((f"{name}{rank}d", args, rank) for name, args in IN_EACH_RANK for rank in (1, 2, 3)),
    ("AvgPool2d", (2, None, 0, False, True, -3), 2),
    ("AdaptiveAvgPool2d", ((None, 2),), 2),
    ("FractionalMaxPool2d", (2, None, 0.5, True, SAMPLES[..., :2].contiguous()), 2),
    ("FractionalMaxPool3d", (2, (3, 4, 4), None, True, SAMPLES), 3),
    ("ReflectionPad2d", ((-2, 3, 4, -1),), 2),
    ("CircularPad2d", ((-2, 3, 4, -1),), 2),
    ("Upsample", (None, (1.7, 0.6), "bicubic", False, True), 2),
    ("Upsample", ((3, 9, 4), None, "nearest-exact"), 3),
    ("UpsamplingNearest2d", (None, 2), 2),
    ("UpsamplingBilinear2d", ((5, 13),), 2),
    ("Unfold", ((2, 3), 2, 1, 2), 2),
    ("Fold", ((3, 4), 2), 1),
    ("PixelShuffle", (2,), 2),
    ("PixelUnshuffle", (3,), 2),
    ("ChannelShuffle", (2,), 3),
]


@pytest.mark.parametrize(("name", "args", "rank"), LAYERS)
def test_layer(name, args, rank, device):
    def make(nn):
        return getattr(nn, name)(*(args if nn is torch.nn else Mirror(device)(args)))

    check_signature(name)
    x = torch.randn(2, 4, *(6, 9, 7)[:rank], requires_grad=True)
    compare_layer(make, x, device=device)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_unpooling(rank, device):
    x = torch.randn(2, 3, *(7, 4, 5)[:rank])
    values, indices = getattr(torch.nn, f"MaxPool{rank}d")(2, return_indices=True)(x)
    check_signature(f"MaxUnpool{rank}d")
    arguments = (values.requires_grad_(), indices, [*x.shape])
    compare_layer(lambda nn: getattr(nn, f"MaxUnpool{rank}d")(2), *arguments, device=device)


@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "lanczos"])
def test_antialiasing(mode, dtype, device):
    x = torch.randint(256, (1, 3, 31, 23), generator=torch.Generator().manual_seed(0)).to(dtype)
    for size, aligned in itertools.product([(9, 40), (31, 5)], {False, mode != "lanczos"}):
        settings = {"mode": mode, "antialias": True, "align_corners": aligned}
        ours = rushlight.nn.functional.interpolate(Mirror(device)(x), size, **settings)
        theirs = torch.nn.functional.interpolate(x, size, **settings)
        torch.testing.assert_close(to_torch(ours), theirs, rtol=0, atol=2e-3)


@pytest.mark.parametrize("size", [(2, 3, 5, 1), (2, 1, 2, 3, 4)])
@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.filterwarnings("ignore:Since version")
def test_affine_grid(size, aligned, device):
    theta = torch.randn(2, len(size) - 2, len(size) - 1)
    ours = rushlight.nn.functional.affine_grid(Mirror(device)(theta), size, aligned)
    theirs = torch.nn.functional.affine_grid(theta, size, aligned)
    torch.testing.assert_close(to_torch(ours), theirs)
