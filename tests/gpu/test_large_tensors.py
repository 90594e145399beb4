"""Counts and offsets that 32 bits, or one launch, cannot hold."""

import contextlib
import os

import numpy as np
import pytest

import rushlight as torch
from support import to_device, to_numpy

BEYOND = 2**31 + 12_345


def require_memory(device, gibibytes):
    if device == "cpu":
        total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    else:
        total = getattr(torch, torch.device(device).type).get_device_properties(device).total_memory
    if total < gibibytes * 2**30:
        pytest.skip(f"{device} has under {gibibytes} GiB")


@contextlib.contextmanager
def needing_huge_buffers(device):
    try:
        yield
    except torch.OutOfMemoryError as error:
        if "in one buffer" not in str(error):
            raise
        pytest.skip(f"{device} has no buffers of over 4 GiB")


def test_more_groups_than_a_launch_takes(device):
    # Unaligned, so that a thread takes few elements and 65,535 groups are too few.
    count = 34_000_000
    ones = torch.ones(1, dtype=torch.uint8, device=device).expand(count + 1)
    target = torch.zeros(count + 1, dtype=torch.uint8, device=device)
    target[1:].copy_(ones[1:])
    assert np.count_nonzero(to_numpy(target)) == count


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
