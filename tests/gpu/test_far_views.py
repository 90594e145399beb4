"""Small views whose elements lie further apart than 32 bits count.

Each operator must give what it gives for a dense tensor of the same values. Only the pages that a
view touches take memory on the CPU.
"""

import numpy as np
import pytest

import rushlight as torch
from large import BEYOND, needing_huge_buffers, require_memory
from rushlight import fft, linalg
from rushlight.nn import functional as F
from support import to_device, to_numpy

pytestmark = pytest.mark.sweep


def order(x):
    """Indices along either of the last two dimensions."""
    return torch.arange(x.size(-1) - 1, -1, -1, device=x.device)


def replayed(function):
    def run(x):
        compiled = torch.compile(function, fullgraph=True)
        compiled(x)
        return compiled(x)

    return run


def gradient_of(function):
    def run(x):
        leaf = x.detach().requires_grad_()
        return torch.autograd.grad(function(leaf).square().sum(), leaf)[0]

    return run


def along_each(function):
    return lambda x: [function(x, dim) for dim in range(3)]


FOR_ALL_DTYPES = {
    "map": lambda x: [x + x.mT, x * 3, x > 2, x.long(), x.mT.contiguous(), x.cpu()],
    "write": lambda x: x.add_(1).mul_(x.mT.clone()).clone(),
    "fill": lambda x: x.fill_(3).tril_().clone(),
    "upload": lambda x: x.copy_(x.cpu().flip(1)).clone(),
    "out": lambda x: torch.cumsum(x.clone(), 1, out=x, dtype=x.dtype).clone(),
    "random": lambda x: x.random_(9, generator=torch.Generator(x.device).manual_seed(1)).clone(),
    "sum": along_each(torch.sum),
    "all": lambda x: [
        x.sum(),
        x.argmax(),
        x.count_nonzero(),
        x[1, -1, -1],
        torch.tensor(x.tolist()),
    ],
    "max": along_each(torch.max),
    "cumsum": along_each(torch.cumsum),
    "cummax": along_each(torch.cummax),
    "sort": along_each(lambda x, dim: x.sort(dim=dim, stable=True)),
    "unique": lambda x: x.unique(return_counts=True),
    "join": along_each(lambda x, dim: [torch.cat([x, x], dim), x.flip(dim), x.roll(1, dim)]),
    "pad": lambda x: [F.pad(x, (1, 2, 3, 4)), x.triu(1), x.repeat(2, 1, 2)],
    "index": lambda x: [x[:, order(x)], x[..., order(x)], x[order(x) % 2], x.take(order(x) * 7)],
    "gather": lambda x: [x.gather(dim, order(x).expand(x.shape)) for dim in (1, 2)],
    "scatter": lambda x: (
        x.index_add_(1, order(x) // 2, x.clone()).index_fill_(2, order(x)[:2], 1).clone()
    ),
    "source": lambda x: x.clone().index_add_(2, order(x) // 2, x),
    "mask": lambda x: [x.nonzero(), x[x > 2], x.masked_scatter_(x > 2, x.clone()).clone()],
    "matmul": lambda x: [x @ x, x.mT @ x, x[0] @ x[1].T, x[0] @ x[1, 0], x[1, :, 0] @ x[0]],
    "dot": lambda x: [x[0, 0] @ x[1, 1], x[0, :, 0] @ x[1, :, 1], x[:, 0, 0] @ x[:, 1, 1]],
    "product_out": lambda x: torch.bmm(x.clone(), x.clone(), out=x).clone(),
    "fused": replayed(lambda x: [x * 2 + x.mT, (x + 1).sum(0), (x + 2).sum(1), (x * x).sum()]),
}
FOR_REALS = {
    "softmax": along_each(torch.softmax),
    "var": along_each(torch.var),
    "cdist": lambda x: torch.cdist(x, x, p=1),
    "norms": lambda x: [F.layer_norm(x, x.shape[2:]), F.batch_norm(x, None, None, training=True)],
    "cross_entropy": lambda x: F.cross_entropy(x, order(x).expand(2, -1)),
    "attention": lambda x: F.scaled_dot_product_attention(x, x, x, attn_mask=x),
    "embedding": lambda x: F.embedding_bag(order(x).view(2, -1), x[1]),
    "convolution": lambda x: [F.conv1d(x, x[..., :3]), F.conv2d(x, x[None, :, :3, :3])],
    "convolution_gradient": gradient_of(lambda x: F.conv1d(x, x[..., :3])),
    "pool": lambda x: [F.max_pool2d(x, 2, return_indices=True), F.avg_pool1d(x, 3)],
    "interpolate": lambda x: F.interpolate(x[None], scale_factor=1.5, mode="bilinear"),
    "reflect": lambda x: [F.pad(x, (1, 2, 3, 4), "reflect"), F.unfold(x[None], 2)],
    "grid_sample": lambda x: F.grid_sample(x[:, None], x[..., None, :2] / 4, align_corners=True),
    "fft": along_each(
        lambda x, dim: [fft.fft(x, dim=dim), fft.rfft(x, dim=dim), fft.irfft(x, dim=dim)]
    ),
    "fft2": fft.fft2,
    "solve": lambda x: [linalg.solve(x, x + 1), linalg.inv(x), linalg.slogdet(x)],
    "triangular": lambda x: linalg.solve_triangular(x, x, upper=True),
    "factors": lambda x: [linalg.cholesky(x), linalg.qr(x), linalg.lu_factor(x)],
    "spectra": lambda x: [linalg.eigvalsh(x), linalg.svdvals(x)],
    "sparse": lambda x: [x[0].to_sparse_csr() @ x[1], x[0].to_sparse() @ x[1, :, 0]],
}


def leaves(result):
    if isinstance(result, torch.Tensor):
        return [result]
    return [leaf for each in result for leaf in leaves(each)]


@pytest.mark.parametrize("far_dim", range(3))
@pytest.mark.parametrize("size", [6, 40])
@pytest.mark.parametrize(
    ("dtype", "span"),
    [("uint8", BEYOND), ("uint8", 2 * BEYOND), ("float32", BEYOND // 3), ("float32", 2 * BEYOND)],
)
def test_operators_reach_far_elements(device, dtype, span, size, far_dim):
    require_memory(device, 20)
    values = (np.random.default_rng(0).integers(0, 5, (2, size, size)) + 80 * np.eye(size)).astype(
        dtype
    )
    strides = [size * size, size, 1]
    strides[far_dim] = span // (values.shape[far_dim] - 1) // 16 * 16 + 16
    with needing_huge_buffers(device):
        far = torch.empty_strided(values.shape, strides, dtype=getattr(torch, dtype), device=device)
    problems = []
    for name, function in (FOR_ALL_DTYPES | (FOR_REALS if dtype == "float32" else {})).items():
        dense = to_device(values, device)
        try:
            got = leaves(function(far.copy_(dense)))
            for ours, wanted in zip(got, leaves(function(dense)), strict=True):
                expected = to_numpy(wanted)
                # Another layout may bring another order of sums.
                slack = 1e-5 * abs(expected).max() if expected.dtype.kind in "fc" else 0
                np.testing.assert_allclose(to_numpy(ours), expected, rtol=0, atol=slack)
        except (AssertionError, RuntimeError) as error:
            problems.append(f"{name}: {error}")
    assert not problems, "\n".join(problems)
