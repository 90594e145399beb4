"""Pinned memory, and the copies that do not wait."""

import collections
import os

import numpy as np
import pytest

import rushlight as torch
from backlog import ROUNDS, STEPS, backlog, module_of, on_gpus
from rushlight.utils.data import DataLoader


def test_pinning_copies_once_and_keeps_values_strides_and_gradients():
    x = torch.arange(6.0).view(2, 3).T.requires_grad_()
    pinned = x.pin_memory()
    assert (x.is_pinned(), pinned.is_pinned(), pinned[1:].is_pinned()) == (False, True, True)
    assert (pinned.tolist(), pinned.stride()) == ([[0, 3], [1, 4], [2, 5]], (1, 3))
    assert pinned.pin_memory() is pinned
    assert not pinned.clone().is_pinned()
    pinned.sum().backward()
    assert x.grad.tolist() == [[1, 1]] * 3


@pytest.mark.parametrize(
    ("make", "values"),
    [
        (lambda **options: torch.ones(2, **options), [1, 1]),
        (lambda **options: torch.tensor([1.0, 2.0], **options), [1, 2]),
        (lambda **options: torch.arange(2.0, **options), [0, 1]),
        (lambda **options: torch.empty(0, **options), []),
        (lambda **options: torch.zeros_like(torch.ones(1), **options), [0]),
        (lambda **options: torch.ones(1).new_full((1,), 3, **options), [3]),
        (lambda **options: torch.sparse_coo_tensor([[1]], [5.0], **options), [0, 5]),
    ],
)
def test_factories_pin(make, values):
    made = make(pin_memory=True, requires_grad=True)
    assert (made.is_pinned(), made.requires_grad, made.is_leaf) == (True, True, True)
    assert made.to_dense().tolist() == values
    assert not make(pin_memory=False).is_pinned()


def test_what_cannot_be_pinned_is_an_error():
    with pytest.raises(RuntimeError, match="only CPU tensors"):
        torch.empty(1, device="meta", pin_memory=True)
    with pytest.raises(RuntimeError, match="out is not pinned"):
        torch.ones(1, out=torch.empty(1), pin_memory=True)


def test_pinned_blocks_are_cached_counted_and_returned():
    torch.cpu.empty_cache()
    before = torch.cpu.memory_allocated(), torch.cpu.memory_reserved()
    x = torch.empty(2**24, dtype=torch.uint8, pin_memory=True)
    assert torch.cpu.memory_allocated() == before[0] + 2**24
    address, reserved = x.data_ptr(), torch.cpu.memory_reserved()
    del x
    assert torch.empty(2**24, dtype=torch.uint8, pin_memory=True).data_ptr() == address
    assert torch.cpu.memory_reserved() == reserved
    torch.cpu.empty_cache()
    assert (torch.cpu.memory_allocated(), torch.cpu.memory_reserved()) == before


# Large copies take another route than small ones on some devices.
@on_gpus
@pytest.mark.parametrize("count", [8, 2**19])
def test_copies_keep_their_place_in_the_stream_and_their_memory(device, count):
    module = module_of(device)
    side = module.Stream()
    for offset in ROUNDS:
        with side:
            source = torch.arange(count + 0.0, pin_memory=True)
            late = backlog(device)[0] + offset
            result = (source.to(device, non_blocking=True) + late).to("cpu", non_blocking=True)
            torch.full((count,), -2.0, device=device).to("cpu", non_blocking=True)
        del source
        others = [torch.full((count,), -1.0, pin_memory=True) for _ in range(3)]
        side.synchronize()
        assert result.is_pinned()
        assert np.array_equal(result.numpy(), np.arange(count) + STEPS + offset)
        assert all(other.max() == -1 == other.min() for other in others)


FORMS = {
    "same": lambda x: x,
    "transposed": lambda x: x.T.contiguous().T,
    "gaps": lambda x: x.repeat_interleave(2, 1)[:, ::2],
    "offset": lambda x: torch.cat([x, x])[2:],
    "converted": lambda x: x.half(),
}


def pinned_as(form, values):
    view = FORMS[form](values)
    whole = torch.empty(0, dtype=view.dtype).set_(view.untyped_storage().pin_memory())
    return whole.as_strided(view.shape, view.stride(), view.storage_offset())


@on_gpus
@pytest.mark.parametrize("non_blocking", [False, True])
@pytest.mark.parametrize("host_form", FORMS)
def test_a_round_trip_in_any_form_needs_no_wait_between(device, host_form, non_blocking):
    values = torch.arange(8.0).view(2, 4)
    for offset, remote_form in enumerate(FORMS.values()):
        host = pinned_as(host_form, torch.zeros(2, 4))
        back = remote_form(torch.zeros(2, 4, device=device))
        remote = remote_form(values.to(device) + offset)
        remote += backlog(device).view(2, 4)
        back.copy_(host.copy_(remote, non_blocking), non_blocking)
        expected = (np.arange(8).reshape(2, 4) + offset + STEPS).tolist()
        assert (back.tolist(), host.tolist(), host.is_pinned()) == (expected, expected, True)


@on_gpus
def test_copies_broadcast_and_conjugate(device):
    row = torch.tensor([1j, 2], pin_memory=True)
    remote = torch.zeros(2, 2, dtype=torch.complex64, device=device)
    remote.conj().copy_(row, non_blocking=True)
    host = torch.zeros(3, 2, 2, dtype=torch.complex64, pin_memory=True)
    host.copy_(remote, non_blocking=True)
    module_of(device).current_stream().synchronize()
    assert host.tolist() == [[[-1j, 2]] * 2] * 3


@on_gpus
def test_a_blocking_copy_is_done_on_return(device):
    for offset in ROUNDS:
        host = torch.full((8,), offset + 0.0, pin_memory=True)
        late = backlog(device)
        remote = host.to(device)
        host.fill_(-1)
        assert host.copy_(backlog(device) + remote + late).tolist() == [2 * STEPS + offset] * 8


@on_gpus
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_leaves_the_parent_its_pinned_memory(device):
    host = torch.ones(8, pin_memory=True)
    torch.empty(8, pin_memory=True).to(device)
    if (child := os.fork()) == 0:
        try:
            assert host.tolist() == [1] * 8
            del host
            assert all(torch.zeros(8, pin_memory=True).is_pinned() for _ in range(3))
        except BaseException:
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert host.add_(1).to(device, non_blocking=True).tolist() == [2] * 8


Pair = collections.namedtuple("Pair", "image name")


@on_gpus
@pytest.mark.parametrize("workers", [0, 1])
def test_a_loader_pins_at_any_depth(device, workers):
    samples = [{"pair": Pair(torch.full((2,), i), "a"), "label": [i]} for i in range(2)]
    (batch,) = DataLoader(samples, 2, pin_memory=True, num_workers=workers)
    image, (label,) = batch["pair"].image, batch["label"]
    assert (image.is_pinned(), label.is_pinned(), [*batch["pair"].name]) == (True, True, ["a"] * 2)
    assert image.to(device, non_blocking=True).tolist() == [[0, 0], [1, 1]]


@on_gpus
def test_saved_tensors_come_back_from_pinned_memory(device):
    x = torch.tensor([1.0, 2.0], device=device, requires_grad=True)
    with torch.autograd.graph.save_on_cpu(pin_memory=True):
        y = (x * x).sum()
    y.backward()
    assert x.grad.tolist() == [2, 4]


@on_gpus
def test_a_compiled_function_waits_for_its_copies(device):
    @torch.compile
    def there_and_back(host):
        remote = host.to(device, non_blocking=True) + backlog(device)
        return remote.to("cpu", non_blocking=True) * 2

    results = [there_and_back(torch.full((8,), i + 0.0, pin_memory=True)) for i in range(4)]
    assert [result.tolist() for result in results] == [[2 * (STEPS + i)] * 8 for i in range(4)]
