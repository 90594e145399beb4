"""Counts and offsets that 32 bits, or one launch, cannot hold."""

import numpy as np
import pytest

import rushlight as torch
from large import BEYOND, needing_huge_buffers, require_memory
from support import to_device, to_numpy

# A prime, so that a position which has wrapped finds another value.
PERIOD = 251


# The shorter one just fits the largest buffer of NVIDIA's Vulkan driver.
@pytest.fixture(params=[2 * BEYOND * 511 // 512, 2 * BEYOND], ids=["under 2^32", "over 2^32"])
def cycle(request, device):
    """Bytes that are their positions modulo `PERIOD`."""
    require_memory(device, 20)
    period = to_device(np.arange(PERIOD, dtype=np.uint8), device)
    with needing_huge_buffers(device):
        return period.repeat(request.param // PERIOD + 1)


def assert_follows(tensor, rule):
    """Compares with `rule` of the positions at both ends, and where 31 and 32 bits run out."""
    flat = tensor.view(-1)
    for middle in (0, 2**31, 2**32, len(flat)):
        first, end = (min(max(middle + side, 0), len(flat)) for side in (-300, 300))
        np.testing.assert_array_equal(to_numpy(flat[first:end]), rule(np.arange(first, end)))


def test_more_groups_than_a_launch_takes(device):
    # Unaligned, so that a thread takes few elements and 65,535 groups are too few.
    count = 34_000_000
    ones = torch.ones(1, dtype=torch.uint8, device=device).expand(count + 1)
    target = torch.zeros(count + 1, dtype=torch.uint8, device=device)
    target[1:].copy_(ones[1:])
    assert np.count_nonzero(to_numpy(target)) == count


def test_positions_that_int32_cannot_hold_are_refused(device):
    repeats = torch.zeros(1, dtype=torch.int32, device=device).expand(BEYOND)
    with pytest.raises(RuntimeError, match="cannot number them; expected int64"):
        torch.repeat_interleave(repeats)


@pytest.mark.sweep
def test_a_bin_of_more_than_31_bits(device):
    require_memory(device, 16)
    with needing_huge_buffers(device):
        labels = torch.ones(BEYOND, dtype=torch.int32, device=device)
    labels[-1] = 0
    assert labels.bincount().tolist() == [1, BEYOND - 1]


@pytest.mark.sweep
def test_maps_and_sums_beyond_32_bits(device):
    require_memory(device, 16)
    row = np.arange(251, dtype=np.uint8)
    rows = BEYOND * 3 // 2 // 251
    table = to_device(row, device).expand(rows, 251).contiguous()
    table += 1
    assert table.sum().item() == rows * int((row + 1).sum())
    np.testing.assert_array_equal(to_numpy(table.sum(0)), rows * (row + 1).astype(np.int64))
    np.testing.assert_array_equal(to_numpy(table[:: rows - 1].clone()), [row + 1] * 2)
    np.testing.assert_array_equal(to_numpy(table.T.contiguous()[:, -1]), row + 1)


@pytest.mark.sweep
def test_more_sums_than_32_bits_count(device):
    require_memory(device, 16)
    row = torch.ones(BEYOND, dtype=torch.uint8, device=device)
    row[-1] = 3
    sums = row.expand(2, BEYOND).sum(0, dtype=torch.uint8)
    assert sums[-2:].tolist() == [2, 6]
    assert sums.sum().item() == 2 * BEYOND + 4


@pytest.mark.sweep
@pytest.mark.parametrize("length", [BEYOND, 2 * BEYOND])
def test_counts_and_indices_beyond_32_bits(device, length):
    require_memory(device, 16)
    with needing_huge_buffers(device):
        row = torch.ones(length, dtype=torch.uint8, device=device)
    row[-3:] = 0
    assert row.count_nonzero().item() == row.argmin().item() == length - 3


@pytest.mark.sweep
def test_flips_joins_and_triangles_beyond_32_bits(device):
    require_memory(device, 16)
    row = torch.zeros(BEYOND, dtype=torch.uint8, device=device)
    row[0], row[-2] = 1, 2
    assert row.flip(0)[1 :: BEYOND - 2].tolist() == [2, 1]
    assert torch.cat([row, row[:1]])[-3:].tolist() == [2, 0, 1]
    assert row.view(1, -1).triu(BEYOND - 2).sum().item() == 2
    with needing_huge_buffers(device):
        assert row.dot(row).item() == 5


@pytest.mark.sweep
@pytest.mark.parametrize("shape", [(BEYOND,), (BEYOND // 2, 2), (BEYOND // 2, 2, 1)], ids=str)
def test_scans_and_softmax_beyond_32_bits(device, shape):
    require_memory(device, 24)
    dim = 1 if len(shape) == 3 else 0
    x = torch.ones(shape, dtype=torch.uint8, device=device)
    with needing_huge_buffers(device):
        assert x.cumsum_(dim).view(-1)[-1].item() == shape[dim] % 256
        x = torch.zeros(shape, dtype=torch.bfloat16, device=device)
        last = x.softmax(dim).view(-1)[-1].item()
    assert last == pytest.approx(1 / shape[dim], rel=2**-8, abs=0)


@pytest.mark.sweep
def test_positions_beyond_32_bits(device):
    require_memory(device, 16)
    ramp = torch.linspace(0.5, 200.5, BEYOND, dtype=torch.uint8, device=device)
    assert ramp[:: (BEYOND - 1) // 8].tolist() == list(range(0, 201, 25))


@pytest.mark.sweep
def test_random_numbers_beyond_32_bits(device):
    require_memory(device, 16)
    with needing_huge_buffers(device):
        noise = torch.rand(BEYOND, dtype=torch.float16, device=device)
    beyond = to_numpy(noise[2**31 :]).astype(np.float64)
    assert abs(beyond.mean() - 0.5) < 0.02
    assert not np.array_equal(beyond, to_numpy(noise[: beyond.size]))


@pytest.mark.sweep
def test_sorts_and_searches_beyond_32_bits(device):
    require_memory(device, 32)
    row = np.random.default_rng(0).permutation(251).astype(np.uint8)
    table = to_device(row, device).expand(BEYOND // 251 + 1, 251).contiguous()
    values, indices = table.topk(2)
    assert values.amin(0).tolist() == values.amax(0).tolist() == [250, 249]
    assert indices[-1].tolist() == np.argsort(row)[:-3:-1].tolist()
    assert torch.isin(table, table[0, :3]).sum().item() == 3 * len(table)
    assert torch.searchsorted(table.zero_().view(-1), 0, right=True).item() == table.numel()


@pytest.mark.sweep
def test_a_step_and_a_norm_beyond_32_bits(device):
    require_memory(device, 24)
    with needing_huge_buffers(device):
        param = torch.ones(BEYOND, dtype=torch.bfloat16, device=device)
        param.grad = torch.zeros_like(param)
    places = [2**30 - 1, 2**30, 2**31, BEYOND - 1]
    for place in places:
        param.grad[place] = 3
    assert torch.nn.utils.get_total_norm(param.grad).item() == 6
    torch.optim.SGD([param], lr=1).step()
    assert [param[place].item() for place in places] == [-2] * 4
    assert param[-2].item() == 1


@pytest.mark.sweep
def test_maps_beyond_32_bits(cycle):
    assert_follows(cycle, lambda i: i % PERIOD)
    assert_follows(cycle[1:] ^ cycle[:-1], lambda i: (i + 1) % PERIOD ^ i % PERIOD)
    assert_follows(cycle > 100, lambda i: i % PERIOD > 100)
    assert_follows(cycle[::3].clone(), lambda i: 3 * i % PERIOD)
    assert_follows(cycle.view(-1, PERIOD).T.contiguous(), lambda i: i // (len(cycle) // PERIOD))
    cycle[1::2] = 255
    assert_follows(cycle, lambda i: np.where(i % 2, 255, i % PERIOD))


@pytest.mark.sweep
def test_reductions_beyond_32_bits(cycle):
    rows = len(cycle) // PERIOD
    assert cycle.sum().item() == rows * sum(range(PERIOD))
    assert cycle.view(rows, PERIOD).sum(0).tolist() == [rows * i for i in range(PERIOD)]
    assert_follows(cycle.view(rows, PERIOD).argmax(1), lambda i: i * 0 + PERIOD - 1)
    cycle[-2] = 255
    assert [each.item() for each in cycle.max(0)] == [255, len(cycle) - 2]


@pytest.mark.sweep
def test_scans_beyond_32_bits(cycle):
    def total(i):
        return (i // PERIOD * sum(range(PERIOD)) + i % PERIOD * (i % PERIOD + 1) // 2) % 256

    assert_follows(cycle.cumsum(0, dtype=torch.uint8), total)
    down = cycle.view(-1, PERIOD).cumsum_(0)
    assert_follows(down, lambda i: (i // PERIOD + 1) * (i % PERIOD) % 256)


@pytest.mark.sweep
def test_joins_beyond_32_bits(cycle):
    assert_follows(cycle.flip(0), lambda i: PERIOD - 1 - i % PERIOD)
    assert_follows(cycle.roll(7), lambda i: (i - 7) % PERIOD)
    assert_follows(torch.cat([cycle[5:], cycle[:5]]), lambda i: (i + 5) % PERIOD)


@pytest.mark.sweep
def test_indices_beyond_32_bits(device, cycle):
    places = np.array([1, BEYOND - 1, len(cycle) - 300, len(cycle) - 1])
    index = to_device(places, device)
    for taken in (cycle[index], cycle.gather(0, index), cycle.take(index - len(cycle))):
        np.testing.assert_array_equal(to_numpy(taken), places % PERIOD)
    table = cycle.view(-1, PERIOD)
    assert table[index // PERIOD, index % PERIOD].tolist() == (places % PERIOD).tolist()
    # Rows that 32 bits number, with offsets that they do not.
    assert table.index_select(0, (index // PERIOD).int()).tolist() == [[*range(PERIOD)]] * 4

    cycle[index] = 1
    cycle.index_add_(0, index.repeat(2), torch.full((8,), 2, dtype=torch.uint8, device=device))
    cycle.scatter_reduce_(0, index, torch.full((4,), 3, dtype=torch.uint8, device=device), "prod")
    assert [cycle[place].item() for place in places] == [15] * 4


@pytest.mark.sweep
def test_gathers_and_scatters_of_more_steps_than_32_bits_count(device, cycle):
    table = cycle.view(-1, PERIOD)
    backwards = torch.arange(PERIOD - 1, -1, -1, device=device)
    turned = table.gather(1, backwards.expand(table.shape))
    assert_follows(turned, lambda i: PERIOD - 1 - i % PERIOD)
    turned.index_add_(1, backwards, table)
    assert_follows(turned, lambda i: 2 * (PERIOD - 1 - i % PERIOD) % 256)


@pytest.mark.sweep
def test_masks_beyond_32_bits(cycle):
    rows = len(cycle) // PERIOD
    mask = cycle == 9
    assert_follows(mask.nonzero()[:, 0], lambda i: i * PERIOD + 9)
    assert mask.view(rows, PERIOD).nonzero()[-1].tolist() == [rows - 1, 9]
    assert cycle[mask].sum().item() == 9 * rows
    cycle.masked_scatter_(mask, cycle[:rows].clone())
    assert_follows(cycle, lambda i: np.where(i % PERIOD == 9, i // PERIOD, i) % PERIOD)


@pytest.mark.sweep
def test_more_selected_than_32_bits_count(device, cycle):
    require_memory(device, 32)
    assert_follows(
        cycle[cycle.new_ones((), dtype=torch.bool).expand(len(cycle))], lambda i: i % PERIOD
    )


@pytest.mark.sweep
def test_fused_kernels_beyond_32_bits(cycle):
    @torch.compile(fullgraph=True)
    def fused(x):
        return (x >> 1) + 3, (x.view(-1, PERIOD) & 1).sum(1), (x & 3).sum()

    for _ in range(2):
        mapped, odd, total = fused(cycle)
        assert_follows(mapped, lambda i: i % PERIOD // 2 + 3)
        assert_follows(odd, lambda i: i * 0 + PERIOD // 2)
        assert total.item() == len(odd) * sum(i % 4 for i in range(PERIOD))
        del mapped


@pytest.mark.sweep
def test_transfers_beyond_32_bits(device, cycle):
    host = cycle.to("cpu", copy=True)
    assert_follows(host, lambda i: i % PERIOD)
    assert_follows(cycle.zero_().copy_(host), lambda i: i % PERIOD)


@pytest.mark.sweep
@pytest.mark.parametrize("suffix", ["npy", "npz", "safetensors", "pt"])
def test_files_beyond_32_bits(tmp_path, suffix):
    require_memory("cpu", 20)
    path = tmp_path / f"large.{suffix}"
    large = torch.arange(PERIOD, dtype=torch.uint8).repeat(2 * BEYOND // PERIOD + 1)
    count = len(large)
    torch.save(large if suffix == "npy" else {"large": large, "next": torch.arange(3)}, path)
    del large
    loaded = torch.load(path)
    path.unlink()
    if suffix != "npy":
        assert loaded["next"].tolist() == [0, 1, 2]
        loaded = loaded["large"]
    assert len(loaded) == count
    assert_follows(loaded, lambda i: i % PERIOD)


def _normalized(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def _softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def _pooled(x):
    return x.reshape(len(x), 8, 2, 8, 2).max((2, 4))


F = torch.nn.functional
# The dtype, the function of a batch of 16 by 16 matrices, and the same in NumPy.
BATCHED = {
    "matmul": ("float16", lambda x: x @ x, lambda x: x @ x),
    "linear": ("float16", lambda x: F.linear(x, x[0]), lambda x: x @ x[0].T),
    "softmax": ("float16", lambda x: x.softmax(-1), _softmax),
    "layer_norm": ("float16", lambda x: F.layer_norm(x, [16]), _normalized),
    "max_pool": ("float16", lambda x: F.max_pool2d(x[:, None], 2)[:, 0], _pooled),
    "convolution": (
        "float16",
        lambda x: F.conv1d(x, x[0, :, :, None]),
        lambda x: x[0] @ x,
    ),
    "attention": (
        "float16",
        lambda x: F.scaled_dot_product_attention(x, x, x),
        lambda x: _softmax(x @ x.mT / 4) @ x,
    ),
    "rfft": ("float32", lambda x: torch.fft.rfft(x), np.fft.rfft),
    "inv": ("float32", lambda x: torch.linalg.inv(x), np.linalg.inv),
    "cholesky": ("float32", lambda x: torch.linalg.cholesky(x), np.linalg.cholesky),
    "qr": (
        "float32",
        lambda x: torch.linalg.qr(x, "r")[1].abs(),
        lambda x: abs(np.linalg.qr(x, "r")),
    ),
}


@pytest.mark.sweep
@pytest.mark.parametrize("name", BATCHED)
def test_batches_beyond_32_bits(device, name):
    dtype, function, reference = BATCHED[name]
    require_memory(device, 20 if dtype == "float16" else 40)
    noise = np.random.default_rng(0).uniform(-0.05, 0.05, (7, 16, 16))
    few = (noise + noise.mT + np.eye(16)).astype(dtype)
    with needing_huge_buffers(device):
        batch = to_device(few, device).repeat(BEYOND // few.size + 1, 1, 1)
    result = function(batch)
    expected = reference(few.astype(np.float64))
    tolerance = 4e-3 if dtype == "float16" else 1e-5
    for ends in (result[:7], result[-7:]):
        np.testing.assert_allclose(to_numpy(ends), expected, rtol=tolerance, atol=tolerance)
