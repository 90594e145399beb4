"""Errors that lie in a tensor's values: at once on the CPU, and by the next wait on a GPU."""

import pytest

import rushlight as torch
from backlog import on_gpus

BAD = "index 70 is out of bounds for dimension 0 with size 5"

# Each gets a vector of five zeros, and the index [1, 70, 2].
READS = {
    "gather": (lambda x, i: x.gather(0, i), RuntimeError, f"gather: {BAD}"),
    "negative": (lambda x, i: x.index_select(0, 1 - i // 70 * 2), IndexError, "index -1 is out"),
    "take": (lambda x, i: x.take(i * 2**40 // 70 * (i == 70)), IndexError, f"index {2**40} "),
    "take_along_dim": (lambda x, i: x.take_along_dim(i, 0), IndexError, BAD),
    "second index": (
        lambda x, i: x.expand(99, 5)[i, -i],
        IndexError,
        "index -70 is out of bounds for dimension 1 with size 5",
    ),
    "negative repeats": (
        lambda x, i: torch.repeat_interleave(i - 2),
        RuntimeError,
        "repeat_interleave: repeats has a negative",
    ),
    "output_size": (
        lambda x, i: torch.repeat_interleave(i, output_size=80),
        RuntimeError,
        "output_size is 80; expected the sum of the repeats, 73",
    ),
}
WRITES = {
    "out": (lambda x, i: torch.take(x + 1, i, out=x[:3]), IndexError, "take: index 70"),
    "scatter_": (lambda x, i: x.scatter_(0, i, 1), RuntimeError, f"scatter_: {BAD}"),
    "index_add_": (lambda x, i: x.index_add_(0, i, i.float()), IndexError, f"index_add_: {BAD}"),
    "mean": (
        lambda x, i: x.index_reduce_(0, i, i.float(), "mean", include_self=False),
        IndexError,
        BAD,
    ),
    "assignment": (lambda x, i: x.__setitem__(i, 1), IndexError, f"__setitem__: {BAD}"),
    "masked_scatter_": (
        lambda x, i: x.masked_scatter_(x == 0, i.float()),
        RuntimeError,
        "masked_scatter_: source has 3 elements",
    ),
}


def wait(device):
    getattr(torch, device).synchronize()


@pytest.mark.parametrize("case", READS | WRITES)
def test_the_error_is_raised_once_and_spares_other_memory(device, case):
    call, exception, message = (READS | WRITES)[case]
    around = torch.zeros(200, device=device)
    index = torch.tensor([1, 70, 2], device=device)
    with pytest.raises(exception, match=message):  # noqa: PT012
        call(around[100:105], index)
        wait(device)
    wait(device)
    changed = [i for i, value in enumerate(around.tolist()) if value != 0]
    assert set(changed) <= (set() if device == "cpu" else {100, 101, 102})


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int64])
def test_a_large_scatter_with_many_bad_indices(device, dtype):
    x = torch.zeros(400_000, dtype=dtype, device=device)
    index = torch.arange(70_000, device=device) * 8
    with pytest.raises(IndexError, match="with size 400000"):
        x.index_add_(0, index, torch.ones_like(index, dtype=dtype))[0].item()
    assert x.sum(dtype=torch.float32).item() == (0 if device == "cpu" else 50_000)


@pytest.mark.parametrize(
    "finish",
    [
        lambda x: x.cpu(),
        lambda x: x.nonzero(),
        lambda x: torch.linalg.solve(torch.eye(1, device=x.device), x),
    ],
)
def test_every_wait_raises_the_first_error(device, finish):
    x = torch.ones(5, device=device)
    index = torch.tensor([70], device=device)
    with pytest.raises(IndexError, match=f"^index_select: {BAD}"):
        finish(x.index_select(0, index) + x.take(index + 1))
    assert (x + 1).sum().item() == 10


@on_gpus
def test_assigning_a_number_through_a_mask_does_not_wait(device):
    x = torch.arange(5, device=device)
    x[torch.tensor([70])]
    x[x > 2] = -1
    with pytest.raises(IndexError, match=BAD):
        wait(device)
    assert x.tolist() == [0, 1, 2, -1, -1]
